"""Disk quotas on a shared server: one for each visitor, and one for all of them together."""

import os
import threading
import time
from pathlib import Path

from ..common.errors import LabError
from ..common.files import get_file_version
from ..common.limits import MB, limits

PRESENTER_FILE = "presenter.json"  # Exempts the directory that holds it.
DELETED_SUFFIX = ".deleted"  # Marks a soft-deleted directory, which no quota counts.
USAGE_CACHE_SECONDS = 10
_usage_cache: dict[Path, tuple[float, int]] = {}  # By directory: (scan time, bytes used).
_usage_lock = threading.Lock()


def is_temporary(directory: Path) -> bool:
    """Return whether quotas and expiry apply to `directory`.

    They apply on a shared server, to every visitor except presenters.
    """
    return limits.shared and not (directory / PRESENTER_FILE).exists()


def check_disk_quota(directory: Path, size_bytes: int = 0) -> None:
    """Raise LabError if writing `size_bytes` to a visitor's `directory` would exceed a quota."""
    if not is_temporary(directory):
        return
    if _compute_directory_size(directory) + size_bytes > limits.visitor_mb * MB:
        raise LabError(f"You can keep {limits.visitor_mb} MB here. Delete some runs or data.")
    if not _reserve_disk_space(directory.parent, size_bytes):
        raise LabError("The server's storage is full. Delete some runs, or try again later.")


def _reserve_disk_space(directory: Path, size_bytes: int) -> bool:
    """Reserve `size_bytes` of the server's disk quota, and return whether that succeeded.

    Scanning every visitor's files is slow, so a cached total is used to grant a reservation.
    The total is recomputed before one is rejected.
    """
    with _usage_lock:
        counted_at, used_bytes = _usage_cache.get(directory, (-USAGE_CACHE_SECONDS, 0))
        if (
            time.monotonic() - counted_at >= USAGE_CACHE_SECONDS
            or used_bytes + size_bytes > limits.disk_mb * MB
        ):
            visitor_directories = filter(is_temporary, directory.glob("*/"))
            used_bytes = sum(map(_compute_directory_size, visitor_directories))
            counted_at = time.monotonic()
        fits = used_bytes + size_bytes <= limits.disk_mb * MB
        _usage_cache[directory] = counted_at, used_bytes + size_bytes * fits
        return fits


def _compute_directory_size(directory: Path) -> int:
    """Return the size of `directory` in bytes, excluding soft-deleted datasets."""
    entries = (
        entry for entry in os.walk(directory) if not Path(entry[0] + DELETED_SUFFIX).exists()
    )
    return sum(
        get_file_version(Path(root, name))[1] for root, _, names in entries for name in names
    )
