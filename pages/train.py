"""Build a network, start it, and watch it learn."""

import streamlit as st

from pages.components import status
from pages.components.charts import preload_plotly
from pages.components.controls import get_text_for_selection, render_lazy_tabs
from pages.features.train import (
    base_model,
    builder,
    challenges,
    data_panel,
    embedded_view,
    live,
    settings,
    sweeps,
)
from pages.features.train.state import TrainState
from pages.server.assets import PAGES_DIRECTORY
from pages.session import visitor
from pages.session.embedding import is_embedded
from pages.shell.header import render_page_header

TRY_THIS = {
    "Network": "press Start. Then start from quick-mlp, which has no filters, and compare them.",
    "Settings": "make the learning rate 100 times larger, press Start, and watch the loss.",
    "Data": "choose Fashion-MNIST, or add a zip with one folder of images for each class.",
    "Sweep": "vary the learning rate, or choose an experiment. First say what you expect.",
    "Challenges": "take one, press Start, and change one thing at a time to beat the baseline.",
}
CHALLENGE_TIP = "press Start. Then change one thing at a time, and see what it does to your score."

render_page_header(
    "Gradient descent shows a network batches of examples and nudges its weights to lower the "
    "loss, the size of its error. One pass through all the examples is an epoch.",
    CHALLENGE_TIP if TrainState.get().challenge else get_text_for_selection("setup", TRY_THIS),
)
st.html(PAGES_DIRECTORY / "features/train/style.css")
with st.container(key="downloads"):
    data_panel.open_dataset()
    base_model.download_base_model()
    data_panel.reload_upload_for_transfer()

status.rerun_on_job_change()
if is_embedded():
    embedded_view.render_embedded_view()
else:
    # The setup column takes the full width until there is a run to display.
    has_run = (
        visitor.get_scheduler().get_status(visitor.get_store())
        or visitor.get_store().runs.list_runs()
    )
    setup, *run = st.columns([4, 8] if has_run else 1, gap="medium")
    with setup:
        with st.container(key="start-bar"):
            builder.render_start_bar()
            challenges.render_active_challenge()
            settings.render_basic_settings()
        panels = {
            "Network": builder.render_network_tab,
            "Settings": settings.render_panel,
            "Data": data_panel.render_panel,
            "Sweep": sweeps.render_panel,
            "Challenges": challenges.render_panel,
        }
        render_lazy_tabs("setup", panels)
    if run:
        with run[0]:
            live.render_panel()
    else:
        preload_plotly()
