"""The server's side of each open browser tab: what it may call, and what it is watching.

A rerun registers handlers and watchers on its tab. They are closures that run later, outside any
rerun, so they must not use Streamlit. A tab can reach only what its own page has registered.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from core.common.errors import LabError

from .tasks import TrackedTask
from .uploaded_files import UploadedFile

# New data for mounted components, by their keys.
type Updates = dict[str, Any]
type Json = dict[str, Any]

RERUN = "rerun"  # An update under this key asks the browser for a rerun.
REQUESTS_PER_SECOND, REQUEST_BURST = 100, 200  # A moving pen sends up to 60 a second.
HEARTBEAT_SECONDS = 10
RENDER_DUTY_CYCLE = 0.25  # The largest fraction of the time that one watcher may spend rendering.
MAX_INLINE_SECONDS = 0.002  # A slower render would hold up the event loop.


@dataclass(frozen=True)
class Handler:
    """What `POST api/calls/<name>` runs. A LabError from `function` is shown to the visitor."""

    function: Callable[[Any], Json]
    schema: TypeAdapter[Any]
    max_bytes: int
    revision: int


class UploadHandler(NamedTuple):
    """What `POST api/uploads/<name>` runs."""

    function: Callable[[list[UploadedFile]], bytes | None]  # Any bytes are the response's body.
    max_file_mb: float
    is_multiple: bool
    is_private: bool  # Whether the body stays in memory. Otherwise it goes to a temporary file.


class Download(NamedTuple):
    name: str
    content: bytes | str


@dataclass(eq=False)
class Watcher:
    """Renders updates whenever the value of `source` changes. `source` must be very cheap."""

    source: Callable[[], Any]
    render: Callable[[Any], Updates]
    revision: int
    value: object
    updates: Updates
    is_in_memory: bool = False  # Whether `render` does no I/O and takes no lock.
    render_seconds: float = 0  # Of its latest render.
    # Of each key's latest change. The first updates travel with the rerun.
    sequences: dict[str, int] = field(default_factory=dict)
    due_at: float = 0

    def get_changes(self, cursor: int) -> Updates:
        """Return the updates that have changed after `cursor`."""
        return {key: x for key, x in self.updates.items() if self.sequences.get(key, 0) > cursor}

    @property
    def is_stale(self) -> bool:
        return time.monotonic() >= self.due_at and self.source() != self.value

    @property
    def can_render_inline(self) -> bool:
        """Whether the event loop can render the watcher, which avoids a wait for the GIL."""
        return self.is_in_memory and self.render_seconds < MAX_INLINE_SECONDS


@dataclass(eq=False)
class Tab:
    """One Streamlit session, as the HTTP routes see it."""

    token: str  # The visitor's.
    close_session: Callable[[], None] = lambda: None
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    revision: int = 0  # Of the latest rerun. The browser ignores updates from an earlier one.
    handlers: dict[str, Handler] = field(default_factory=dict)
    watchers: dict[str, Watcher] = field(default_factory=dict)
    uploaders: dict[str, UploadHandler] = field(default_factory=dict)
    finished_uploads: deque[Callable[[], None]] = field(default_factory=deque)
    downloads: dict[str, Download] = field(default_factory=dict)  # By id.
    heartbeats: dict[str, Callable[[], object]] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)  # Shared by reruns and handlers.
    disconnected_at: float | None = None
    is_rerun_complete: bool = False
    has_polled: bool = False
    # By name, each with the last revision that asked for it, or None if it outlasts reruns.
    _tasks: dict[str, tuple[TrackedTask, int | None]] = field(default_factory=dict)
    _sequence: int = 0
    _heartbeat_at: float = field(default_factory=time.monotonic)
    _render_lock: threading.Lock = field(default_factory=threading.Lock)
    _request_credit: float = REQUEST_BURST
    _credited_at: float = field(default_factory=time.monotonic)

    def begin_rerun(self) -> None:
        """Advance `revision`, a microsecond timestamp that also increases across restarts."""
        self.revision = max(time.time_ns() // 1000, self.revision + 1)
        self.disconnected_at, self.is_rerun_complete = None, False

    def end_rerun(self) -> None:
        """Remove the watchers and cancel the tasks of elements that are no longer on the page."""
        self.is_rerun_complete = True
        for tracked, revision in self._tasks.copy().values():
            if revision not in {None, self.revision}:
                tracked.release(self)
        self.watchers = {
            name: watcher
            for name, watcher in self.watchers.items()
            if watcher.revision == self.revision
        }

    def disconnect(self) -> None:
        """Record the disconnection time, and release this tab's tracked tasks."""
        self.disconnected_at = time.monotonic()
        for tracked, _ in self._tasks.copy().values():
            tracked.release(self)

    def find_task(self, name: str) -> TrackedTask | None:
        return entry[0] if (entry := self._tasks.get(name)) else None

    def track_task(self, name: str, tracked: TrackedTask, revision: int | None) -> None:
        """Register this tab as a waiter of `tracked`, replacing any other task called `name`."""
        if (previous := self.find_task(name)) and previous is not tracked:
            previous.release(self)
        tracked.waiters.add(self)
        self._tasks[name] = tracked, revision

    def untrack_task(self, name: str, only: TrackedTask | None = None) -> None:
        """Remove the task `name` and its result. If `only` is given, remove only that task."""
        if (tracked := self.find_task(name)) and only in {None, tracked}:
            self._tasks.pop(name, None)
            tracked.release(self)

    def try_consume_rate_token(self) -> bool:
        """Consume one rate limit token, and return whether one was available."""
        now = time.monotonic()
        earned = (now - self._credited_at) * REQUESTS_PER_SECOND
        credit = min(self._request_credit + earned, REQUEST_BURST)
        self._request_credit, self._credited_at = credit - (credit >= 1), now
        return credit >= 1

    def is_heartbeat_due(self) -> bool:
        return time.monotonic() - self._heartbeat_at > HEARTBEAT_SECONDS

    def send_heartbeats(self) -> None:
        """Send the visitor's heartbeat to the scheduler and the room."""
        self._heartbeat_at = time.monotonic()
        for heartbeat in list(self.heartbeats.values()):
            with suppress(LabError):
                heartbeat()

    def has_events(self, cursor: int) -> bool:
        """Return whether a long poll at `cursor` has new events and should return."""
        watchers = self._get_current_watchers()
        has_changes = any(watcher.get_changes(cursor) or watcher.is_stale for watcher in watchers)
        return has_changes or self.disconnected_at is not None

    def can_collect_inline(self) -> bool:
        """Return whether `collect_events` is fast enough to run on the event loop."""
        watchers = self._get_current_watchers()
        is_quick = all(watcher.can_render_inline or not watcher.is_stale for watcher in watchers)
        return is_quick and not self._render_lock.locked()

    def collect_events(self, cursor: int, is_inline: bool = False) -> Json:
        """Render the stale watchers, and return all changes after `cursor`.

        Events are not consumed, so the browser can retry a failed poll with the same `cursor`.
        """
        with self._render_lock:
            watchers = self._get_current_watchers()
            for watcher in watchers:
                if (watcher.can_render_inline or not is_inline) and watcher.is_stale:
                    self._render_watcher(watcher)
            events = [
                {"revision": watcher.revision, "updates": changes}
                for watcher in watchers
                if (changes := watcher.get_changes(cursor))
            ]
            return {"cursor": self._sequence, "events": events}

    def _get_current_watchers(self) -> list[Watcher]:
        """Return the watchers, except those that the rerun in progress has yet to replace."""
        return [x for x in list(self.watchers.values()) if x.revision == self.revision]

    def _render_watcher(self, watcher: Watcher) -> None:
        """Recompute the updates of `watcher`, and delay its next render by RENDER_DUTY_CYCLE."""
        started_at = time.thread_time()
        watcher.value = watcher.source()
        try:
            updates = watcher.render(watcher.value)
        except LabError:
            updates = {RERUN: True}  # The rerun meets the same error, and shows it.
        watcher.render_seconds = time.thread_time() - started_at
        watcher.due_at = time.monotonic() + watcher.render_seconds * (1 / RENDER_DUTY_CYCLE - 1)
        previous, watcher.updates = watcher.updates, updates
        if changed := [key for key in updates if (key, updates[key]) not in previous.items()]:
            self._sequence += 1
            watcher.sequences |= dict.fromkeys(changed, self._sequence)


class TabRegistry:
    """The tabs that are open, or were until a moment ago."""

    def __init__(self) -> None:
        self._tabs: dict[str, Tab] = {}

    def add(self, tab: Tab) -> None:
        self._tabs[tab.id] = tab

    def find(self, tab_id: str) -> Tab | None:
        return self._tabs.get(tab_id)

    def remove_expired(self, timeout_seconds: float) -> list[Tab]:
        """Remove and return the tabs that have been disconnected for over `timeout_seconds`."""
        deadline = time.monotonic() - timeout_seconds
        return [
            self._tabs.pop(tab.id)
            for tab in list(self._tabs.values())
            if tab.disconnected_at is not None and tab.disconnected_at <= deadline
        ]
