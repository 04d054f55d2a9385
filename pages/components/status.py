"""The status of the visitor's job, and the buttons that control it."""

import math
from collections.abc import Callable
from functools import partial
from html import escape

import streamlit as st

from core.jobs.status import JobStatus
from core.models.model import SUFFIX

from ..server.tabs import Updates
from ..session import live, visitor
from ..session.deferral import defer_rerun
from ..session.modules import mount_markup
from ..session.text import escape_markdown, format_duration, make_file_name, render_error
from .controls import render_number_field
from .files import render_download_button

PROGRESS_KEY = "job-progress"
WAIT_STEP_SECONDS = 5  # A waiting job is redrawn only when its wait has changed by this much.


def rerun_on_job_change() -> None:
    """Rerun the page when the visitor's job starts, pauses, fails or ends a run."""
    scheduler, store = visitor.get_scheduler(), visitor.get_store()

    def get_job_state_key() -> object:
        if not (job := scheduler.get_status(store)):
            return None
        runs = [(run.active, run.error) for run in job.runs]
        return job.id, job.paused, job.pool_problem, runs

    live.rerun_on_change("job", get_job_state_key)


def watch_job(
    job: JobStatus, describe: Callable[[JobStatus], Updates], *, needs_previews: bool = False
) -> Updates:
    """Push `describe(status)` to the browser when `job` changes, and return its current value.

    `describe` must read only in-memory state.
    """
    scheduler = visitor.get_scheduler()
    get_status = partial(scheduler.watch_job if needs_previews else scheduler.get_status, job.store)

    def get_latest_status() -> JobStatus:
        latest = get_status()
        return latest if latest and latest.id == job.id else job

    def get_version() -> object:
        if (latest := get_latest_status()).state != "waiting":
            return latest
        return latest.queue_position, math.ceil(latest.expected_wait_seconds / WAIT_STEP_SECONDS)

    return live.register_watcher(
        "job-progress", get_version, lambda _: describe(get_latest_status()), is_in_memory=True
    )


def describe_progress(job: JobStatus, *, is_named: bool = True) -> Updates:
    """Return the update with the job's status text and progress bar."""
    name = f"<b>{escape(job.name)}</b> · " * is_named
    bar = f'<progress max="1" value="{job.done:.3f}"></progress>'
    return {PROGRESS_KEY: {"markup": f"<label>{name}{format_state(job)}{bar}</label>"}}


def render_progress(job: JobStatus) -> None:
    """Render a live progress bar for `job`, for pages that display no other job details."""
    updates = watch_job(job, partial(describe_progress, is_named=False))
    mount_markup(PROGRESS_KEY, updates[PROGRESS_KEY])


def render_status(job: JobStatus, updates: Updates) -> None:
    """Render an active job's progress and controls, and any errors."""
    # Always one container, so that the controls keep their position and typed text.
    with st.container():
        if job.active:
            mount_markup(PROGRESS_KEY, updates[PROGRESS_KEY])
            _render_controls(job)
        _render_errors(job)


def format_state(job: JobStatus) -> str:
    """Return the job's state as text, with its queue position or remaining time."""
    run = job.runs[0]
    if job.state == "paused":
        return f"Paused at {job.done:.0%}"
    if not job.worker_count:
        return "Waiting for a worker. Nothing is lost meanwhile"
    if job.state == "waiting":
        wait = format_duration(max(job.expected_wait_seconds, 1))
        return f"Waiting: number {job.queue_position} in the queue, about {wait}"
    if job.state in {"stopping", "ended"}:
        return "Stopping and scoring" if job.end_as else "Scoring"
    if job.sweep:
        running_count = max(sum(run.state == "running" for run in job.runs), 1)
        finished_count = len(job.runs) - len(job.unfinished_runs)
        time_left = format_duration(job.seconds_left / running_count)
        return f"Training: {finished_count} of {len(job.runs)} runs done · {time_left} left"
    if not run.progress.done:
        return "Starting"
    return (
        f"Training: epoch {job.done * run.recipe.epochs:.1f} of {run.recipe.epochs} ·"
        f" {run.progress.images_per_second:,.0f} images a second ·"
        f" {format_duration(job.seconds_left)} left"
    )


def _render_controls(job: JobStatus) -> None:
    """Render Pause or Resume, Stop, and a single run's learning rate input."""
    scheduler, store = visitor.get_scheduler(), visitor.get_store()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if job.paused:
            _render_command_button("Resume", "play_arrow", partial(scheduler.resume_job, store))
        else:
            _render_command_button("Pause", "pause", partial(scheduler.pause_job, store))
        _render_command_button("Stop", "stop", partial(scheduler.stop_job, store, job.id))
        if not job.sweep:
            recipe = job.runs[0].recipe
            render_number_field(
                "New learning rate",
                recipe.replace(rate=job.rate or recipe.rate),
                "rate",
                partial(scheduler.set_learning_rate, store),
                "live-rate",
                step=0.001,
                width=170,
                help="The schedule still scales it.",
            )


def _render_command_button(label: str, icon: str, command: Callable[[], None]) -> None:
    """Render a button for `command`, whose effect the progress bar displays before any rerun."""

    def handle_click() -> None:
        command()
        defer_rerun()

    st.button(label, icon=f":material/{icon}:", on_click=handle_click)


def _render_errors(job: JobStatus) -> None:
    """Render the job's errors, and a download button for each model that could not be saved."""
    if job.active and (problem := job.pool_problem):
        st.warning(escape_markdown(problem), icon=":material/lan:")
    for error in dict.fromkeys(run.error for run in job.runs if run.error):
        names = "; ".join(run.name for run in job.runs if run.error == error)
        render_error(f"{names}: {error}" if job.sweep else error)
    for run in job.runs:
        if run.unsaved:
            label = f"Download {escape_markdown(run.name)}" if job.sweep else "Download the model"
            content, name = partial(bytes, run.unsaved), make_file_name(run.name, SUFFIX)
            render_download_button(label, content, name, run.id)
