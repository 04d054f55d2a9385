"""Assign training slices to a pool's workers, and record their results."""

import errno
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ..common.errors import LabError
from ..common.limits import MB
from ..models.metadata import Outcome
from ..storage.store import Store
from ..training.checkpoint import compute_save_deadline
from ..visualization.preview import Preview
from . import scheduling_policy
from .estimator import Estimator
from .job import Job, Run
from .journal import Journal, serialize_job
from .journal_writer import JournalWriter
from .pool import LocalWorker, Pool, Worker, WorkerCrashedError, WorkerUnavailableError
from .slices import SliceReport, SliceRequest
from .worker import MISSING_DATA_MESSAGE, describe_unexpected_error

TICK_SECONDS = 0.5
WATCHED_SLICE_SECONDS, SLICE_SECONDS = 0.2, 0.5
SLICE_SECONDS_PER_MB = 0.1  # A checkpoint's round trip takes about 5% of this.
WATCH_TIMEOUT_SECONDS = 2  # How long a job counts as watched after a live-view poll.
MAX_CRASHES = 3
MAX_EVALUATION_CORES = 4

log = logging.getLogger(__name__)


def _save_model(job: Job, run: Run, content: bytes) -> None:
    job.store.runs.add_trained_run(content, run.id, job.stored_dataset_id)


