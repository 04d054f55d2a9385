"""Measure peak memory under the largest allowed inputs, on a server configured for 690 MB.

It counts anonymous memory, which excludes mapped files that the system can reclaim. Linux only.
"""

import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from PIL import Image

from core.common.limits import MB, Limits
from core.images.image_files import read_image
from core.nn import Dense, Flatten, ReLU
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from tests.support import driving
from tests.support.photos import generate_large_photo

from .common import ROOT, print_heading, sample_memory
from .visitor import Visitor

HOST_MB, MIN_HEADROOM = 690, 0.15
DATA_TAB = "train?setup=Data&recipe=quick-cnn"
MEMORY_PATCH_CODE = (
    f"import core.common.machine; core.common.machine.get_memory_mb = lambda: {HOST_MB}; "
)
SERVER = sys.executable, "-c", MEMORY_PATCH_CODE + "import streamlit.web.cli as cli; cli.main()"

type Step = tuple[str, Callable[[], object]]


def measure_anonymous_mb(pid: int) -> float:
    """Return the unshared resident memory of process `pid` and its children, in MB."""
    server = psutil.Process(pid)
    sizes = (process.memory_info() for process in [server, *server.children(recursive=True)])
    return sum(size.rss - size.shared for size in sizes) / MB


def create_largest_image(limits: Limits, seed: int) -> bytes:
    """Return a PNG at the pixel and byte limits, in RGBA, which takes most memory to decode."""
    width = 4200 + seed
    size = width, limits.picture_megapixels * 10**6 // width
    image = Image.fromarray(read_image(generate_large_photo(), 1000)).resize(size).convert("RGBA")
    image.quantize(16).convert("RGBA").save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue().ljust(limits.picture_mb * MB, b"\0")


def create_largest_dataset(limits: Limits, seed: int) -> bytes:
    """Return an .npz file near both the upload limit and the unpacked limit.

    Noise with 16 grey levels compresses to a little over half its size.
    """
    count = int(0.98 * min(limits.data_unpacked_mb, 1.7 * limits.data_upload_mb) * MB) // 64**2
    images = 17 * np.random.default_rng(seed).integers(0, 16, (count, 64, 64), np.uint8)
    np.savez_compressed(file := io.BytesIO(), images=images, labels=np.arange(count) % 10)
    return file.getvalue()


def create_widest_recipe(limits: Limits) -> Recipe:
    """Return an MLP recipe with the widest hidden layer that the parameter limit allows."""
    units = limits.parameters // (28 * 28 + 12)
    layers = [Flatten(), Dense(units=units), ReLU(), Dense(units=10)]
    return PRESETS["quick-mlp"].replace(layers=layers, epochs=200, optimiser="adam")


def generate_memory_test_steps(visitor: Visitor, limits: Limits, recipe: str) -> Iterator[Step]:
    """Yield the title and action of each step of the memory test."""

    def start_training() -> None:
        visitor.open_page(f"train?recipe={recipe}")
        visitor.click_button("start-training")
        visitor.wait_until(lambda: ": epoch" in visitor.text)

    def upload_file(page: str, key: str, content: bytes, name: str = "picture.png") -> None:
        visitor.open_page(page)
        visitor.upload_file(next(x for x in visitor.components if x.startswith(key)), content, name)

    def download_result() -> None:
        visitor.open_page("filters?picture=Your+upload&colour=true")
        visitor.download_file("download")

    yield (
        "Every page",
        lambda: list(map(visitor.open_page, ["", "playground", "shapes", "backprop"])),
    )
    yield "Training", start_training
    for seed in range(2):
        image = create_largest_image(limits, seed)
        yield "An image on Filters", partial(upload_file, "filters", "photo-file", image)
        yield (
            "An image on Draw",
            partial(upload_file, "draw?source=Photo", "handwriting-file", image),
        )
        yield "An image on a class card", partial(upload_file, "teach", "drop-", image)
        data = create_largest_dataset(limits, seed)
        yield "A dataset", partial(upload_file, DATA_TAB, "data-files", data, "own.npz")
        yield "Filters' result at full size", download_result
        yield "Confusion", partial(visitor.open_page, "results?chosen=best-cnn&look=Confusion")


def main() -> None:
    print_heading(f"Memory on a host of {HOST_MB} MB")
    query_code = (
        MEMORY_PATCH_CODE + "from core.common.limits import limits; print(limits.model_dump_json())"
    )
    limits = Limits.model_validate_json(
        subprocess.check_output([*SERVER[:2], query_code], cwd=ROOT)
    )
    peak_mb = 0.0
    for name, recipe in (
        ("best-cnn", "best-cnn"),
        ("the widest MLP", create_widest_recipe(limits).to_link()),
    ):
        with (
            TemporaryDirectory() as directory,
            driving.run_server(Path(directory), [*SERVER, *driving.SHARED_SERVER[3:]]) as (
                url,
                server,
            ),
            sample_memory(server.pid, 0.01, measure_anonymous_mb) as memory,
        ):
            print(f"While {name} trains:")
            for title, step in generate_memory_test_steps(Visitor(url), limits, recipe):
                before = len(memory) - 1
                step()
                print(f"    {title:30} {max(memory[before:]):4.0f} MB, then {memory[-1]:4.0f}")
        peak_mb = max(peak_mb, *memory)
    print(f"The peak is {peak_mb:.0f} MB, which leaves {1 - peak_mb / HOST_MB:.0%} spare.")
    sys.exit(peak_mb > (1 - MIN_HEADROOM) * HOST_MB)


if __name__ == "__main__":
    main()
