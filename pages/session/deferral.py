"""Answering a click with an event, and rerunning the page afterwards.

A full rerun costs several times as much as a callback. If an event displays the click's
effect, the rerun can wait until the server has served everybody else.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from ..server.services import get_services
from ..server.tabs import Updates, Watcher
from . import live

FRAGMENT_KEY = "deferral"
DEFERRED_KEY = "is-rerun-deferred"


@st.fragment(key=FRAGMENT_KEY)
def register_fragment() -> None:
    """Register the empty fragment that `defer_rerun` runs in place of the page."""


def defer_rerun(updates: Updates | None = None) -> None:
    """End a widget's callback without a rerun. A watcher must request one if the page needs it.

    Until then, live components display `updates` in place of their watchers of the same name.
    The rerun is not deferred if the same message has an edit, or has interrupted another rerun.
    """
    tab = live.get_tab()
    if tab.is_rerun_complete and tab.has_polled:
        for key in updates or ():
            tab.watchers.pop(key, None)
        tab.watchers[DEFERRED_KEY] = Watcher(
            lambda: True, lambda _: updates or {}, tab.revision, False, {}, is_in_memory=True
        )
        st.session_state[DEFERRED_KEY] = True
        get_services().reruns.record_deferral()
        st.rerun(FRAGMENT_KEY)


@contextmanager
def acquire_rerun_lease() -> Iterator[None]:
    """Wait in the server's rerun queue, and hold the lease for the duration of the context."""
    is_deferred = st.session_state.pop(DEFERRED_KEY, False) and live.is_event_rerun()
    # Reading the session's state raises an exception if the visitor has sent a newer message.
    with get_services().reruns.acquire_lease(is_deferred, on_wait=live.is_event_rerun):
        yield
