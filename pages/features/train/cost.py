"""A job's size and duration, shown before it starts. A worker's timing refines the estimate."""

from html import escape

from core.common.limits import limits
from core.jobs.job import Job
from core.nn.stack import infer_shapes

from ...server.tabs import Updates
from ...session import live, visitor
from ...session.modules import mount_markup
from ...session.text import format_duration
from .state import get_dataset

RUN_KEY = "cost-of-run"


def render_estimate(job: Job, data_name: str = "") -> None:
    """Render the size and estimated duration of `job`. `data_name` defaults to the page's."""
    scheduler, data_name = visitor.get_scheduler(), escape(data_name or get_dataset().name)
    key = "cost-of-sweep" if job.sweep else RUN_KEY
    size = _format_size(job)

    worker_count = scheduler.worker_count

    def build_updates(core_seconds: float) -> Updates:
        seconds = core_seconds / max(min(worker_count, len(job.runs)), 1)
        text = f"{size} · about <b>{format_duration(seconds)}</b> on {data_name}"
        if limits.shared and core_seconds > 60 * limits.run_minutes:
            text += f". This server stops after {limits.run_minutes:g} minutes of training."
        return {key: {"markup": text}}

    updates = live.register_watcher(
        key, scheduler.track_estimate(job), build_updates, is_in_memory=True
    )
    mount_markup(key, updates[key])


def _format_size(job: Job) -> str:
    """Format a sweep's run count, or a run's parameter counts, as HTML."""
    if job.sweep:
        return f"<b>{len(job.runs)}</b> runs"
    recipe, shape = job.runs[0].recipe, job.runs[0].workload.probe.shape
    frozen_plans = infer_shapes(recipe.layers[: recipe.frozen_layer_count], shape)
    if frozen_count := sum(plan.parameter_count for plan in frozen_plans):
        return f"<b>{job.parameters - frozen_count:,}</b> of {job.parameters:,} parameters train"
    return f"<b>{job.parameters:,}</b> parameters"
