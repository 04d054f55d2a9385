"""The scheduler, with real worker processes."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from core.common.errors import LabError
from core.jobs import dispatcher, scheduling_policy
from core.jobs import scheduler as scheduling
from core.jobs.journal import Journal
from core.jobs.planning import plan_continuation, plan_job, plan_sweep
from core.jobs.pool import LocalPool
from core.jobs.scheduler import Scheduler
from core.storage.expiry import delete_stale_files
from core.storage.store import Store
from core.teaching.challenges import CHALLENGES, Challenge
from core.training.estimate import Probe
from core.training.sweep import Sweep
from core.training.training_phase import train
from core.workshop import leaderboards, learners
from tests.support.helpers import LONG_RUNNING_RECIPE, TINY_RECIPE, has_exited, wait_until
from tests.support.random_networks import create_noise_dataset

# Long enough to be interrupted several times.
MULTI_SLICE_RECIPE = TINY_RECIPE.replace(epochs=25, augmentation={"shift": 1})


class SharedWorkerPool:
    """A subset of the module-scoped workers, which are reused because they start slowly."""

    problem = ""

    def __init__(self, workers):
        self.list_workers = lambda: workers

    def close(self):
        pass


@pytest.fixture(scope="module")
def workers():
    pool = LocalPool(2)
    yield pool.list_workers()
    pool.close()


@pytest.fixture
def start_scheduler(workers, monkeypatch):
    """Return a function that starts a scheduler on a subset of the workers, with short slices."""
    for name in "SLICE_SECONDS", "WATCHED_SLICE_SECONDS", "TICK_SECONDS":
        monkeypatch.setattr(dispatcher, name, 0.03)
    monkeypatch.setattr(dispatcher, "SLICE_SECONDS_PER_MB", 0)
    monkeypatch.setattr(dispatcher, "WATCH_TIMEOUT_SECONDS", 60)
    monkeypatch.setattr(scheduling, "TICK_SECONDS", 0.03)
    schedulers = []

    def create_scheduler(worker_slice=slice(2), **options):
        schedulers.append(Scheduler(SharedWorkerPool(workers[worker_slice]), **options))
        return schedulers[-1]

    yield create_scheduler
    for scheduler in schedulers:
        scheduler.close()
        wait_until(lambda busy=scheduler._dispatcher._busy_workers: not busy)


@pytest.fixture
def scheduler(start_scheduler):
    return start_scheduler()


@pytest.fixture(scope="module")
def uninterrupted_weights():
    return train(MULTI_SLICE_RECIPE).network.weights


def submit_job(scheduler, visitor, recipe, **inputs):
    job = plan_job(Store.from_token(visitor), "run", recipe, **inputs)
    scheduler.submit_job(job)
    return job


def wait_for_job_end(scheduler, store):
    return wait_until(lambda: not scheduler.has_active_job(store) and scheduler.get_status(store))


def wait_for_model(job):
    wait_until(lambda: not job.active)
    return job.store.runs.load_run(job.runs[0].id)


def wait_for_outcome(job):
    return wait_for_model(job).card.last_phase.outcome


def is_job_unloaded(scheduler, job):
    """Return whether the job is only on disk, with no state in the scheduler or a worker."""
    return not (
        scheduler._dispatcher._busy_workers
        or scheduler._dispatcher._cached_runs
        or job.runs[0].checkpoint
    )


def test_finished_run_is_saved_and_can_be_trained_further(scheduler):
    job = submit_job(scheduler, "a", TINY_RECIPE)
    assert wait_for_outcome(job) == "finished"
    (run,) = job.runs
    assert run.progress.curve == wait_for_model(job).card.last_phase.curve
    assert run.preview.scene and run.preview.snapshots[0].done == 0
    continuation = plan_continuation(job.store, run.id)
    scheduler.submit_job(continuation)
    job.store.runs.delete_run(run.id)
    assert wait_for_outcome(continuation) == "finished"
    assert [
        (metadata.name, len(metadata.stages)) for metadata in job.store.runs.list_runs().values()
    ] == [("run 2", 2)]
    wait_until(lambda: not (job.store.directory / "queue").exists())


def test_job_without_viewer_records_no_preview(scheduler):
    job = plan_job(Store.from_token("a"), "run", TINY_RECIPE)
    scheduler.submit_job(job, is_watched=False)
    assert wait_for_outcome(job) == "finished"
    assert job.runs[0].preview is None


def test_pause_releases_worker_and_stop_saves_model(start_scheduler):
    scheduler = start_scheduler(slice(1))
    job = submit_job(scheduler, "a", LONG_RUNNING_RECIPE)
    wait_until(lambda: job.done)
    with pytest.raises(LabError, match="already have a run"):
        submit_job(scheduler, "a", TINY_RECIPE)
    other = submit_job(scheduler, "b", LONG_RUNNING_RECIPE)
    assert (other.state, scheduler.get_status(other.store).queue_position) == ("waiting", 1)
    scheduler.pause_job(job.store)
    wait_until(lambda: other.done)
    paused_at = job.done
    scheduler.stop_job(other.store)
    wait_until(lambda: is_job_unloaded(scheduler, job))
    assert job.done == paused_at
    scheduler.set_learning_rate(job.store, 0.02)
    scheduler.resume_job(job.store)
    wait_until(lambda: job.done > paused_at)
    scheduler.stop_job(job.store)
    assert wait_for_outcome(job) == wait_for_outcome(other) == "stopped"
    assert wait_for_model(job).card.last_phase.rate_changes == (
        pytest.approx((paused_at * 1000, 0.02)),
    )


def test_short_job_preempts_long_jobs_that_alternate(scheduler, monkeypatch):
    long_runs = [submit_job(scheduler, visitor, LONG_RUNNING_RECIPE) for visitor in "abc"]
    short = submit_job(scheduler, "d", TINY_RECIPE)
    assert short.state == "running"
    assert wait_for_outcome(short) == "finished"
    monkeypatch.setattr(scheduling_policy, "QUANTUM_SECONDS", 0.1)
    wait_until(lambda: all(job.done for job in long_runs))
    states = [status.state for status in scheduler.list_statuses()]
    assert states == ["running", "running", "waiting"]


def test_only_presenter_has_priority_and_stops_other_jobs(start_scheduler, set_limits):
    set_limits(queue_length=2)
    scheduler = start_scheduler(slice(1))
    scheduler.presenters.add(Store.from_token("presenter"))
    first, second = (submit_job(scheduler, visitor, LONG_RUNNING_RECIPE) for visitor in "ab")
    with pytest.raises(LabError, match="queue is full"):
        submit_job(scheduler, "c", TINY_RECIPE)
    presenter_job = submit_job(scheduler, "presenter", LONG_RUNNING_RECIPE)
    assert [job.state for job in (first, second, presenter_job)] == [
        "waiting",
        "waiting",
        "running",
    ]
    scheduler.stop_job(second.store, job_id=first.id)
    assert first.state == second.state == "waiting"
    scheduler.stop_job(presenter_job.store, job_id=first.id)
    assert wait_for_outcome(first) == "stopped"
    assert presenter_job.active and second.active


def test_sweep_is_scheduled_as_one_job_and_stop_preserves_finished_runs(scheduler, set_limits):
    set_limits(runs_per_visitor=2)
    store = Store.from_token("a")
    job = plan_sweep(
        store, "sweep", Sweep.from_user_input(TINY_RECIPE, {"epochs": [1, 2, 999, 1000]}, 2)
    )
    scheduler.submit_job(job)
    wait_until(lambda: [run.state for run in job.runs[:4]] == ["done"] * 2 + ["running"] * 2)
    other = submit_job(scheduler, "b", LONG_RUNNING_RECIPE)
    assert [run.state for run in job.runs + other.runs].count("running") == 2
    assert other.state == job.state == "running"
    scheduler.stop_job(store)
    assert not job.active
    results = store.runs.list_sweeps()[job.id].list_results(store.runs.list_runs())
    assert [x.card.name for x in results] == ["epochs 1, seed 0", "epochs 2, seed 0"]
    assert (
        wait_for_outcome(submit_job(scheduler, "a", TINY_RECIPE)) == "finished"
    )  # The sweep counts as one entry.


def test_timeouts_stop_and_save_running_jobs_but_not_paused_jobs(scheduler, set_limits):
    set_limits(run_minutes=0.002)
    assert wait_for_outcome(submit_job(scheduler, "a", LONG_RUNNING_RECIPE)) == "timed_out"
    set_limits(run_minutes=60)
    paused, abandoned = (submit_job(scheduler, visitor, LONG_RUNNING_RECIPE) for visitor in "bc")
    scheduler.pause_job(paused.store)
    set_limits(absent_minutes=0.002)
    assert wait_for_outcome(abandoned) == "abandoned"
    assert paused.state == "paused"
    set_limits(expiry_hours=1e-9)
    wait_until(
        lambda: not scheduler.get_status(paused.store) and not Journal.find_oldest(paused.store)
    )


def test_killing_worker_discards_only_current_time_slice(
    start_scheduler, workers, uninterrupted_weights
):
    job = submit_job(start_scheduler(slice(1)), "a", MULTI_SLICE_RECIPE)
    for _ in range(dispatcher.MAX_CRASHES):
        wait_until(lambda before=job.done: job.done > before and workers[0].process).kill()
        wait_until(lambda: not workers[0].process)
    assert np.array_equal(wait_for_model(job).network.weights, uninterrupted_weights)
    assert not job.runs[0].error


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send that signal.")
def test_repeated_worker_crashes_end_run_with_cause(start_scheduler, workers, monkeypatch):
    monkeypatch.setattr(dispatcher, "MAX_CRASHES", 2)
    job = submit_job(start_scheduler(slice(1)), "a", LONG_RUNNING_RECIPE)
    wait_until(lambda: job.done)
    monkeypatch.setattr(dispatcher, "SLICE_SECONDS", 60)
    monkeypatch.setattr(dispatcher, "WATCHED_SLICE_SECONDS", 60)
    while not job.runs[0].error:
        process = wait_until(lambda: workers[0].process)
        wait_until(
            lambda process=process: psutil.Process(process.pid).status() == psutil.STATUS_RUNNING
        )
        process.send_signal(signal.SIGABRT)
        wait_until(lambda process=process: workers[0].process is not process)
        wait_until(lambda: job.runs[0].error or workers[0].process)
    assert "SIGABRT" in job.runs[0].error
    assert "memory" not in job.runs[0].error
    assert wait_for_outcome(job) == "stopped"


def test_closing_during_slice_logs_no_error(monkeypatch, caplog):
    monkeypatch.setattr(dispatcher, "WATCHED_SLICE_SECONDS", 60)
    monkeypatch.setattr(dispatcher, "SLICE_SECONDS", 60)
    scheduler = Scheduler(LocalPool(1))
    job = submit_job(scheduler, "a", LONG_RUNNING_RECIPE)
    (worker,) = scheduler.pool.list_workers()
    wait_until(lambda: worker.process and psutil.Process(worker.process.pid).cpu_times().user > 1)
    scheduler.close()
    wait_until(lambda: not scheduler._dispatcher._busy_workers)
    assert job.active and not caplog.text


def test_worker_exception_is_logged_and_reported_by_type(scheduler, caplog):
    job = plan_job(Store.from_token("a"), "run", TINY_RECIPE)
    job.inputs = job.inputs.model_copy(update={"data": job.store.directory / ("x" * 5000)})
    scheduler.submit_job(job)
    wait_until(lambda: not job.active)
    assert "unexpected OSError" in job.runs[0].error
    assert "Traceback" in caplog.text and "_task" in caplog.text


def test_failed_cleanup_does_not_stop_queue(start_scheduler, monkeypatch, caplog):
    monkeypatch.setattr(scheduling, "MAINTENANCE_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(scheduling, "delete_stale_files", lambda: 1 / 0)
    scheduler = start_scheduler()
    wait_until(lambda: caplog.text.count("ZeroDivisionError") > 1)
    assert wait_for_outcome(submit_job(scheduler, "a", TINY_RECIPE)) == "finished"


def test_server_process_never_runs_network_for_estimate(scheduler, monkeypatch):
    monkeypatch.setattr(Probe, "measure_timing", None)
    job = plan_job(Store.from_token("a"), "run", MULTI_SLICE_RECIPE)
    initial_estimate = job.estimate
    assert initial_estimate > 0 and scheduler.refine_estimate(job)
    wait_until(lambda: not scheduler.refine_estimate(job))
    assert job.estimate != initial_estimate
    assert not scheduler.refine_estimate(
        plan_job(job.store, "run", MULTI_SLICE_RECIPE.replace(rate=1, epochs=2))
    )


def test_tracked_estimate_changes_when_measurement_arrives(scheduler):
    job = plan_job(Store.from_token("a"), "run", TINY_RECIPE)
    initial_estimate, get_seconds = job.estimate, scheduler.track_estimate(job)
    wait_until(lambda: get_seconds() != initial_estimate)
    assert not scheduler.refine_estimate(job) and job.estimate == get_seconds()


def test_model_is_downloadable_and_save_is_retried_after_disk_full_error(
    start_scheduler, monkeypatch
):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(scheduling, "SAVE_RETRY_SECONDS", 0.03)
    notified, store = [], Store.from_token("a")
    scheduler = start_scheduler(on_run_saved=notified.append)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", raise_disk_full)
        runs = []
        for _ in range(2):  # A later job does not displace an unsaved model.
            submit_job(scheduler, "a", TINY_RECIPE)
            runs += wait_for_job_end(scheduler, store).runs
        assert all(run.state == "failed" and "No space left" in run.error for run in runs)
        assert not store.runs.list_runs() and not notified
    wait_until(lambda: scheduler.get_status(store).runs[0].state == "done")
    wait_until(lambda: notified == [store, store])
    for run in runs:
        assert store.runs.is_trained_locally(run.id)
        assert Path(store.runs.get_model_source(run.id)).read_bytes() == run.unsaved
    (run,) = scheduler.get_status(store).runs
    assert (run.error, run.unsaved) == ("", None)


def test_status_is_frozen_and_replaced_only_on_change(start_scheduler):
    scheduler = start_scheduler(slice(0))
    assert scheduler.watch_job(Store.from_token("a")) is None and scheduler.list_statuses() == ()
    stores = [submit_job(scheduler, visitor, LONG_RUNNING_RECIPE).store for visitor in "abc"]
    first, second, third = statuses = scheduler.list_statuses()
    assert [(x.store, x.queue_position, x.expected_wait_seconds) for x in statuses] == [
        (store, index + 1, index * scheduling_policy.QUANTUM_SECONDS)
        for index, store in enumerate(stores)
    ]
    with pytest.raises(FrozenInstanceError):
        first.runs[0].state = "done"
    scheduler.resume_job(stores[0])
    assert scheduler.list_statuses() is statuses
    scheduler.pause_job(stores[1])
    assert scheduler.watch_job(stores[0]) is first
    assert (second.state, third.queue_position) == ("waiting", 3)
    assert [(x.store, x.state, x.queue_position) for x in scheduler.list_statuses()[1:]] == [
        (stores[2], "waiting", 2),
        (stores[1], "paused", 0),
    ]


def test_blocked_disk_write_does_not_block_other_visitors(start_scheduler, monkeypatch):
    scheduler, blocked, unblocked = start_scheduler(slice(0)), threading.Event(), threading.Event()
    store = submit_job(scheduler, "a", LONG_RUNNING_RECIPE).store
    monkeypatch.setattr("os.fsync", lambda _: (blocked.set(), unblocked.wait(60)))
    with ThreadPoolExecutor() as threads:
        try:
            submission = threads.submit(submit_job, scheduler, "b", LONG_RUNNING_RECIPE)
            assert blocked.wait(30)
            with pytest.raises(LabError, match="already have a run"):
                threads.submit(submit_job, scheduler, "b", LONG_RUNNING_RECIPE).result(30)
            for command, state in (scheduler.pause_job, "paused"), (scheduler.stop_job, "ended"):
                threads.submit(command, store).result(30)
                assert scheduler.get_status(store).state == state
        finally:
            unblocked.set()
    assert scheduler.has_active_job(submission.result().store)


def test_finished_run_is_added_to_leaderboard_with_no_page_open(
    start_scheduler, set_limits, monkeypatch
):
    set_limits(presenter_key="key")
    monkeypatch.setattr(Challenge, "find_run_violation", lambda *_: "")
    challenge, learner = CHALLENGES["one-epoch"], learners.join_room(Store.from_token("a"))
    leaderboards.enter_challenge(learner, challenge)
    scheduler = start_scheduler(on_run_saved=leaderboards.update_entries)
    submit_job(scheduler, "a", TINY_RECIPE)
    metadata = wait_for_model(wait_for_job_end(scheduler, learner.store)).card
    (standing,) = leaderboards.compute_leaderboard(challenge)
    assert (standing.learner, standing.validation) == (
        learner,
        metadata.last_phase.validation.accuracy,
    )


def test_restart_resumes_running_jobs_but_not_paused_jobs(
    start_scheduler, uninterrupted_weights, monkeypatch
):
    first = start_scheduler(slice(1))
    data = Store.from_token("b").datasets.add_dataset(create_noise_dataset((28, 28, 1), 200))
    paused = submit_job(first, "b", LONG_RUNNING_RECIPE, data=data)
    wait_until(lambda: paused.done)
    first.pause_job(paused.store)
    running_job = submit_job(first, "a", MULTI_SLICE_RECIPE)
    wait_until(lambda: running_job.done)
    first.close()
    paused.store.datasets.delete_dataset(data)
    monkeypatch.setattr("core.storage.expiry.GRACE_SECONDS", -1)
    delete_stale_files()

    second = start_scheduler(slice(1, 2))
    resumed_status = second.get_status(running_job.store)
    assert resumed_status.done >= running_job.done
    assert np.array_equal(
        wait_for_model(wait_for_job_end(second, running_job.store)).network.weights,
        uninterrupted_weights,
    )
    paused_status = second.get_status(paused.store)
    assert (paused_status.state, paused_status.runs[0].progress) == (
        "paused",
        paused.runs[0].progress,
    )
    second.stop_job(paused.store)
    paused_status = wait_for_job_end(second, paused.store)
    assert wait_for_model(paused_status).card.last_phase.curve[-1].epoch == pytest.approx(
        paused.done * 1000
    )


def test_corrupt_checkpoint_is_quarantined_and_run_restarts(start_scheduler, caplog):
    first = start_scheduler(slice(1))
    job = submit_job(first, "a", LONG_RUNNING_RECIPE)
    first.pause_job(job.store)
    wait_until(lambda: job.runs[0].progress.curve)
    first.close()
    (checkpoint,) = job.store.directory.glob("queue/*/*.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1000] + b"\1" * 1000)
    assert not start_scheduler(slice(1, 2)).get_status(job.store).runs[0].progress.curve
    assert "checksum is wrong" in caplog.text
    assert checkpoint.with_suffix(".damaged").exists()


def test_job_has_one_owner_and_migrates_to_visitors_replica(start_scheduler, uninterrupted_weights):
    first = start_scheduler(slice(1))
    job = submit_job(first, "a", MULTI_SLICE_RECIPE)
    wait_until(lambda: job.done)
    first.pause_job(job.store)
    second = start_scheduler(slice(1, 2))
    assert second.get_status(job.store) is None
    with pytest.raises(LabError, match="already have a run"):
        second.submit_job(replace(job))
    wait_until(lambda: second.record_activity(job.store) or second.get_status(job.store))
    wait_until(lambda: not first.get_status(job.store))
    second.resume_job(job.store)
    assert np.array_equal(
        wait_for_model(wait_for_job_end(second, job.store)).network.weights, uninterrupted_weights
    )
    assert len(job.store.runs.list_runs()) == 1


@pytest.mark.parametrize("killed", [True, False])
def test_server_exit_terminates_workers_and_preserves_run(
    killed, start_scheduler, tmp_path, monkeypatch
):
    monkeypatch.setenv("DIGIT_LAB_DATA_DIR", str(tmp_path / "saved"))
    script = f"""
import os
from core.jobs.planning import plan_job
from core.jobs.scheduler import Scheduler
from core.storage.store import Store
from core.training import checkpoint
from tests.support.helpers import LONG_RUNNING_RECIPE, wait_until
os.nice(15)  # A higher niceness than the workers would set for themselves.
checkpoint.CHECKPOINT_SECONDS = {0 if killed else 1000}
job, scheduler = plan_job(Store.from_token("a"), "run", LONG_RUNNING_RECIPE), Scheduler()
scheduler.submit_job(job)
wait_until(lambda: job.done)
wait_until(lambda: not {killed} or any(job.store.directory.glob("queue/*/*.safetensors")))
print(flush=True)
input()
scheduler.close()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        server.stdout.readline()
        children = psutil.Process(server.pid).children(recursive=True)
        server.kill() if killed else server.communicate(b"\n")
        assert children
        wait_until(lambda: all(map(has_exited, children)))  # While the server is still a zombie.
    scheduler = start_scheduler(slice(0))
    assert scheduler.get_status(Store.from_token("a")).runs[0].progress.curve
