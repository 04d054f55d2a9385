"""Embed mode, `?embed=true`: a page's main view and essential controls, filling a frame.

A page omits everything else where `is_embedded()`. It needs no size of its own: embedded.js chooses
the root font size and `--screen`, so that whatever is sized by them fits the frame.
"""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

EMBED_MODE_KEY = "is-embedded"  # In the session state. See shell/embedded.py.


def is_embedded() -> bool:
    return bool(st.session_state.get(EMBED_MODE_KEY))


def create_embedded_layout() -> tuple[DeltaGenerator, DeltaGenerator]:
    """Create the containers for a toolbar, in which all controls flow together, and the view."""
    with st.container(key="embedded-workbench"):
        return st.container(key="embedded-controls"), st.container()
