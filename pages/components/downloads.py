"""Named models and datasets on a page: downloaded on first use, once for all visitors."""

import math
import threading
from collections.abc import Hashable
from functools import partial
from weakref import WeakKeyDictionary

import streamlit as st

from core.common.downloads import get_download_directory
from core.common.errors import LabError
from core.common.limits import MB
from core.common.tasks import Task, TaskQueue, report_progress
from core.data.named_datasets import NAMED_DATASETS, find_downloaded_dataset, load_named_dataset
from core.models.model import load_model
from core.models.pretrained import HUB_MODELS, download_hub_model

from ..server.services import get_services
from ..session.tasks import wait_with_progress
from ..session.text import escape_markdown

# All downloads have one owner, so they take at most one slot, and delay no visitor's own tasks.
TASK_OWNER = "downloads"
MEMORY_FACTOR = 3  # Peak bytes of loading or unpacking, for each byte downloaded.

_tasks: WeakKeyDictionary[TaskQueue, dict[Hashable, Task[None]]] = WeakKeyDictionary()
_tasks_lock = threading.Lock()


def ensure_resource_downloaded(name: str, key: str = "download", fallback_note: str = "") -> bool:
    """Download and load the model or dataset `name`, with a progress bar. Return True if ready.

    A failure is rendered with instructions, and is retried only on request. Any other `name`, such
    as a run's id, needs no download: the result is True, and nothing is rendered.

    Args:
        key: Distinguishes several calls with the same `name` on one page.
        fallback_note: A sentence for the warning, which says what the page does instead.
    """
    if name not in HUB_MODELS and name not in NAMED_DATASETS:
        return True
    label = f"Loading {name}" if is_downloaded(name) else f"Downloading {describe_download(name)}"
    with st.empty():
        try:
            wait_with_progress(_get_or_submit_task(name), label)
        except LabError as error:
            _render_failure(name, key, fallback_note, error)
            return False
    return True


def is_downloaded(name: str) -> bool:
    """Return whether the model or dataset `name` can be loaded without network access."""
    if name in NAMED_DATASETS:
        return find_downloaded_dataset(name) is not None
    return name not in HUB_MODELS or HUB_MODELS[name].is_downloaded


def describe_download(name: str) -> str:
    """Return `name` with the size of its download, such as "resnet-18 (45 MB)"."""
    return f"{name} ({_get_size_bytes(name) / MB:,.0f} MB)"


def _get_size_bytes(name: str) -> int:
    if name in HUB_MODELS:
        return HUB_MODELS[name].download_size_bytes
    return NAMED_DATASETS[name].download_bytes


def _get_or_submit_task(name: str, *, is_retry: bool = False) -> Task[None]:
    """Return the server-wide download task for `name`, submitting it if there is none.

    The task outlives the session that submitted it.
    """
    queue, has_files = get_services().tasks, is_downloaded(name)
    # Files that arrive from elsewhere change the key, which supersedes a failure.
    key = name, get_download_directory(), has_files
    with _tasks_lock:
        tasks = _tasks.setdefault(queue, {})
        task = tasks.get(key)
        if not task or (is_retry and task.wait(0)):
            tasks.pop((*key[:2], not has_files), None)
            task = tasks[key] = queue.submit(
                TASK_OWNER,
                partial(_download_and_load_resource, name, verify_checksums=is_retry),
                memory_bytes=MEMORY_FACTOR * _get_size_bytes(name),
                timeout_seconds=math.inf,  # The connection has its own timeout.
            )
        return task


def _download_and_load_resource(name: str, *, verify_checksums: bool) -> None:
    if name in NAMED_DATASETS:
        load_named_dataset(name)
        return
    if verify_checksums or not is_downloaded(name):
        download_hub_model(name, lambda done, total: report_progress(done / total))
    load_model(name)


def _render_failure(name: str, key: str, fallback_note: str, error: LabError) -> None:
    with st.container(gap="xsmall"):
        st.warning(
            f"{describe_download(name)} is missing, and could not be downloaded. {fallback_note} "
            f"To supply it, run `python -m core download {name}` with an internet connection.",
            icon=":material/cloud_off:",
        )
        with st.container(horizontal=True, gap="xsmall"):
            st.button("Try again", f"{key}-retry-{name}", on_click=_retry_download, args=(name,))
            st.popover("Details", type="tertiary").markdown(escape_markdown(str(error)))


def _retry_download(name: str) -> None:
    _get_or_submit_task(name, is_retry=True)
