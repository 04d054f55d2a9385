"""Measure the overhead of monitoring a run on the Train page."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from core.jobs.planning import plan_job
from core.jobs.scheduler import Scheduler
from core.recipes.presets import PRESETS
from core.storage.store import Store

from .common import measure_interleaved, print_heading

POLL_SECONDS = 0.01
RECIPES = {
    "quick-cnn": PRESETS["quick-cnn"],
    "quick-mlp": PRESETS["quick-mlp"],
    "cnn-20-50": PRESETS["cnn-20-50"].replace(epochs=1),
}


def time_run(scheduler: Scheduler, store: Store, name: str, is_watched: bool) -> float:
    """Run the recipe `name` through `scheduler`, and return its wall time in seconds."""
    job = plan_job(store, name, RECIPES[name])
    while scheduler.refine_estimate(job):
        time.sleep(POLL_SECONDS)
    started = time.perf_counter()
    scheduler.submit_job(job, is_watched=is_watched)
    while job.active:
        if is_watched:
            scheduler.watch_job(store)
        time.sleep(POLL_SECONDS)
    seconds = time.perf_counter() - started
    assert bool(job.runs[0].preview) == is_watched
    return seconds


def main() -> None:
    print_heading("Watching a run: shorter slices, and snapshots")
    with TemporaryDirectory() as directory:
        scheduler = Scheduler()
        for name in RECIPES:
            store = Store(Path(directory, name))  # One visitor could not keep all the runs.
            unwatched_seconds, watched_seconds = measure_interleaved(
                *(
                    partial(time_run, scheduler, store, name, is_watched)
                    for is_watched in (False, True)
                )
            )
            print(
                f"{name:10} {unwatched_seconds:.2f} s, and watched {watched_seconds:.2f} s: "
                f"{watched_seconds / unwatched_seconds - 1:+.0%}"
            )
        scheduler.close()


if __name__ == "__main__":
    main()
