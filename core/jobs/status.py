"""Immutable snapshots of jobs, which pages read without a lock."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from ..models.metadata import HistoryEntry, Outcome
from ..recipes.recipe import Recipe
from ..storage.store import Store
from ..training.sweep import Sweep
from ..visualization.preview import Preview
from .job import Job, JobState, Run, RunState
from .scheduling_policy import QueueEntry
from .slices import RunProgress


@dataclass(frozen=True, slots=True)
class RunStatus:
    """A Run at one moment. Each field is the attribute of that name."""

    id: str
    name: str
    recipe: Recipe
    parameters: int
    state: RunState
    active: bool
    error: str
    estimate: float
    seconds_left: float
    progress: RunProgress
    preview: Preview | None
    first_epoch: float
    curve: tuple[HistoryEntry, ...]
    unsaved: bytes | None


@dataclass(frozen=True, slots=True)
class JobStatus:
    """A Job at one moment. Each field but the last four is the attribute of that name."""

    id: str
    store: Store
    name: str
    sweep: Sweep | None
    runs: tuple[RunStatus, ...]
    parameters: int
    state: JobState
    active: bool
    paused: bool
    rate: float | None
    end_as: Outcome | None
    since: float
    estimate: float
    seconds: float
    seconds_left: float
    done: float
    queue_position: int  # From 1 among the waiting jobs, and 0 in any other state.
    expected_wait_seconds: int  # Rounded up, so that not every slice changes every status.
    worker_count: int
    pool_problem: str

    @property
    def unfinished_runs(self) -> tuple[RunStatus, ...]:
        return tuple(run for run in self.runs if run.active)


class StatusPublisher:
    """Caches each store's JobStatus. Any thread may read; one at a time may publish statuses."""

    def __init__(self) -> None:
        self.by_store: dict[Store, JobStatus] = {}
        self.unfinished: tuple[JobStatus, ...] = ()
        # Each with the mutable values that it was made from. Comparing those is much cheaper.
        self._jobs: dict[Job, tuple[object, JobStatus]] = {}
        self._runs: dict[Run, tuple[object, RunStatus]] = {}

    def publish_statuses(
        self,
        jobs: Iterable[Job],
        queue: Mapping[Job, QueueEntry],
        worker_count: int,
        pool_problem: str,
    ) -> None:
        """Replace the status of each of `jobs` that has changed, and drop those of other jobs."""
        job_cache, run_cache = {}, {}
        for job in jobs:
            for run in job.runs:
                run_cache[run] = self._snapshot_run(run)
            runs = tuple(run_cache[run][1] for run in job.runs)
            position, wait_seconds = queue.get(job, (0, 0))
            overrides = {
                "runs": runs,
                "queue_position": position,
                "expected_wait_seconds": math.ceil(wait_seconds),
                "worker_count": worker_count,
                "pool_problem": pool_problem,
            }
            key = job.paused, job.rate, job.end_as, job.since, overrides
            cached = self._jobs.get(job)
            if not cached or cached[0] != key:
                cached = key, _build_status_snapshot(JobStatus, job, overrides)
            job_cache[job] = cached
        has_changed = job_cache != self._jobs
        self._jobs, self._runs = job_cache, run_cache
        if has_changed:
            statuses = [status for _, status in job_cache.values()]
            unfinished = sorted((x for x in statuses if x.active), key=_get_status_sort_key)
            if tuple(unfinished) != self.unfinished:
                self.unfinished = tuple(unfinished)
            self.by_store = {status.store: status for status in statuses}

    def _snapshot_run(self, run: Run) -> tuple[object, RunStatus]:
        """Return (cache key, RunStatus) for `run`, reusing the cached pair if it is unchanged."""
        key = run.state, run.error, run.estimate, run.progress, run.preview, run.unsaved
        if (cached := self._runs.get(run)) and cached[0] == key:
            return cached
        return key, _build_status_snapshot(RunStatus, run, {"curve": tuple(run.curve)})


def _build_status_snapshot[Status: (JobStatus, RunStatus)](
    status_type: type[Status], source: Job | Run, overrides: dict[str, Any]
) -> Status:
    names = (field.name for field in fields(status_type) if field.name not in overrides)
    return status_type(**{name: getattr(source, name) for name in names}, **overrides)


def _get_status_sort_key(status: JobStatus) -> tuple[bool, int, str]:
    return status.paused, status.queue_position, status.id
