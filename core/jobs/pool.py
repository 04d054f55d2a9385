"""Worker pools, which execute training slices. A worker runs one call at a time."""

import os
import pickle
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from ..common.limits import limits
from ..common.processes import ChildProcess

LIVENESS_POLL_SECONDS = 0.5  # Interval between checks that a busy worker still exists.
EXIT_TIMEOUT_SECONDS = 5  # For a process whose pipe has closed to report its exit code.
WORKER_MODULE = f"{__package__}.worker_process"


class WorkerUnavailableError(Exception):
    """Raised when a call fails because its worker is unavailable. The call can be retried."""


class WorkerCrashedError(WorkerUnavailableError):
    """Raised when the worker exits during a call, which may be the cause. The message says how."""


class Worker(Protocol):
    def call(self, function: str, *arguments: object) -> Any:
        """Call the function of worker.py named `function`, and return its result."""

    def upload_path(self, path: Path) -> Path:
        """Make an immutable file or directory readable by the worker. Return its path there."""


class Pool(Protocol):
    @property
    def problem(self) -> str:
        """A user-facing explanation of why workers are missing, or an empty string."""

    def list_workers(self) -> list[Worker]: ...

    def require_workers(self) -> None:
        """Raise LabError if no worker can become available, for callers that must not block."""

    def close(self) -> None: ...


def open_pool(cluster: str = "", size: int | None = None) -> Pool:
    """Open a pool on the Dask scheduler at `cluster`, or else `size` local processes."""
    if not cluster:
        return LocalPool(size or limits.workers)
    from .cluster import ClusterPool  # Dask is optional, and slow to import.

    return ClusterPool(cluster)


class LocalPool:
    """A pool of local processes, each started on first use and then reused."""

    def __init__(self, size: int) -> None:
        self._workers = [LocalWorker() for _ in range(size)]

    @property
    def problem(self) -> str:
        """A user-facing reason why workers cannot start, if none is running."""
        if any(worker.process for worker in self._workers):
            return ""
        return max((worker.start_problem for worker in self._workers), default="")

    def list_workers(self) -> list[Worker]:
        return list(self._workers)

    def require_workers(self) -> None:
        pass

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class LocalWorker:
    """One child process, restarted on demand. End of file on its output means that it has died."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None  # Set while it is ready for calls.
        self.start_problem = ""
        self._child: ChildProcess | None = None
        self._is_closed = False
        self._lock = threading.Lock()  # So that `close` misses no process that is being started.

    def call(self, function: str, *arguments: object) -> Any:
        child = self._child or self._start_child()
        if child.process.poll() is not None:
            raise WorkerUnavailableError(f"It died while idle: {self._reap_child(child)}.")
        child.send_message(pickle.dumps((function, arguments)))
        return self._receive_reply(child)

    def upload_path(self, path: Path) -> Path:
        return path

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            child, self._child, self.process = self._child, None, None
        if child:
            child.kill_process()

    def _start_child(self) -> ChildProcess:
        """Start the child process, and wait until it reports that it is ready."""
        try:
            with self._lock:
                if self._is_closed:
                    raise WorkerUnavailableError("The pool is closed.")
                child = self._child = ChildProcess(WORKER_MODULE, str(os.getpid()))
            self._receive_reply(child)
        except (OSError, WorkerCrashedError) as error:
            self.start_problem = f"No worker process can start: {error}. Runs wait until one does."
            raise WorkerUnavailableError(self.start_problem) from error
        self.process, self.start_problem = child.process, ""
        return child

    def _receive_reply(self, child: ChildProcess) -> Any:
        """Read one reply. Raise WorkerCrashedError if the child exits first."""
        try:
            result, traceback_text = pickle.load(child.output)
        except (EOFError, pickle.UnpicklingError, OSError, ValueError) as error:
            cause = self._reap_child(child)
            if self._is_closed:
                raise WorkerUnavailableError("The pool is closed.") from None
            raise WorkerCrashedError(cause) from error
        if traceback_text:
            raise RuntimeError(f"The call failed in the worker.\n{traceback_text}")
        return result

    def _reap_child(self, child: ChildProcess) -> str:
        """Close the pipes of the exited process `child`, and return the reason for its exit."""
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(EXIT_TIMEOUT_SECONDS)
        exit_code = child.process.returncode
        child.kill_process()
        self._child = self.process = None
        return _describe_exit(exit_code)


def _describe_exit(exit_code: int | None) -> str:
    if exit_code is None:
        return "it sent an unreadable reply"
    if exit_code >= 0:  # Always on Windows, which has no signals.
        return f"it ended with exit code {exit_code}"
    name = next((x.name for x in signal.Signals if x == -exit_code), f"signal {-exit_code}")
    if name == "SIGKILL":
        return "it was killed, which is what the system does when memory runs out"
    return f"it ended with {name}"
