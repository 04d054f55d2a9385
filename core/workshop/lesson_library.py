"""Upload, delete, order and offer lessons. They are in the data directory, and never expire."""

from dataclasses import dataclass
from pathlib import Path

from ..common.documents import edit_document
from ..common.errors import LabError
from ..common.files import remove_path, write_atomically
from ..common.limits import limits
from ..teaching.course import Lesson, get_catalogue
from ..teaching.course.catalogue import invalidate_catalogue
from ..teaching.course.sources import (
    LessonSelection,
    get_selection_path,
    get_upload_directory,
    load_lesson,
)
from . import is_room_enabled, presenters
from .homework.assignments import find_lesson_assignment


@dataclass(frozen=True)
class LessonLibrary:
    """The actions of the visitor with `token`. Each raises LabError unless `is_authorised`."""

    token: str

    @property
    def is_authorised(self) -> bool:
        """Whether the visitor is a presenter, or the server's only user."""
        return not limits.shared or (is_room_enabled() and presenters.is_authorised(self.token))

    def save_lesson(self, content: bytes, file_name: str) -> tuple[Lesson, bytes | None]:
        """Validate and store a lesson file. Return the lesson, and the upload that it replaced."""
        self._begin_change()
        lesson = load_lesson(content, file_name)
        path = get_upload_directory() / f"{lesson.name}.toml"
        uploads = _list_upload_paths()
        if path not in uploads and len(uploads) >= limits.lessons:
            raise LabError(f"{file_name}: There can be {limits.lessons} uploads. Delete one first.")
        previous = path.read_bytes() if path in uploads else None
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
        invalidate_catalogue()
        return lesson, previous

    def delete_upload(self, path: Path) -> bytes | None:
        """Delete the upload at `path`, and return its content. Learners' answers are preserved."""
        self._begin_change()
        if path not in _list_upload_paths():
            return None
        _require_unassigned(path.stem)
        content = path.read_bytes()
        remove_path(path)
        invalidate_catalogue()
        return content

    def set_offered(self, name: str, is_offered: bool) -> None:
        self._begin_change()
        if not is_offered:
            _require_unassigned(name)
        with edit_document(LessonSelection, get_selection_path()) as selection:
            others = [x for x in selection.withheld if x != name]
            selection.withheld = others if is_offered else [*others, name]
        invalidate_catalogue()

    def move_lesson(self, name: str, index: int) -> None:
        """Move the lesson `name` to `index` among all lessons, offered or not."""
        self._begin_change()
        order = [x for x in get_catalogue().all_lessons if x != name]
        order.insert(index, name)
        with edit_document(LessonSelection, get_selection_path()) as selection:
            selection.order = order
        invalidate_catalogue()

    def _begin_change(self) -> None:
        if not self.is_authorised:
            raise LabError("Only the presenter can change the lessons.")
        invalidate_catalogue()  # Another replica may have just changed them.


def _require_unassigned(name: str) -> None:
    if assignment := find_lesson_assignment(name):
        raise LabError(f"“{name}” is homework in “{assignment.title}”. Remove it there first.")


def _list_upload_paths() -> list[Path]:
    return [source.path for source in get_catalogue().sources if source.origin == "uploaded"]
