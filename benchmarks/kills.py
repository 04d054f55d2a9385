"""Kill a real server and its workers at random, and compare every run with an uninterrupted one.

Usage: python -m benchmarks.kills [KILLS, 50 by default]
"""

import sys
import time
from contextlib import closing, suppress
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from core.common.arrays import Array
from core.common.limits import limits
from core.common.processes import is_alive
from core.jobs.dispatcher import Dispatcher
from core.jobs.job import Job
from core.jobs.journal import list_stores_with_jobs
from core.jobs.planning import plan_job, plan_sweep
from core.jobs.pool import WORKER_MODULE, LocalPool
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.storage.store import Store
from core.training.sweep import Sweep
from core.training.training_phase import train
from tests.support import driving

from .common import print_heading, use_data_directory

RECIPE = PRESETS["quick-cnn"].replace(epochs=3, augmentation={"shift": 1})
QUEUED_JOB_COUNT = 4
SERVER_KILL_FRACTION = 0.3  # The fraction of kills that target the server.
GAP_SECONDS = 0.2, 4


def refill_queue(jobs: list[Job]) -> None:
    """Write queued runs and sweeps to the data directory, in the server's storage format."""
    with closing(Dispatcher(LocalPool(0))) as dispatcher:
        for _ in range(QUEUED_JOB_COUNT - len(list_stores_with_jobs())):
            store = Store.from_token(f"visitor {len(jobs)}")
            sweep = Sweep.from_user_input(RECIPE, {"rate": [0.003, 0.01]}, 1)
            is_sweep = len(jobs) % 3 == 2
            jobs.append(plan_sweep(store, "a", sweep) if is_sweep else plan_job(store, "a", RECIPE))
            dispatcher.start_job(jobs[-1])


@cache
def train_reference_weights(recipe: Recipe) -> Array:
    """Train `recipe` without interruption, and return its weights."""
    return train(recipe).network.weights


def main(kill_count: int = 50) -> None:
    print_heading(f"Kills: {kill_count} at random")
    rng, jobs = np.random.default_rng(0), list[Job]()
    server_kills = worker_kills = orphans = 0
    with TemporaryDirectory() as directory:
        use_data_directory(directory)
        while server_kills + worker_kills < kill_count:
            refill_queue(jobs)
            with driving.run_server(limits.data_dir) as (_, server):
                while server_kills + worker_kills < kill_count and list_stores_with_jobs():
                    time.sleep(rng.uniform(*GAP_SECONDS))
                    children = psutil.Process(server.pid).children(recursive=True)
                    if rng.random() < SERVER_KILL_FRACTION:
                        server.kill()
                        orphans += sum(map(is_alive, psutil.wait_procs(children, 5)[1]))
                        server_kills += 1
                        break
                    with suppress(psutil.Error):
                        if pool := [x for x in children if WORKER_MODULE in x.cmdline()]:
                            pool[rng.integers(len(pool))].kill()
                            worker_kills += 1
        with driving.run_server(limits.data_dir):
            while list_stores_with_jobs():
                time.sleep(0.5)
        runs = [(job.store, run) for job in jobs for run in job.runs]
        identical_count = sum(
            np.array_equal(
                store.runs.load_run(run.id).network.weights, train_reference_weights(run.recipe)
            )
            for store, run in runs
            if run.id in store.runs.list_runs()
        )
        saved = sum(len(job.store.runs.list_runs()) for job in jobs)
    print(f"Killed the server {server_kills} times and a worker {worker_kills} times.")
    print(f"Processes that outlived their server: {orphans}")
    print(
        f"Of {len(runs)} runs, {saved} were saved and {identical_count} have exactly "
        f"the uninterrupted weights."
    )
    if orphans or not len(runs) == saved == identical_count:
        sys.exit(1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
