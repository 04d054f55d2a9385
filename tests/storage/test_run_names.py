"""Run names are unique within a store."""

import pytest

from core.jobs.journal import Journal
from core.jobs.planning import plan_job, plan_sweep
from core.storage.store import Store
from core.training.sweep import Sweep
from tests.support.helpers import TINY_RECIPE
from tests.support.stored_runs import make_model, save_run


@pytest.fixture
def store():
    return Store.from_token("")


def upload_model(store, name):
    return store.runs.upload_run(make_model(name).to_bytes())


def get_run_names(store):
    return [metadata.name for metadata in reversed(store.runs.list_runs().values())]


def test_new_runs_get_unique_names_that_persist_after_deletion(store):
    first_run, uploaded_run = save_run(1, "mine"), upload_model(store, "mine")
    assert plan_job(store, "mine", TINY_RECIPE).name == "mine 3"
    store.runs.delete_run(first_run)
    assert get_run_names(store) == [store.runs.load_run(uploaded_run).card.name] == ["mine 2"]


def test_pretrained_and_queued_names_are_reserved(store):
    journal = Journal.create(plan_job(store, "queued", TINY_RECIPE))
    for name in "queued", "best-cnn":
        assert store.runs.load_run(upload_model(store, name)).card.name == f"{name} 2"
    journal.delete()


def test_rename_does_not_duplicate_existing_run_name(store):
    older_run, _ = save_run(1, "older"), save_run(2, "newer")
    store.runs.rename_run(older_run, "older")
    assert get_run_names(store) == ["older", "newer"]
    store.runs.rename_run(older_run, " newer ")
    assert get_run_names(store) == ["newer 2", "newer"]


def test_legacy_duplicate_names_are_numbered_consistently(store):
    runs = [save_run(index, name) for index, name in enumerate(["a", "a", "a 2"])]
    assert (
        get_run_names(store)
        == [store.runs.load_run(run).card.name for run in runs]
        == ["a", "a 3", "a 2"]
    )


def test_second_sweep_qualifies_its_run_names(store):
    save_run(1, "rate 0.1, seed 0")
    job = plan_sweep(store, "again", Sweep.from_user_input(TINY_RECIPE, {"rate": [0.1, 0.2]}, 1))
    assert [run.name for run in job.runs] == [f"rate {x}, seed 0 (again)" for x in (0.1, 0.2)]
