"""Available CPU and memory. A container's quota can be far below its host's hardware."""

import ctypes
import os
import platform
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
M_MMAP_THRESHOLD = -3  # From malloc.h.


def get_core_count() -> int:
    """Return the number of usable cores, within the CPU affinity and any cgroup quota."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count()
    match _read_cgroup_quota("cpu.max") or _read_cgroup_quota(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    ):
        case [microseconds, period]:
            return max(1, min(allowed or 1, microseconds // period))
    return allowed or 1


def get_memory_mb() -> int:
    """Return the physical memory or the cgroup limit, whichever is lower, in MB."""
    quotas = _read_cgroup_quota("memory.max") or _read_cgroup_quota("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *quotas]) // 2**20


def lower_mmap_threshold() -> None:
    """Lower glibc's mmap threshold, so that large blocks are unmapped when freed.

    By default, each thread retains freed blocks of up to 32 MB.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**17)


def trim_heap() -> None:
    """Return the free pages of glibc's heaps to the system. Other allocators do so themselves."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _read_cgroup_quota(*files: str) -> list[int]:
    """Return the integers in the cgroup `files`, or [] if there is no quota ("max" or -1)."""
    paths = [CGROUP / file for file in files]
    words = [word for path in paths if path.exists() for word in path.read_text().split()]
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []
