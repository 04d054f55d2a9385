"""A visitor's small JSON files, such as their progress. Corrupt files are quarantined."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from .files import move_file, retry_if_in_use, write_file

CORRUPT_SUFFIX = ".damaged.json"  # It ends in .json, so it expires like other documents.
_edit_lock = threading.RLock()  # Two tabs are two threads.

log = logging.getLogger(__name__)


def read_document[Document: BaseModel](document_type: type[Document], path: Path) -> Document:
    """Load the document at `path`. Return the defaults if the file is missing or corrupt."""
    try:
        return document_type.model_validate_json(content := retry_if_in_use(path.read_bytes))
    except FileNotFoundError, NotADirectoryError:
        return document_type()
    except ValidationError:
        with _edit_lock, suppress(FileNotFoundError):
            if path.read_bytes() == content:  # Otherwise another tab has already replaced it.
                quarantine_path = move_file(
                    path, path.with_suffix(f".{time.time_ns()}{CORRUPT_SUFFIX}")
                )
                log.warning("%s was damaged, and is kept as %s.", path, quarantine_path.name)
        return read_document(document_type, path)


@contextmanager
def edit_document[Document: BaseModel](
    document_type: type[Document], path: Path
) -> Iterator[Document]:
    """Yield the stored document under a lock, and save it afterwards if it has changed."""
    with _edit_lock:
        document = read_document(document_type, path)
        original = document.model_copy(deep=True)
        yield document
        if document != original:
            write_file(path, document.model_dump_json())


def list_corrupt_files(directory: Path) -> list[Path]:
    """Return the quarantined documents in `directory`."""
    return sorted(directory.glob(f"*{CORRUPT_SUFFIX}"))