class Dispatcher:
    """Runs the active jobs on a worker pool, one slice at a time.

    `lock` guards the jobs. It is never held while waiting for a worker or for the disk.
    `on_dispatch` is called under the lock after every change, with the runnable jobs in order of
    priority. `save_model` stores a finished run's model file, or raises LabError.
    """

    def __init__(
        self,
        pool: Pool,
        on_dispatch: Callable[[list[Job]], None] = lambda queue: None,
        save_model: Callable[[Job, Run, bytes], None] = _save_model,
    ) -> None:
        self.pool = pool
        self.presenters: set[Store] = set()
        self.estimator = Estimator()
        self.lock = threading.RLock()
        self._on_dispatch, self._save_model = on_dispatch, save_model
        self._journals: dict[Job, Journal] = {}  # One per active job.
        self._closing_ids: set[str] = set()  # Jobs whose journal is still to be unlocked.
        self._writer = JournalWriter()
        self._busy_workers: dict[Worker, Run | None] = {}
        self._cached_runs: dict[Worker, Run] = {}  # The run whose trainer each worker caches.
        self._closed = threading.Event()
        self.start_periodic_task(self._dispatch_and_save_checkpoints, TICK_SECONDS)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the lock, and dispatch on exit. Modify, add or end jobs only inside this."""
        with self.lock:
            try:
                yield
            finally:
                self._dispatch_jobs()

    def start_job(self, job: Job) -> None:
        """Write `job` to disk and queue it, without admission checks."""
        journal = Journal.create(job)
        with self.transaction():
            self.add_job(job, journal)

    def list_active_jobs(self) -> list[Job]:
        """Return the jobs that have an unfinished run."""
        return [job for job in list(self._journals) if job.active]

    def list_locked_job_ids(self) -> set[str]:
        """Return the ids of the jobs whose journals this dispatcher has locked."""
        with self.lock:
            return {job.id for job in self._journals} | self._closing_ids

    def list_jobs_to_release(self) -> list[Job]:
        """Return the jobs whose lock another replica has requested. This performs disk I/O."""
        return [
            job for job, journal in self._journals.copy().items() if journal.is_release_requested
        ]

    def add_job(self, job: Job, journal: Journal) -> None:
        """Queue `job`, or release its journal if the dispatcher is closed."""
        if self._closed.is_set():
            journal.release_lock()  # The next server resumes it.
        else:
            self._journals[job] = journal

    def persist_job_state(self, job: Job) -> None:
        """Write the state of `job` to its journal, or delete the journal if the job has ended."""
        if job.active and job in self._journals:
            self._writer.submit_write(partial(self._journals[job].write_record, serialize_job(job)))
        elif job in self._journals:
            self.delete_job(job)

    def end_job(self, job: Job, outcome: Outcome = "stopped") -> None:
        """Stop `job` with `outcome`, preserving a single run's model or a sweep's finished runs."""
        if job.active and not job.end_as:
            job.end_as = outcome
            for run in job.unfinished_runs:
                if job.sweep or not (run.progress.curve or run in self._busy_workers.values()):
                    run.state = "cancelled"
            self.persist_job_state(job)

    def release_job(self, job: Job) -> None:
        """Release the journal of `job`, with its latest checkpoints, for another server."""
        if journal := self._journals.get(job):
            for run in job.unfinished_runs:
                if run.checkpoint:
                    self._writer.submit_write(partial(journal.save_checkpoint, run, run.checkpoint))
            self._close_journal(job, Journal.release_lock)

    def delete_job(self, job: Job) -> None:
        """Discard the job's checkpoints and delete its journal."""
        for run in job.runs:
            run.checkpoint = None
        self._close_journal(job, Journal.delete)

    def close(self) -> None:
        """Release every job's journal for the next server, and close the pool."""
        with self.lock:
            self._closed.set()
            for job in list(self._journals):
                self.release_job(job)
        self._writer.close()
        self.pool.close()

    def _close_journal(self, job: Job, close: Callable[[Journal], None]) -> None:
        """Unregister the journal of `job`, and queue `close(journal)` on the writer thread."""
        if journal := self._journals.pop(job, None):
            self._closing_ids.add(job.id)
            self._writer.submit_write(partial(close, journal))
            self._writer.submit_write(partial(self._closing_ids.discard, job.id))

    def _dispatch_jobs(self) -> None:
        """Assign idle workers, and pass the queue to `on_dispatch`."""
        self._on_dispatch([] if self._closed.is_set() else self._assign_workers())

    def _assign_workers(self) -> list[Job]:
        """Assign a task to each idle worker. Return the runnable jobs in priority order."""
        now, jobs, workers = time.monotonic(), self.list_active_jobs(), self.pool.list_workers()
        for job in jobs:
            if job.state != "running":
                job.quantum_started_at = now
            elif (
                now - job.quantum_started_at > scheduling_policy.QUANTUM_SECONDS
                and not scheduling_policy.is_short_job(job)
            ):
                job.since = job.quantum_started_at = now
        queue = scheduling_policy.build_queue(jobs, self.presenters)
        selected_runs = scheduling_policy.select_runs(queue, len(workers))
        for job in jobs:
            for run in job.unfinished_runs:
                run.state = "running" if run in selected_runs else "waiting"

        self._cached_runs = {
            worker: self._cached_runs[worker] for worker in workers if worker in self._cached_runs
        }
        idle_workers = [worker for worker in workers if worker not in self._busy_workers]
        idle_workers.sort(key=lambda worker: self._cached_runs.get(worker) in selected_runs)
        pending_runs = [run for run in selected_runs if run not in self._busy_workers.values()]
        if idle_workers and (
            timing_task := self.estimator.pop_timing_task(
                has_idle_worker=len(idle_workers) > len(pending_runs)
            )
        ):
            self._start_worker_task(idle_workers.pop(0), None, timing_task)
        for run in pending_runs[: len(idle_workers)]:
            worker = next(
                (
                    candidate
                    for candidate in idle_workers
                    if self._cached_runs.get(candidate) is run
                ),
                idle_workers[0],
            )
            idle_workers.remove(worker)
            self._start_worker_task(
                worker, run, partial(self._advance_run, selected_runs[run], run)
            )
        for worker in (
            self._cached_runs.keys() & idle_workers
        ):  # Free the trainers of suspended runs.
            self._start_worker_task(worker, None, lambda worker: worker.call("clear_trainer_cache"))
        return queue

    def _start_worker_task(
        self, worker: Worker, run: Run | None, task: Callable[[Worker], object]
    ) -> None:
        """Mark `worker` as busy, and call `task(worker)` on a new thread."""

        def run_task() -> None:
            try:
                task(worker)
            except WorkerUnavailableError as error:
                log.info("A worker is gone: %s", error)
                self._closed.wait(TICK_SECONDS)  # Back off, in case it cannot start at all.
            finally:
                with self.transaction():
                    del self._busy_workers[worker]

        self._busy_workers[worker] = run
        self._cached_runs.pop(worker, None)
        threading.Thread(target=run_task, daemon=True).start()

    def _advance_run(self, job: Job, run: Run, worker: Worker) -> None:
        """Run one slice of `run` on `worker`, and record its result or its failure."""
        try:
            report, content = self._request_slice(job, run, worker)
        except WorkerCrashedError as crash:
            self._record_crash(job, run, crash)
            raise
        except WorkerUnavailableError:
            raise
        except FileNotFoundError:
            report, content = SliceReport(error=MISSING_DATA_MESSAGE), None
        except Exception as error:
            log.exception("A slice of %s failed.", run.id)
            report, content = SliceReport(error=describe_unexpected_error(error)), None
        if report.traceback:
            log.error("A slice of %s failed.\n%s", run.id, report.traceback)
        if report.ended and content and run.active:
            try:
                self._save_model(job, run, content)
            except LabError as error:
                report, run.unsaved = report.model_copy(update={"error": str(error)}), content
        with self.lock:
            if job not in self._journals or not (report.ended or report.error):
                self._cached_runs[worker] = run
            if job in self._journals:
                self._apply_report(job, run, report, content)

    def _request_slice(
        self, job: Job, run: Run, worker: Worker
    ) -> tuple[SliceReport, bytes | None]:
        """Train one slice on `worker`. Return its report, and the checkpoint or model file."""
        if not (journal := self._journals.get(job)):
            raise WorkerUnavailableError("The job has ended, or has gone to another server.")
        try:
            checkpoint = run.checkpoint or journal.load_checkpoint(run)
        except OSError as error:
            if error.errno in {errno.EMFILE, errno.ENFILE}:  # Other files will be closed.
                raise WorkerUnavailableError(str(error)) from error
            raise
        is_watched = not job.sweep and time.monotonic() - job.watched_at < WATCH_TIMEOUT_SECONDS
        # Short slices make the live view smoother, at a cost that waiting jobs should not pay.
        has_backlog = any(other.state == "waiting" for other in self.list_active_jobs())
        seconds = WATCHED_SLICE_SECONDS if is_watched and not has_backlog else SLICE_SECONDS
        if checkpoint:
            seconds = max(seconds, SLICE_SECONDS_PER_MB * len(checkpoint) / MB)
        elif is_watched:
            seconds = 0  # Report the first history entry at once. The next slice has a snapshot.
        request = SliceRequest(
            run=run.id,
            name=run.name,
            recipe=run.recipe,
            inputs=(run.inputs or job.inputs).map_paths(worker.upload_path),
            seconds=seconds,
            rate=job.rate,
            preview=(run.preview or Preview()).to_request() if is_watched and checkpoint else None,
            estimate=max(run.estimate, SLICE_SECONDS),
            cores=self._get_core_count(job, worker),
            end_as=job.end_as,
        )
        report, content = worker.call("run_slice", request.model_dump_json(), checkpoint)
        return SliceReport.model_validate_json(report), content

    def _get_core_count(self, job: Job, worker: Worker) -> int:
        """Return the evaluation core count, which exceeds 1 only for a single local run."""
        is_only_job = (
            isinstance(worker, LocalWorker) and not job.sweep and self.list_active_jobs() == [job]
        )
        return min(len(self.pool.list_workers()), MAX_EVALUATION_CORES) if is_only_job else 1

    def _apply_report(self, job: Job, run: Run, report: SliceReport, content: bytes | None) -> None:
        """Update `run` from a slice's report and checkpoint."""
        run.crash_count, run.error = 0, report.error or run.error
        if content:
            run.progress = report.progress
        if report.preview:
            run.preview = (run.preview or Preview()).merge_snapshots(report.preview)
        if report.ended or report.error:
            run.state, run.checkpoint = "failed" if report.error else "done", None
            self._writer.submit_write(partial(self._journals[job].delete_checkpoint, run))
            self.persist_job_state(job)
            self._dispatch_jobs()
        else:
            run.checkpoint = content
            run.save_deadline = run.save_deadline or compute_save_deadline(time.monotonic())

    def _record_crash(self, job: Job, run: Run, crash: WorkerCrashedError) -> None:
        """Count a worker crash, and end `run` after MAX_CRASHES consecutive ones."""
        log.warning("A worker died during a slice of %s: %s.", run.id, crash)
        with self.transaction():
            run.crash_count += 1
            if run.crash_count < MAX_CRASHES or not run.active:
                return
            run.error = (
                f"This run ended because its worker died {MAX_CRASHES} times in a row: {crash}. "
                "Try a smaller network or batch size."
            )
            if run.progress.curve and not job.sweep and not job.end_as:
                self.end_job(job)  # Try to save a model from the last checkpoint.
            else:
                run.state = "failed"
                self.persist_job_state(job)

    def _dispatch_and_save_checkpoints(self) -> None:
        """Assign idle workers, and write each checkpoint that is due."""
        with self.transaction():  # Dispatch again, since a cluster's workers can change.
            journals = list(self._journals.items())
        for job, journal in journals:
            for run in job.unfinished_runs:
                self._save_checkpoint_if_due(run, journal)

    def _save_checkpoint_if_due(self, run: Run, journal: Journal) -> None:
        """Write the checkpoint of `run` if it is due, and free its memory if `run` is suspended."""
        checkpoint, started = run.checkpoint, time.monotonic()
        is_suspended = run.state != "running"
        if not checkpoint or not (is_suspended or started > run.save_deadline):
            return
        is_saved = journal.save_checkpoint(run, checkpoint)
        run.save_deadline = compute_save_deadline(started)
        with self.lock:
            if is_saved and is_suspended and run.checkpoint is checkpoint:
                run.checkpoint = None

    def start_periodic_task(self, task: Callable[[], None], interval_seconds: float) -> None:
        """Call `task` on its own thread, with `interval_seconds` between calls, until `close`."""

        def run_task_periodically() -> None:
            while not self._closed.is_set():
                try:
                    task()
                except Exception:
                    log.exception("A periodic task of the dispatcher failed, and will be retried.")
                self._closed.wait(interval_seconds)

        threading.Thread(target=run_task_periodically, daemon=True).start()
