"""A sweep on the Results page: one entry, from which any of its runs can be opened."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from core.models.metadata import ModelMetadata
from core.training.sweep_results import SweepResult, get_validation_accuracy

from ...components import sweep_view
from ...session import visitor
from ...session.binding import bind_widget
from ...session.text import escape_markdown
from ...session.undo import render_confirmation
from .state import ResultsState


def group_sweep_runs(
    metadata_by_id: Mapping[str, ModelMetadata],
) -> tuple[dict[str, ModelMetadata], dict[str, list[SweepResult]]]:
    """Replace each sweep's runs by its best run. Also return each sweep's results."""
    listed, sweeps = dict(metadata_by_id), {}
    for sweep, record in visitor.get_store().runs.list_sweeps().items():
        if results := record.list_results(metadata_by_id):
            best = max((listed.pop(result.run) for result in results), key=get_validation_accuracy)
            listed[sweep], sweeps[sweep] = best.model_copy(update={"name": record.name}), results
    return listed, sweeps


def render_sweep(sweep_id: str) -> None:
    """Render a sweep's status, actions, results and learning curves."""
    store = visitor.get_store()
    record = store.runs.list_sweeps()[sweep_id]
    results = record.list_results(store.runs.list_runs())
    sorted_results = sorted(
        results, key=lambda x: record.sweep.combinations.index((*x.values.values(),))
    )
    names = {result.run: result.card.name for result in sorted_results}

    def open_run(run: str | None) -> None:
        ResultsState.update(selected_ids=[run])

    with st.container(horizontal=True, vertical_alignment="center"):
        status = record.describe_outcome(results)
        if any(job.id == sweep_id for job in visitor.get_scheduler().list_statuses()):
            status = f"{record.count_finished_runs(results)} of {len(record.runs)} runs done"
        st.markdown(f"**{escape_markdown(record.name)}** · {status}", width="stretch")
        st.selectbox(
            "Open a run",
            list(names),
            None,
            names.__getitem__,
            placeholder="Open a run",
            label_visibility="collapsed",
            width=300,
            **bind_widget(f"open-{sweep_id}", None, open_run),
        )
        sweep_view.render_csv_download(record, results)
        render_confirmation(
            "Delete",
            f"This deletes **{escape_markdown(record.name)}**, with the weights and "
            f"scores of all its runs.",
            "Delete all its runs for good",
            f"delete-{sweep_id}",
            partial(_delete_sweep, sweep_id),
        )
    sweep_view.render_results(record, results, "sweep")
    sweep_view.render_sweep_curves(record, results, "sweep")


def _delete_sweep(sweep_id: str) -> None:
    """Stop the sweep if it is running, and delete it with its runs."""
    visitor.get_scheduler().stop_job(visitor.get_store(), sweep_id)
    visitor.get_store().runs.delete_sweep(sweep_id)
