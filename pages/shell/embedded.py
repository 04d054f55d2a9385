"""The shell of an embedded page, which replaces the navigation and the header."""

import streamlit as st

from ..server.assets import PAGES_DIRECTORY
from ..session import visitor
from ..session.context import get_context
from ..session.embedding import EMBED_MODE_KEY
from ..session.modules import BROWSER_DIRECTORY, mount_module
from ..session.navigation import get_current_state


def detect_embed_mode() -> None:
    """Set the session's embed mode from Streamlit's `embed` parameter.

    A presenter is also in embed mode within any other origin's frame, whose page could otherwise
    display the presenter's controls, or trick the presenter into clicking them.
    """
    identity = st.session_state.get("identity", {}).get("visitor") or {}  # From identity.js.
    is_framed_presenter = identity.get("isFramed") is True and visitor.is_presenter()
    st.session_state[EMBED_MODE_KEY] = st.context.is_embedded or is_framed_presenter


def prepare_embedded_page() -> None:
    """Add the style sheet, and drop any lesson step, for which a frame has no space."""
    get_context().lesson = None
    st.html(PAGES_DIRECTORY / "shell/embedded.css")


def mount_frame_fitter() -> None:
    """Mount the script that fits the page to its frame, and links to the full page."""
    data = {"url": get_current_state().to_url()}
    mount_module(BROWSER_DIRECTORY / "embedded.js", data, "embedded")
