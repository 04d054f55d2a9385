"""Acknowledging reruns, so that a click acts on the displayed page however soon it comes."""

from streamlit.delta_generator import DeltaGenerator

from ..components.text_drafts import pop_acknowledged_texts, restore_drafts
from ..session.binding import render_acknowledgement_widget
from ..session.inline_components import mount_inline_component


def acknowledge_rerun(container: DeltaGenerator) -> None:
    """Notify the browser that the rerun has completed. Call it as the rerun's last step."""
    with container:
        data = {"acknowledgedTexts": pop_acknowledged_texts()}
        mount_inline_component("shell/clicks", data, "clicks", drafts=restore_drafts)
        render_acknowledgement_widget()
