"""The scheduling policy, as pure functions that can be tested without any process.

A presenter's jobs have priority. Short jobs run in order of arrival, and one of them always has a
core. Long jobs share the remaining cores round-robin, and count as having arrived a minute late. A
sweep is one job, and gets a second core only when every other job has one.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ..storage.store import Store
from .job import Job, Run

SHORT_JOB_SECONDS = 20
LONG_JOB_PENALTY_SECONDS = 60
QUANTUM_SECONDS = 15


class QueueEntry(NamedTuple):
    position: int  # From 1, among the waiting jobs.
    expected_wait_seconds: float  # Until a core is free, if those ahead take as long as expected.


def is_short_job(job: Job) -> bool:
    """Return whether both the job's estimate and its elapsed time are short."""
    return job.estimate <= SHORT_JOB_SECONDS and job.seconds <= 2 * SHORT_JOB_SECONDS


def build_queue(jobs: Iterable[Job], presenters: Collection[Store]) -> list[Job]:
    """Return the runnable jobs by priority. Stopping jobs are first, since they end quickly."""
    runnable = [job for job in jobs if job.state not in {"paused", "ended"}]
    runnable.sort(
        key=lambda job: job.since + (0 if is_short_job(job) else LONG_JOB_PENALTY_SECONDS)
    )
    first_short = next((j for j in runnable if is_short_job(j) and j.store not in presenters), None)
    return sorted(
        runnable,
        key=lambda job: (not job.end_as, job.store not in presenters, job is not first_short),
    )


def select_runs(queue: Sequence[Job], core_count: int) -> dict[Run, Job]:
    """Select the runs to schedule on `core_count` cores, each with its job, in priority order."""
    unfinished = {job: job.unfinished_runs for job in queue[:core_count]}
    rounds = (job for n in range(core_count) for job, runs in unfinished.items() if n < len(runs))
    cores_by_job = Counter(list(rounds)[:core_count])
    return {
        run: job
        for job, count in cores_by_job.items()
        for run in _select_next_runs(unfinished[job], count)
    }


def compute_queue_entries(queue: Sequence[Job], core_count: int) -> dict[Job, QueueEntry]:
    """Return the entry of each waiting job in `queue`, which is a result of `build_queue`."""
    entries: dict[Job, QueueEntry] = {}
    free_at = [0.0] * max(core_count, 1)
    for job in queue:
        if job.state == "waiting":
            entries[job] = QueueEntry(len(entries) + 1, free_at[0])
        quantum = job.seconds_left if is_short_job(job) else min(job.seconds_left, QUANTUM_SECONDS)
        heapq.heapreplace(free_at, free_at[0] + quantum)
    return entries


def _select_next_runs(runs: list[Run], core_count: int) -> list[Run]:
    """Select the next `core_count` of `runs` to execute.

    The final runs are ordered by remaining time, so they end together and leave no core idle.
    """
    if len(runs) < 2 * core_count:
        runs = sorted(runs, key=lambda run: run.estimate * (run.progress.done - 1))
    return runs[:core_count]
