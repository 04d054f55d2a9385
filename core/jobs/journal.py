"""Persist an unfinished job: its record, each run's checkpoint, and its owning server's lock.

The operating system releases the lock however that server exits. A failed write is logged and
ignored, since the job can still finish from memory.
"""

import logging
import threading
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from ..common.errors import LabError
from ..common.files import move_file, remove_path, write_file
from ..common.limits import limits
from ..models.model import SUFFIX
from ..storage.store import Store
from ..training.checkpoint import Checkpoint
from ..training.sweep_results import SweepRecord
from .job import Job, Run
from .worker import get_checkpoint_progress

RECORD_FILE = "job.json"
_job_adapter = TypeAdapter(Job)
log = logging.getLogger(__name__)


def list_stores_with_jobs() -> list[Store]:
    """Return the store of each job on disk, oldest job first."""
    records = limits.data_dir.glob(
        f"{'visitors/*' if limits.shared else 'mine'}/queue/*/{RECORD_FILE}"
    )
    return [Store(record.parents[2]) for record in sorted(records, key=lambda x: x.parent.name)]


def serialize_job(job: Job) -> bytes:
    return _job_adapter.dump_json(job)


class Journal:
    """One job's directory. Writes take effect only while this server holds its lock."""

    def __init__(self, store: Store, job_id: str) -> None:
        self.store, self.directory = store, store.directory / "queue" / job_id
        self._lock = FileLock(self.directory / "lock", thread_local=False)
        self._write_lock = threading.Lock()

    @classmethod
    def find_oldest(cls, store: Store, excluded_ids: Container[str] = ()) -> Journal | None:
        """Return the store's oldest journal whose job id is not in `excluded_ids`, or None."""
        job_ids = (record.parent.name for record in store.directory.glob(f"queue/*/{RECORD_FILE}"))
        job_id = min((x for x in job_ids if x not in excluded_ids), default=None)
        return cls(store, job_id) if job_id else None

    @classmethod
    def create(cls, job: Job) -> Journal:
        """Write a new job to disk, with its sweep's record if it has one, and lock it."""
        if job.sweep:
            runs = {
                run.id: x.values for run, x in zip(job.runs, job.sweep.list_variants(), strict=True)
            }
            job.store.runs.add_sweep(job.id, SweepRecord(name=job.name, sweep=job.sweep, runs=runs))
        journal = cls(job.store, job.id)
        journal._initialise_files(job)
        return journal

    def _initialise_files(self, job: Job) -> None:
        """Acquire the lock, copy the base model, and write the job's record."""
        try:
            self._lock.acquire()
            # A copy, so that the run does not depend on a model that can be renamed or deleted.
            base = self.directory / f"base{SUFFIX}"
            if job.inputs.base and self._write_file(base, job.inputs.base.read_bytes()):
                job.inputs = job.inputs.model_copy(update={"base": base})
        except OSError:
            log.exception(
                "A job cannot be kept in %s, and would not survive a restart.", self.directory
            )
        self.write_record(serialize_job(job))

    def acquire_job(self, timeout_seconds: float = 0) -> Job | None:
        """Acquire the job's file lock and load the job. Return None if the lock is unavailable.

        If `timeout_seconds` is positive, request its release and wait up to that duration.
        """
        try:
            if timeout_seconds:
                (self.directory / "wanted").touch()
            self._lock.acquire(timeout_seconds)
        except Timeout, OSError:
            return None
        try:
            return self._read_job()
        except OSError:  # Such as too many open files. A later call tries again.
            log.exception("The job in %s cannot be read.", self.directory)
            self.release_lock()
            return None

    def _read_job(self) -> Job | None:
        """Load the job and its runs' progress. Return None if it has ended or is corrupt."""
        remove_path(self.directory / "wanted")
        try:
            job = _job_adapter.validate_json((self.directory / RECORD_FILE).read_bytes())
        except FileNotFoundError:  # It has just ended.
            self.delete()
            return None
        except ValidationError:
            log.exception("The job in %s is corrupt, and has been quarantined.", self.directory)
            move_file(self.directory / RECORD_FILE, self.directory / f"{RECORD_FILE}.damaged")
            self.release_lock()
            return None
        job.store, saved_runs = self.store, self.store.runs.list_runs()
        for run in job.unfinished_runs:
            run.state = "done" if run.id in saved_runs else "waiting"
            if checkpoint := self._load_valid_checkpoint(run):
                run.progress = get_checkpoint_progress(checkpoint)
        return job

    @property
    def is_release_requested(self) -> bool:
        """Whether another server has requested this job's lock."""
        return (self.directory / "wanted").exists()

    def write_record(self, serialized_job: bytes) -> None:
        self._write_file(self.directory / RECORD_FILE, serialized_job)

    def save_checkpoint(self, run: Run, checkpoint: bytes) -> bool:
        """Write the run's checkpoint. Return whether that succeeded."""
        return self._write_file(self._get_checkpoint_path(run), checkpoint)

    def load_checkpoint(self, run: Run) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._get_checkpoint_path(run).read_bytes()
        return None

    def delete_checkpoint(self, run: Run) -> None:
        remove_path(self._get_checkpoint_path(run))

    def release_lock(self) -> None:
        with self._write_lock:
            self._lock.release()

    def delete(self) -> None:
        """Delete the journal's directory and release its lock."""
        with self._write_lock, suppress(OSError):
            remove_path(self.directory / RECORD_FILE)  # First, so no server acquires the job.
            self._lock.release()
            remove_path(self.directory)
            self.directory.parent.rmdir()

    def _get_checkpoint_path(self, run: Run) -> Path:
        return self.directory / f"{run.id}{SUFFIX}"

    def _load_valid_checkpoint(self, run: Run) -> Checkpoint | None:
        """Parse the run's checkpoint. Quarantine a corrupt one and return None."""
        content, path = self.load_checkpoint(run), self._get_checkpoint_path(run)
        try:
            return None if content is None else Checkpoint.from_bytes(content)
        except LabError as error:
            log.warning("%s: %s It has been quarantined, and its run starts again.", path, error)
            move_file(path, path.with_suffix(".damaged"))
            return None

    def _write_file(self, path: Path, content: bytes) -> bool:
        """Write `path` atomically if the lock is held. Return whether it was written."""
        with self._write_lock:
            if not self._lock.is_locked:
                return False
            try:
                write_file(path, content)
            except LabError as error:
                log.warning("%s: %s", path, error)
                return False
            return True
