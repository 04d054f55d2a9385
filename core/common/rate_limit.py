"""Per-visitor rate limits, over a sliding window."""

import threading
import time
from collections import deque

from .errors import LabError

WINDOW_SECONDS = 60
_recent_events: deque[tuple[float, str, str]] = deque()
_lock = threading.Lock()


def check_rate_limit(visitor: str, action: str, max_per_minute: int) -> None:
    """Record one `action` by `visitor`, or raise LabError if it exceeds `max_per_minute`."""
    with _lock:
        now = time.monotonic()
        while _recent_events and now - _recent_events[0][0] > WINDOW_SECONDS:
            _recent_events.popleft()
        if sum(event[1:] == (visitor, action) for event in _recent_events) >= max_per_minute:
            raise LabError(f"The limit is {max_per_minute} {action} a minute. Wait a moment.")
        _recent_events.append((now, visitor, action))
