"""The embedded Train page: the network and its Start button, and then the run."""

import streamlit as st

from ...components.charts import preload_plotly
from ...components.controls import render_lazy_tabs
from ...session import visitor
from . import builder, live, sweeps


def render_embedded_view() -> None:
    """Render the start bar, above this frame's run or else the network or sweep to be started."""
    job = visitor.get_scheduler().get_status(visitor.get_store())
    # A job that had already ended may belong to another frame, with other settings.
    ended_job_id = st.session_state.setdefault("ended-job", job and not job.active and job.id)
    with st.container(key="embedded-start-bar"):
        builder.render_start_bar()
    with st.container():
        if job and job.id != ended_job_id:
            live.render_panel()
        else:
            panels = {"Network": builder.render_network_tab, "Sweep": sweeps.render_panel}
            render_lazy_tabs("setup", panels)
            preload_plotly()
