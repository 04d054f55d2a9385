"""The server's one queue, as the pages see it: each visitor has one job at a time.

The Scheduler admits jobs and applies the visitors' commands and limits. Its Dispatcher runs the
jobs, its ModelSaver stores their models, and its StatusPublisher holds what pages may read.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..common.errors import LabError
from ..common.limits import limits
from ..nn.fast.memory import BYTES_PER_ELEMENT
from ..storage.expiry import delete_stale_files, has_expired
from ..storage.publications import delete_stale_publications
from ..storage.store import Store
from ..training.checkpoint import MODELS_PER_CHECKPOINT
from .dispatcher import TICK_SECONDS, Dispatcher
from .job import Job
from .journal import Journal, list_stores_with_jobs
from .model_saver import ModelSaver
from .pool import Pool, open_pool
from .scheduling_policy import compute_queue_entries
from .status import JobStatus, StatusPublisher

MAINTENANCE_INTERVAL_SECONDS = 60
SAVE_RETRY_SECONDS = 3
HANDOVER_TIMEOUT_SECONDS = 4 * TICK_SECONDS


class Scheduler:
    """The server's job queue. Its creator must call `close`, which writes the last checkpoints.

    `on_run_saved(store)` is called on a background thread once a trained run is in `store`, and
    before any status says so. It may be called again for the same run after a restart.
    """

    def __init__(
        self, pool: Pool | None = None, on_run_saved: Callable[[Store], object] | None = None
    ) -> None:
        self.pool = pool or open_pool(limits.cluster)
        # The dispatcher's lock guards changes to these two.
        self._latest_jobs: dict[Store, Job] = {}  # Each visitor's latest job, which may have ended.
        self._admitting: set[Store] = set()  # Their jobs are being written to disk, or read.
        self._statuses = StatusPublisher()
        self._saver = ModelSaver(on_run_saved)
        self._dispatcher = Dispatcher(self.pool, self._publish_statuses, self._saver.save_model)
        self.presenters, self._estimator = self._dispatcher.presenters, self._dispatcher.estimator
        self._resume_orphaned_jobs()  # Before the first page is drawn.
        self._dispatcher.start_periodic_task(
            self._resume_orphaned_jobs, MAINTENANCE_INTERVAL_SECONDS
        )
        self.add_maintenance_task(delete_stale_files)
        self.add_maintenance_task(delete_stale_publications)
        self._dispatcher.start_periodic_task(self._supervise_jobs, TICK_SECONDS)
        self._dispatcher.start_periodic_task(self._retry_saves, SAVE_RETRY_SECONDS)

    def add_maintenance_task(self, task: Callable[[], None]) -> None:
        """Run `task` periodically on a background thread, until the scheduler closes."""
        self._dispatcher.start_periodic_task(task, MAINTENANCE_INTERVAL_SECONDS)

    def get_status(self, store: Store) -> JobStatus | None:
        """Return the status of the latest job in `store`. It is cached until the job changes."""
        return self._statuses.by_store.get(store)

    def list_statuses(self) -> tuple[JobStatus, ...]:
        """Return the unfinished jobs' statuses: running, then waiting in order, then paused."""
        return self._statuses.unfinished

    def watch_job(self, store: Store) -> JobStatus | None:
        """Return the job's status, and temporarily enable short time slices with previews."""
        if job := self._latest_jobs.get(store):
            job.watched_at = job.seen_at = time.monotonic()
        return self.get_status(store)

    def record_activity(self, store: Store) -> None:
        """Record that the visitor is active. Block while another replica releases their job."""
        self._acquire_job(store, HANDOVER_TIMEOUT_SECONDS)
        if job := self._latest_jobs.get(store):
            job.seen_at = time.monotonic()

    def has_active_job(self, store: Store) -> bool:
        return bool((status := self.get_status(store)) and status.active)

    @property
    def worker_count(self) -> int:
        return len(self.pool.list_workers())

    def submit_job(self, job: Job, is_watched: bool = True) -> None:
        """Queue `job` and write it to disk. The scheduler takes ownership of `job`."""
        store, parameter_count = job.store, sum(run.parameters for run in job.runs)
        size_bytes = BYTES_PER_ELEMENT * (parameter_count + MODELS_PER_CHECKPOINT * job.parameters)
        store.runs.check_quota(
            run_count=1, size_bytes=size_bytes + self._saver.count_unsaved_bytes(store)
        )
        with self._reserve_admission(store) as is_admitted:
            if not is_admitted or self._find_foreign_journal(store):
                raise LabError("You already have a run going. Wait for it, or stop it.")
            self._check_queue_length(store)
            journal = Journal.create(job)
            with self._dispatcher.transaction():
                self._estimator.cancel_request(store)  # It would only delay the run.
                self._estimator.update_estimates(job)
                job.since = job.seen_at = time.monotonic()
                if is_watched:
                    job.watched_at = job.since
                self._latest_jobs[store] = job
                self._dispatcher.add_job(job, journal)

    def refine_estimate(self, job: Job) -> bool:
        """Update a planned job's `estimate` without blocking. Return whether it may change."""
        is_pending = bool(self._estimator.list_unmeasured_probes(job))
        self._estimator.update_estimates(job)
        if is_pending:
            with self._dispatcher.transaction():
                self._estimator.request_timings(job)
        return is_pending and self.worker_count > 0

    def track_estimate(self, job: Job) -> Callable[[], float]:
        """Request timings for `job`. Return a lock-free getter of its seconds on one core."""
        self.refine_estimate(job)
        return self._estimator.track_estimate(job)

    def pause_job(self, store: Store) -> None:
        with self._edit_job(store) as job:
            if job:
                job.paused = True

    def resume_job(self, store: Store) -> None:
        with self._edit_job(store) as job:
            if job and job.paused:
                job.paused, job.since = False, time.monotonic()
                job.seen_at = job.since

    def set_learning_rate(self, store: Store, learning_rate: float) -> None:
        """Set the learning rate of the visitor's job, unless it is a sweep."""
        with self._edit_job(store) as job:
            if job and not job.sweep:
                job.rate = job.runs[0].recipe.replace(rate=learning_rate).rate

    def stop_job(self, store: Store, job_id: str | None = None) -> None:
        """Stop the visitor's job. A presenter may stop any job by giving `job_id`."""
        with self._dispatcher.transaction():
            for job in self._dispatcher.list_active_jobs():
                may_stop = job.store == store or (job_id and store in self.presenters)
                if may_stop and job_id in {None, job.id}:
                    self._dispatcher.end_job(job)

    def close(self) -> None:
        """Stop the workers, and persist unfinished jobs for the next server process."""
        self._dispatcher.close()
        self._retry_saves()

    @contextmanager
    def _edit_job(self, store: Store) -> Iterator[Job | None]:
        """Yield the visitor's latest job inside a transaction, and then update its journal."""
        with self._dispatcher.transaction():
            yield (job := self._latest_jobs.get(store))
            if job:
                self._dispatcher.persist_job_state(job)

    @contextmanager
    def _reserve_admission(self, store: Store) -> Iterator[bool]:
        """Reserve the exclusive right to add a job for `store`, and yield whether that succeeded.

        No lock is held inside the block.
        """
        with self._dispatcher.lock:
            is_admitted = not (self.has_active_job(store) or store in self._admitting)
            if is_admitted:
                self._admitting.add(store)
        try:
            yield is_admitted
        finally:
            if is_admitted:
                self._admitting.remove(store)

    def _check_queue_length(self, store: Store) -> None:
        """Raise LabError if a shared server's queue is full, unless `store` is a presenter's."""
        with self._dispatcher.lock:
            queued = {status.store for status in self.list_statuses() if not status.paused}
            is_full = len((queued | self._admitting) - {store}) >= limits.queue_length
        if is_full and limits.shared and store not in self.presenters:
            raise LabError(f"The queue is full, at {limits.queue_length} runs. Try again soon.")

    def _publish_statuses(self, queue: list[Job]) -> None:
        worker_count = self.worker_count
        entries = compute_queue_entries(queue, worker_count)
        self._statuses.publish_statuses(
            self._latest_jobs.values(), entries, worker_count, self.pool.problem
        )

    def _retry_saves(self) -> None:
        if saved := self._saver.retry_saves():
            with self._dispatcher.transaction():
                for run, earlier_error in saved.items():
                    run.state, run.error, run.unsaved = "done", earlier_error, None

    def _find_foreign_journal(self, store: Store) -> Journal | None:
        """Find a journal in `store` that this server does not own.

        This server's own journal may still be on disk, awaiting deletion.
        """
        return Journal.find_oldest(store, excluded_ids=self._dispatcher.list_locked_job_ids())

    def _resume_orphaned_jobs(self) -> None:
        """Acquire and queue the jobs orphaned by a previous server process or crashed replica."""
        for store in list_stores_with_jobs():
            self._acquire_job(store)

    def _acquire_job(self, store: Store, timeout_seconds: float = 0) -> None:
        """Acquire and queue the store's job on disk, if no job of that store is active here."""
        if self.has_active_job(store) or not (journal := self._find_foreign_journal(store)):
            return
        with self._reserve_admission(store) as is_admitted:
            if is_admitted and (job := journal.acquire_job(timeout_seconds)):
                if any(run.state == "done" for run in job.runs):
                    self._saver.notify_listener(store)  # The last server may have died first.
                with self._dispatcher.transaction():
                    self._latest_jobs[store] = job
                    self._dispatcher.add_job(job, journal)
                    self._dispatcher.persist_job_state(job)

    def _supervise_jobs(self) -> None:
        """Release the jobs that other replicas request, and enforce limits on the others."""
        requested = self._dispatcher.list_jobs_to_release()
        with self._dispatcher.transaction():
            for job in list(self._latest_jobs.values()):
                if job in requested and job.active:
                    self._dispatcher.release_job(job)
                    del self._latest_jobs[job.store]
                elif limits.shared:
                    self._enforce_limits(job)

    def _enforce_limits(self, job: Job) -> None:
        """End or discard `job` if it is abandoned, expired or over the time limit."""
        is_absent = time.monotonic() - job.seen_at > 60 * limits.absent_minutes
        if not job.active:
            if is_absent:
                del self._latest_jobs[job.store]
        elif job.paused and not job.end_as:
            if has_expired(job.id) and job.store.is_temporary:
                self._dispatcher.delete_job(job)
                del self._latest_jobs[job.store]
        elif is_absent and job.store.is_temporary:
            self._dispatcher.end_job(job, "abandoned")
        elif job.seconds > 60 * limits.run_minutes:
            self._dispatcher.end_job(job, "timed_out")
