"""A table of all runs, with the analysis of one or a comparison of several."""

import streamlit as st

from pages.components.controls import create_workbench, get_text_for_selection
from pages.features.results import model_upload, run_table, sweeps, views
from pages.server.assets import PAGES_DIRECTORY
from pages.session import visitor
from pages.shell.header import render_page_header

TRY_THIS = {
    "Learning": "tick best-cnn as well, and under Shift and turn see which copes better.",
    "Confusion": "click the strongest cell off the diagonal, and judge those images yourself.",
    "Mistakes": "look for an image that you would have misread too.",
    "Filters": "compare cnn-20-50's small filters with mlp-128-64's whole-image weights.",
    "Shift and turn": "tick mlp-128-64 and cnn-20-50, and see which copes better.",
    "Predict": "upload unlabelled images, such as Kaggle's test.csv, and download their labels.",
}

render_page_header(
    "One score hides a lot. Here you can compare runs, and see exactly what a network gets wrong.",
    get_text_for_selection("look", TRY_THIS),
)
st.html(PAGES_DIRECTORY / "features/results/style.css")

runs, closer = create_workbench()
with runs:
    metadata_by_id = run_table.render_run_selector()
with closer:
    if pending_import := model_upload.get_pending_import():
        model_upload.render_import_form(pending_import)
    elif len(metadata_by_id) > 1:
        views.render_comparison_tabs(metadata_by_id)
    elif (selected_id := next(iter(metadata_by_id))) in visitor.get_store().runs.list_sweeps():
        sweeps.render_sweep(selected_id)
    else:
        views.render_run_tabs(*metadata_by_id.popitem())
