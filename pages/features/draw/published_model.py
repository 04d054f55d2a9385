"""The Draw page for a published model. Nothing of its owner's but the model is read."""

import time
from functools import lru_cache

import streamlit as st

from core.storage import publications

from ...components import links
from ...components.controls import render_segmented_control
from ...session import live
from ...session.embedding import is_embedded
from ...session.text import catch_and_render_errors, escape_markdown
from . import model_selection, recognition_view

CHECK_INTERVAL_SECONDS = 0.5


def render_published_model(publication_id: str) -> None:
    """Render the input and the network view, or why the model is unavailable."""
    with catch_and_render_errors():
        live.rerun_on_change("publication", lambda: _poll_publication(publication_id))
        with live.guard_calls(lambda: bool(publications.find_publication(publication_id))):
            _render_recognition(publication_id)
    if not is_embedded():
        links.render_link("Draw for the other models →", "draw", "quiet")


def _render_recognition(publication_id: str) -> None:
    model = publications.load_published_model(publication_id)
    sources = model_selection.list_sources(model.card)
    sources.remove(model_selection.DATASET)  # It is private to the model's owner.
    input_container, view_container, details_container = recognition_view.create_layout()
    with details_container:
        st.markdown(f"**{escape_markdown(model.card.name)}**")
        if model.credit:
            st.caption(escape_markdown(model.credit))
    with input_container:
        source = render_segmented_control(
            "Input", sources, "source", is_essential=False, label_visibility="collapsed"
        )
        settings = model_selection.RecognitionSettings([model], prepare=True)
        recognition_view.render_recognition(source, "Network", settings, view_container)


def _poll_publication(publication_id: str) -> bool:
    """Return whether the model is published. All tabs share one disk read for each interval."""
    return _is_published_cached(publication_id, int(time.monotonic() / CHECK_INTERVAL_SECONDS))


@lru_cache(maxsize=512)
def _is_published_cached(publication_id: str, interval_index: int) -> bool:
    return publications.find_publication(publication_id) is not None
