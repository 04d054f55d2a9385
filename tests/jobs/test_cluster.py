"""Cluster training with a real Dask scheduler and workers, all on loopback."""

import shutil
from contextlib import closing

import pytest

from core import nn
from core.common.errors import LabError
from core.jobs import cluster, dispatcher, worker
from core.jobs.planning import plan_job, plan_sweep
from core.jobs.scheduler import Scheduler
from core.jobs.sweep_runner import run_sweep
from core.storage.store import Store
from core.training.sweep import Sweep
from core.training.training_phase import train
from tests.support.cluster import ROOT, LoopbackCluster
from tests.support.helpers import LONG_RUNNING_RECIPE, TINY_RECIPE, wait_until
from tests.support.random_networks import create_noise_dataset


@pytest.fixture
def dask_cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "SLICE_SECONDS", 0.05)
    monkeypatch.setattr(dispatcher, "SLICE_SECONDS_PER_MB", 0)
    monkeypatch.setattr(cluster, "POLL_INTERVAL_SECONDS", 0.1)
    with LoopbackCluster(tmp_path / "dask") as loopback:
        yield loopback


@pytest.mark.slow
def test_runs_resume_after_worker_and_scheduler_restarts(dask_cluster, tmp_path, set_limits):
    set_limits(cluster=dask_cluster.address)
    store, data = Store.from_token("a"), create_noise_dataset((8, 8, 1), 2000)
    data_id, sweep = (
        store.datasets.add_dataset(data),
        Sweep.from_user_input(TINY_RECIPE, {"epochs": [60, 80]}, 2),
    )
    job, scheduler = plan_sweep(store, "sweep", sweep, data_id), Scheduler()
    try:
        scheduler.submit_job(job)
        dask_cluster.start_scheduler()
        killed_worker, _ = dask_cluster.start_worker(), dask_cluster.start_worker()
        wait_until(lambda: scheduler.worker_count == 2)
        wait_until(lambda: len(list(dask_cluster.directory.rglob("pool-images.npy"))) == 2)
        wait_until(lambda: [run.state for run in job.runs].count("running") == 2)
        killed_worker.kill()
        assert job.active
        wait_until(lambda: scheduler.worker_count == 1 and not job.active)
        for run in job.runs:
            remote_model, local_model = store.runs.load_run(run.id), train(run.recipe, data)
            assert remote_model.card.last_phase.test == local_model.card.last_phase.test
            assert (remote_model.network.weights == local_model.network.weights).all()
        assert (
            len(list(dask_cluster.directory.rglob("pool-images.npy"))) == 2
        )  # Once for each worker.
        shutil.rmtree(store.datasets.get_dataset_directory(data_id))
        wait_until(lambda: len(list(dask_cluster.directory.rglob("pool-images.npy"))) == 1)

        other = tmp_path / "other"
        shutil.copytree(ROOT / "core", other / "core", ignore=shutil.ignore_patterns("assets"))
        (other / "core" / "newer.py").write_text("NEWER = True")
        dask_cluster.start_worker(other)
        watched_job = plan_job(store, "live", LONG_RUNNING_RECIPE)
        scheduler.submit_job(watched_job)
        wait_until(lambda: watched_job.done and "another version" in scheduler.pool.problem)
        assert scheduler.worker_count == 1 and watched_job.runs[0].preview

        dask_cluster.scheduler.kill()
        wait_until(lambda: "cannot be reached" in scheduler.get_status(store).pool_problem)
        wait_until(lambda: not scheduler._dispatcher._busy_workers)
        done_fraction = watched_job.done
        scheduler.stop_job(store)
        assert watched_job.state == "stopping"
        dask_cluster.start_scheduler()
        dask_cluster.start_worker()
        wait_until(lambda: not watched_job.active)
        assert store.runs.load_run(watched_job.runs[0].id).card.epochs == pytest.approx(
            1000 * done_fraction
        )
    finally:
        scheduler.close()


@pytest.mark.slow
def test_worker_near_memory_limit_trains_or_reports_limit(dask_cluster, set_limits, monkeypatch):
    monkeypatch.setattr(dispatcher, "MAX_CRASHES", 1)
    set_limits(cluster=dask_cluster.address, parameters=10_000_000, working_memory_mb=512)
    dask_cluster.start_scheduler()
    dask_cluster.start_worker(memory_limit="512MiB")
    store = Store.from_token("a")
    data_id = store.datasets.add_dataset(create_noise_dataset((8, 8, 1), 200))

    def run_training_job(recipe):
        scheduler.submit_job(plan_job(store, "run", recipe, data_id))
        wait_until(lambda: not scheduler.has_active_job(store))
        return scheduler.get_status(store).runs[0]

    with closing(Scheduler()) as scheduler:
        wait_until(lambda: scheduler.worker_count)
        # A dummy cached trainer raises memory usage to 87%, where Dask pauses the worker.
        fill_memory = (
            "import psutil, core.jobs.worker as worker;"
            "worker._trainer_cache['large'] = b'1' * (445 * 2**20 - "
            "psutil.Process().memory_info().rss)"
        )
        client = scheduler.pool._client
        client.run(exec, fill_memory, {})
        wait_until(lambda: "Pausing worker" in (dask_cluster.directory / "log").read_text())
        assert run_training_job(TINY_RECIPE).state == "done"

        hidden_layers = [nn.Dense(3000), nn.ReLU()] * 2
        run = run_training_job(
            TINY_RECIPE.replace(layers=[nn.Flatten(), *hidden_layers, nn.Dense(10)])
        )
        assert run.state == "failed" and "memory limit of 512 MiB" in run.error


def test_sweep_fails_fast_on_unreachable_scheduler(dask_cluster, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    sweep = Sweep.from_user_input(TINY_RECIPE, {"rate": [0.1]}, 1)
    with pytest.raises(LabError, match=f"scheduler at {dask_cluster.address} cannot be reached"):
        next(run_sweep(sweep, create_noise_dataset((8, 8, 1), 20), cluster=dask_cluster.address))


def test_worker_module_is_named_for_wheel_and_checkout():
    assert set(cluster.WORKER_MODULES) == {f"digit_lab.{worker.__name__}", worker.__name__}
