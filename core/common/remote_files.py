"""Download files with pooch, verify their checksums, and report the progress in bytes."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from .downloads import ProgressCallback
from .errors import LabError
from .tasks import report_progress

CHUNK_BYTES = 2**16
TIMEOUT_SECONDS = 20  # For connecting, and between two chunks.


class RemoteFile(NamedTuple):
    name: str
    md5: str
    size_bytes: int  # Only for the progress, so it may be approximate.


def fetch_files(
    title: str,
    base_url: str,
    files: Sequence[RemoteFile],
    directory: Path,
    on_progress: ProgressCallback | None = None,
) -> None:
    """Download each of `files` that is missing from `directory` or has a checksum mismatch.

    On failure, delete any partial file, and raise a LabError that names `title` and explains how
    to supply the files.
    """
    import pooch  # type: ignore[import-untyped]  # It is slow to import.

    pooch.get_logger().setLevel(logging.WARNING)
    total_bytes = sum(file.size_bytes for file in files)

    def report_bytes(done_bytes: int) -> None:
        report_progress(done_bytes / total_bytes)
        if on_progress:
            on_progress(done_bytes, total_bytes)

    for index, file in enumerate(files):
        start_bytes = sum(earlier.size_bytes for earlier in files[:index])
        progress = _PoochProgress(report_bytes, start_bytes, start_bytes + file.size_bytes)
        downloader = pooch.HTTPDownloader(progress, CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
        url = base_url + file.name
        try:
            pooch.retrieve(url, f"md5:{file.md5}", file.name, directory, downloader=downloader)
        except (OSError, ValueError) as error:  # The exceptions of requests are OSErrors.
            urls = ", ".join(base_url + missing.name for missing in files[index:])
            raise LabError(
                f"{title} is not on this computer, and downloading {file.name} failed: "
                f"{_describe_failure(error)}. Try again, or download {urls} elsewhere and copy "
                f"{'it' if file is files[-1] else 'them'} into {directory}."
            ) from None


def _describe_failure(error: OSError | ValueError) -> str:
    if not isinstance(error, OSError):
        return "its checksum is wrong"
    if error.errno:
        return f"it cannot be saved ({error.strerror})"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered with HTTP status {response.status_code}"
    return "the server cannot be reached, or the connection was cut off"


class _PoochProgress:
    """The progress bar interface of pooch, for one file's range of bytes among all files'."""

    def __init__(self, report: Callable[[int], None], start_bytes: int, end_bytes: int) -> None:
        self._report, self._done_bytes, self._end_bytes = report, start_bytes, end_bytes

    def update(self, byte_count: int) -> None:
        self._done_bytes = min(self._done_bytes + byte_count, self._end_bytes)
        self._report(self._done_bytes)

    def reset(self) -> None:
        """Mark the file as complete, which is the only time that pooch calls this."""
        self._done_bytes = self._end_bytes

    def close(self) -> None:
        pass
