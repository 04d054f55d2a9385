"""Guards for destructive actions: an undo stack, or a confirmation where none is possible."""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlit as st

from .text import capture_errors

MAX_UNDO_DEPTH = 100


class UndoEntry(NamedTuple):
    label: str
    restore: Callable[[], object]
    is_valid: Callable[[], bool]


def push_undo(
    scope: str,
    label: str,
    restore: Callable[[], object],
    is_valid: Callable[[], bool] = lambda: True,
) -> None:
    """Push the `restore` callback onto the undo stack of `scope`.

    `label` is the undo button's Markdown label. The button is hidden while `is_valid()` is false.
    """
    stack = _get_undo_stack(scope)
    stack.append(UndoEntry(label, restore, is_valid))
    del stack[:-MAX_UNDO_DEPTH]


def render_undo_button(scope: str, key: str = "", **options: Any) -> None:
    """Render a button that undoes the latest action in `scope`, if there is one.

    If the entry's `restore` raises LabError, the entry remains on the stack and
    `render_captured_error(scope)` renders the error.
    """
    if (stack := _get_undo_stack(scope)) and stack[-1].is_valid():
        st.button(
            stack[-1].label,
            key or f"undo-{scope}",
            icon=":material/undo:",
            on_click=capture_errors(scope)(_undo_latest_action),
            args=(scope,),
            **options,
        )


def render_confirmation(
    label: str, warning: str, confirm_label: str, key: str, on_confirm: Callable[[], object]
) -> None:
    """Render a button that shows the Markdown `warning`, and calls `on_confirm` once confirmed."""
    count_key = f"{key}-confirmation-count"
    confirmation_count = st.session_state.get(count_key, 0)

    def handle_confirmation() -> None:
        st.session_state[count_key] = confirmation_count + 1  # A new key closes the popover.
        on_confirm()

    with st.popover(label, key=f"{key}-confirmation-{confirmation_count}"):
        st.markdown(f"{warning} This cannot be undone.", width=360)
        st.button(confirm_label, key, type="primary", on_click=handle_confirmation)


def _get_undo_stack(scope: str) -> list[UndoEntry]:
    stack: list[UndoEntry] = st.session_state.setdefault(f"undo-stack-{scope}", [])
    return stack


def _undo_latest_action(scope: str) -> None:
    if stack := _get_undo_stack(scope):
        stack[-1].restore()
        stack.pop()
