"""Save the models of finished runs, and retry the saves that failed."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..common.errors import LabError
from ..storage.expiry import has_expired
from ..storage.store import Store
from .job import Job, Run

log = logging.getLogger(__name__)


class UnsavedModel(NamedTuple):
    store: Store
    dataset_id: str | None
    content: bytes
    earlier_error: str  # The run's error before saving failed.


class ModelSaver:
    def __init__(self, on_saved: Callable[[Store], object] | None) -> None:
        self._on_saved = on_saved
        self._unsaved: dict[Run, UnsavedModel] = {}
        self._retry_lock = threading.Lock()

    def save_model(self, job: Job, run: Run, content: bytes) -> None:
        """Save the model file `content`. On failure, retain it for `retry_saves` and re-raise."""
        store, dataset_id = job.store, job.stored_dataset_id
        try:
            store.runs.add_trained_run(content, run.id, dataset_id)
        except LabError as error:
            self._unsaved[run] = UnsavedModel(store, dataset_id, content, run.error)
            raise LabError(
                f"{error} The server keeps the model in memory, and saves it as soon as it can."
            ) from None
        self.notify_listener(store)

    def retry_saves(self) -> dict[Run, str]:
        """Retry each failed save. Return the runs now saved, mapped to their previous errors."""
        saved = {}
        with self._retry_lock:
            for run, (store, dataset_id, content, earlier_error) in self._unsaved.copy().items():
                if has_expired(run.id) and store.is_temporary:
                    del self._unsaved[run]
                elif not run.active:  # Otherwise the dispatcher has yet to record the failure.
                    with suppress(LabError):
                        store.runs.add_trained_run(content, run.id, dataset_id)
                        del self._unsaved[run]
                        saved[run] = earlier_error
                        self.notify_listener(store)
        return saved

    def count_unsaved_bytes(self, store: Store) -> int:
        return sum(len(x.content) for x in self._unsaved.copy().values() if x.store == store)

    def notify_listener(self, store: Store) -> None:
        """Notify the listener of a new trained run in `store`. Its errors do not propagate."""
        try:
            if self._on_saved:
                self._on_saved(store)
        except Exception:
            log.exception("The on_run_saved listener failed for %s.", store.directory)
