"""The Teach page's Train button, and the status and scores of its run."""

import streamlit as st

from core.data.collection import Collection
from core.jobs import class_card_runs
from core.jobs.class_card_runs import SavedRun
from core.jobs.status import JobStatus
from core.models.metadata import TrainingPhase
from core.training.transfer import DEFAULT_BASE

from ...components import status
from ...components.downloads import describe_download, ensure_resource_downloaded, is_downloaded
from ...components.scores import OUTCOMES, render_class_balance
from ...session import visitor
from ...session.navigation import navigate_to
from ...session.tasks import memoize_in_session
from ...session.text import (
    capture_errors,
    escape_markdown,
    format_duration,
    render_captured_error,
    render_error,
)
from ..train.state import TrainState
from . import cards

PENDING_KEY, BASE_MISSING_KEY = "is-transfer-pending", "is-base-missing"


def render_training_controls() -> None:
    """Render the Train button, the job's progress or outcome, and any warnings."""
    store, job = visitor.get_store(), _get_job_status()
    collection, runs = store.documents.load_collection(), class_card_runs.list_current_runs(store)
    is_active = bool(job and job.active)
    with st.container(key="teacher", horizontal=True, vertical_alignment="center"):
        st.button(
            "Train",
            "start-training",
            type="primary",
            icon=":material/play_arrow:",
            on_click=_request_training,
            disabled=is_active,
        )
        with st.container(key="run-status"):
            if job and job.active:
                status.render_progress(job)
            else:
                st.markdown(_describe_training_state(collection, runs))
        cards.render_collection_undo_button()
        if collection.has_photos and collection.is_trainable:
            st.button(
                "Train from scratch",
                "train-from-scratch",
                help="Trains a small network from random weights on the same examples, to compare.",
                on_click=_start_training,
                disabled=is_active,
            )
        if runs and (url := _find_train_url(runs[0])):
            st.button("Open in Train", on_click=navigate_to, args=(url,))
    with st.container(key="class-scores", gap="xsmall"):
        if runs and not is_active:
            _render_class_scores(runs[0].card.last_phase)
        _start_pending_transfer()
    render_captured_error("teaching")
    with st.empty():
        if job and job.runs[0].error:
            render_error(job.runs[0].error)
        elif collection.is_mixed:
            st.warning(
                "These cards mix doodles with images. Unless every class has both, the network "
                "may learn only to tell a doodle from an image."
            )


def _get_job_status() -> JobStatus | None:
    return class_card_runs.get_status(visitor.get_store(), visitor.get_scheduler())


def _describe_training_state(collection: Collection, runs: list[SavedRun]) -> str:
    """Return Markdown with the next unmet training prerequisite, or the last run's score."""
    if not collection.is_trainable:
        return "Give two or more classes about ten examples each."
    if not runs:
        empty = [
            name
            for name in collection.names.values()
            if name not in collection.nonempty_class_names
        ]
        empty_note = (
            f" Empty, and so left out: {escape_markdown(', '.join(empty[:5]))}." if empty else ""
        )
        needs_download = collection.has_photos and not is_downloaded(DEFAULT_BASE)
        download_note = f" Train first downloads {describe_download(DEFAULT_BASE)}."
        notes = empty_note + download_note * needs_download
        return f"Ready to learn from {len(collection)} examples.{notes}"
    inputs = collection.labels, [sample.key for sample in collection.samples]
    fingerprint = memoize_in_session(
        "cards-fingerprint", inputs, lambda: collection.to_dataset().fingerprint
    )
    if runs[0].card.last_phase.fingerprint != fingerprint:
        return "The cards have changed. **Train again** so that it knows."
    text = " ".join(_describe_run(run, names_method=collection.has_photos) for run in runs)
    untested_note = " A test score needs five doodles, images or recordings in a class."
    return text + untested_note * (not runs[0].card.last_phase.test)


def _describe_run(run: SavedRun, *, names_method: bool) -> str:
    """Return Markdown with the outcome of `run`, and its test score if it has one."""
    phase = run.card.last_phase
    method = f", by transfer learning from {DEFAULT_BASE}" if run.is_transfer else ", from scratch"
    duration = format_duration(phase.train_seconds)
    outcome = f"**{OUTCOMES[phase.outcome]}** after {duration}{method * names_method}."
    if not phase.test:
        return outcome
    correct_count = round(phase.test.accuracy * phase.test.count)
    return f"{outcome} It got {correct_count} of {phase.test.count} held-out examples right."


def _find_train_url(run: SavedRun) -> str | None:
    """Return the Train page's URL for `run`, or None if its dataset no longer exists."""
    store, phase = visitor.get_store(), run.card.last_phase
    dataset_id = memoize_in_session(
        "cards-dataset",
        (run.id, list(store.datasets.list_datasets())),
        lambda: store.datasets.find_phase_dataset(store.runs.load_run(run.id), phase),
    )
    if not dataset_id:
        return None
    state = TrainState(dataset_id=dataset_id)
    state = state.enable_transfer() if run.is_transfer else state.replace(recipe=phase.recipe)
    return state.to_url()


def _render_class_scores(phase: TrainingPhase) -> None:
    """Render the class recalls of an unbalanced test set, or name the untested classes."""
    if test := phase.unbalanced_test:
        render_class_balance(test)
    elif phase.test and (untested := [x.name for x in phase.test.classes if not x.count]):
        st.markdown(
            f"No example of {escape_markdown(', '.join(untested))} was held out: add "
            f"more to test it."
        )


def _request_training() -> None:
    collection = visitor.get_store().documents.load_collection()
    if collection.has_photos and collection.is_trainable:
        st.session_state[PENDING_KEY] = True  # A callback cannot show the download's progress.
    else:
        _start_training()


def _start_pending_transfer() -> None:
    """Start the requested run once its base is loaded, or from scratch if the base is missing."""
    state = st.session_state
    if state.get(PENDING_KEY) or state.get(BASE_MISSING_KEY):
        note = "Your photos are learned from scratch instead, which is less accurate."
        state[BASE_MISSING_KEY] = not ensure_resource_downloaded(DEFAULT_BASE, fallback_note=note)
    if state.pop(PENDING_KEY, False):
        _start_training(use_transfer=not state[BASE_MISSING_KEY])
        st.rerun()


@capture_errors("teaching")
def _start_training(*, use_transfer: bool = False) -> None:
    job = _get_job_status()
    if not (job and job.active):  # Ignore the second click of a double click.
        store, scheduler = visitor.get_store(), visitor.get_scheduler()
        class_card_runs.start_training(store, scheduler, use_transfer=use_transfer)
