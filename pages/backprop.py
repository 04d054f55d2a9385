"""Backpropagation, one equation at a time, with the engine's own numbers and source."""

import streamlit as st

from pages.components.controls import get_text_for_selection, render_lazy_tabs
from pages.features.backprop import convolution_view, depth_view, views, walkthrough
from pages.server.assets import PAGES_DIRECTORY
from pages.shell.header import render_page_header

TRY_THIS = {
    "Step by step": "press Next eight times. Then press Train 20 steps, and watch the loss fall.",
    "Nudge a weight": "make the nudge smaller, until the two slopes agree.",
    "Convolution and pooling": "point at a weight, and add up its terms. Then choose Average pool.",
    "A real digit": "find the lowest learning rate at which one step corrects the answer.",
    "Through many layers": "add layers, and see how little reaches the first. Then choose ReLU.",
}

render_page_header(
    "A network learns by finding each weight's gradient: how its loss, the size of its mistake, "
    "changes with that weight. Backpropagation finds them all in one pass backwards.",
    get_text_for_selection("part", TRY_THIS),
)

st.html(PAGES_DIRECTORY / "features/backprop/style.css")
parts = {
    "Step by step": walkthrough.render_walkthrough,
    "Nudge a weight": views.render_gradient_check,
    "Convolution and pooling": convolution_view.render_panel,
    "A real digit": views.render_digit_update,
    "Through many layers": depth_view.render_panel,
}
render_lazy_tabs("part", parts)
