"""Measure one visitor's upload latency while four others run the heaviest allowed analyses."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from websockets.exceptions import ConnectionClosed

import core
from core import nn
from core.recipes.presets import PRESETS
from tests.support import driving
from tests.support.photos import generate_large_photo

from .common import print_heading
from .visitor import Visitor

ANALYSES = "Confusion", "Shift+and+turn", "Confusion", "Shift+and+turn"
UPLOAD_COUNT = 8


def create_large_model_file() -> bytes:
    """Return a serialised CNN of 3.5 million parameters, after one training step."""
    block = [nn.Conv(filters=256, size=3, padding=1), nn.ReLU()]
    layers = [
        *block * 4,
        nn.MaxPool(),
        nn.MaxPool(),
        nn.Flatten(),
        nn.Dense(units=136),
        nn.Dense(units=10),
    ]
    sizes = {"train_size": 4, "validation_size": 4, "test_size": 4, "batch_size": 4}
    recipe = PRESETS["quick-cnn"].replace(layers=layers, **sizes)
    model = core.train(recipe, progress=False)
    # An analysis covers the test set of the model's recipe, so that must be the whole of it.
    phase = model.card.last_phase.model_copy(update={"recipe": recipe.replace(test_size=None)})
    return replace(model, card=model.card.model_copy(update={"stages": (phase,)})).to_bytes()


def run_analysis(visitor: Visitor, view_name: str) -> None:
    """Open the analysis `view_name` on Results, until it finishes or the visitor disconnects."""
    with suppress(ConnectionClosed):  # The visitor leaves long before the end.
        visitor.open_page(f"results?{visitor.query}&look={view_name}")


def time_uploads(visitor: Visitor, title: str) -> None:
    """Upload a large photo repeatedly, and print the median and maximum latency."""
    seconds = [
        visitor.upload_file("photo-file", generate_large_photo()) for _ in range(UPLOAD_COUNT)
    ]
    print(f"{title}: median {np.median(seconds):.2f} s, at most {max(seconds):.2f} s", flush=True)


def main() -> None:
    print_heading("A bystander's 12-megapixel photo on Filters")
    model = create_large_model_file()
    with TemporaryDirectory() as directory, driving.run_server(Path(directory)) as (url, server):
        bystander, analysts = Visitor(url), [Visitor(url) for _ in ANALYSES]
        bystander.open_page("filters")
        time_uploads(bystander, "Alone")
        for analyst in analysts:
            analyst.open_page("results")
            analyst.upload_file("model-file", model, "wide.safetensors")
        with ThreadPoolExecutor(len(analysts)) as pool:
            analyses = [pool.submit(run_analysis, *x) for x in zip(analysts, ANALYSES, strict=True)]
            time.sleep(3)
            time_uploads(bystander, f"During {len(analysts)} analyses")
            if any(analysis.done() for analysis in analyses):
                raise RuntimeError("An analysis finished before the timed uploads did.")
            for analyst in analysts:
                analyst.disconnect()
        time.sleep(2)
        load = psutil.Process(server.pid).cpu_percent(1)
        print(f"After they have left, the server uses {load:.0f}% of a core")


if __name__ == "__main__":
    main()
