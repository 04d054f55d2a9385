"""Background tasks that analyse a run on its test examples."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.common.tasks import Task
from core.data.examples import Examples
from core.models.memory import estimate_analysis_bytes
from core.models.model import Model
from core.models.provenance import find_named_dataset

from ...components.download_offer import render_download_prompt
from ...components.downloads import is_downloaded
from ...session import visitor
from ...session.tasks import start_task
from ...session.text import escape_markdown


def ensure_test_images(run: str) -> bool:
    """Return whether the test images of `run` are available. If not, render a download prompt."""
    store = visitor.get_store()
    model = store.runs.load_run(run)
    phase = model.card.last_phase
    name = find_named_dataset(phase)
    if not name or is_downloaded(name) or store.datasets.find_phase_dataset(model, phase):
        return True
    notice = st.empty()
    if render_download_prompt(name, f"test-images-{run}"):
        return True
    notice.info(
        f"The test images of {escape_markdown(model.card.name)} are in {name}, which has not been "
        "downloaded."
    )
    return False


def load_test_examples(run: str) -> Examples:
    store = visitor.get_store()
    return store.datasets.load_test_examples(store.runs.load_run(run))


def start_analysis[Value](
    name: str, run: str, analyse: Callable[[Model, Examples], Value]
) -> Task[Value]:
    """Start a task that runs `analyse` on the run's model and test examples.

    The task is keyed by the run's path in its owner's store, so only the results for
    pretrained models are shared between visitors.
    """
    store = visitor.get_store()
    model = store.runs.load_run(run)
    function = partial(analyse, model, load_test_examples(run))
    source, memory_bytes = store.runs.get_model_source(run), estimate_analysis_bytes(model)
    return start_task(f"{name}-{run}", source, function, memory_bytes, is_shared=True)
