"""A fair queue for heavy work in the server process: scoring, explanations, photos and datasets.

Scheduling is cooperative. Each task has a thread, which runs only while the task holds a slot. In
`report_progress`, a task that has used its quantum yields to an owner who has had less service.
"""

import logging
import math
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

from . import machine
from .errors import LabError
from .limits import limits
from .memory_budget import MemoryBudget, MemoryReservation

QUANTUM_SECONDS = 0.05
# An owner who was idle goes ahead of the busy ones for this much service.
IDLE_CREDIT_SECONDS = 1.0

log = logging.getLogger(__name__)
_current_task: ContextVar[Task[Any] | None] = ContextVar("current_task", default=None)
_progress_range = ContextVar("progress_range", default=(0.0, 1.0))  # Its start and its width.


class TaskCancelledError(LabError):
    """The task was cancelled, or its queue was closed."""


class TaskTimeoutError(LabError):
    """The task held a slot for longer than its timeout."""


class _TaskInterrupt(BaseException):
    """Unwinds a task past every `except Exception`. `Task.result` raises a LabError instead."""


def report_progress(fraction: float | None = None) -> None:
    """Record the current task's progress, and let the queue suspend or interrupt it.

    Call it between batches, with no lock held. Outside a task it does nothing. A thread that a
    task starts must run in a `contextvars.copy_context()` to be part of that task.
    """
    if task := _current_task.get():
        if fraction is not None:
            start, width = _progress_range.get()
            task.progress = start + width * fraction
        task._queue._yield_slot(task)


@contextmanager
def progress_step(index: int, step_count: int) -> Iterator[None]:
    """Scale the progress reported inside the block to step `index` of `step_count` equal steps."""
    start, width = _progress_range.get()
    token = _progress_range.set((start + width * index / step_count, width / step_count))
    try:
        report_progress(0)
        yield
    finally:
        _progress_range.reset(token)


class Task[Value]:
    """A submitted function. `progress` is from 0 to 1, or None until it reports a fraction."""

    def __init__(
        self,
        queue: TaskQueue,
        owner: Hashable,
        function: Callable[[], Value],
        memory_bytes: int,
        timeout_seconds: float,
    ) -> None:
        self.owner, self.memory_bytes, self.timeout_seconds = owner, memory_bytes, timeout_seconds
        self.progress: float | None = None
        self._queue, self._function = queue, function
        self._future: Future[Value] = Future()
        # The queue's lock guards the rest.
        self._charged_bytes: int | None = None  # None until it starts.
        self._service_seconds = 0.0
        self._interruption: LabError | None = None
        self._resumed = threading.Condition(queue._lock)

    @property
    def is_waiting(self) -> bool:
        """Whether the task is queued and has never started. False for a suspended task."""
        return self._charged_bytes is None and not self._future.done()

    @property
    def has_failed(self) -> bool:
        """Whether the task has ended with an error, which includes cancellation."""
        return self._future.done() and self._future.exception() is not None

    def wait(self, seconds: float | None = None) -> bool:
        """Wait at most `seconds` for the task to end, and return whether it has."""
        return bool(wait([self._future], seconds).done)

    def result(self) -> Value:
        """Wait for the task, and return its function's result.

        Raise the function's exception, or an error if the task was cancelled or timed out.
        """
        return self._future.result()

    def cancel(self) -> None:
        """Cancel the task: immediately if it is queued, or else at its next `report_progress`."""
        self._queue._cancel_task(self)

    def add_done_callback(self, callback: Callable[[Task[Value]], object]) -> None:
        """Call `callback(task)` on the thread that ends the task, or now if it has ended."""
        self._future.add_done_callback(lambda _: callback(self))


