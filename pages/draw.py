"""Draw or photograph digits, and see a network read them."""

import streamlit as st

from core.models.explain import SHIFT_PAIR
from core.models.pretrained import HUB_MODELS
from pages.components.controls import get_text_for_selection, render_segmented_control
from pages.components.live_camera import reset_camera
from pages.features.draw import experiment_run, model_selection, published_model, recognition_view
from pages.features.draw.state import DrawState
from pages.features.results.state import ResultsState
from pages.session.navigation import navigate_to
from pages.shell.header import render_page_header

TRY_THIS = {
    "Network": "write a digit. Then point at the answer, to see softmax make percentages.",
    "Fool it": "see how small a nudge makes the network read another digit.",
    "Preparation": "draw a small 7 in a corner. Then turn off Preprocess, and see why it matters.",
    "What decided": "write a 3, then choose the class 8, and see which parts count for it.",
    "Embedding": "write a 1, then turn it into a 7 or a 4, and watch the star change cluster.",
}
PHOTO_TIP = "photograph a row of digits on plain paper."
DATASET_TIP = "press Random until the network makes a mistake. Would you have made it too?"
PHOTO_MODEL_TIP = "point the camera at a cup, or upload a photo, and follow it through the layers."
OTHER_CLASSES_TIP = "show it one of the classes that it knows, and then something that it does not."
PUBLISHED_TIP = "find something that it gets wrong. Then point at the layers to see why."

# Shift it has become part of Shift and turn on Results, and released links lead there.
if (state := DrawState.get()).view == "Shift it":
    run_ids = SHIFT_PAIR if model_selection.is_digit_model_selected() else (str(state.model_id),)
    navigate_to(ResultsState.create_drawing_robustness_state(run_ids).to_url(), replace=True)
    DrawState.update(view=None)
    st.rerun()

is_run_missing = experiment_run.select_experiment_run()
is_digit_model = model_selection.is_digit_model_selected()
digit_tips = {"One digit": get_text_for_selection("closer", TRY_THIS)}
digit_tips |= {"Photo": PHOTO_TIP, "Camera": PHOTO_TIP, "Dataset": DATASET_TIP}
if state.publication_id:
    tip = PUBLISHED_TIP
elif is_digit_model:
    tip = get_text_for_selection("source", digit_tips)
else:
    tip = PHOTO_MODEL_TIP if state.model_id in HUB_MODELS else OTHER_CLASSES_TIP
render_page_header(
    "Show a network an image, and watch every layer classify it."
    if model_selection.is_photo_model_selected() or not is_digit_model
    else "Write or photograph a digit, and watch every layer of a network read it.",
    tip,
)

if state.publication_id:
    published_model.render_published_model(state.publication_id)
elif is_run_missing:
    experiment_run.render_missing_run_notice()
else:
    writing, beside, controls = recognition_view.create_layout()
    with writing:
        source = render_segmented_control(
            "Input",
            model_selection.list_sources(),
            "source",
            format_func=lambda name: "Pen" if name == "One digit" and not is_digit_model else name,
            on_change=reset_camera,
            is_essential=False,
            label_visibility="collapsed",
        )
    with beside:
        view_name = render_segmented_control(
            "Look at",
            recognition_view.VIEW_LABELS,
            "closer",
            format_func=recognition_view.VIEW_LABELS.get,
            is_essential=False,
            label_visibility="collapsed",
        )
    with controls:
        settings = model_selection.render_settings()
    if settings:
        with writing:
            views = beside.container(key="views")
            recognition_view.render_recognition(source, view_name, settings, views)
