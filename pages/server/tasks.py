"""Tasks that are cancelled when the last tab that waits for them disconnects."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from core.common.limits import MB
from core.common.tasks import Task

MAX_SHARED_RESULTS, MAX_SHARED_BYTES = 128, 64 * MB


@dataclass(eq=False)
class TrackedTask:
    task: Task[Any]
    inputs: object = None  # What its result depends on.
    waiters: set[object] = field(default_factory=set)
    is_cancelled: bool = False
    result_bytes: int = 0  # An estimate, for a large shared result.

    @property
    def is_reusable(self) -> bool:
        """Whether the task has a result, or can still produce one."""
        return not (self.task.has_failed or self.is_cancelled)

    def release(self, waiter: object) -> None:
        """Remove `waiter`. An unfinished task without waiters is cancelled."""
        self.waiters.discard(waiter)
        if not self.waiters and not self.task.wait(0):
            self.is_cancelled = True
            self.task.cancel()


class SharedTasks:
    """Results that several visitors ask for, such as a pretrained model's confusion matrix."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, TrackedTask] = {}  # The most recently used is last.
        self._lock = threading.Lock()

    def get_or_submit_task(
        self, key: Hashable, submit: Callable[[], TrackedTask], result_bytes: int = 0
    ) -> TrackedTask:
        """Return the task for `key`, whether running or finished, or else `submit()`."""
        with self._lock:
            tracked = self._tasks.pop(key, None)
            self._tasks[key] = tracked = tracked if tracked and tracked.is_reusable else submit()
            tracked.result_bytes = result_bytes
            while (
                len(self._tasks) > MAX_SHARED_RESULTS
                or sum(x.result_bytes for x in self._tasks.values()) > MAX_SHARED_BYTES
            ):
                del self._tasks[next(iter(self._tasks))]
            return tracked
