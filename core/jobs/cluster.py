"""A worker pool backed by a Dask cluster, whose workers can join and leave at any time.

Dask's scheduler unpickles every task, and this package is `core` in a checkout but
`digit_lab.core` once installed. So tasks contain only standard-library functions and plain values,
and each worker resolves this package's functions by name.
"""

import logging
import math
import operator
import pkgutil
import secrets
import threading
import time
import warnings
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..common.errors import LabError
from ..common.limits import MB
from .pool import LIVENESS_POLL_SECONDS, Worker, WorkerCrashedError, WorkerUnavailableError
from .worker import compute_source_hash

try:
    import distributed
except ImportError:
    raise LabError('A cluster needs Dask. Install it with: pip install ".[cluster]"') from None

CONNECT_SECONDS = 3
POLL_INTERVAL_SECONDS = 0.5
MEMORY_RESTART_TOPIC = "worker-restart-memory"  # A nanny logs this event as it ends its worker.
EVENT_DELAY_SECONDS = 0.2  # The event can reach the scheduler after the worker has left.
MAX_PAUSE_SECONDS = 10  # A worker that is paused for longer is reported.
CHUNK_BYTES = 8 * MB  # Files are uploaded in chunks, so no process holds a second full copy.
WORKER_MODULES = "digit_lab.core.jobs.worker", "core.jobs.worker"

log = logging.getLogger(__name__)
# Sending a large checkpoint with each slice is intentional.
warnings.filterwarnings("ignore", "Sending large graph")


class ClusterPool:
    """A pool that tracks the workers of the Dask scheduler at `address`."""

    def __init__(self, address: str) -> None:
        self.address, self.problem = address, "Connecting to the cluster."
        self._first_poll_done = threading.Event()  # Set once `problem` and the workers are known.
        self._client: distributed.Client | None = None
        self._dask_workers: dict[str, DaskWorker] = {}
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run_poll_loop, daemon=True)
        self._thread.start()

    def list_workers(self) -> list[Worker]:
        """Return one worker per thread of each compatible Dask worker."""
        return [
            slot for dask_worker in list(self._dask_workers.values()) for slot in dask_worker.slots
        ]

    def require_workers(self) -> None:
        """Raise LabError if the scheduler is unreachable or has only incompatible workers."""
        self._first_poll_done.wait()
        may_join = self._client and not self._dask_workers  # Workers may still be starting.
        if not self.list_workers() and not may_join:
            raise LabError(self.problem)

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * CONNECT_SECONDS)

    def _run_poll_loop(self) -> None:
        """Poll the scheduler until `close`, then delete all uploads and disconnect."""
        while not self._closed.is_set():
            try:
                self._poll_scheduler()
            except Exception as error:  # Dask raises many exception types for a lost connection.
                problem = f"The cluster's scheduler at {self.address} cannot be reached."
                if problem != self.problem and not isinstance(error, OSError):
                    log.exception(problem)
                self.problem = problem
                self._disconnect_client()
            self._first_poll_done.set()
            self._closed.wait(POLL_INTERVAL_SECONDS)
        for dask_worker in self._dask_workers.values():
            dask_worker.delete_stale_uploads(delete_all=True)
        self._disconnect_client()

    def _poll_scheduler(self) -> None:
        """Connect if necessary, and update the set of workers and `problem`."""
        self._client = self._client or distributed.Client(
            self.address, timeout=CONNECT_SECONDS, set_as_default=False
        )
        thread_counts = self._client.nthreads(callback_timeout=CONNECT_SECONDS)
        info = self._client.scheduler_info(n_workers=-1)
        for address in self._dask_workers.keys() - thread_counts.keys():
            cause = self._describe_worker_exit(self._client, self._dask_workers[address])
            self._dask_workers.pop(address).departure_error = WorkerCrashedError(cause)
        for address in thread_counts.keys() - self._dask_workers.keys():
            with suppress(WorkerUnavailableError):
                self._dask_workers[address] = DaskWorker(
                    self._client, address, thread_counts[address]
                )
        for dask_worker in self._dask_workers.values():
            dask_worker.update_memory_state(info["workers"].get(dask_worker.address, {}))
            dask_worker.delete_stale_uploads()
        if incompatible := [
            address for address, dask_worker in self._dask_workers.items() if not dask_worker.slots
        ]:
            self.problem = (
                f"The worker at {incompatible[0]} has another version of Digit Lab, or none, and "
                "is not used. Install this version there, and start it again."
            )
        elif stalled := next((x for x in self._dask_workers.values() if x.is_stalled), None):
            self.problem = (
                f"Dask has paused the worker at {stalled.address}, which is near its memory limit "
                f"of {stalled.memory_limit_bytes / MB:,.0f} MiB. Raise its --memory-limit."
            )
        else:
            self.problem = "" if self._dask_workers else "The cluster has no workers yet."

    def _describe_worker_exit(self, client: distributed.Client, dask_worker: DaskWorker) -> str:
        """Return a message that explains why `dask_worker` disconnected from the cluster."""
        self._closed.wait(EVENT_DELAY_SECONDS)
        events = client.get_events(MEMORY_RESTART_TOPIC)
        if any(event["worker"] == dask_worker.address for _, event in events):
            return (
                f"Dask restarted the worker at {dask_worker.address} for exceeding its memory "
                f"limit of {dask_worker.memory_limit_bytes / MB:,.0f} MiB, which --memory-limit "
                "raises"
            )
        return f"the worker at {dask_worker.address} left the cluster"

    def _disconnect_client(self) -> None:
        """Mark every worker as unavailable and close the client."""
        while self._dask_workers:
            self._dask_workers.popitem()[1].departure_error = WorkerUnavailableError(
                "The scheduler cannot be reached."
            )
        client, self._client = self._client, None
        if client:
            with suppress(OSError):
                client.close(CONNECT_SECONDS)


