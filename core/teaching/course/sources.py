"""The directories that hold lesson files, and the presenter's selection among their lessons."""

import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ...common.errors import LabError
from ...common.files import get_file_version
from ...common.limits import limits
from .loader import LessonError, parse_lesson
from .step import Lesson
from .views import View

BUILT_IN_DIRECTORY = Path(__file__).with_name("lessons")
# Each yields the errors in a view's settings. Only the pages know those, so they register one.
VIEW_VALIDATORS: list[Callable[[View], Iterable[str]]] = []

type Origin = Literal["built-in", "directory", "uploaded"]


class LessonSource(NamedTuple):
    """One lesson file, with either its lesson or its mistakes."""

    origin: Origin
    path: Path
    lesson: Lesson | None
    error: str = ""


class LessonSelection(BaseModel):
    """The presenter's choices, by lesson name. A lesson that it omits is offered, at the end."""

    order: list[str] = []
    withheld: list[str] = []


def get_upload_directory() -> Path:
    return limits.data_dir / "lessons"


def get_selection_path() -> Path:
    return get_upload_directory() / "selection.json"


def list_lesson_paths(directory: Path) -> list[Path]:
    """Return the TOML files in `directory` by name, without editors' and systems' hidden files."""
    try:
        names = sorted(os.listdir(directory), key=str.casefold)
    except OSError as error:
        raise LabError(f"Cannot read the directory {directory}: {error.strerror}.") from None
    return [directory / x for x in names if x.lower().endswith(".toml") and x[0] not in ".~"]


def load_lesson(content: bytes, file_name: str) -> Lesson:
    """Parse a lesson file, and validate the settings in its URLs. Raise LessonError if faulty."""
    lesson = parse_lesson(content, file_name)
    errors = [
        f"{file_name}, step {step.number}, {field}: {error}"
        for step in lesson.steps
        for field, view in (("url", step.view), ("solution_url", step.solution))
        if view
        for validate_view in VIEW_VALIDATORS
        for error in validate_view(view)
    ]
    if errors:
        raise LessonError("\n".join(errors))
    return lesson


def load_sources(origin: Origin, paths: Iterable[Path]) -> list[LessonSource]:
    """Load the files of one directory. Of two lessons with one name, the second is an error."""
    sources: list[LessonSource] = []
    file_names: dict[str, str] = {}  # By lesson name.
    for index, path in enumerate(paths):
        if index == limits.lessons and origin != "built-in":
            error = f"{path.name}: This and later files are past the limit of {index} lessons."
            return [*sources, LessonSource(origin, path, None, error)]
        source = _load_source(origin, path, get_file_version(path), len(VIEW_VALIDATORS))
        if source.lesson:
            name = source.lesson.name
            if (first := file_names.setdefault(name, path.name)) != path.name:
                error = f'{path.name}, name: {first} is also named "{name}". Rename one.'
                source = LessonSource(origin, path, None, error)
        sources.append(source)
    return sources


@lru_cache(maxsize=512)
def _load_source(origin: Origin, path: Path, *_cache_key: object) -> LessonSource:
    try:
        with path.open("rb") as file:
            content = file.read(limits.lesson_kb * 1024 + 1)
        # The tests validate the built-in lessons' settings, which would delay the first page.
        load = parse_lesson if origin == "built-in" else load_lesson
        return LessonSource(origin, path, load(content, path.name))
    except OSError as error:
        return LessonSource(origin, path, None, f"{path.name}: Cannot read it: {error.strerror}.")
    except LabError as error:
        return LessonSource(origin, path, None, str(error))
