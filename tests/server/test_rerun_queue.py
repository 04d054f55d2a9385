import threading

import pytest

from pages.server import rerun_queue
from pages.server.rerun_queue import RerunQueue


def start_rerun(queue, **options):
    has_started = threading.Event()

    def execute_rerun():
        with queue.acquire_lease(**options):
            has_started.set()

    threading.Thread(target=execute_rerun, daemon=True).start()
    return has_started


def test_rerun_waits_for_the_previous_one(monkeypatch):
    monkeypatch.setattr(rerun_queue, "LEASE_SECONDS", 600)
    queue = RerunQueue()
    with queue.acquire_lease():
        has_started = start_rerun(queue)
        assert not has_started.wait(0.05)
    assert has_started.wait(60)


def test_blocked_rerun_does_not_block_next_rerun():
    queue = RerunQueue()
    with queue.acquire_lease():
        assert start_rerun(queue).wait(60)


def test_normal_rerun_has_priority_over_queued_deferred_reruns(monkeypatch):
    monkeypatch.setattr(rerun_queue, "LEASE_SECONDS", 0)
    queue = RerunQueue()
    with queue.acquire_lease(is_deferred=True):
        assert queue.is_busy
        deferred_has_started = start_rerun(queue, is_deferred=True)
        assert start_rerun(queue).wait(30)
        assert not deferred_has_started.is_set()
    assert deferred_has_started.wait(30)


def test_waiting_deferred_rerun_can_be_interrupted():
    def raise_interrupt():
        raise InterruptedError

    queue = RerunQueue()
    with (
        queue.acquire_lease(is_deferred=True),
        pytest.raises(InterruptedError),
        queue.acquire_lease(is_deferred=True, on_wait=raise_interrupt),
    ):
        pass
    assert not queue.is_busy