class DaskWorker:
    """One Dask worker. It has one slot per thread, or none if its source hash differs."""

    def __init__(self, client: distributed.Client, address: str, thread_count: int) -> None:
        self.client, self.address = client, address
        self.departure_error: WorkerUnavailableError | None = None
        self.memory_limit_bytes = 0
        self._paused_since = math.inf
        self._executor = client.get_executor(workers=[address], pure=False)
        self._functions: dict[str, distributed.Future[Any]] = {}
        self._uploads: dict[Path, str] = {}
        self._upload_lock = threading.Lock()
        self._module = next(
            (name for name in WORKER_MODULES if self._has_matching_version(name)), None
        )
        self.slots = [WorkerSlot(self) for _ in range(thread_count if self._module else 0)]

    def call(self, function: str, *arguments: object) -> Any:
        """Call the named function of worker.py on this worker, and return its result."""
        try:
            if function not in self._functions:
                self._functions[function] = self._resolve_function(f"{self._module}:{function}")
            future = self._executor.submit(operator.call, self._functions[function], *arguments)
        except Exception as error:  # The client has closed, for which Dask has no type of its own.
            raise WorkerUnavailableError(str(error)) from error
        # Poll, because Dask would block indefinitely on a worker that has left.
        while not wait([future], LIVENESS_POLL_SECONDS).done:
            if self.departure_error:
                future.cancel()
                raise self.departure_error
        try:
            return future.result()
        except distributed.KilledWorker as error:
            raise WorkerCrashedError(f"the worker at {self.address} died") from error
        except CancelledError as error:
            raise WorkerUnavailableError("The scheduler cannot be reached.") from error

    def upload_path(self, path: Path) -> Path:
        """Upload a file or directory once, and return its path on the worker."""
        with self._upload_lock:
            if path not in self._uploads:
                name = secrets.token_hex(8)
                for file in sorted(path.iterdir()) if path.is_dir() else [path]:
                    with file.open("rb") as source:
                        while chunk := source.read(CHUNK_BYTES):
                            remote_directory = self.call(
                                "append_file_chunk", name, file.name, chunk
                            )
                self._uploads[path] = remote_directory
            return Path(self._uploads[path], "" if path.is_dir() else path.name)

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self._paused_since > MAX_PAUSE_SECONDS

    def update_memory_state(self, info: dict[str, Any]) -> None:
        """Update the memory state from `info`, and clear the worker's cache if it is paused.

        `info` is this worker's entry in `scheduler_info`. Dask pauses a worker near its memory
        limit, and the cached trainer would prevent it from resuming. `Client.run` bypasses the
        task queue, so it also executes on a paused worker.
        """
        self.memory_limit_bytes = info.get("memory_limit") or self.memory_limit_bytes
        if info.get("status") != "paused":
            self._paused_since = math.inf
        elif self._module:
            self._paused_since = min(self._paused_since, time.monotonic())
            code = f"import {self._module}; {self._module}.clear_trainer_cache()"
            with suppress(OSError, TimeoutError):  # It is being restarted.
                self.client.run(
                    exec, code, {}, workers=[self.address], callback_timeout=CONNECT_SECONDS
                )

    def delete_stale_uploads(self, delete_all: bool = False) -> None:
        """Delete the uploads whose local source no longer exists, or all if `delete_all`."""
        for path in [path for path in list(self._uploads) if delete_all or not path.exists()]:
            with suppress(WorkerUnavailableError):
                self._call_with_timeout(f"{self._module}:delete_upload", self._uploads.pop(path))

    def _resolve_function(self, name: str) -> distributed.Future[Any]:
        """Return a future for the function `name`, imported on this worker."""
        return self.client.submit(pkgutil.resolve_name, name, workers=[self.address], pure=False)

    def _has_matching_version(self, module: str) -> bool:
        """Return whether the worker can import `module` and has the same source hash."""
        try:
            return bool(
                self._call_with_timeout(f"{module}:compute_source_hash") == compute_source_hash()
            )
        except ImportError, AttributeError:
            return False

    def _call_with_timeout(self, name: str, *arguments: object) -> Any:
        """Call the function `name` with a short timeout, so that polling is not blocked."""
        future = self.client.submit(
            operator.call,
            self._resolve_function(name),
            *arguments,
            workers=[self.address],
            pure=False,
        )
        try:
            return future.result(2 * CONNECT_SECONDS)
        except (TimeoutError, distributed.KilledWorker) as error:
            raise WorkerUnavailableError(
                f"The worker at {self.address} does not answer."
            ) from error


class WorkerSlot:
    """One thread of a Dask worker, which runs one call at a time."""

    def __init__(self, dask_worker: DaskWorker) -> None:
        self.call, self.upload_path = dask_worker.call, dask_worker.upload_path
