"""Compare `model.predict` with PyTorch, interleaved on one core.

Our time runs from uint8 images to class names. PyTorch gets float tensors, stops at the logits, and
uses its fastest batch size. GFLOP/s count the multiplications of a direct convolution, so a method
that needs fewer can exceed `sgemm`'s.
"""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import core
from core import nn
from core.models.model import Model
from core.nn.fast.tuning import limit_blas_threads
from tests.support.random_networks import create_untrained_model, generate_cnn_recipe

from . import peer
from .common import print_heading
from .tutorials import GREY, TUTORIALS, build_adam_recipe

type Case = tuple[str, Model, tuple[int, ...]]  # A title, a model and the image counts.

IMAGE_COUNTS = 1, 32, 500
SHIPPED_MODELS = "mlp-128-64", "quick-cnn", "cnn-20-50", "best-cnn", "best-resnet"
TUTORIAL_NAMES = (
    "wide MLP", "3×3 of 4, 8", "3×3 of 32, 64", "3×3 of 16, 32, 64 in colour", "batch norm 16, 32",
    "strided 16, 32, 64", "LeNet with tanh",
)  # fmt: skip
UNSEEN_SEEDS = range(200, 206)  # Inference was tuned on seeds 0 to 9.
WIDE_BLOCK = [*[nn.Conv(filters=112, padding=1), nn.ReLU()] * 2, nn.MaxPool()]
TORCH_BATCH_SIZES = 8, 32, 128, 512
SGEMM_SIDE = 768
ROUND_COUNT = 4
MIN_ROUND_SECONDS = 0.02


def iter_cases() -> Iterator[Case]:
    for name in SHIPPED_MODELS:
        yield name, core.load(name), IMAGE_COUNTS
    recipes = {name: TUTORIALS[name] for name in TUTORIAL_NAMES}
    recipes |= {f"random {seed}": generate_cnn_recipe(seed) for seed in UNSEEN_SEEDS}
    for name, (recipe, shape) in recipes.items():
        yield name, create_untrained_model(recipe, shape), IMAGE_COUNTS
    wide_recipe = build_adam_recipe([WIDE_BLOCK] * 2)
    yield "four 3×3 of 112", create_untrained_model(wide_recipe, GREY), (1, 32, 128)
    for name in "mobilenet-v2", "resnet-18":
        model = core.load(name)
        yield f"{name}, 224 px", model, (1,)
        network = nn.Network(model.network.layers, (128, 128, 3))
        network.load(model.network.tensors())
        card = model.card.model_copy(update={"input_shape": network.input_shape})
        yield f"{name}, 128 px", replace(model, card=card, network=network), (1, 32)


def measure_cpu_seconds(function: Callable[[], object], call_count: int = 1) -> float:
    """Return the mean CPU time of `call_count` calls of `function`."""
    started = time.process_time()
    for _ in range(call_count):
        function()
    return (time.process_time() - started) / call_count


def measure_minimum_seconds(*functions: Callable[[], object], round_count: int) -> list[float]:
    """Return each function's lowest CPU time in interleaved rounds, after a warm-up."""
    for function in functions:
        function()
    rounds = [[measure_cpu_seconds(function) for function in functions]]
    call_counts = [math.ceil(MIN_ROUND_SECONDS / seconds) for seconds in rounds[0]]
    for _ in range(round_count - 1):
        rounds.append([measure_cpu_seconds(*x) for x in zip(functions, call_counts, strict=True)])
    return [min(column) for column in zip(*rounds, strict=True)]


def benchmark_model(title: str, model: Model, image_count: int) -> float:
    """Check and time `model` on `image_count` images. Print a row, and return the speedup."""
    shape = image_count, *model.network.input_shape
    images = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    module = peer.optimise_for_inference(peer.build_torch_module(model.network).eval())
    x = peer.convert_to_tensor(images)
    expected = model.loss.probabilities(peer.predict_batches(module, x[:32], 32).numpy().T).T
    np.testing.assert_allclose(model.probabilities(images)[:32], expected, atol=1e-3)

    batch_sizes = {min(size, image_count) for size in TORCH_BATCH_SIZES}
    baselines = [partial(peer.predict_batches, module, x, size) for size in batch_sizes]
    baseline_times = measure_minimum_seconds(*baselines, round_count=1)
    matrix = np.ones((SGEMM_SIDE, SGEMM_SIDE), np.float32)
    seconds, baseline_seconds, sgemm_seconds = measure_minimum_seconds(
        partial(model.predict, images),
        baselines[np.argmin(baseline_times)],
        partial(np.matmul, matrix, matrix, out=np.empty_like(matrix)),
        round_count=ROUND_COUNT,
    )
    gigaflops = 2e-9 * model.network.mac_count * image_count
    print(
        f"{title:28} {image_count:6} {1e3 * seconds:9.2f} {1e3 * baseline_seconds:9.2f} "
        f"{baseline_seconds / seconds:7.2f}× {gigaflops / seconds:8.0f} "
        f"{gigaflops / baseline_seconds:8.0f} {2e-9 * SGEMM_SIDE**3 / sgemm_seconds:6.0f}",
        flush=True,
    )
    return baseline_seconds / seconds


def main() -> None:
    print_heading(f"model.predict beside PyTorch {torch.__version__} with folded batch norm")
    print(f"{'':28} images        ms   PyTorch  speedup  GFLOP/s  PyTorch  sgemm")
    torch.set_num_threads(1)
    speedups: dict[str, list[float]] = {"One image": [], "32 images or more": []}
    with limit_blas_threads():
        for title, model, image_counts in iter_cases():
            for count in image_counts:
                group = "One image" if count == 1 else "32 images or more"
                speedups[group].append(benchmark_model(title, model, count))
    for group, values in speedups.items():
        print(f"{group}: median {statistics.median(values):.2f}×, worst {min(values):.2f}×")


if __name__ == "__main__":
    main()
