"""Format 2's paused jobs and checkpoints resume to the weights that its release reaches."""

from contextlib import closing
from pathlib import Path

import pytest

import core
from core.__main__ import main
from core.common.limits import limits
from core.jobs.journal import Journal
from core.jobs.scheduler import Scheduler
from core.storage.store import Store
from core.training.checkpoint import Checkpoint
from tests.support.golden import (
    EXPECTED,
    assert_matches_golden,
    assert_same_parameters,
    copy_fixture,
)
from tests.support.helpers import wait_until


@pytest.mark.parametrize("name", EXPECTED["jobs"])
def test_paused_job_resumes_to_the_same_weights(name, set_limits, monkeypatch):
    set_limits(shared=False, workers=1)
    monkeypatch.chdir(copy_fixture(f"jobs/{name}", limits.data_dir))
    store, expected = Store.from_token(""), EXPECTED["jobs"][name]
    journal = Journal.find_oldest(store)
    job = journal.acquire_job()
    journal.release_lock()
    if not expected["job"]["end_as"]:  # A job that was told to stop ends without a resume.
        assert_matches_golden(job, expected["job"])
        assert job.runs[-1].progress.done > 0
    with closing(Scheduler()) as scheduler:
        scheduler.resume_job(store)
        wait_until(lambda: not scheduler.has_active_job(store))
    model = store.runs.load_run(expected["job"]["runs"][-1]["id"])
    assert_matches_golden(model.card, expected["result"])
    assert_same_parameters(model, f"jobs/{name}/")


@pytest.mark.parametrize("name", EXPECTED["checkpoints"])
def test_checkpoint_resumes_to_the_same_weights(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(copy_fixture("command-line", tmp_path))
    expected, checkpoint_path = (
        EXPECTED["checkpoints"][name],
        Path(f"{name}.safetensors.checkpoint"),
    )
    assert_matches_golden(
        Checkpoint.from_bytes(checkpoint_path.read_bytes()).state, expected["position"]
    )
    assert main(expected["command"].split()) == 0
    assert "Resuming at epoch" in capsys.readouterr().err
    model = core.load(f"{name}.safetensors")
    assert model.card.last_phase.outcome == "finished"
    assert_same_parameters(model, f"checkpoints/{name}/")
    assert not checkpoint_path.exists()
