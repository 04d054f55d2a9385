"""Uploaders and download buttons, over the routes in server/transfers.py."""

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from core.common.errors import LabError
from core.common.limits import MB, limits
from core.data.memory import estimate_loading_bytes

from ..server.tabs import Download, Json, UploadHandler
from ..server.transfers import get_max_request_mb
from ..server.uploaded_files import UploadedFile
from ..session import live
from ..session.modules import BROWSER_DIRECTORY, mount_module
from ..session.tasks import DEFAULT_MEMORY_BYTES, run_task, wait_for_task
from ..session.text import capture_errors, catch_and_render_errors

MAX_INSPECTED_BYTES = 16 * MB  # A larger upload is not read before its memory is granted.

type Files = list[UploadedFile]


def render_uploader[Result](
    label: str,
    key: str,
    process: Callable[[Files], Result],
    on_done: Callable[[Result], None],
    *,
    error_scope: str,
    max_file_mb: float,
    estimate_memory: Callable[[Files], int] | None = None,
    hint: str = "",
    error_note: str = "",
    is_multiple: bool = False,
    is_private: bool = False,
    is_camera: bool = False,
) -> None:
    """Render a button and drop zone for files, or a camera.

    Args:
        process: Reads the files, in the fair queue. It must not use Streamlit.
        on_done: Gets that result at the start of the next rerun, on whichever page.
        error_scope: Where `render_captured_error` shows a LabError from either function.
        estimate_memory: The peak bytes of `process`. By default, a few times the files' size.
        error_note: A sentence that follows the message if the files are rejected.
        is_private: Whether the files must never touch the server's disk.
    """
    tab = live.get_tab()

    def receive_files(files: Files) -> None:
        finish: Callable[[], None]
        try:
            memory_bytes = (estimate_memory or _estimate_memory)(files)
            finish = partial(
                on_done, wait_for_task(tab, key, partial(process, files), memory_bytes)
            )
        except LabError as error:
            finish = partial(_raise_lab_error, f"{error} {error_note}".rstrip())
        tab.finished_uploads.append(capture_errors(error_scope)(finish))

    def get_progress() -> float | None:
        tracked = tab.find_task(key)
        return round(tracked.task.progress or 0, 2) if tracked else None

    handler = tab.uploaders[key] = UploadHandler(
        receive_files, max_file_mb, is_multiple, is_private
    )
    data = {
        "name": key,
        "label": label,
        "hint": hint,
        "errorNote": error_note,
        "isMultiple": is_multiple,
        "isCamera": is_camera,
        "maxFileMb": max_file_mb,
        "maxTotalMb": get_max_request_mb(handler),
    }
    updates = live.register_watcher(
        key, get_progress, lambda progress: {key: data | {"progress": progress}}
    )
    with st.container(key=f"{'camera' if is_camera else 'uploader'}-of-{key}"):
        mount_module(BROWSER_DIRECTORY / "upload.js", updates[key], key, is_isolated=False)


def apply_finished_uploads() -> None:
    """Call `on_done` for each processed upload. This must run before the page is rendered."""
    pending = live.get_tab().finished_uploads
    while pending:
        pending[0]()  # If a newer rerun interrupts this, that one runs it again.
        pending.popleft()


def render_download_button(
    label: str,
    create_content: Callable[[], bytes | str],
    file_name: str,
    key: str,
    memory_bytes: int = DEFAULT_MEMORY_BYTES,
    **options: Any,
) -> None:
    """Render a button that downloads `create_content()`, which must not use Streamlit.

    A click causes a rerun, so the file has every edit that was made before it.
    """
    state, tab = st.session_state, live.get_tab()

    def request_download() -> None:
        state["requested-download"] = key, secrets.token_hex(8)

    options.setdefault("icon", ":material/download:")
    st.button(label, key, on_click=request_download, **options)
    requested_key, download_id = state.get("requested-download", ("", ""))
    if requested_key != key:
        return
    with catch_and_render_errors():
        content = run_task("download", download_id, create_content, "Making the file", memory_bytes)
        tab.downloads[download_id] = Download(file_name, content)
    tab.untrack_task("download")
    del state["requested-download"]


def mount_downloads() -> None:
    """Start the browser's download of each ready file. Call it at the end of each rerun."""
    st.session_state.pop("requested-download", None)  # Its button has left the page.
    downloads = live.get_tab().downloads.copy()
    data: list[Json] = [{"id": x, "name": download.name} for x, download in downloads.items()]
    if data:
        mount_module(BROWSER_DIRECTORY / "download.js", data, "downloads", is_isolated=False)


def render_skipped_files(skipped: Sequence[tuple[str, str]]) -> None:
    """Render the (file, reason) pairs of an upload in an expander, if there are any."""
    if skipped:
        with st.expander(f"Skipped: {len(skipped):,}", icon=":material/warning:"):
            st.dataframe([{"File": file, "Reason": reason} for file, reason in skipped])


def read_files(files: Files) -> dict[str, bytes]:
    return {file.name: file.read() for file in files}


def estimate_dataset_memory(files: Files, image_side: int | None = None) -> int:
    """Estimate the peak bytes of loading `files` as a dataset, resized to `image_side` if given."""
    byte_count = sum(file.size for file in files)
    if byte_count > MAX_INSPECTED_BYTES:
        return limits.memory_budget_mb * MB  # The queue then runs one such task at a time.
    return byte_count + estimate_loading_bytes(read_files(files), image_side)


def _estimate_memory(files: Files) -> int:
    return DEFAULT_MEMORY_BYTES + 3 * sum(file.size for file in files)


def _raise_lab_error(message: str) -> None:
    raise LabError(message)
