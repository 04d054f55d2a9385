"""HTML that a queued task revises while it runs. Each revision is pushed without a rerun."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from core.common.tasks import Task

from ..server.tabs import RERUN, Updates
from ..session import live
from ..session.modules import mount_markup
from ..session.tasks import memoize_in_session, start_task


@dataclass
class MarkupStream:
    markup: str
    is_new: bool = True


def render_markup_stream(
    key: str,
    inputs: object,
    iter_markup: Callable[[], Iterator[str]],
    placeholder: str,
    memory_bytes: int,
    *,
    wait_seconds: float = 0,
) -> None:
    """Render the latest value of the Streamlit-free `iter_markup()`, above a progress bar.

    It runs in the fair queue once for each value of `inputs`, and its error is raised here. The
    rerun that starts it waits up to `wait_seconds`, so that a quick task shows no `placeholder`.
    """
    stream = memoize_in_session(key, inputs, lambda: MarkupStream(placeholder))

    def consume_markup() -> None:
        for markup in iter_markup():
            stream.markup = markup

    task, progress_key = start_task(key, inputs, consume_markup, memory_bytes), f"{key}-progress"
    task.wait(wait_seconds if stream.is_new else 0)
    stream.is_new = False

    def describe_progress(percent: int | None) -> Updates:
        bar = "" if percent is None else f'<progress max="100" value="{percent}"></progress>'
        updates = {progress_key: {"markup": f'<div class="stream-progress">{bar}</div>'}}
        return updates | ({RERUN: True} if task.has_failed else {})

    updates = live.register_watcher(
        key, lambda: stream.markup, lambda markup: {key: {"markup": markup}}, is_in_memory=True
    ) | live.register_watcher(
        progress_key, lambda: _get_percent(task), describe_progress, is_in_memory=True
    )
    if task.has_failed:
        task.result()
    mount_markup(key, updates[key])
    mount_markup(progress_key, updates[progress_key])


def _get_percent(task: Task[Any]) -> int | None:
    """Return the progress of `task` in percent, or None if it has ended."""
    return None if task.wait(0) else round(100 * (task.progress or 0))
