import threading
import weakref
from contextlib import closing, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from core.common import tasks
from core.common.errors import LabError
from core.common.limits import MB
from core.common.memory_budget import MemoryBudget
from core.common.tasks import (
    TaskCancelledError,
    TaskQueue,
    TaskTimeoutError,
    progress_step,
    report_progress,
)

TIMEOUT_SECONDS = 30


@pytest.fixture
def clock(monkeypatch):
    """Replace the queue's clock with one that the tasks advance."""
    clock = SimpleNamespace(seconds=0.0, monotonic=lambda: clock.seconds)
    monkeypatch.setattr(tasks, "time", clock)
    return clock


@pytest.fixture
def queue():
    with closing(TaskQueue(4, 100 * MB)) as queue:
        yield queue


def submit_blocking_task(queue, owner, memory_mb=0):
    """Submit a task that blocks until an event is set. Return the task and the event."""
    event = threading.Event()
    task = queue.submit(owner, lambda: event.wait(TIMEOUT_SECONDS), memory_bytes=memory_mb * MB)
    return task, event


def test_report_progress_does_nothing_outside_a_task():
    with progress_step(1, 2):
        assert report_progress(0.5) is None


def test_task_returns_value_or_raises_error_and_invokes_callback(queue):
    task, ended = queue.submit("a", lambda: 6 * 7, memory_bytes=0), []
    assert task.result() == 42
    task.add_done_callback(ended.append)
    assert ended == [task] and task.wait(0) and not task.is_waiting
    with pytest.raises(ZeroDivisionError):
        queue.submit("a", lambda: 1 / 0, memory_bytes=0).result()


def test_nested_steps_scale_progress(queue):
    def run_task_body():
        with progress_step(1, 2), progress_step(2, 4):
            report_progress(0.5)
        report_progress()

    task = queue.submit("a", run_task_body, memory_bytes=0)
    task.result()
    assert task.progress == 0.5 + 0.5 * 2.5 / 4


def test_owner_is_limited_to_one_concurrent_task(queue):
    (first, event), (second, second_event) = (submit_blocking_task(queue, "a") for _ in range(2))
    assert queue.submit("b", lambda: "done", memory_bytes=0).result() == "done"
    assert not first.is_waiting and second.is_waiting and not second.wait(0)
    event.set()
    second_event.set()
    assert second.result()


def test_active_owners_alternate_and_new_owner_runs_after_one_batch(clock):
    queue, order, submitted = TaskQueue(1, MB), [], []

    def run_batches(owner, batch_count):
        for _ in range(batch_count):
            order.append(owner)
            clock.seconds += 0.25
            if len(order) == 40:
                submitted.append(queue.submit("c", lambda: run_batches("c", 3), memory_bytes=0))
            report_progress()

    _, event = submit_blocking_task(queue, "gate")
    busy = [queue.submit(x, lambda x=x: run_batches(x, 30), memory_bytes=0) for x in "ab"]
    event.set()
    assert all(task.wait(TIMEOUT_SECONDS) for task in busy)
    assert "".join(order) == "ab" * 20 + "ccc" + "ab" * 10


def test_stream_of_short_tasks_does_not_starve_long_task(clock):
    queue, order = TaskQueue(1, MB), []

    def run_batch(owner):
        order.append(owner)
        clock.seconds += 0.25
        report_progress()

    _, event = submit_blocking_task(queue, "gate")
    long_task = queue.submit("a", lambda: [run_batch("a") for _ in range(10)], memory_bytes=0)
    for _ in range(50):
        queue.submit("b", lambda: run_batch("b"), memory_bytes=0)
    event.set()
    long_task.result()
    queue.close()
    assert order[:20].count("a") == 10


def test_timeout_excludes_queue_time_and_bypasses_exception_handlers(clock):
    queue, batches = TaskQueue(1, MB), []

    def run_task_body():
        for index in range(100):
            with suppress(Exception):
                batches.append(index)
                clock.seconds += 1
                report_progress()

    _, event = submit_blocking_task(queue, "gate")
    task = queue.submit("a", run_task_body, memory_bytes=0, timeout_seconds=2.5)
    clock.seconds += 1000
    event.set()
    with pytest.raises(TaskTimeoutError, match=r"timeout of 2\.5 seconds\. Use a smaller model"):
        task.result()
    assert batches == [0, 1, 2]


def test_cancel_ends_running_and_waiting_tasks_and_frees_their_memory(queue):
    started, references = threading.Event(), []

    def run_task_body():
        array = np.zeros(10)
        references.append(weakref.ref(array))
        started.set()
        while True:
            report_progress()

    running, waiting = (queue.submit(owner, run_task_body, memory_bytes=60 * MB) for owner in "ab")
    assert started.wait(TIMEOUT_SECONDS)
    for task in waiting, running:
        task.cancel()
        with pytest.raises(TaskCancelledError):
            task.result()
    assert [reference() for reference in references] == [None]
    assert queue.submit("c", lambda: 1, memory_bytes=60 * MB).wait(TIMEOUT_SECONDS)


def test_close_cancels_tasks_and_rejects_new_tasks(queue):
    (running, event), (waiting, _) = (submit_blocking_task(queue, "a") for _ in range(2))
    queue.close()
    event.set()
    for task in running, waiting:
        with pytest.raises(TaskCancelledError):
            task.result()
    with pytest.raises(LabError, match="shutting down"):
        queue.submit("a", print, memory_bytes=0)


@pytest.mark.parametrize("memory_mb", [50, 60, 10_000])
def test_large_tasks_run_serially_without_blocking_small_tasks(queue, memory_mb):
    (first, event), (second, second_event) = (
        submit_blocking_task(queue, x, memory_mb) for x in "ab"
    )
    queue.reserve_memory(5 * MB)
    assert queue.submit("c", lambda: 1, memory_bytes=20 * MB).wait(TIMEOUT_SECONDS)
    assert not first.is_waiting and second.is_waiting
    event.set()
    second_event.set()
    assert second.wait(TIMEOUT_SECONDS)


def test_uploads_over_budget_are_rejected_and_never_block_tasks(queue):
    with pytest.raises(LabError, match=r"40\.0 MB.*allows 37\.5 MB.*MEMORY_BUDGET_MB from 100"):
        queue.reserve_memory(40 * MB)
    reservation = queue.reserve_memory(30 * MB)
    assert queue.submit("a", lambda: 1, memory_bytes=500 * MB).wait(TIMEOUT_SECONDS)
    for _ in range(2):
        with pytest.raises(LabError, match=r"has 15\.0 MB available"):
            queue.reserve_memory(30 * MB)
        reservation.release()
        reservation.release()
        reservation = queue.reserve_memory(30 * MB)


def test_suspended_tasks_count_towards_their_owners_memory_limit():
    budget = MemoryBudget(1000)
    budget.task_bytes = 400  # One owner may hold 600 bytes, and a task may take 450 of the rest.
    assert budget.compute_task_charge(300, owner_bytes=400) is None
    assert budget.compute_task_charge(200, owner_bytes=400) == 200
    assert budget.compute_task_charge(300, owner_bytes=0) == 300
