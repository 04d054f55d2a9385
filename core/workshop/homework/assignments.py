"""The current class's assignments. Only `presenter.Presenter` changes them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from ...common.documents import edit_document, read_document
from ...common.errors import LabError
from ...common.files import get_file_version
from ...common.limits import limits
from ...teaching.course import get_catalogue
from .. import is_room_enabled
from .exercises import Exercise, list_exercises

CLASS_FILE = "class.json"
HOMEWORK_URL = "room?show=Homework"
_thread_lock = threading.Lock()


class Assignment(BaseModel, frozen=True):
    """Titles and exercises are copies, for the case that a lesson or challenge is removed."""

    id: str
    title: str
    deadline: float
    time_zone: str
    hides_answers: bool
    lessons: dict[str, str] = {}  # Titles by name.
    challenges: dict[str, str] = {}
    last_known_exercises: tuple[Exercise, ...] = ()

    @property
    def is_hidden(self) -> bool:
        """Whether correct answers are hidden from learners now."""
        return self.hides_answers and not self.is_late(time.time())

    def is_late(self, timestamp: float) -> bool:
        return timestamp > self.deadline

    def list_exercises(self) -> list[Exercise]:
        """Return the exercises of each lesson as it is now or, if it is missing, as it last was."""
        lessons = get_catalogue().all_lessons
        return [
            exercise
            for name in self.lessons
            for exercise in (
                [x for step in lessons[name].steps for x in list_exercises(step)]
                if name in lessons
                else [x for x in self.last_known_exercises if x.lesson == name]
            )
        ]

    def copy_with_current_exercises(self) -> Assignment:
        return self.model_copy(update={"last_known_exercises": tuple(self.list_exercises())})


class ClassRecord(BaseModel):
    started_at: float = 0  # When the previous class was archived.
    assignments: dict[str, Assignment] = {}  # By id.
    removed_at: dict[str, float] = {}  # By the id of a removed learner's store.


def get_homework_directory() -> Path:
    return limits.data_dir / "homework"


def get_class_directory() -> Path:
    return get_homework_directory() / "current"


@contextmanager
def lock_class() -> Iterator[None]:
    """Exclude all other threads and servers from writing homework. The lock is not reentrant."""
    with _thread_lock:
        file_lock = FileLock(limits.data_dir / "homework.lock")
        try:
            file_lock.acquire()
        except OSError as error:
            raise LabError(
                f"Homework cannot be saved: {error.strerror}. Check the server's data directory."
            ) from None
        try:
            yield
        finally:
            file_lock.release()


@contextmanager
def edit_class() -> Iterator[ClassRecord]:
    """Yield the class for editing, and then save it. The caller must hold `lock_class`."""
    with edit_document(ClassRecord, get_class_directory() / CLASS_FILE) as record:
        yield record
    _load_class_cached.cache_clear()  # Two quick edits can have one file version.


def update_last_known_exercises() -> None:
    """Store the exercises of edited lessons. The caller must hold `lock_class`."""
    stored = load_class().assignments
    updated = {key: assignment.copy_with_current_exercises() for key, assignment in stored.items()}
    if updated != stored:
        with edit_class() as record:
            record.assignments = updated


def load_class() -> ClassRecord:
    """Return the current class. The result is cached, so it must not be modified."""
    path = get_class_directory() / CLASS_FILE
    return _load_class_cached(path, get_file_version(path))


def list_assignments() -> list[Assignment]:
    """Return the assignments in order of deadline. Without a room there are none."""
    assignments = load_class().assignments.values() if is_room_enabled() else ()
    return sorted(assignments, key=lambda assignment: assignment.deadline)


def find_lesson_assignment(lesson: str) -> Assignment | None:
    return next((x for x in list_assignments() if lesson in x.lessons), None)


def find_challenge_assignment(challenge: str) -> Assignment | None:
    return next((x for x in list_assignments() if challenge in x.challenges), None)


def is_lesson_hidden(lesson: str) -> bool:
    """Return whether the correct answers of `lesson` are hidden from learners now."""
    assignment = find_lesson_assignment(lesson)
    return assignment is not None and assignment.is_hidden


def is_challenge_hidden(challenge: str) -> bool:
    """Return whether the test scores and baseline recipe of `challenge` are hidden now."""
    assignment = find_challenge_assignment(challenge)
    return assignment is not None and assignment.is_hidden


def list_assigned_lessons() -> frozenset[str]:
    return frozenset(name for assignment in list_assignments() for name in assignment.lessons)


@lru_cache(maxsize=1)
def _load_class_cached(path: Path, version: tuple[int, int]) -> ClassRecord:
    return read_document(ClassRecord, path)
