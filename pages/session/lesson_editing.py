"""The current visitor's changes to the server's lessons, each with an undo entry."""

from functools import partial
from pathlib import Path

from core import workshop
from core.common.limits import limits
from core.teaching.course import Lesson
from core.workshop.lesson_library import LessonLibrary

from . import room_role, visitor
from .text import escape_markdown
from .undo import push_undo


def can_edit_lessons() -> bool:
    return room_role.is_presenter() if workshop.is_room_enabled() else not limits.shared


def get_library() -> LessonLibrary:
    """Return the library for this visitor. Each of its methods checks their authorisation."""
    return LessonLibrary(visitor.get_token())


def save_lesson(content: bytes, file_name: str, undo_scope: str) -> Lesson:
    lesson, previous = get_library().save_lesson(content, file_name)
    if previous and previous != content:
        _push_restoration(undo_scope, f"the earlier {lesson.name}.toml", previous)
    return lesson


def delete_upload(path: Path, undo_scope: str) -> None:
    if content := get_library().delete_upload(path):
        _push_restoration(undo_scope, path.name, content)


def _push_restoration(scope: str, description: str, content: bytes) -> None:
    restore = partial(get_library().save_lesson, content, description)
    push_undo(scope, f"Put back {escape_markdown(description)}", restore)
