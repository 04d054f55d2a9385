"""Formatting and escaping text, and displaying errors. User input is never parsed as markup."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

import streamlit as st

from core.common.errors import LabError
from core.common.escaping import escape_text

from . import live


def escape_markdown(text: str) -> str:
    """Escape `text` for Markdown, with its whitespace collapsed and stripped."""
    return escape_text(" ".join(text.split()))


def render_error(message: str) -> None:
    """Render `message` as an error, with its Markdown escaped."""
    st.error(escape_markdown(message), icon=":material/error:")


@contextmanager
def catch_and_render_errors() -> Iterator[None]:
    """Catch a LabError in the block, and render its message instead of a traceback."""
    try:
        yield
    except LabError as error:
        render_error(str(error))


def capture_errors[**Arguments](
    scope: str,
) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """Decorate a widget callback to store its LabError for `render_captured_error(scope)`."""

    def decorate_callback(callback: Callable[Arguments, None]) -> Callable[Arguments, None]:
        @wraps(callback)
        def call_and_capture_error(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
            for key in f"problem-{scope}", f"shown-problem-{scope}":
                st.session_state.pop(key, None)
            try:
                callback(*args, **kwargs)
            except LabError as error:
                st.session_state[f"problem-{scope}"] = str(error)

        return call_and_capture_error

    return decorate_callback


def render_captured_error(scope: str, *, outlasts_events: bool = True) -> str | None:
    """Render and return the last error captured in `scope`, until the next user-triggered rerun.

    Unless `outlasts_events` is true, a server-triggered rerun also clears the error.
    """
    state = st.session_state
    previous = state.pop(f"shown-problem-{scope}", None)
    is_retained = outlasts_events and live.is_event_rerun()
    with st.empty():  # Always one element, so that later elements keep their position.
        if message := state.pop(f"problem-{scope}", previous if is_retained else None):
            state[f"shown-problem-{scope}"] = message
            render_error(message)
    return str(message) if message else None


def format_duration(seconds: float) -> str:
    """Format `seconds` in seconds, minutes or hours."""
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_number(value: float) -> str:
    """Format `value` with at most three decimals and a Unicode minus sign."""
    rounded = round(float(value), 0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 3)
    return f"{rounded + 0:g}".replace("-", "−")


def make_file_name(name: str, suffix: str) -> str:
    """Return a safe file name from `name` and `suffix`. An empty stem becomes "model"."""
    return (re.sub(r"[^\w-]+", "-", name).strip("-") or "model") + suffix
