"""The controls that publish a run's model, and withdraw it."""

from html import escape

import streamlit as st

from core.storage import publications
from core.storage.retention import describe_retention

from ...components import links
from ...session import visitor
from ...session.text import capture_errors
from ..draw.state import DrawState

EXPLANATION = (
    "Anyone with the link can draw for this model, and see its name, classes, layers and weights. "
    "They see nothing else of yours."
)


def render_publish_popover(run_id: str) -> None:
    """Render a popover that publishes the run `run_id`, or shares and withdraws its link."""
    store = visitor.get_store()
    publication_id = publications.find_publication_id(store, run_id)
    # A popover that is filled only once it is open would be positioned for its empty size.
    with st.popover("Publish", key=f"publish-{run_id}"):
        retention_note = describe_retention("runs and their links", expires=store.is_temporary)
        st.caption(f"{EXPLANATION} {retention_note}")
        if not publication_id:
            st.button(
                "Publish a link", "publish", type="primary", on_click=_publish_run, args=(run_id,)
            )
            return
        url = DrawState(publication_id=publication_id).to_url()
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(f'<button class="share" value="{escape(url)}">Share</button>', width="content")
            links.render_link("Open →", url)
            st.button(
                "Withdraw",
                "withdraw",
                help="The link ends at once, and publishing again makes a new one.",
                on_click=capture_errors("runs")(publications.withdraw_run),
                args=(store, run_id),
            )


@capture_errors("runs")
def _publish_run(run_id: str) -> None:
    publications.publish_run(visitor.get_store(), run_id)
