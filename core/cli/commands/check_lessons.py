"""`check-lessons`: report every mistake in a directory of lesson files."""

import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from ...common.errors import LabError
from ...teaching.course.sources import list_lesson_paths, load_sources
from ..launch import APP_DIRECTORY


def run(options: Namespace) -> int:
    """Run `report_lessons` in a process that has the pages, which know the valid URL settings."""
    path = options.directory.absolute()
    if not (paths := [path] if path.is_file() else list_lesson_paths(path)):
        raise LabError(f"The directory {path} has no .toml files.")
    command = [sys.executable, "-m", "pages.shell.lesson_settings", *map(str, paths)]
    return subprocess.run(command, cwd=APP_DIRECTORY).returncode


def report_lessons(paths: Iterable[Path]) -> int:
    """Print each valid lesson, and each mistake on standard error. Return 1 if there is any."""
    sources = load_sources("directory", paths)
    for source in sources:
        if lesson := source.lesson:
            print(f"{source.path.name}: ?lesson={lesson.name}, steps: {len(lesson.steps)}")
        else:
            print(source.error, file=sys.stderr)
    return int(any(source.error for source in sources))
