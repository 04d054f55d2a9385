"""Setting up a run: the network, its settings, and the Start button."""

import streamlit as st

from core.common.errors import LabError
from core.jobs.job import Job
from core.jobs.planning import plan_job, require_dataset
from core.recipes.layer_paths import iter_paths
from core.recipes.recipe import Recipe
from core.training.fine_tuning import to_fine_tuning_recipe

from ...components.layer_editor import render_layer_editor
from ...components.status import format_state
from ...server.services import get_services
from ...session import visitor
from ...session.deferral import defer_rerun
from ...session.text import capture_errors, render_captured_error, render_error
from . import base_model, cost
from .state import TRAINING_DRAFT, TrainState, get_dataset, get_dataset_id


def render_start_bar() -> None:
    """Render the preset and base model pickers, the cost estimate and the Start button."""
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        base_model.render_recipe_picker()
        button = st.empty()
    with st.empty():
        if base_model.get_base_model_id():
            base_model.render_base_controls()
    render_captured_error(TRAINING_DRAFT.name)
    job = None
    with st.empty():
        try:
            job = _plan_current_job()
            cost.render_estimate(job)
        except LabError as error:
            render_error(str(error))
    with st.empty():
        if job and (base := base_model.find_base_model()):
            st.caption(base_model.describe_trainable_layers(base))
    button.button(
        "Start training",
        "start-training",
        type="primary",
        icon=":material/play_arrow:",
        on_click=_start_training,
        disabled=not job or has_active_job(),
    )


def render_network_tab() -> None:
    """Render the layer editor, unless fine-tuning."""
    if base_model.get_base_model_id():
        base_model.render_network_panel()
    else:
        render_layer_editor(TRAINING_DRAFT, get_dataset().shape)


def has_active_job() -> bool:
    """Return whether the visitor has an active job."""
    return visitor.get_scheduler().has_active_job(visitor.get_store())


def get_name_and_recipe() -> tuple[str, Recipe]:
    """Return the next run's name and recipe. Raise LabError if its data or base is missing."""
    state, recipe = TrainState.get(), base_model.get_recipe()
    require_dataset(visitor.get_store(), state.dataset_id)
    if state.base_model_id:
        base = base_model.require_base_model()
        name = f"{base.card.name} {'transfer' if state.is_transfer else 'tuned'}"
        head = base_model.get_head_decision(base).head
        return name, to_fine_tuning_recipe(recipe, base.card, head)
    has_convolution = any(layer.kind == "conv" for _, layer in iter_paths(recipe.layers))
    kind = TRAINING_DRAFT.preset or ("CNN" if has_convolution else "MLP")
    return f"my {kind}", recipe  # The shipped models have the presets' own names.


def _plan_current_job() -> Job:
    """Return the job for the page's current recipe, dataset and base model."""
    base, head = base_model.get_base_model_id(), base_model.get_requested_head()
    return plan_job(visitor.get_store(), *get_name_and_recipe(), get_dataset_id(), base, head)


@capture_errors(TRAINING_DRAFT.name)
def _start_training() -> None:
    if not has_active_job():  # Ignore the second click of a double click.
        scheduler, job = visitor.get_scheduler(), _plan_current_job()
        scheduler.submit_job(job)
        if get_services().reruns.is_busy and (status := scheduler.get_status(job.store)):
            defer_rerun({cost.RUN_KEY: {"markup": format_state(status)}})
