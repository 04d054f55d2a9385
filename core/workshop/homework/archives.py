"""Past classes. Each is the class's directory, with its CSV files as they were at archiving."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from ...common.documents import edit_document, read_document
from ...common.errors import LabError
from ...common.files import move_file, remove_path, write_atomically
from ...common.limits import limits
from ...storage.identifiers import ID_PATTERN, generate_id, validate_id
from ...storage.store import RETENTION_FILE
from .. import nicknames
from . import assignments, submissions

ARCHIVE_FILE = "archive.json"


class ArchiveRecord(BaseModel):
    title: str = "Untitled class"
    archived_at: float = 0
    learner_count: int = 0


class Archive(NamedTuple):
    id: str
    record: ArchiveRecord
    file_names: list[str]  # Of its CSV files.


def archive_class(title: str, export_files: Callable[[], dict[str, bytes]]) -> None:
    """Archive the class with the CSV files of `export_files()`, and begin an empty one."""
    title = nicknames.sanitise_name(title, "class's name", limits.name_characters)
    submissions.record_all_work()
    with assignments.lock_class():
        directory, stores = assignments.get_class_directory(), submissions.list_submissions()
        if not (stores or assignments.list_assignments()):
            raise LabError("This class has no assignment and no learner, so it is new already.")
        for file_name, content in export_files().items():
            with write_atomically(directory / file_name) as temporary_path:
                temporary_path.write_bytes(content)
        with edit_document(ArchiveRecord, directory / ARCHIVE_FILE) as record:
            record.title, record.archived_at, record.learner_count = title, time.time(), len(stores)
        try:
            move_file(directory, _get_archive_directory(generate_id()))
        except OSError as error:
            raise LabError(
                f"The class could not be archived: {error.strerror}. Close any program that has "
                "its files open, and try again."
            ) from None
        for store in stores:
            remove_path(store.directory / RETENTION_FILE)
        with assignments.edit_class() as new_class:
            new_class.started_at = record.archived_at


def list_archives() -> list[Archive]:
    """Return the archived classes, newest first."""
    directories = sorted(assignments.get_homework_directory().glob("*/"), reverse=True)
    return [
        Archive(
            directory.name,
            read_document(ArchiveRecord, directory / ARCHIVE_FILE),
            sorted(path.name for path in directory.glob("*.csv")),
        )
        for directory in directories
        if ID_PATTERN.fullmatch(directory.name)
    ]


def read_archived_file(archive_id: str, file_name: str) -> bytes:
    if not any(x.id == archive_id and file_name in x.file_names for x in list_archives()):
        raise LabError(f"The archive has no file {file_name!r}. It may have been deleted.")
    return (_get_archive_directory(archive_id) / file_name).read_bytes()


def delete_archive(archive_id: str) -> None:
    remove_path(directory := _get_archive_directory(archive_id))
    if directory.exists():
        raise LabError("Some of the archive's files are in use. Close them, and delete it again.")


def _get_archive_directory(archive_id: str) -> Path:
    return assignments.get_homework_directory() / validate_id(archive_id)
