"""Benchmark the public functions of `core`, and compare `core.convolve` with SciPy."""

import os
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import psutil
from scipy import ndimage

import core
from core.common.limits import MB
from core.images.display import encode_image
from tests.support.photos import generate_large_photo

from .common import measure_interleaved, measure_seconds, print_heading


def report_timing(title: str, function: Callable[[], object], rounds: int = 3) -> None:
    """Print the median wall time and CPU time of `function`, after one warm-up call."""
    wall_ms, cpu_ms = (
        np.median([_measure_wall_and_cpu_seconds(function) for _ in range(rounds + 1)][1:], axis=0)
        * 1000
    )
    print(f"{title:52} {wall_ms:8.1f} ms {cpu_ms:8.1f} ms of CPU", flush=True)


def _measure_wall_and_cpu_seconds(function: Callable[[], object]) -> tuple[float, float]:
    """Call `function`, and return its wall and CPU seconds. CPU time includes the workers."""
    worker_cpu_start, process_cpu_start = _get_worker_cpu_seconds(), time.process_time()
    wall_seconds = measure_seconds(function)
    return (
        wall_seconds,
        time.process_time() - process_cpu_start + _get_worker_cpu_seconds() - worker_cpu_start,
    )


def _get_worker_cpu_seconds() -> float:
    """Return the total CPU time of the child processes, both running and terminated."""
    running = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return float(running + sum(os.times()[2:4]))


def benchmark_public_functions() -> None:
    """Time image decoding, recognition, model loading, prediction, training and sweeps."""
    print_heading("Functions")
    test = core.mnist().test
    digit, photo = encode_image(test.images[0]), generate_large_photo()
    report_timing("read_image, a 28×28 PNG", partial(core.read_image, digit))
    report_timing("read_image, a 12-megapixel JPEG", partial(core.read_image, photo))
    report_timing("read_image, the same at 512 pixels", partial(core.read_image, photo, 512))
    report_timing("read, a 28×28 PNG", partial(core.read, digit))
    report_timing("read, a 12-megapixel JPEG", partial(core.read, photo))
    for name in "mlp-128-64", "handwriting-cnn":
        model = core.load(name)
        report_timing(f"load, {name}'s file", partial(core.load, model.to_bytes()))
        report_timing(f"{name}.to_bytes", model.to_bytes)
        report_timing(f"{name}.trace", partial(model.trace, test.images[0]))
        report_timing(f"{name}.predict, 1 image", partial(model.predict, test.images[:1]))
        report_timing(f"{name}.predict, 2,000 images", partial(model.predict, test.images[:2000]))
    for size in 500, 50_000:
        settings: dict[str, Any] = {"train_size": size, "epochs": 1, "cores": 1, "progress": False}
        train = partial(core.train, "quick-mlp", **settings)
        report_timing(f"train, an epoch of quick-mlp on {size:,}", train, rounds=1)
        sweep = partial(core.sweep, "quick-mlp", {"rate": [0.001, 0.01]}, **settings)
        report_timing("sweep, two such runs", sweep, rounds=1)


def benchmark_convolution() -> None:
    """Time `core.convolve` against SciPy, and measure its peak memory."""
    print_heading("Filters")
    rng = np.random.default_rng(0)
    for shape, side in ((3000, 4000), 3), ((3000, 4000), 7), ((1234, 777), 5):
        image, kernel = rng.integers(256, size=shape, dtype=np.uint8), rng.normal(size=(side, side))
        engine_seconds, scipy_seconds = measure_interleaved(
            partial(measure_seconds, partial(core.convolve, image, kernel, padding=side // 2)),
            partial(
                measure_seconds, partial(ndimage.correlate, image, kernel, np.float32, "constant")
            ),
        )
        tracemalloc.start()
        core.convolve(image, kernel)
        peak_mb = tracemalloc.get_traced_memory()[1] / MB
        tracemalloc.stop()
        print(
            f"{side}×{side} on {shape}: {engine_seconds * 1000:.1f} ms and {peak_mb:.0f} MB; "
            f"SciPy {scipy_seconds * 1000:.0f} ms; {scipy_seconds / engine_seconds:.1f}×"
        )
    for side in 3, 7:
        digit = partial(core.convolve, image[:28, :28], np.ones((side, side)))
        print(f"{side}×{side} on a 28×28 digit: {timeit.timeit(digit, number=1000):.3f} ms")


if __name__ == "__main__":
    benchmark_convolution()
    benchmark_public_functions()
