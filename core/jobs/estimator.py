"""Non-blocking training time estimates: a heuristic at once, then a measurement."""

import logging
import time
from collections.abc import Callable
from functools import partial

from ..storage.store import Store
from ..training.estimate import Probe, Timing
from .job import Job, Run
from .pool import Worker, WorkerUnavailableError

TIMING_CACHE_SIZE = 512
MAX_PROBES = 6  # Per sweep. Its other networks keep their heuristic estimates.
BUSY_INTERVAL_SECONDS = 1  # Minimum interval between measurements that delay a run.

log = logging.getLogger(__name__)


class Estimator:
    """Caches measured timings, and queues requests for more.

    The dispatcher's lock guards the requests. `_timings` is replaced atomically, and needs no lock.
    """

    def __init__(self) -> None:
        self._timings: dict[Probe, Timing] = {}
        self._requests: dict[Store, list[Probe]] = {}  # Each visitor's latest request.
        self._is_measuring = False
        self._measured_at = -float("inf")

    def update_estimates(self, job: Job) -> None:
        """Update the estimate of each of the job's runs from the cached timings."""
        for run in job.runs:
            run.estimate = self._estimate_run_seconds(run)

    def track_estimate(self, job: Job) -> Callable[[], float]:
        """Return a getter of the job's estimate, which recomputes only after a measurement."""
        cached: tuple[object, float] = None, 0

        def get_estimated_seconds() -> float:
            nonlocal cached
            if cached[0] is not self._timings:
                cached = self._timings, sum(map(self._estimate_run_seconds, job.runs))
            return cached[1]

        return get_estimated_seconds

    def list_unmeasured_probes(self, job: Job) -> list[Probe]:
        probes = list(dict.fromkeys(run.workload.probe for run in job.runs))[:MAX_PROBES]
        return [probe for probe in probes if probe not in self._timings]

    def request_timings(self, job: Job) -> None:
        """Request a measurement of the job's networks, replacing its owner's last request."""
        self._requests[job.store] = self.list_unmeasured_probes(job)

    def cancel_request(self, store: Store) -> None:
        self._requests.pop(store, None)

    def pop_timing_task(self, has_idle_worker: bool) -> Callable[[Worker], None] | None:
        """Dequeue a task that measures the next probe, or return None if none is due."""
        has_interval_elapsed = time.monotonic() - self._measured_at > BUSY_INTERVAL_SECONDS
        while (
            self._requests and not self._is_measuring and (has_idle_worker or has_interval_elapsed)
        ):
            store = next(iter(self._requests))
            missing = [probe for probe in self._requests.pop(store) if probe not in self._timings]
            if missing:
                self._requests[store], self._is_measuring = missing[1:], True
                return partial(self._measure_probe, missing[0])
        return None

    def _estimate_run_seconds(self, run: Run) -> float:
        """Return the estimated seconds for `run`, from a cached timing if there is one."""
        timing = self._timings.get(run.workload.probe)
        return run.workload.estimate_seconds(timing) if timing else run.estimate

    def _measure_probe(self, probe: Probe, worker: Worker) -> None:
        """Time `probe` on `worker`, and cache the result."""
        timing = probe.estimate_timing()  # Cached on failure, so the probe is not retried.
        try:
            timing = Timing(*worker.call("measure_probe", probe.model_dump_json()))
        except WorkerUnavailableError:
            raise
        except Exception:
            log.exception("A network could not be timed.")
        finally:
            self._timings = dict([*self._timings.items(), (probe, timing)][-TIMING_CACHE_SIZE:])
            self._is_measuring, self._measured_at = False, time.monotonic()
