"""Heavy work for a page: queued fairly, shown with progress, and cancelled on leaving."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.common.limits import MB
from core.common.tasks import Task

from ..server.services import get_services
from ..server.tabs import Tab
from ..server.tasks import TrackedTask
from .live import get_tab

DEFAULT_MEMORY_BYTES = 32 * MB
PROGRESS_DELAY_SECONDS = 0.3  # A task that ends this soon shows no progress bar.
PROGRESS_SECONDS = 0.2


def run_task[Value](
    name: str,
    inputs: object,
    function: Callable[[], Value],
    label: str,
    memory_bytes: int = DEFAULT_MEMORY_BYTES,
) -> Value:
    """Queue the Streamlit-free `function` and return its result, cached until `inputs` change.

    Args:
        name: Identifies the task on its page. It is cancelled if a rerun does not ask for it again.
        label: Shown on the progress bar.
        memory_bytes: An estimate of its peak memory.
    """
    return wait_with_progress(start_task(name, inputs, function, memory_bytes), label)


def wait_with_progress[Value](task: Task[Value], label: str) -> Value:
    """Wait for `task` and return its result. After a delay, render a progress bar with `label`."""
    bar, timeout_seconds = st.empty(), PROGRESS_DELAY_SECONDS
    while not task.wait(timeout_seconds):
        # Each update also lets Streamlit interrupt this rerun for a newer one.
        bar.progress(task.progress or 0.0, "Waiting for the server" if task.is_waiting else label)
        timeout_seconds = PROGRESS_SECONDS
    bar.empty()
    return task.result()


def start_task[Value](
    name: str,
    inputs: object,
    function: Callable[[], Value],
    memory_bytes: int = DEFAULT_MEMORY_BYTES,
    *,
    is_shared: bool = False,
    result_bytes: int = 0,
) -> Task[Value]:
    """Queue `function` as `run_task` does, and return the task without waiting for it.

    With `is_shared`, visitors with equal `inputs`, which must be hashable, share one result.
    Give `result_bytes` for a large one, so that the cache of shared results stays bounded.
    """
    tab = get_tab()
    tracked = tab.find_task(name)
    if not tracked or tracked.is_cancelled or tracked.inputs != inputs:
        submit = partial(_submit_task, tab, function, memory_bytes, inputs)
        tracked = (
            get_services().shared_tasks.get_or_submit_task((name, inputs), submit, result_bytes)
            if is_shared
            else submit()
        )
    tab.track_task(name, tracked, tab.revision)
    return tracked.task


def wait_for_task[Value](
    tab: Tab, name: str, function: Callable[[], Value], memory_bytes: int = DEFAULT_MEMORY_BYTES
) -> Value:
    """Queue `function` and return its result without rendering, for callbacks and handlers."""
    tracked = _submit_task(tab, function, memory_bytes)
    tab.track_task(name, tracked, revision=None)
    try:
        result: Value = tracked.task.result()
        return result
    finally:
        tab.untrack_task(name, tracked)


def _submit_task(
    tab: Tab, function: Callable[[], object], memory_bytes: int, inputs: object = None
) -> TrackedTask:
    task = get_services().tasks.submit(tab.token, function, memory_bytes=memory_bytes)
    return TrackedTask(task, inputs)


def memoize_in_session[Value](name: str, inputs: object, compute: Callable[[], Value]) -> Value:
    """Return the result of the inexpensive `compute`, cached until `inputs` change."""
    state = get_tab().state
    cached: tuple[object, Value] | None = state.get(f"memoized-{name}")
    if cached is None or cached[0] != inputs:
        cached = state[f"memoized-{name}"] = inputs, compute()
    return cached[1]
