"""The directory of downloaded datasets and models, which all processes and visitors share."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .errors import LabError
from .limits import limits
from .tasks import report_progress

type ProgressCallback = Callable[[int, int], None]  # Takes the bytes done and the bytes in total.

LOCK_TIMEOUT_SECONDS = 0.05


def get_download_directory() -> Path:
    """Return the directory that has one subdirectory for each dataset or model name."""
    return limits.download_dir or limits.cache_dir / "downloads"


@contextmanager
def lock_download(name: str) -> Iterator[Path]:
    """Wait until no other thread or process is downloading `name`, and yield its directory.

    Check for the files again inside the block, since the previous holder may have fetched them.
    """
    from filelock import FileLock, Timeout  # It is slow to import.

    directory = get_download_directory() / name
    with ExitStack() as stack:
        while True:
            try:
                directory.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(directory / ".lock", LOCK_TIMEOUT_SECONDS))
                break
            except Timeout:
                report_progress()  # If the holder is a suspended task, it needs this task's slot.
            except OSError as error:
                raise LabError(
                    f"Cannot write to {directory}: {error.strerror}. "
                    "Set DIGIT_LAB_DOWNLOAD_DIR to a writable directory."
                ) from None
        yield directory


@contextmanager
def display_download_progress(name: str) -> Iterator[ProgressCallback]:
    """Yield a callback that draws a progress bar on stderr, starting at its first call."""
    from tqdm import tqdm

    with ExitStack() as stack:
        bar = None

        def update_bar(done_bytes: int, total_bytes: int) -> None:
            nonlocal bar
            if bar is None:
                bar = stack.enter_context(tqdm(desc=name, unit="B", unit_scale=True))
            bar.total = total_bytes
            bar.update(done_bytes - bar.n)

        yield update_bar
