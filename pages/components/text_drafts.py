"""Keeps typed text until it is saved.

The session keeps text that the server rejected. The browser (shell/clicks.js) keeps a draft of
each bound field until the server acknowledges it, and sends the remaining drafts after a reload.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlit as st

from core.common.errors import LabError

from ..session.binding import bind_widget


class TextDraft(NamedTuple):
    text: str
    error: str = ""  # Empty until a save has failed.


def bind_text(
    key: str, saved_text: str, save: Callable[[str], object], scope: str, *, retry: bool = False
) -> dict[str, Any]:
    """Return the arguments for a text field that shows `saved_text` and passes edits to `save`.

    If `save` raises LabError, the field keeps the text, and `render_captured_error(scope)` shows
    the message. With `retry`, every rerun calls `save` again until it succeeds.
    """
    drafts = _get_drafts()

    def save_draft(text: str) -> None:
        try:
            if text != saved_text or key not in drafts:
                save(text)
        except LabError as error:
            drafts[key] = TextDraft(text, str(error))
        else:
            drafts.pop(key, None)
            _acknowledge_text(key, text)

    if (draft := drafts.get(key)) and (retry or not draft.error):
        save_draft(draft.text)
        if key not in drafts:
            st.rerun()  # The caller read `saved_text` before this save.
    if draft := drafts.get(key):
        st.session_state.setdefault(f"problem-{scope}", f"Not saved. {draft.error}")
    _acknowledge_text(key, saved_text)
    return bind_widget(key, draft.text if draft else saved_text, save_draft)


def bind_browser_text(key: str) -> dict[str, Any]:
    """Return the widget arguments for a text field that is persisted only in the browser."""
    if draft := _get_drafts().pop(key, None):
        st.session_state[key] = draft.text
    _acknowledge_text(key, "")
    return {"key": key, "persist_state": "session"}


def discard_browser_text(key: str) -> None:
    """Empty the field `key`, which `bind_browser_text` bound, and delete the browser's draft."""
    _acknowledge_text(key, st.session_state.pop(key, ""))


def restore_drafts(browser_drafts: dict[str, str]) -> None:
    """Restore the browser's drafts, by widget key. Each is saved on its field's next render."""
    _get_drafts().update({key: TextDraft(text) for key, text in browser_drafts.items()})


def pop_acknowledged_texts() -> dict[str, list[str]]:
    """Pop the acknowledged texts by widget key, so the browser can delete their drafts."""
    return dict(st.session_state.pop("acknowledged-texts", {}))


def _get_drafts() -> dict[str, TextDraft]:
    drafts: dict[str, TextDraft] = st.session_state.setdefault("text-drafts", {})
    return drafts


def _acknowledge_text(key: str, text: str) -> None:
    st.session_state.setdefault("acknowledged-texts", {}).setdefault(key, []).append(text)
