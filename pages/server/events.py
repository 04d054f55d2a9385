"""Waking the long polls whose tabs have something new to show.

One thread samples every waiting tab. Sampling coalesces bursts, such as a room's votes, and also
notices what another replica has written, which no callback could.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from .tabs import Tab

SAMPLE_SECONDS = 0.04

log = logging.getLogger(__name__)


class EventHub:
    def __init__(self, refresh_sources: Callable[[], None]) -> None:
        """Start the sampling thread. `refresh_sources` updates shared values before each sample."""
        self._refresh_sources = refresh_sources
        self._polls: dict[Callable[[], object], tuple[Tab, int]] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._run_sampling_loop, name="events", daemon=True).start()

    async def wait_for_events(self, tab: Tab, cursor: int, timeout_seconds: float) -> None:
        """Return once `tab` has events after `cursor`, or after `timeout_seconds`."""
        ready = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, ready.set)
        self._polls[wake] = tab, cursor
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ready.wait(), timeout_seconds)
        finally:
            del self._polls[wake]

    def close(self) -> None:
        self._closed.set()

    def _run_sampling_loop(self) -> None:
        while not self._closed.wait(SAMPLE_SECONDS):
            try:
                self._sample_tabs()
            except Exception:
                log.exception("Sampling for events failed, and will be retried.")
                self._closed.wait(1)

    def _sample_tabs(self) -> None:
        """Wake each long poll whose tab has events."""
        if polls := self._polls.copy():
            self._refresh_sources()
        for wake, (tab, cursor) in polls.items():
            if tab.has_events(cursor):
                wake()
