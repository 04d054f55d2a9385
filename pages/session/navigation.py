"""Reading the URL on navigation, and writing it from the page's state at all other times.

| Navigation | The page's state comes from |
|---|---|
| A new session | The URL; if that sets nothing on the page, the saved setup |
| One of our links, `navigate_to`, or the presenter's call | The URL |
| Back or Forward | The entry as the visitor left it; after a reload, the URL |
| The top navigation | The session |

navigation.js reports the second and third as a component's state, which every later message
repeats. The request's own query is often out of date, so it is read only in a new session.
"""

from contextlib import suppress
from urllib.parse import parse_qs

import streamlit as st
from pydantic import BaseModel, ValidationError

from .binding import discard_edits_in_flight
from .context import HistoryEntry, NavigationCommand, generate_id, get_context
from .inline_components import read_asset
from .page_state import PageState, Query

COMPONENT_KEY = "navigation"
SCRIPT_PATH = "components/browser/navigation.js"
MAX_HISTORY_ENTRIES = 50  # Chromium and Firefox keep this many.


class NavigationEvent(BaseModel):
    """A popstate event, as navigation.js reports it."""

    id: str
    session_id: str
    page: str
    query: str
    entry_id: str | None


def apply_navigation(state_type: type[PageState]) -> None:
    """Make `state_type`'s page the current one, and load its state if the visitor has navigated."""
    context, event = get_context(), _get_unhandled_event()
    if event and event.page == state_type.page:
        query = parse_qs(event.query, keep_blank_values=True)
        entry = context.history.get(event.entry_id or "")
        if event.entry_id == context.entry_id:  # Back and Forward were merged into one message.
            entry = _get_current_entry()
        if entry and event.entry_id and isinstance(entry.state, state_type):
            _activate_history_entry(entry, event.entry_id)
        else:
            _load_state_from_query(state_type, query)
    elif not context.page:
        _load_state_from_query(state_type, _get_request_query())
    elif context.page != state_type.page:
        _activate_history_entry(HistoryEntry(state_type.get(), None), generate_id())
    else:
        return
    if event:
        context.event_id = event.id


def navigate_to(url: str, replace: bool = False) -> None:
    """Navigate to the app-relative `url`. If `replace`, replace the current history entry."""
    context = get_context()
    if not (context.command and context.command.url == url):
        context.command = NavigationCommand(generate_id(), url, replace)


def mount_navigation() -> None:
    """Mount navigation.js, after `apply_navigation` and any redirect."""
    context = get_context()
    data = {
        "sessionId": context.session_id,
        "page": context.page,
        "entryId": context.entry_id,
        "eventId": context.event_id,
        "command": context.command and context.command._asdict(),
    }
    component = st.components.v2.component(COMPONENT_KEY, js=read_asset(SCRIPT_PATH))
    component(data=data, key=COMPONENT_KEY, on_event_change=lambda: None)


def get_current_state() -> PageState:
    context = get_context()
    return context.states[context.page]


def get_current_query() -> Query:
    """Return the query parameters that encode the current page state and lesson step."""
    state, lesson = _get_current_entry()
    return {**({"lesson": [lesson]} if lesson else {}), **state.to_query()}


def write_url() -> None:
    """Write the current state to the URL's query string, unless it is already up to date."""
    context, query = get_context(), get_current_query()
    if query != context.written_query or query != _get_request_query():
        context.written_query = query
        st.query_params.from_dict(query)


def _load_state_from_query(state_type: type[PageState], query: Query) -> None:
    state, errors = state_type.from_query(query)
    _activate_history_entry(
        HistoryEntry(state, query.get("lesson", [""])[-1] or None), generate_id()
    )
    context = get_context()
    context.link_query, context.link_errors = query, errors


def _activate_history_entry(entry: HistoryEntry, entry_id: str) -> None:
    """Save the current history entry, and activate `entry` under `entry_id`."""
    context = get_context()
    if context.page:
        context.history[context.entry_id] = _get_current_entry()
        if len(context.history) > MAX_HISTORY_ENTRIES:
            del context.history[next(iter(context.history))]
    if context.page != entry.state.page:
        context.unmount_index = context.rerun_index
    entry.state.get().handle_replacement(entry.state)
    context.states[entry.state.page] = entry.state
    context.page, context.lesson, context.entry_id = entry.state.page, entry.lesson, entry_id
    context.link_query, context.link_errors, context.command = {}, [], None
    discard_edits_in_flight()


def _get_current_entry() -> HistoryEntry:
    return HistoryEntry(get_current_state(), get_context().lesson)


def _get_unhandled_event() -> NavigationEvent | None:
    context = get_context()
    with suppress(ValidationError):
        event = NavigationEvent.model_validate(_get_reported_event())
        # After a reconnection to a new session, the browser repeats the old session's event.
        if event.session_id == context.session_id and event.id != context.event_id:
            return event
    return None


def _get_reported_event() -> object:
    return st.session_state.get(COMPONENT_KEY, {}).get("event")


def _get_request_query() -> Query:
    return {name: st.query_params.get_all(name) for name in st.query_params}
