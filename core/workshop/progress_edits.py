"""Edit a visitor's course progress, and propagate the change to the room and to homework."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..common.errors import LabError
from ..storage.store import Store
from ..teaching.progress import CourseProgress
from . import is_room_enabled, learners
from .homework import submissions


@contextmanager
def edit_progress(store: Store) -> Iterator[CourseProgress]:
    """Yield the progress in `store` for editing, then save it and update the room and homework."""
    with CourseProgress.edit_file(store.directory) as progress:
        yield progress
    if is_room_enabled():
        with suppress(LabError):  # The progress is saved, even if the room cannot be.
            learners.notify_progress_change(store)
        submissions.record_work(store, includes_runs=False)
