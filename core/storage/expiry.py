"""Delete expired, soft-deleted and partially written files from the data directory."""

import time
from contextlib import suppress
from pathlib import Path

from ..common.files import PARTIAL_SUFFIX, remove_path
from ..common.limits import limits
from ..teaching.progress import PROGRESS_FILE
from .datasets import clear_dataset_cache
from .identifiers import ID_PATTERN
from .quotas import DELETED_SUFFIX, is_temporary
from .store import Store

GRACE_SECONDS = 600  # Time allowed to finish writing a file, or to undo a deletion.


def delete_stale_files() -> None:
    """Delete partially written files, soft-deleted datasets, and expired files."""
    for path in list(limits.data_dir.glob(f"**/.*{PARTIAL_SUFFIX}")):
        with suppress(OSError):
            if _get_age_seconds(path) > GRACE_SECONDS:
                remove_path(path)
    for marker in list(limits.data_dir.glob(f"**/data/*{DELETED_SUFFIX}")):
        with suppress(OSError):
            if _get_age_seconds(marker) > GRACE_SECONDS and not is_dataset_in_use(
                marker.with_suffix("")
            ):
                purge_dataset(marker.with_suffix(""))
    for directory in list(limits.data_dir.glob("visitors/*")) if limits.shared else []:
        if is_temporary(directory):
            _expire_visitor_files(directory)


def purge_dataset(directory: Path) -> None:
    """Delete the dataset in `directory`. If a file is locked, defer to `delete_stale_files`."""
    clear_dataset_cache()
    remove_path(directory)
    if directory.exists():  # Windows cannot delete a memory-mapped file.
        directory.with_suffix(DELETED_SUFFIX).touch()
    else:
        remove_path(directory.with_suffix(DELETED_SUFFIX))


def is_dataset_in_use(directory: Path) -> bool:
    """Return whether an unfinished job, which may reopen the dataset, refers to `directory`.

    The job may be another visitor's, if the dataset has been shared.
    """
    for job_path in directory.parents[2].glob("*/queue/*/*.json"):
        with suppress(FileNotFoundError):  # The job has just ended.
            if directory.name.encode() in job_path.read_bytes():
                return True
    return False


def has_expired(item_id: str) -> bool:
    """Return whether `item_id`, which starts with its creation time in ms, has expired."""
    return _exceeds_expiry_age(time.time() - int(item_id[:13]) / 1000)


def has_file_expired(path: Path) -> bool:
    """Return whether the file at `path` was last modified over `limits.expiry_hours` ago."""
    return _exceeds_expiry_age(_get_age_seconds(path))


def _exceeds_expiry_age(age_seconds: float) -> bool:
    return age_seconds > limits.expiry_hours * 3600


def _expire_visitor_files(directory: Path) -> None:
    """Delete a visitor's expired files, and then their empty directories."""
    for pattern in "*/[0-9]*", "drawings*", "*.json":
        for path in list(directory.glob(pattern)):
            if path.name == PROGRESS_FILE and Store(directory).is_progress_retained:
                continue
            with suppress(OSError):
                is_expired = (
                    has_expired(path.name)
                    if ID_PATTERN.match(path.name)
                    else has_file_expired(path)
                )
                if is_expired and not (path.parent.name == "data" and is_dataset_in_use(path)):
                    clear_dataset_cache()
                    remove_path(path)
    for subdirectory in [*directory.glob("*/"), directory]:
        with suppress(OSError):
            if _get_age_seconds(subdirectory) > GRACE_SECONDS:
                subdirectory.rmdir()  # Only if it is empty.


def _get_age_seconds(path: Path) -> float:
    return time.time() - path.stat().st_mtime
