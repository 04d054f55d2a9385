"""An image, a kernel, and the calculation of every output pixel."""

import streamlit as st

from core.images.samples import WORKED_EXAMPLES
from pages.components.controls import create_workbench, get_text_for_selection
from pages.features.filters import controls, views
from pages.features.filters.state import LEARNED, FiltersState
from pages.server.assets import PAGES_DIRECTORY
from pages.session.embedding import is_embedded
from pages.session.text import catch_and_render_errors
from pages.shell.header import render_page_header

TRY_THIS = {
    "Any photo": "add the Horizontal filter, and see upright edges fade. Then click the result.",
    **dict.fromkeys(WORKED_EXAMPLES, "work out a cell of the result by hand. Click it to check."),
}
LEARNED_TIP = "click the striped kernels. Nobody designed them: the network learned to find edges."

render_page_header(
    "A filter slides a small grid of numbers, its kernel, over an image. "
    "At each place it multiplies pixels by those numbers and adds them up: a convolution.",
    LEARNED_TIP
    if LEARNED in FiltersState.get().filters
    else get_text_for_selection("picture", TRY_THIS),
)
st.html(PAGES_DIRECTORY / "features/filters/style.css")

left, right = create_workbench()
with left:
    with st.container(gap="xsmall"):
        filters = controls.render_filter_picker()
        inspected_index = controls.render_inspected_filter_picker(filters) if filters else 0
    if not is_embedded():
        controls.render_pipeline_controls()
    pipelines = controls.build_pipelines(filters)
    source = controls.render_image_picker()
    if source and filters:
        view = controls.render_display_controls(filters[inspected_index])
with right, catch_and_render_errors():
    if not source:
        st.info("Add your image, or choose a sample. Yours is never saved, so a reload drops it.")
    elif not filters:
        st.info("Choose at least one filter.")
    else:
        views.render_results(source, pipelines, pipelines[inspected_index], view)
        if not is_embedded():
            with left:  # Not reached if the kernel does not fit the image.
                views.render_result_download(source, pipelines[inspected_index], view)
