"""The Train page's live panel. Progress is pushed to it, and only a layout change reruns it."""

from functools import partial

import streamlit as st

from core.jobs.planning import plan_continuation
from core.jobs.status import JobStatus
from core.models.metadata import ModelMetadata
from core.models.model import PRETRAINED
from core.models.phases import format_epoch
from core.models.provenance import has_digit_classes
from core.teaching.course.page_values import RunValues
from core.training.sweep_results import SweepRecord

from ...components import links, scores, status, sweep_view
from ...components.charts import build_learning_curve_data, mount_chart, render_metric_picker
from ...components.figure_export import register_figure
from ...components.network_view import register_model_figures, render_network_view
from ...server.tabs import Updates
from ...session import lesson, visitor
from ...session.embedding import is_embedded
from ...session.text import (
    capture_errors,
    catch_and_render_errors,
    escape_markdown,
    render_captured_error,
)
from ..draw.state import DrawState
from ..results.state import ResultsState
from . import training_preview

CHART = "live-chart"
ROW_HEIGHT = "calc(var(--row) - 0.4rem)"


def render_panel() -> None:
    """Render the active job, or else the visitor's latest run or sweep."""
    store = visitor.get_store()
    job = visitor.get_scheduler().get_status(store)
    if job and job.active:
        if job.sweep:
            _render_sweep(store.runs.list_sweeps().get(job.id), job)
        else:
            _render_run(job, None)
        return
    saved = visitor.list_models()
    if job and not any(run.id in saved or run.error for run in job.runs):
        job = None  # It was cancelled, or has been deleted since.
    user_runs = (
        run for run, x in saved.items() if run not in PRETRAINED and not x.last_phase.is_imported
    )
    latest = job.runs[0].id if job else next(user_runs, "")
    if record := next((x for x in store.runs.list_sweeps().values() if latest in x.runs), None):
        _render_sweep(record, job)
    else:
        _render_run(job, (latest, saved[latest]) if latest in saved else None)


def _render_run(job: JobStatus | None, saved: tuple[str, ModelMetadata] | None) -> None:
    """Render one run's status, learning curves and previews, from `job` or the `saved` run."""
    # The same containers in every state, so that the charts keep their position and never remount.
    heading, row = st.container(key="run-status", border=True), st.container(key="learning")
    plot = row.container(key="curves-live", gap=None)
    with plot:
        measure = render_metric_picker("live")

    def build_updates(job: JobStatus) -> Updates:
        run = job.runs[0]
        epochs = run.first_epoch + run.recipe.epochs
        chart = build_learning_curve_data({"": run.curve}, measure, run.id, ROW_HEIGHT, epochs)
        return (
            {CHART: chart} | status.describe_progress(job) | training_preview.describe_preview(run)
        )

    run, updates = job and job.runs[0], {}
    if job:
        updates = status.watch_job(job, build_updates, needs_previews=True)
    elif saved:
        updates = {
            CHART: build_learning_curve_data({"": saved[1].curve}, measure, saved[0], ROW_HEIGHT)
        }
    has_preview = bool(run and (run.preview or run.active))
    with heading, catch_and_render_errors():
        if job:
            status.render_status(job, updates)
        if saved:
            _render_outcome(*saved, is_current_job=bool(job))
        elif not job:
            st.markdown("Your run will appear here. Press **Start training** to watch it learn.")
        render_captured_error("run")
    if updates:
        with plot:
            mount_chart(CHART, updates[CHART])
        register_figure(CHART, "Learning curves")
    if run and has_preview:
        with row:
            training_preview.mount_embedding_map(run, updates)
    if is_embedded():
        return
    with st.container(), catch_and_render_errors():
        load_model = partial(visitor.get_store().runs.load_run, saved[0]) if saved else None
        if run and has_preview:
            training_preview.mount_network(run, updates, load_model)
        elif load_model:
            model = load_model()
            render_network_view("learned-network", model)
            register_model_figures("learned-network", model)
        if job and saved:
            scores.render_run_diagnostics(saved[1])
    if saved:
        lesson.report_values(RunValues.from_metadata(saved[1]))


def _render_sweep(record: SweepRecord | None, job: JobStatus | None) -> None:
    """Render a sweep's status, results and learning curves."""
    results = record.list_results(visitor.get_store().runs.list_runs()) if record else []
    with st.container(key="run-status", border=True), catch_and_render_errors():
        if job:
            status.render_status(job, status.watch_job(job, status.describe_progress))
        if record and not (job and job.active):
            with st.container(horizontal=True, vertical_alignment="center"):
                outcome = record.describe_outcome(results)
                st.markdown(f"**{escape_markdown(record.name)}** · {outcome}", width="stretch")
                sweep_view.render_csv_download(record, results)
                links.render_link("Results", "results")
        render_captured_error("run")
    if record:
        with st.container():
            sweep_view.render_results(record, results, "live-sweep")
        with st.container():
            sweep_view.render_sweep_curves(record, results, "live")


def _render_outcome(run: str, metadata: ModelMetadata, is_current_job: bool) -> None:
    """Render a finished run's outcome, follow-up actions and metrics."""
    name = f"**{escape_markdown(metadata.name)}**"
    phase = metadata.last_phase
    summary = f"{name} · {scores.OUTCOMES[phase.outcome]}"
    if phase.best_epoch:
        summary += f". Early stopping kept epoch {phase.best_epoch} of {format_epoch(phase.epochs)}"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(summary if is_current_job else f"Your last run: {summary}", width="stretch")
        st.button(
            "Train further",
            on_click=_continue_training,
            args=(run,),
            help="As many epochs again, from these weights.",
        )
        if not is_embedded():  # Outside another site's frame, the viewer is another visitor.
            links.render_link("Results →", ResultsState(selected_ids=(run,)).to_url())
            # Draw opens on a digit model, so the link has to name a model of other classes.
            draw_state = DrawState.get() if has_digit_classes(metadata) else DrawState(model_id=run)
            links.render_link("Draw →", draw_state.to_url())
    scores.render_summary_metrics(metadata)


@capture_errors("run")
def _continue_training(run: str) -> None:
    """Submit a job that continues training `run` for the same number of epochs."""
    visitor.get_scheduler().submit_job(plan_continuation(visitor.get_store(), run))
