"""Measure the wall time and peak memory of CLI commands and of loading user datasets."""

import sys
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from core.common.errors import LabError
from core.common.limits import MB
from core.data.loading import load_data
from core.data.mnist import load_mnist
from core.images.display import encode_image
from tests.support.handwriting_cases import CaseGenerator
from tests.support.photos import generate_form_scan, generate_large_photo

from .common import measure_command, print_heading


def benchmark_python(title: str, *arguments: str) -> None:
    """Run Python with `arguments`, and print its wall time and peak memory."""
    _, elapsed_seconds, megabytes = measure_command([sys.executable, *arguments])
    print(f"{title:52} {elapsed_seconds:6.2f} s {megabytes:5.0f} MB", flush=True)


def benchmark_command(title: str, command_line: str, *files: Path) -> None:
    """Benchmark the CLI with the arguments in `command_line`, followed by `files`."""
    benchmark_python(title or command_line, "-m", "core", *command_line.split(), *map(str, files))


def benchmark_loading(title: str, path: Path) -> None:
    """Benchmark loading the dataset at `path` in a new process."""
    benchmark_python(
        title, "-c", f"from core.data.loading import load_data; load_data({str(path)!r})"
    )


def benchmark_invalid_archives(directory: Path) -> None:
    """Time the rejection of each invalid zip, in a process limited to 100 MB of extra memory."""
    image = encode_image(load_mnist().test.images[0])
    cases = {
        "2 GB of zeros": {f"{n % 2}/{n}.png": bytes(50 * MB) for n in range(41)},
        "a path outside it": {"../a/1.png": image, "b/1.png": image},
        "one class": {f"a/{n}.png": image for n in range(20_000)},
        "no class": {f"{n}.png": image for n in range(20_000)},
    }
    for title, files in cases.items():
        with zipfile.ZipFile(directory / "bad.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            elapsed_seconds, message = process.submit(
                _time_rejection, directory / "bad.zip"
            ).result()
        print(f"{f'Refuse a zip with {title}':52} {elapsed_seconds:6.2f} s  {message}", flush=True)


def _time_rejection(path: Path) -> tuple[float, str]:
    """Load `path` under a memory limit, and return the elapsed seconds and the error message."""
    process, started = psutil.Process(), time.perf_counter()
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 100 * MB,) * 2)
    try:
        load_data(path)
    except LabError as error:
        return time.perf_counter() - started, str(error)
    raise RuntimeError(f"Expected a LabError for the invalid archive {path}, but it loaded.")


def benchmark_training(directory: Path) -> None:
    """Benchmark the train, sweep and export commands."""
    digits, small_dataset = load_mnist().pool[:500], directory / "few.npz"
    np.savez(small_dataset, images=digits.images[..., 0], labels=digits.labels)
    benchmark_command("train quick-mlp on 500 images", "train quick-mlp --data", small_dataset)
    benchmark_command("", "train quick-mlp")
    benchmark_command("", "train quick-cnn")
    sweep_command = "sweep quick-mlp --vary rate=0.001,0.01"
    benchmark_command(
        "sweep, 2 runs of quick-mlp on 500 images", f"{sweep_command} --data", small_dataset
    )
    benchmark_command("sweep, 2 runs of quick-mlp", sweep_command)
    for model, suffix in product(("mlp-128-64", "handwriting-cnn"), (".onnx", ".py")):
        benchmark_command(
            f"export {model} as {suffix}", f"export {model}", directory / f"{model}{suffix}"
        )


def benchmark_classification(directory: Path) -> None:
    """Benchmark the classify command on single files and on batches of 1,000."""
    pool = load_mnist().pool
    (directory / "photo.jpg").write_bytes(generate_large_photo())
    for n, (scan, _) in enumerate(
        CaseGenerator(validation=False).generate_file_cases(generate_form_scan, 1000)
    ):
        (directory / f"scan-{n}.png").write_bytes(encode_image(scan))
        (directory / f"tiny-{n}.png").write_bytes(encode_image(pool.images[n]))
    benchmark_command("classify one small file", "classify", directory / "scan-0.png")
    benchmark_command("classify a 12-megapixel photo", "classify", directory / "photo.jpg")
    benchmark_command("classify 1,000 files of 28×28", "classify", *directory.glob("tiny*"))
    benchmark_command("classify 1,000 scans of up to 200 px", "classify", *directory.glob("scan*"))


def main(directory: Path) -> None:
    print_heading("Commands")
    benchmark_command("", "--help")
    benchmark_training(directory)
    benchmark_classification(directory)
    pool = load_mnist().pool
    table = directory / "mnist.csv"
    np.savetxt(table, np.column_stack([pool.labels, pool.images.reshape(-1, 784)]), "%d", ",")
    benchmark_loading("Load a CSV of 60,000 rows", table)
    table.write_bytes(table.read_bytes() * 3)
    benchmark_loading("Load a CSV of 180,000 rows", table)
    for count in 2000, 20_000:
        with zipfile.ZipFile(directory / "digits.zip", "w") as archive:
            for n in range(count):
                archive.writestr(f"{pool.labels[n]}/{n}.png", encode_image(pool.images[n]))
        benchmark_loading(f"Load a zip of {count:,} images", directory / "digits.zip")
    if psutil.LINUX:
        benchmark_invalid_archives(directory)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
