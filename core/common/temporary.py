"""Temporary directories that do not accumulate when their deletion fails.

Windows cannot delete a memory-mapped file, and a killed process deletes nothing. So each directory
has a lock file beside it, and whoever creates the next one deletes those that are not locked.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock, Timeout

from .files import remove_path

PREFIX = "digit-lab-temporary-"


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield a new private directory, and delete it on exit. A later call retries a failure."""
    for leftover_directory in Path(gettempdir()).glob(f"{PREFIX}*/"):
        _delete_if_unused(leftover_directory)
    directory = Path(gettempdir(), PREFIX + secrets.token_hex(8))
    try:
        with FileLock(directory.with_suffix(".lock"), thread_local=False):
            directory.mkdir(0o700)
            yield directory
    finally:
        _delete_if_unused(directory)


def _delete_if_unused(directory: Path) -> None:
    lock_path = directory.with_suffix(".lock")
    with suppress(Timeout, OSError):  # It is in use, or belongs to another user.
        with FileLock(lock_path, blocking=False):
            remove_path(directory)
        lock_path.unlink(missing_ok=True)
