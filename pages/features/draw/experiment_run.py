"""Opening the visitor's own run of an experiment, whose id a lesson's URL cannot know."""

import streamlit as st

from core.teaching.experiments import EXPERIMENTS

from ...components import links
from ...session import visitor
from ..train.state import TrainState
from .state import DrawState


def select_experiment_run() -> bool:
    """Select a run of the last value of the URL's `experiment`. Return True if it is missing."""
    state = DrawState.get()
    if not state.experiment or state.model_id:
        return False
    sweep, metadata_by_id = EXPERIMENTS[state.experiment].sweep, visitor.list_models()
    run_ids = (
        result.run
        for record in visitor.get_store().runs.list_sweeps().values()
        if record.sweep == sweep
        for result in record.list_results(metadata_by_id)
        if tuple(result.values.values()) == sweep.combinations[-1]
    )
    if run_id := next(run_ids, None):
        DrawState.update(model_id=run_id)
    return run_id is None


def render_missing_run_notice() -> None:
    title = DrawState.get().experiment
    st.info(f"This view shows your own network from the experiment “{title}”. Run that first.")
    url = TrainState(tab="Sweep", experiment=title).to_url()
    links.render_link("Open the experiment →", url, "button")
