"""Running reruns one at a time, in order of arrival.

They share the GIL, so running hundreds at once finishes none sooner, and starves the routes.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LEASE_SECONDS = 0.15  # A rerun that takes longer, as when it waits for a task, lets the next start.
BURST_GAP_SECONDS = 0.3  # Clicks that are closer than this belong to one burst.
MAX_BURST_SECONDS = 5  # A deferred rerun waits no longer for the end of a burst.


class RerunQueue:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deferred_lock = threading.Lock()
        self._deferred_at = self._burst_ends_at = -math.inf
        self._last_started, self._last_finished = threading.Event(), threading.Event()
        self._last_started.set()
        self._last_finished.set()

    @property
    def is_busy(self) -> bool:
        return self._is_in_burst or not self._last_finished.is_set()

    @property
    def _is_in_burst(self) -> bool:
        return time.monotonic() < self._burst_ends_at

    def record_deferral(self) -> None:
        """Record a click whose rerun is deferred. Two in quick succession start a burst."""
        now = time.monotonic()
        if now - self._deferred_at < BURST_GAP_SECONDS:
            self._burst_ends_at = now + BURST_GAP_SECONDS
        self._deferred_at = now

    @contextmanager
    def acquire_lease(
        self, is_deferred: bool = False, on_wait: Callable[[], object] = lambda: None
    ) -> Iterator[None]:
        """Block until earlier reruns finish, and hold the lease for the duration of the context.

        At most one deferred rerun is enqueued at a time, and only after a click burst has ended.
        While blocked, a deferred rerun calls `on_wait` periodically, and aborts if that raises.
        """
        if is_deferred:
            self._acquire_deferred_lock(on_wait)
        try:
            with self._enqueue_rerun():
                yield
        finally:
            if is_deferred:
                self._deferred_lock.release()

    def _acquire_deferred_lock(self, on_wait: Callable[[], object]) -> None:
        deadline = time.monotonic() + MAX_BURST_SECONDS
        while self._is_in_burst and time.monotonic() < deadline:
            time.sleep(BURST_GAP_SECONDS)
            on_wait()
        while not self._deferred_lock.acquire(timeout=BURST_GAP_SECONDS):
            on_wait()

    @contextmanager
    def _enqueue_rerun(self) -> Iterator[None]:
        """Enqueue this rerun, and block until the previous one finishes or its lease expires."""
        started, finished = threading.Event(), threading.Event()
        with self._lock:
            previous_started, previous_finished = self._last_started, self._last_finished
            self._last_started, self._last_finished = started, finished
        previous_started.wait()
        previous_finished.wait(LEASE_SECONDS)
        started.set()
        try:
            yield
        finally:
            finished.set()
