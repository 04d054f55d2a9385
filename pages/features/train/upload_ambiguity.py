"""Asking the visitor to resolve an ambiguous dataset upload."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from core.data.readers.ambiguity import DatasetAmbiguityError

from ...components.ambiguity import Answer, render_ambiguity_choices
from ...components.files import Files
from ...session import live
from ...session.tasks import wait_for_task
from ...session.text import capture_errors

type UseDataset = Callable[[StoredUpload], None]
TRANSPOSE = {"Work it out": None, "Swap": True, "Leave": False}


class Loader(NamedTuple):
    # Loads files with these answers, and returns the stored dataset's id. It cannot use Streamlit.
    load: Callable[[Files, Answer], str]
    estimate_memory: Callable[[Files], int]


class StoredUpload(NamedTuple):
    """An upload, and the dataset that it was stored as."""

    dataset_id: str
    files: Files
    answers: Answer


class PendingUpload(NamedTuple):
    """An upload that stays on disk until `ambiguity` is answered."""

    ambiguity: DatasetAmbiguityError
    loader: Loader
    files: Files
    answers: Answer


def try_load_dataset(
    loader: Loader, files: Files, answers: Answer | None = None
) -> StoredUpload | PendingUpload:
    """Load `files` and store the dataset, or return a PendingUpload if they are ambiguous."""
    answers = answers or {}
    try:
        return StoredUpload(loader.load(files, answers), files, answers)
    except DatasetAmbiguityError as ambiguity:
        return PendingUpload(ambiguity.with_traceback(None), loader, files, answers)


def apply_load_result(use_dataset: UseDataset, outcome: StoredUpload | PendingUpload) -> None:
    """Pass a loaded `outcome` to `use_dataset`, or store it as pending if it is ambiguous."""
    _discard_pending_upload()
    if isinstance(outcome, PendingUpload):
        live.get_tab().state["data-question"] = outcome
    else:
        use_dataset(outcome)


def render_pending_ambiguity(use_dataset: UseDataset) -> None:
    """Render the choices for the pending ambiguous upload, if there is one."""
    with st.empty():  # Always one element, so that later elements keep their position.
        if pending := live.get_tab().state.get("data-question"):
            with st.container(border=True, key="data-question-box"):
                render_ambiguity_choices(
                    pending.ambiguity, partial(_resolve_ambiguity, use_dataset)
                )
                st.button("Do not load it", type="tertiary", on_click=_discard_pending_upload)


def render_load_options() -> None:
    """Render the inputs that override the inferred labels, test set and orientation."""
    widget_options: dict[str, Any] = {"placeholder": "Work it out", "persist_state": "session"}
    help_text = (
        "A directory level (folder2), a part of the file names (name1), or a column's heading."
    )
    st.text_input("Labels", key="data-labels", help=help_text, **widget_options)
    st.text_input(
        "Test set",
        key="data-test",
        help="The name of a directory, file or array.",
        **widget_options,
    )
    st.radio(
        "Rows and columns",
        TRANSPOSE,
        key="data-transpose",
        horizontal=True,
        persist_state="session",
    )


def get_load_options() -> dict[str, Any]:
    """Return the values from `render_load_options`, as the loader's keyword arguments."""
    state = st.session_state
    return {
        "labels": state.get("data-labels", "").strip() or None,
        "test": state.get("data-test", "").strip() or None,
        "transpose": TRANSPOSE[state.get("data-transpose", "Work it out")],
    }


@capture_errors("data")
def _resolve_ambiguity(use_dataset: UseDataset, answer: Answer) -> None:
    """Load the pending upload again with `answer`. If that fails, it stays pending."""
    tab = live.get_tab()
    if pending := tab.state.get("data-question"):
        load = partial(try_load_dataset, pending.loader, pending.files, pending.answers | answer)
        memory_bytes = pending.loader.estimate_memory(pending.files)
        apply_load_result(use_dataset, wait_for_task(tab, "data-files", load, memory_bytes))


def _discard_pending_upload() -> None:
    live.get_tab().state.pop("data-question", None)
