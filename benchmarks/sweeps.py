"""Compare a 15-run sweep's wall time with its summed training time, with Dask and with PyTorch.

Usage: python -m benchmarks.sweeps [ROUNDS, 3 by default]
"""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from core.common.limits import limits
from core.data.mnist import load_mnist
from core.jobs.planning import plan_job, plan_sweep
from core.jobs.pool import open_pool
from core.jobs.scheduler import Scheduler
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.storage.identifiers import generate_id
from core.storage.store import Store
from core.training.history import compute_history_schedule
from core.training.sweep import Sweep
from core.training.task import Task
from core.training.trainer import Trainer
from tests.support.cluster import LoopbackCluster

from .common import ROOT, measure_seconds, print_heading, use_data_directory

LEARNING_RATES, SEEDS = "0.001,0.003,0.01,0.03,0.1", 3
SWEEP = Sweep.from_user_input(PRESETS["quick-cnn"], {"rate": LEARNING_RATES}, SEEDS)
CORES = limits.workers


class SweepTiming(NamedTuple):
    wall: float
    summed: float  # The sum of the runs' training times.


def time_cli_sweep(*options: str) -> SweepTiming:
    """Time the sweep command, from process start to exit."""
    arguments = [
        "sweep",
        "quick-cnn",
        f"--vary=rate={LEARNING_RATES}",
        f"--seeds={SEEDS}",
        *options,
    ]
    started = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-m", "core", *arguments], cwd=ROOT, stderr=subprocess.DEVNULL
    )
    summed = sum(json.loads(line)["train_seconds"] for line in output.splitlines())
    return SweepTiming(time.perf_counter() - started, summed)


def time_queued_sweep(scheduler: Scheduler) -> SweepTiming:
    """Time the sweep from submission to the last saved model, as on the Train page."""
    job, started = plan_sweep(Store.from_token(generate_id()), "sweep", SWEEP), time.perf_counter()
    scheduler.submit_job(job)
    while job.active:
        time.sleep(0.02)
    wall = time.perf_counter() - started
    return SweepTiming(
        wall, sum(metadata.seconds for metadata in job.store.runs.list_runs().values() if metadata)
    )


def time_first_history_entry(scheduler: Scheduler) -> float:
    """Return the seconds from submitting a run to its first history entry."""
    job, started = (
        plan_job(Store.from_token(generate_id()), "run", SWEEP.recipe),
        time.perf_counter(),
    )
    scheduler.submit_job(job)
    while not job.runs[0].progress.curve:
        time.sleep(0.002)
    elapsed_seconds = time.perf_counter() - started
    scheduler.stop_job(job.store)
    while job.active:
        time.sleep(0.02)
    return elapsed_seconds


def train_with_pytorch(recipe: Recipe | None) -> None:
    """Train `recipe` in PyTorch, and evaluate as many images as the engine does.

    If `recipe` is None, only warm up the process.
    """
    import torch

    from . import peer

    torch.set_num_threads(1)
    if recipe:
        trainer = Trainer(Task.from_recipe(recipe, load_mnist()))
        baseline = peer.TorchTrainer(recipe, trainer.network, trainer.task.train)
        baseline.train_epochs()
        points = len(compute_history_schedule(recipe, trainer.task.epoch_size)[0]) + 1
        count = (
            points * len(trainer.validation_subset)
            + len(trainer.task.validation)
            + len(trainer.task.test)
        )
        peer.predict_batches(baseline.module, baseline.x[:count], 128)


def time_pytorch_sweep() -> tuple[float, float]:
    """Return the sweep's duration in PyTorch, in seconds, with and without process startup."""
    started, recipes = time.perf_counter(), [variant.recipe for variant in SWEEP.list_variants()]
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        list(pool.map(train_with_pytorch, [None] * CORES))
        warm = measure_seconds(lambda: list(pool.map(train_with_pytorch, recipes)))
        return time.perf_counter() - started, warm


def main(rounds: int = 3) -> None:
    print_heading(f"Sweeps: 15 runs of quick-cnn on {CORES} cores, medians of {rounds} rounds")
    with TemporaryDirectory() as directory, LoopbackCluster(Path(directory, "dask")) as dask:
        use_data_directory(directory)
        dask.start_scheduler()
        for _ in range(CORES):
            dask.start_worker()
        with closing(Scheduler()) as local, closing(Scheduler(open_pool(dask.address))) as remote:
            while remote.worker_count < CORES:
                time.sleep(0.1)
            for name, scheduler in ("this machine", local), ("Dask", remote):
                latencies = [time_first_history_entry(scheduler) for _ in range(6)][1:]
                print(
                    f"Start to first point on {name}: {1000 * statistics.median(latencies):.0f} ms"
                )
            methods = {
                "Train page": lambda: time_queued_sweep(local),
                "command": time_cli_sweep,
                "Train page on Dask": lambda: time_queued_sweep(remote),
                "command on Dask": lambda: time_cli_sweep(f"--cluster={dask.address}"),
            }
            results = [
                ({k: method() for k, method in methods.items()}, time_pytorch_sweep())
                for _ in range(rounds)
            ]
    cold, warm = (statistics.median(torch_times[n] for _, torch_times in results) for n in (0, 1))
    print(f"PyTorch, a process for each core: {cold:.1f} s, or {warm:.1f} s once they have started")
    for name in methods:
        timings = [engine_timings[name] for engine_timings, _ in results]
        wall = statistics.median(timing.wall for timing in timings)
        ratio = statistics.median(timing.wall * CORES / timing.summed for timing in timings)
        baseline_seconds = cold if name.startswith("command") else warm
        print(
            f"{name:19} {wall:5.1f} s: {ratio:.2f} times the summed training time over the cores,"
            f" and {baseline_seconds / wall:.2f} times as fast as PyTorch"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