class TaskQueue:
    """Runs `slot_count` tasks at a time, at most one for each owner, within a memory budget."""

    def __init__(self, slot_count: int, memory_budget_bytes: int) -> None:
        self._slot_count = slot_count
        self._budget = MemoryBudget(memory_budget_bytes)
        self._lock = threading.RLock()
        self._tasks: list[Task[Any]] = []  # Unfinished, in order of submission.
        self._running: dict[Task[Any], float] = {}  # When each slot holder's quantum began.
        self._owner_service: dict[Hashable, float] = {}  # Seconds, above `_service_floor`.
        self._service_floor = 0.0
        self._is_closed = False

    def submit[Value](
        self,
        owner: Hashable,
        function: Callable[[], Value],
        *,
        memory_bytes: int,
        timeout_seconds: float | None = None,
    ) -> Task[Value]:
        """Queue `function()`, whose estimated peak memory is `memory_bytes`.

        `timeout_seconds` counts only the time in a slot. It defaults to the setting
        `task_timeout_seconds` on a shared server, and to no timeout otherwise.
        """
        if timeout_seconds is None:
            timeout_seconds = limits.task_timeout_seconds if limits.shared else math.inf
        task = Task(self, owner, function, memory_bytes, timeout_seconds)
        with self._lock:
            if self._is_closed:
                raise TaskCancelledError("The server is shutting down. Try again when it is back.")
            self._tasks.append(task)
            self._owner_service.setdefault(owner, self._service_floor)
            self._assign_slots()
        return task

    def reserve_memory(self, byte_count: int) -> MemoryReservation:
        """Reserve `byte_count` bytes for an upload. Raise LabError if they are not available."""

        def release_upload_bytes() -> None:
            with self._lock:
                self._budget.upload_bytes -= byte_count
                self._assign_slots()

        with self._lock:
            self._budget.add_upload(byte_count)
        return MemoryReservation(release_upload_bytes)

    def close(self) -> None:
        """Cancel every task and reject new ones, without waiting for running tasks."""
        with self._lock:
            self._is_closed = True
            tasks = list(self._tasks)
        for task in tasks:
            task.cancel()

    def _assign_slots(self) -> None:
        """Assign free slots by lowest service time: first among owners, then their tasks."""
        if self._is_closed or len(self._running) >= self._slot_count:
            return
        owner_bytes = Counter[Hashable]()
        for task in self._tasks:
            owner_bytes[task.owner] += task._charged_bytes or 0
        service = self._owner_service
        for task in sorted(self._tasks, key=lambda x: (service[x.owner], x._service_seconds)):
            if task._interruption or any(task.owner == other.owner for other in self._running):
                continue
            if task._charged_bytes is None:
                charge = self._budget.compute_task_charge(
                    task.memory_bytes, owner_bytes[task.owner]
                )
                if charge is None:
                    continue
                # An empty context, since the caller may be another task.
                thread = threading.Thread(
                    target=self._run_task, args=[task], daemon=True, context=Context()
                )
                try:
                    thread.start()
                except RuntimeError:
                    log.exception("Cannot start a thread. The task stays in the queue.")
                    continue
                task._charged_bytes = charge
                self._budget.task_bytes += charge
            # The floor follows the owners who are being served, so none can save up credit.
            floor = max(self._service_floor, service[task.owner] - IDLE_CREDIT_SECONDS)
            self._service_floor, service[task.owner] = floor, max(service[task.owner], floor)
            self._running[task] = time.monotonic()
            task._resumed.notify_all()
            if len(self._running) == self._slot_count:
                return

    def _release_slot(self, task: Task[Any]) -> None:
        if task in self._running:
            seconds = time.monotonic() - self._running.pop(task)
            task._service_seconds += seconds
            self._owner_service[task.owner] += seconds

    def _yield_slot(self, task: Task[Any]) -> None:
        """Release `task`'s slot if its quantum has expired, and block until it has a slot.

        Raise _TaskInterrupt if the task must terminate.
        """
        with self._lock:
            if time.monotonic() - self._running.get(task, math.inf) >= QUANTUM_SECONDS:
                self._release_slot(task)
                if task._service_seconds > task.timeout_seconds and not task._interruption:
                    task._interruption = TaskTimeoutError(
                        f"This computation exceeded the timeout of {task.timeout_seconds:g} "
                        "seconds. Use a smaller model or less data, or raise "
                        "DIGIT_LAB_TASK_TIMEOUT_SECONDS."
                    )
                self._assign_slots()
            task._resumed.wait_for(lambda: task._interruption or task in self._running)
            if task._interruption:
                raise _TaskInterrupt

    def _cancel_task(self, task: Task[Any]) -> None:
        with self._lock:
            if task._interruption or task not in self._tasks:
                return
            task._interruption = TaskCancelledError("This computation was cancelled. Try again.")
            task._resumed.notify_all()
            has_started = task._charged_bytes is not None
        if not has_started:
            self._finish_task(task, None, None)

    def _run_task(self, task: Task[Any]) -> None:
        _current_task.set(task)
        value, error = None, None
        try:
            report_progress()
            value = task._function()
        except _TaskInterrupt:
            pass
        except BaseException as raised:
            traceback.clear_frames(raised.__traceback__)  # Their locals hold the task's arrays.
            error = raised
        _current_task.set(None)
        self._finish_task(task, value, error)

    def _finish_task(self, task: Task[Any], value: object, error: BaseException | None) -> None:
        del task._function  # It holds the task's input.
        if task._charged_bytes:
            machine.trim_heap()
        with self._lock:
            self._release_slot(task)
            self._tasks.remove(task)
            self._budget.task_bytes -= task._charged_bytes or 0
            self._prune_idle_owners()
            self._assign_slots()
        if error := task._interruption or error:
            task._future.set_exception(error)
        else:
            task._future.set_result(value)

    def _prune_idle_owners(self) -> None:
        """Delete idle owners' service times, unless they still lower a priority in a busy queue."""
        active_owners = {task.owner for task in self._tasks}
        self._owner_service = {
            owner: seconds
            for owner, seconds in self._owner_service.items()
            if owner in active_owners or (active_owners and seconds > self._service_floor)
        }
