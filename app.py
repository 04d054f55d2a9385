"""Digit Lab. Start it with `make run`, or with `streamlit run app.py`."""

import streamlit as st

from pages.server.lifespan import run_server
from pages.server.middleware import create_middleware
from pages.server.routes import create_routes


def render_app() -> None:
    """Render the visitor's page. Streamlit calls this on every rerun."""
    # Imported here because the pages read the settings, which the lifespan loads after secrets.
    from pages.session.deferral import acquire_rerun_lease
    from pages.shell.router import run_current_page

    with acquire_rerun_lease():
        run_current_page()


app = st.App(
    render_app, lifespan=run_server, routes=create_routes(), middleware=create_middleware()
)
