"""Size-limited reads, atomic writes, and file operations that retry on Windows."""

import hashlib
import logging
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count, filterfalse, takewhile
from pathlib import Path

from .errors import LabError
from .limits import MB

Source = str | Path | bytes
PARTIAL_SUFFIX = ".partial"
RETRY_DELAYS_SECONDS = 0.01, 0.02, 0.05, 0.1, 0.1, 0.2, 0.2, 0.5

log = logging.getLogger(__name__)


def read_source(source: Source, limit_mb: float, kind: str) -> bytes:
    """Return the bytes of an upload or file. Raise LabError, without reading, above `limit_mb`."""
    try:
        size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        if size > limit_mb * MB:
            raise LabError(
                f"This file has {size / MB:,.1f} MB, and the {kind} size limit is "
                f"{limit_mb:,.0f} MB. Use a smaller one."
            )
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise LabError(f"Cannot open the {kind} {source!s}: {error.strerror}.") from None


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a new directory. It becomes `path` once complete.

    The content and every new directory entry are on the disk when the block ends.
    """
    temporary_path = path.parent / f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}"
    try:
        new_directories = list(takewhile(lambda parent: not parent.exists(), path.parents))
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        for written_path in (*temporary_path.rglob("*"), temporary_path):
            _sync_path(written_path)
        move_file(temporary_path, path)
        for new_path in (path, *new_directories):
            _sync_path(new_path.parent)
    except OSError as error:
        raise LabError(
            f"Could not save: {error.strerror or 'the disk is full'}. "
            "Free some space or check the directory, and try again."
        ) from None
    finally:
        if temporary_path.exists():
            remove_path(temporary_path)


def write_file(path: Path, content: bytes | str) -> None:
    """Write `content` to `path` with `write_atomically`. Text is encoded as UTF-8."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def move_file(source: Path, target: Path) -> Path:
    """Rename `source` to `target`, replacing any file there, and return `target`."""
    return retry_if_in_use(lambda: source.replace(target))


def remove_path(path: Path) -> None:
    """Delete a file or directory, skipping files in use, such as mapped files on Windows."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
        return
    try:
        retry_if_in_use(lambda: path.unlink(missing_ok=True))
    except PermissionError as error:
        log.warning("Could not delete %s: %s.", path, error.strerror)


def retry_if_in_use[Result](operation: Callable[[], Result]) -> Result:
    """Call `operation`, and retry for about a second while it raises PermissionError.

    Windows raises that for replacing or deleting a file that any process has open, and for opening
    one that is being replaced.
    """
    for delay_seconds in RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            return operation()
        time.sleep(delay_seconds)
    return operation()


def get_file_version(path: Path) -> tuple[int, int]:
    """Return the file's (mtime in ns, size), or (0, 0) if it has been deleted."""
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return 0, 0


def compute_sha256(path: Path) -> str:
    """Return the checksum of the file at `path`, or "" if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def find_unused_path(path: Path) -> Path:
    """Return `path` if it is unused, or else the first unused of `stem.2.suffix`, `stem.3.…`."""
    numbered_paths = (path.with_stem(f"{path.stem}.{number}") for number in count(2))
    return next(filterfalse(os.path.lexists, chain([path], numbered_paths)))


def _sync_path(path: Path) -> None:
    """Flush a file's content, or a directory's entries, to the disk."""
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError):  # Windows and some network file systems cannot sync a directory.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
