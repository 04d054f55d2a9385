"""Benchmark complete runs: quick presets against PyTorch, time estimates, and dataset scaling.

`python -m benchmarks.recipes PRESET...` instead runs those presets in full, each on one core.
"""

import json
import statistics
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from core.common.limits import MB
from core.data.dataset import Dataset
from core.data.mnist import SHAPE, load_mnist
from core.jobs.planning import plan_job
from core.jobs.scheduler import Scheduler
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.storage.store import Store
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import train
from tests.support.random_networks import create_noise_dataset, generate_cnn_recipe

from . import peer
from .common import measure_command, measure_seconds, print_heading


def compare_with_pytorch(name: str) -> None:
    """Time the preset `name` against PyTorch, which evaluates the same number of images."""
    torch.set_num_threads(1)
    engine_times, torch_times, accuracies = [], [], []
    for seed in range(5):
        recipe = PRESETS[name].replace(seed=seed)
        phase, trainer = (
            train(recipe).card.last_phase,
            Trainer(Task.from_recipe(recipe, load_mnist())),
        )
        engine_times.append(phase.train_seconds)
        accuracies.append(phase.test.accuracy if phase.test else 0)
        baseline = peer.TorchTrainer(recipe, trainer.network, trainer.train)
        scored = baseline.x[
            : len(phase.curve) * len(trainer.validation_subset) + len(trainer.validation)
        ]
        torch_times.append(
            measure_seconds(baseline.train_epochs)
            + measure_seconds(partial(peer.predict_batches, baseline.module, scored, 128))
        )
    engine_seconds, torch_seconds, accuracy = map(
        statistics.median, (engine_times, torch_times, accuracies)
    )
    print(f"{name}: test accuracy {accuracy:.2%}, the median of {accuracies}")
    print(
        f"    {engine_seconds:.2f} s on one core; PyTorch {torch_seconds:.2f} s; ours "
        f"is {engine_seconds / torch_seconds:.0%} of that"
    )


def benchmark_time_estimates() -> None:
    """Compare each job's estimate with the time from its submission to its saved model."""
    cases: dict[str, tuple[Recipe, Dataset | None]] = {}
    for name, recipe in PRESETS.items():
        is_large = name == "best-cnn" or name.endswith("resnet")
        overrides = {"epochs": 1, "train_size": 20_000} if is_large else {}
        cases[name] = recipe.replace(**{"epochs": min(recipe.epochs, 3)} | overrides), None
    for seed in range(110, 116):
        recipe, shape = generate_cnn_recipe(seed)
        cases[f"random {seed}"] = recipe.replace(epochs=2), create_noise_dataset(shape, 10_000)
    scheduler = Scheduler()
    with TemporaryDirectory() as directory:
        store = Store(Path(directory, "visitor"))
        for name, (recipe, data) in cases.items():
            job = plan_job(store, name, recipe, store.datasets.add_dataset(data) if data else None)
            while scheduler.refine_estimate(job):
                time.sleep(0.02)
            started = time.perf_counter()
            scheduler.submit_job(job)
            while job.active:
                scheduler.watch_job(store)
                time.sleep(0.02)
            elapsed_seconds = time.perf_counter() - started
            phase = store.runs.load_run(job.runs[0].id).card.last_phase
            step_seconds = recipe.epochs * phase.train_images / phase.images_per_second
            print(
                f"{name:12} estimate {job.estimate:5.1f} s, took {elapsed_seconds:5.1f} s "
                f"({job.estimate / elapsed_seconds - 1:+4.0%}); slices, previews and scoring add "
                f"{elapsed_seconds / step_seconds - 1:.0%}"
            )


def benchmark_dataset_scaling() -> None:
    """Measure an epoch's time and peak memory on 60,000 and on 600,000 images."""
    for count in 60_000, 600_000:
        data, recipe = (
            create_noise_dataset(SHAPE, count),
            PRESETS["cnn-20-50"].replace(epochs=1, train_size=None),
        )
        elapsed_seconds = train(recipe, data).card.last_phase.train_seconds
        tracemalloc.start()
        train(recipe, data)
        peak = tracemalloc.get_traced_memory()[1] / MB
        tracemalloc.stop()
        print(
            f"cnn-20-50 on {count:7,} images: {elapsed_seconds:5.1f} s, {peak:.0f} MB "
            f"beyond the data"
        )


def benchmark_full_presets(names: list[str]) -> None:
    """Train each named preset through the CLI, and print its results and peak memory."""
    runs = [(name, seed) for name in names for seed in range(5 if name == "mlp-30" else 1)]
    for name, seed in runs:
        command = [sys.executable, "-m", "core", "train", name, f"--seed={seed}", "--cores=1"]
        output, _, megabytes = measure_command(command)
        print(f"{name} seed {seed}: {json.loads(output)}, peak {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    print_heading("Whole runs")
    if sys.argv[1:]:
        benchmark_full_presets(sys.argv[1:])
    else:
        compare_with_pytorch("quick-cnn")
        compare_with_pytorch("quick-mlp")
        benchmark_time_estimates()
        benchmark_dataset_scaling()
