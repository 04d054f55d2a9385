"""One-time messages that survive an interrupted rerun, which most navigations cause."""

import streamlit as st

from .binding import get_acknowledged_rerun_index
from .context import Notice, get_context


def retain_notice(key: str, text: str | None) -> str | None:
    """Store and return `text`. If it is empty, return any unacknowledged notice for `key`."""
    context = get_context()
    if text:
        context.notices[key] = Notice(text, context.rerun_index)
    notice = context.notices.get(key)
    return notice.text if notice and notice.rerun_index > get_acknowledged_rerun_index() else None


def queue_toast(text: str) -> None:
    get_context().toasts.append(text)


def render_toasts() -> None:
    """Render the queued toasts. Call it at the end of the rerun."""
    toasts = get_context().toasts
    for text in dict.fromkeys(toasts):
        st.toast(text)
    toasts.clear()
