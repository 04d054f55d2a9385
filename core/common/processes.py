"""Child processes that use one core each, and do not outlive their parent."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

# The import root directory. This package is `core` here and `digit_lab.core` in the wheel.
IMPORT_ROOT = Path(__file__).parents[__name__.count(".")]
# BLAS reads these as it loads. Apple's Accelerate can be told in no other way.
ONE_THREAD = dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
BACKGROUND_NICENESS = 10
POLL_INTERVAL_SECONDS = 0.25


def is_alive(process: psutil.Process) -> bool:
    """Return whether `process` is running. A zombie, which is not yet reaped, does not count."""
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def exit_with_parent(parent_pid: int) -> None:
    """Start a thread that exits this process when `parent_pid` ends, even if it is killed."""

    def poll_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent_pid)
            while is_alive(process):
                time.sleep(POLL_INTERVAL_SECONDS)
        os._exit(0)

    threading.Thread(target=poll_parent, daemon=True).start()


def lower_priority() -> None:
    """Lower this process's CPU priority, so that pages stay responsive when all cores are busy."""
    process = psutil.Process()
    if sys.platform == "win32":
        process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:  # A process that is already nicer may not become less so.
        process.nice(max(process.nice(), BACKGROUND_NICENESS))


class ChildProcess:
    """A project module run as a subprocess with two pipes. It must exit when its stdin closes."""

    def __init__(self, module: str, *arguments: str) -> None:
        paths = filter(None, [str(IMPORT_ROOT), os.environ.get("PYTHONPATH")])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(paths)},
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def send_message(self, message: bytes) -> None:
        """Write `message` to the child's stdin. Errors are ignored: the reader detects an exit."""
        with suppress(OSError, ValueError):
            self.input.write(message)
            self.input.flush()

    def kill_process(self) -> None:
        """Kill the process, wait for it, and close its pipes."""
        self.process.kill()
        self.process.wait()
        for pipe in self.input, self.output:
            with suppress(OSError):
                pipe.close()
