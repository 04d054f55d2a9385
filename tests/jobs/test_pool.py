"""Local worker processes, with a stub worker module that imports quickly and can crash."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from core.jobs import pool
from core.jobs.pool import LocalPool, WorkerCrashedError, WorkerUnavailableError

STUB_WORKER = """
import os, pickle, runpy, sys
import core.jobs

def die_in_mid_reply():
    class Exit:
        def __reduce__(self):
            os._exit(3)
    return [bytes(1_000_000), Exit()]

def kill_self(signal_number):
    os.kill(os.getpid(), signal_number)

def echo(value):
    print("noise", flush=True)
    return value

core.jobs.worker = sys.modules[__name__]
runpy.run_module("core.jobs.worker_process", run_name="__main__")
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="It needs signals or rlimits.")


@pytest.fixture
def worker(tmp_path, monkeypatch):
    (tmp_path / "stub_worker.py").write_text(STUB_WORKER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(pool, "WORKER_MODULE", "stub_worker")
    with closing(LocalPool(1)) as local_pool:
        yield local_pool.list_workers()[0]


def test_worker_remains_usable_after_printing_and_exceptions(worker):
    content = bytes(range(256)) * 4096
    assert worker.call("echo", content) == content
    process = worker.process
    with pytest.raises(RuntimeError, match="TypeError: echo"):
        worker.call("echo")
    assert worker.call("echo", 1) == 1 and worker.process is process


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (["die_in_mid_reply"], "exit code 3"),
        pytest.param(["kill_self", 9], "memory runs out", marks=posix_only),
        pytest.param(["kill_self", 15], "ended with SIGTERM", marks=posix_only),
    ],
)
def test_crash_reports_cause_and_next_call_restarts_worker(worker, call, cause):
    with pytest.raises(WorkerCrashedError, match=cause):
        worker.call(*call)
    assert worker.call("echo", 1) == 1


def test_worker_start_failure_is_reported_as_pool_error(monkeypatch):
    monkeypatch.setattr(pool, "WORKER_MODULE", "no_such_module")
    local_pool = LocalPool(1)
    with pytest.raises(WorkerUnavailableError) as raised:
        local_pool.list_workers()[0].call("clear_trainer_cache")
    assert raised.type is WorkerUnavailableError
    assert "No worker process can start: it ended with exit code 1" in local_pool.problem


@posix_only
@pytest.mark.parametrize("free_descriptor_count", [0, 3])
def test_run_waits_at_open_file_limit_and_then_finishes(free_descriptor_count, tmp_path):
    script = f"""
import contextlib, io, logging, os, resource
from core.jobs.planning import plan_job
from core.jobs.pool import LocalPool
from core.jobs.scheduler import Scheduler
from core.storage.store import Store
from tests.support.helpers import TINY_RECIPE, wait_until

logging.basicConfig(stream=(log := io.StringIO()), level=logging.INFO)
scheduler, descriptors = Scheduler(LocalPool(1)), []
job = plan_job(Store.from_token("a"), "run", TINY_RECIPE)
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
with contextlib.suppress(OSError):
    while True:
        descriptors.append(os.dup(0))
for _ in range({free_descriptor_count}):
    os.close(descriptors.pop())
scheduler.submit_job(job)
wait_until(lambda: "A worker is gone" in log.getvalue() or not job.active)
for descriptor in descriptors:
    os.close(descriptor)
wait_until(lambda: not job.active)
print(job.runs[0].error or job.store.runs.load_run(job.runs[0].id).card.last_phase.outcome)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        stdin=subprocess.DEVNULL,
        env=os.environ | {"DIGIT_LAB_DATA_DIR": str(tmp_path)},
        text=True,
    )
    assert output.strip() == "finished"
