"""The per-session object that holds each page's state and the navigation history."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import streamlit as st

if TYPE_CHECKING:
    from core.teaching.course import Step

    from .binding import WidgetBinding
    from .page_state import PageState, Query

CONTEXT_KEY = "page-context"


def generate_id() -> str:
    return secrets.token_hex(8)


class HistoryEntry(NamedTuple):
    """What one entry of the browser's history showed when the visitor left it."""

    state: PageState
    lesson: str | None


class NavigationCommand(NamedTuple):
    """An instruction to the browser to open `url`, which is relative to the app."""

    id: str
    url: str
    replace: bool


class Notice(NamedTuple):
    text: str
    rerun_index: int


@dataclass
class PageContext:
    session_id: str = field(default_factory=generate_id)
    rerun_index: int = 0
    # Of the last rerun that ended or changed the page. The browser drops the widgets that it lacks.
    unmount_index: int = 0
    states: dict[str, PageState] = field(default_factory=dict)  # By page name.
    bindings: dict[str, WidgetBinding] = field(default_factory=dict)  # By widget key.

    page: str = ""  # Empty until the first navigation.
    lesson: str | None = None  # The `lesson` parameter, which every page accepts.
    open_step: Step | None = None  # The course step that `lesson` last resolved to.
    link_query: Query = field(default_factory=dict)  # Of the link that opened this entry, if any.
    link_errors: list[str] = field(default_factory=list)  # Shown until the next edit.
    written_query: Query = field(default_factory=dict)

    entry_id: str = ""  # Of the current entry of the browser's history.
    history: dict[str, HistoryEntry] = field(default_factory=dict)  # By entry ID, oldest first.
    event_id: str | None = None  # Of the last navigation event that was handled.
    command: NavigationCommand | None = None  # Sent with each rerun until the browser navigates.

    # What setup.json holds as far as this session knows, by draft name.
    saved_setups: dict[str, dict[str, object]] = field(default_factory=dict)
    notices: dict[str, Notice] = field(default_factory=dict)  # By key.
    toasts: list[str] = field(default_factory=list)  # For the end of the rerun.


def get_context() -> PageContext:
    if not (context := st.session_state.get(CONTEXT_KEY)):
        context = st.session_state[CONTEXT_KEY] = PageContext()
    return context
