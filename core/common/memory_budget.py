"""One memory budget for the server's running tasks and for the uploads that it holds."""

import threading
from collections.abc import Callable

from .errors import LabError
from .limits import MB

# No allocation takes more than this fraction of the free bytes, so smaller ones still fit after it.
MAX_FREE_FRACTION = 0.75
# Uploads are held indefinitely, so waiting tasks need a part of the budget that they cannot take.
MAX_UPLOAD_FRACTION = 0.5
# Of the bytes that uploads leave. It is over half, so two such tasks never run together, and under
# MAX_FREE_FRACTION, so that one can start while small tasks are running.
MAX_OWNER_FRACTION = 0.6


class MemoryReservation:
    """Bytes of the budget that are in use until `release` is called."""

    def __init__(self, on_release: Callable[[], None]) -> None:
        self._on_release = on_release
        self._released = threading.Lock()

    def release(self) -> None:
        """Return the bytes to the budget. Further calls do nothing."""
        if self._released.acquire(blocking=False):
            self._on_release()


class MemoryBudget:
    """Byte counts and admission rules. The lock of its TaskQueue guards it."""

    def __init__(self, total_bytes: int) -> None:
        self.total_bytes = total_bytes
        self.task_bytes = 0
        self.upload_bytes = 0

    @property
    def free_bytes(self) -> int:
        return self.total_bytes - self.task_bytes - self.upload_bytes

    def compute_task_charge(self, estimated_bytes: int, owner_bytes: int) -> int | None:
        """Return the bytes to reserve for a task that starts now, or None if it must wait.

        `owner_bytes` is the total reserved for its owner's other tasks. `estimated_bytes` is
        clamped to the per-owner maximum, since only the limits on each input type reject a task.
        """
        max_bytes = int(MAX_OWNER_FRACTION * (self.total_bytes - self.upload_bytes))
        charge = min(estimated_bytes, max_bytes)
        fits = charge <= min(MAX_FREE_FRACTION * self.free_bytes, max_bytes - owner_bytes)
        return charge if fits else None

    def add_upload(self, byte_count: int) -> None:
        """Reserve `byte_count` bytes for an upload. Raise LabError if they are not available."""
        capacity = MAX_UPLOAD_FRACTION * self.total_bytes
        if byte_count > MAX_FREE_FRACTION * capacity:
            raise LabError(
                f"This upload needs {byte_count / MB:,.1f} MB of memory, and the server allows "
                f"{MAX_FREE_FRACTION * capacity / MB:,.1f} MB for one. Use a smaller file, or "
                f"raise DIGIT_LAB_MEMORY_BUDGET_MB from {self.total_bytes / MB:,.0f}."
            )
        available = MAX_FREE_FRACTION * min(self.free_bytes, capacity - self.upload_bytes)
        if byte_count > available:
            raise LabError(
                f"This upload needs {byte_count / MB:,.1f} MB of memory, and the server has "
                f"{available / MB:,.1f} MB available now. Try again soon, or use a smaller file."
            )
        self.upload_bytes += byte_count
