"""Compare training speed with PyTorch, interleaved in one process."""

import os
import statistics
from functools import partial

import numpy as np
import torch

from core.common.arrays import Shape
from core.data.dataset import Dataset
from core.data.mnist import load_mnist
from core.nn.fast.tuning import limit_blas_threads
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.training.task import Task
from core.training.trainer import Trainer
from tests.support.random_networks import create_noise_dataset, generate_cnn_recipe

from . import peer
from .common import measure_interleaved, measure_seconds, print_heading
from .tutorials import TUTORIALS

UNSEEN_SEEDS = range(100, 110)  # The engine was tuned on seeds 0 to 9.


def report_speedup(
    title: str,
    cores: int,
    image_count: int,
    engine_seconds: float,
    baseline_seconds: float,
    baseline_name: str = "PyTorch",
) -> float:
    """Print the throughput of the engine and of the baseline, and return the speedup."""
    speeds = (
        f"{image_count / engine_seconds:9,.0f} /s   {baseline_name} "
        f"{image_count / baseline_seconds:9,.0f} /s"
    )
    print(
        f"{title:48} {cores} core(s)   ours {speeds}   {baseline_seconds / engine_seconds:5.2f}×",
        flush=True,
    )
    return baseline_seconds / engine_seconds


def measure_step_seconds(recipe: Recipe, data: Dataset, cores: int) -> float:
    """Train `recipe`, and return the seconds spent in training steps."""
    trainer = Trainer(Task.from_recipe(recipe, data), cores)
    list(trainer)
    trainer.stop()
    return trainer.step_seconds


def measure_sgemm_gigaflops(side: int = 1024) -> float:
    """Return the GFLOP/s of one product of two `side` × `side` matrices, on one core."""
    matrix = np.ones((side, side), np.float32)
    multiply = partial(np.matmul, matrix, matrix, out=np.empty_like(matrix))
    with limit_blas_threads():
        return 2e-9 * side**3 / measure_interleaved(partial(measure_seconds, multiply))[0]


def benchmark_training(
    name: str, recipe: Recipe, data: Dataset, image_count: int, cores: int = 1, rounds: int = 7
) -> float:
    """Time one epoch against PyTorch, and return the speedup.

    Both timings include shuffling and batching. The engine uses a new trainer in each round.
    """
    torch.set_num_threads(cores)
    recipe = recipe.replace(train_size=image_count, validation_size=0, epochs=1)
    trainer = Trainer(Task.from_recipe(recipe, data))
    baseline = peer.TorchTrainer(recipe, trainer.network, trainer.train)

    run_engine = partial(measure_step_seconds, recipe, data, cores)
    engine_seconds, baseline_seconds = measure_interleaved(
        run_engine, partial(measure_seconds, baseline.train_epochs), rounds=rounds
    )
    # A step has three products for each one of the forward pass, counted as direct convolutions.
    gigaflops = 6e-9 * trainer.network.mac_count * image_count / engine_seconds
    title = f"Train {name} ({gigaflops:.0f} GFLOP/s)"
    return report_speedup(title, cores, image_count, engine_seconds, baseline_seconds)


def compare_with_jax() -> None:
    """Time mlp-30 against JAX. This pins the process to one core, as JAX has no thread setting."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    from .jax_peer import compile_epoch

    recipe = PRESETS["mlp-30"].replace(epochs=1)
    trainer = Trainer(Task.from_recipe(recipe, load_mnist()))
    baseline = partial(measure_seconds, compile_epoch(recipe, trainer.network, trainer.train))
    engine_seconds, baseline_seconds = measure_interleaved(
        partial(measure_step_seconds, recipe, load_mnist(), 1), baseline
    )
    report_speedup(
        "Train mlp-30", 1, len(trainer.train), engine_seconds, baseline_seconds, "JAX scan"
    )


def benchmark_networks(title: str, networks: dict[str, tuple[Recipe, Shape]]) -> None:
    """Benchmark training each of `networks`, and print the median and minimum speedup."""
    ratios = []
    for name, (recipe, shape) in networks.items():
        image_count = max(2048, 12 * recipe.batch_size)
        ratios.append(
            benchmark_training(
                name, recipe, create_noise_dataset(shape, image_count), image_count, rounds=3
            )
        )
    print(f"{title}: median {statistics.median(ratios):.2f}×, worst {min(ratios):.2f}×")


def main() -> None:
    print_heading(f"Images per second, beside PyTorch {torch.__version__}")
    print(f"A large sgemm reaches {measure_sgemm_gigaflops():.0f} GFLOP/s on one core.")
    mnist = load_mnist()
    for cores in 1, 2:
        benchmark_training("cnn-20-50", PRESETS["cnn-20-50"], mnist, 12_800, cores)
    benchmark_training("mlp-30", PRESETS["mlp-30"], mnist, 50_000)
    benchmark_training("mlp-128-64", PRESETS["mlp-128-64"], mnist, 50_000)
    benchmark_networks("Tutorials' networks", TUTORIALS)
    benchmark_networks(
        "Random networks", {f"random {seed}": generate_cnn_recipe(seed) for seed in UNSEEN_SEEDS}
    )
    compare_with_jax()


if __name__ == "__main__":
    main()
