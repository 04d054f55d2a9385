"""Connecting a rerun to its tab, so that parts of the page can change without another rerun."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from pydantic import TypeAdapter

from ..compat.sessions import create_session_closer
from ..server.services import get_services
from ..server.tabs import RERUN, Handler, Json, Tab, Updates, Watcher

DEFAULT_MAX_BYTES = 16_000

_schemas: dict[object, TypeAdapter[Any]] = {}


def get_tab() -> Tab:
    tab: Tab = st.session_state["tab"]
    return tab


def begin_rerun(token: str) -> Tab:
    """Start a new revision of this session's tab, which belongs to the visitor with `token`."""
    tab = st.session_state.get("tab")
    if not tab or tab.token != token:
        tab = st.session_state["tab"] = Tab(token, create_session_closer())
    get_services().tabs.add(tab)
    tab.begin_rerun()
    _register_disconnect_hook(tab.id, tab)
    st.session_state["live-keys"] = set()
    return tab


def end_rerun() -> None:
    get_tab().end_rerun()
    st.session_state.pop("is-event-rerun", None)


def mark_event_rerun(_: object) -> None:
    st.session_state["is-event-rerun"] = True


def is_event_rerun() -> bool:
    """Return whether an event or an upload triggered this rerun, rather than widget input."""
    return "is-event-rerun" in st.session_state


def register_call[Payload](
    name: str,
    schema: type[Payload],
    function: Callable[[Payload], Json],
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> None:
    """Register `function` as the handler of the browser's `call(name, payload)`.

    `function` must not use Streamlit. The payload is validated against `schema`. The reply's
    `updates`, if any, are dispatched to components.
    """
    if schema not in _schemas:
        _schemas[schema] = TypeAdapter(schema)
    tab = get_tab()
    tab.handlers[name] = Handler(function, _schemas[schema], max_bytes, tab.revision)


@contextmanager
def guard_calls(is_allowed: Callable[[], bool]) -> Iterator[None]:
    """Make each call that the block registers only request a rerun, once `is_allowed()` is false.

    A handler outlives its rerun, so removing its component from the page does not revoke it.
    """

    def call_if_allowed(function: Callable[[Any], Json], payload: object) -> Json:
        return function(payload) if is_allowed() else {"updates": {RERUN: True}}

    handlers = get_tab().handlers
    previous = handlers.copy()
    try:
        yield
    finally:
        for name, handler in handlers.copy().items():
            if handler is not previous.get(name):
                guarded = partial(call_if_allowed, handler.function)
                handlers[name] = replace(handler, function=guarded)


def register_watcher[Value](
    name: str,
    source: Callable[[], Value],
    render: Callable[[Value], Updates],
    *,
    is_in_memory: bool = False,
) -> Updates:
    """Register a watcher that pushes `render(source())` to the browser when `source()` changes.

    Return the initial updates. Neither function may use Streamlit. `source` is polled 25 times a
    second, so it must only read memory. Set `is_in_memory` if `render` also only reads memory,
    which reduces the latency of broadcasting one change to hundreds of tabs.
    """
    tab, value = get_tab(), source()
    updates = render(value)
    tab.watchers[name] = Watcher(source, render, tab.revision, value, updates, is_in_memory)
    return register_live_components(updates)


def rerun_on_change(name: str, source: Callable[[], object]) -> None:
    """Rerun the page when `source()` changes. Call it before reading the data to render."""
    initial = source()
    register_watcher(
        name, source, lambda value: {} if value == initial else {RERUN: True}, is_in_memory=True
    )


def register_live_components(updates: Updates) -> Updates:
    """Register the keys of `updates` as live components, and return `updates`.

    Call it before mounting those components.
    """
    st.session_state["live-keys"].update(updates)
    return updates


def get_revision(key: str) -> int | None:
    """Return the tab's revision if `key` identifies a live component, otherwise None."""
    return get_tab().revision if key in st.session_state.get("live-keys", ()) else None


@st.cache_resource(scope="session", show_spinner=False, on_release=Tab.disconnect)
def _register_disconnect_hook(tab_id: str, _tab: Tab) -> Tab:
    """Cache `_tab` as a session resource, so that its release signals the disconnection."""
    return _tab
