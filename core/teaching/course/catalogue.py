"""The lessons that this server has, and those that it offers, in order."""

import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from ...common.documents import read_document
from ...common.errors import LabError
from ...common.files import get_file_version
from ...common.limits import limits
from .sources import (
    BUILT_IN_DIRECTORY,
    LessonSelection,
    LessonSource,
    Origin,
    get_selection_path,
    get_upload_directory,
    list_lesson_paths,
    load_sources,
)
from .step import Lesson, Step

RESCAN_SECONDS = 2  # An edit, or another replica's upload, is noticed within this time.


class Catalogue:
    """An immutable snapshot of the lessons. Do not keep it: call `get_catalogue` at each use.

    Attributes:
        sources: Every file, also those with errors. A later one replaces a lesson of its name.
        all_lessons: By name, in the presenter's order, whether offered or not.
        lessons: Those that are offered.
        steps: The offered steps, by id.
        questions: Those of `steps` that have a question.
    """

    def __init__(self, sources: Sequence[LessonSource], selection: LessonSelection) -> None:
        self.sources = tuple(sources)
        loaded = {x.lesson.name: x.lesson for x in sources if x.lesson}
        self.all_lessons = {x: loaded[x] for x in (*selection.order, *loaded) if x in loaded}
        self.lessons = {
            name: lesson
            for name, lesson in self.all_lessons.items()
            if name not in selection.withheld
        }
        self.steps = {step.id: step for lesson in self.lessons.values() for step in lesson.steps}
        self.questions = {step.id: step for step in self.steps.values() if step.question}
        self._steps_by_key = {step.key: step for step in self.steps.values()}

    @property
    def first_step(self) -> Step | None:
        return next(iter(self.steps.values()), None)

    def find_step(self, name: str) -> Step | None:
        """Return the step whose id is `name`, or the first step of the lesson `name`, or None."""
        return self.steps.get(name) or self.steps.get(f"{name}-1")

    def find_step_by_key(self, key: str) -> Step | None:
        return self._steps_by_key.get(key)

    def get_adjacent_step(self, step: Step, offset: int) -> Step | None:
        """Return the step `offset` positions from `step`, across lessons, or None."""
        step_ids = list(self.steps)
        index = step_ids.index(step.id) + offset if step.id in self.steps else -1
        return self.steps[step_ids[index]] if 0 <= index < len(step_ids) else None

    def is_end_of_part(self, step: Step) -> bool:
        """Return whether `step` is the last offered step of a named part."""
        last_steps = {x.part: x.steps[-1].id for x in self.lessons.values() if x.part}
        return step.id in last_steps.values()

    def list_parts(self) -> list[tuple[str, list[Lesson]]]:
        """Group consecutive offered lessons by their `part`."""
        groups = groupby(self.lessons.values(), lambda lesson: lesson.part)
        return [(part, list(lessons)) for part, lessons in groups]


def get_catalogue() -> Catalogue:
    """Return the current lessons. Only a file that has changed is parsed again."""
    interval = int(time.monotonic() / RESCAN_SECONDS)
    return _scan_directories(limits.lessons_dir, limits.data_dir, interval)


def invalidate_catalogue() -> None:
    """Make the next `get_catalogue` scan the directories, after this server has changed one."""
    _scan_directories.cache_clear()
    _build_catalogue.cache_clear()


@lru_cache(maxsize=1)
def _scan_directories(lessons_directory: Path | None, *_cache_key: object) -> Catalogue:
    directories: dict[Origin, Path | None] = {
        "built-in": BUILT_IN_DIRECTORY,
        "directory": lessons_directory,
        "uploaded": get_upload_directory() if get_upload_directory().exists() else None,
    }
    listings, errors = [], []
    for origin, directory in directories.items():
        if directory:
            try:
                listings.append((origin, tuple(list_lesson_paths(directory))))
            except LabError as error:
                errors.append(LessonSource(origin, directory, None, str(error)))
    paths = [get_selection_path(), *(path for _, listing in listings for path in listing)]
    versions = tuple((path, get_file_version(path)) for path in paths)
    return _build_catalogue(tuple(listings), tuple(errors), versions)


@lru_cache(maxsize=1)
def _build_catalogue(
    listings: tuple[tuple[Origin, tuple[Path, ...]], ...],
    errors: tuple[LessonSource, ...],
    _versions: object,
) -> Catalogue:
    sources = [source for origin, paths in listings for source in load_sources(origin, paths)]
    return Catalogue([*sources, *errors], read_document(LessonSelection, get_selection_path()))
