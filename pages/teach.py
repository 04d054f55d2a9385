"""Teach a network your own classes, by pen, camera or upload, and look inside it."""

import streamlit as st

from pages.components import status
from pages.components.controls import get_text_for_selection
from pages.features.teach import cards, collection_actions, live, training
from pages.server.assets import PAGES_DIRECTORY
from pages.session.embedding import is_embedded
from pages.shell.header import render_page_header

TRY_THIS = {
    "Doodle": "doodle ten suns and ten fish, and press Train. Then draw a sun with a tail.",
    "Camera": "record a cup and a pen, and press Train. Then compare it with Train from scratch.",
    "Upload": "add ten photos to each class, and press Train. Then try a new one.",
}

render_page_header(
    "Give a network a few examples of each class, train it, and show it something new.",
    get_text_for_selection("by", TRY_THIS),
)
st.html(PAGES_DIRECTORY / "features/draw/style.css")
st.html(PAGES_DIRECTORY / "features/teach/style.css")

status.rerun_on_job_change()
cards.rerun_on_change()
with st.container(key="classroom"):
    pad, classes, inside, rest = (st.container() for _ in range(4))
with pad:
    source = live.render_source_picker()
with classes:
    cards.render_class_editors(source)
    training.render_training_controls()
if not is_embedded():
    with rest:
        collection_actions.render_actions(source)
with pad:
    live.render_live_prediction(source, inside)
