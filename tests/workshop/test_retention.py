"""What expires, what clearing the room erases, and what a poll keeps."""

import time
from contextlib import closing
from unittest.mock import PropertyMock, patch

import pytest

import core
from core.common.errors import LabError
from core.common.limits import limits
from core.data.collection import Sample
from core.jobs.planning import plan_job
from core.jobs.scheduler import Scheduler
from core.storage.expiry import delete_stale_files
from core.storage.identifiers import generate_id
from core.storage.store import Store
from core.teaching.progress import CourseProgress
from core.workshop import learners, room_state, wall
from core.workshop.expiry import delete_expired_room_data
from core.workshop.polls import Poll
from core.workshop.presenter_store import mark_as_presenter
from core.workshop.progress_summary import ProgressSummary
from tests.support.apps import assert_no_exception, click_button, get_page_text, open_page_as
from tests.support.helpers import LONG_RUNNING_RECIPE, wait_until
from tests.support.homework import parse_csv
from tests.support.random_networks import create_noise_dataset
from tests.support.stored_runs import MODEL_FILE
from tests.support.workshop import CHOICES, STEP, submit_answer


def populate_store(store):
    sample = Sample.from_images(0, create_noise_dataset((28, 28, 1), 1).pool.images[:1])
    store.documents.edit_collection(lambda collection: collection.add_samples([sample]))
    store.datasets.add_dataset(create_noise_dataset((4, 4, 1), 9))
    store.runs.add_trained_run(MODEL_FILE, run := generate_id())
    return run


def count_stored_items(store):
    return (
        len(store.runs.list_runs()),
        len(store.datasets.list_datasets()),
        len(store.documents.load_collection()),
    )


def run_cleanup_after_expiry():
    with patch("time.time", return_value=time.time() + limits.expiry_hours * 3600 + 60):
        delete_stale_files()
        delete_expired_room_data()


def open_page_as_presenter(token, ip_address=None):
    with patch(
        "streamlit.runtime.context.ContextProxy.ip_address", new_callable=PropertyMock
    ) as ip:
        ip.return_value = ip_address
        return open_page_as(token, "room", presenter="sesame", show="Manage")


def test_presenter_store_has_no_expiry_and_no_quota(set_limits):
    open_page_as_presenter("teacher")
    presenter_store, learner_store = Store.from_token("teacher"), Store.from_token("learner")
    populate_store(presenter_store), populate_store(learner_store)
    run_cleanup_after_expiry()
    assert (count_stored_items(presenter_store), count_stored_items(learner_store)) == (
        (1, 1, 1),
        (0, 0, 0),
    )

    set_limits(runs_per_visitor=1, disk_mb=1)
    for _ in range(3):
        presenter_store.runs.upload_run(MODEL_FILE)
    learner_store.runs.upload_run(MODEL_FILE)  # The presenter's four models exceed disk_mb.
    with pytest.raises(LabError, match="keep 1 runs"):
        learner_store.runs.upload_run(MODEL_FILE)


def test_presenter_job_is_neither_abandoned_nor_expired(set_limits):
    stores = [Store.from_token(token) for token in ("paused", "running", "learner")]
    paused_job, running_job, learner_job = jobs = [
        plan_job(x, "run", LONG_RUNNING_RECIPE) for x in stores
    ]
    mark_as_presenter(paused_job.store), mark_as_presenter(running_job.store)
    with closing(Scheduler()) as scheduler:
        for job in jobs:
            scheduler.submit_job(job)
        scheduler.pause_job(paused_job.store)
        set_limits(expiry_hours=1e-9, absent_minutes=1e-9)
        wait_until(lambda: not scheduler.has_active_job(learner_job.store))
        assert scheduler.has_active_job(paused_job.store) and scheduler.has_active_job(
            running_job.store
        )
        assert not running_job.end_as


def test_local_store_is_copied_once_and_only_to_local_presenter():
    local_store = Store(limits.data_dir / "mine")
    run = populate_store(local_store)
    open_page_as("learner", "room")
    open_page_as_presenter("remote", "192.0.2.1")
    open_page_as_presenter("teacher")
    store = Store.from_token("teacher")
    assert count_stored_items(store) == (1, 1, 1) and store.runs.is_trained_locally(run)
    assert (
        count_stored_items(Store.from_token("learner"))
        == count_stored_items(Store.from_token("remote"))
        == (0, 0, 0)
    )

    store.runs.delete_run(run)
    later_run = local_store.runs.upload_run(MODEL_FILE)
    open_page_as_presenter("teacher")
    run_cleanup_after_expiry()
    assert (list(store.runs.list_runs()), count_stored_items(local_store)) == (
        [later_run],
        (2, 1, 1),
    )


@pytest.fixture
def trained_store(join_room, submit_drawings):
    """Populate a presenter's store, including a deleted drawings dataset and a run on it."""
    submit_drawings(join_room(0), 10), submit_drawings(join_room(1), 2)
    open_page_as_presenter("colleague")
    store, dataset = Store.from_token("colleague"), wall.build_dataset()
    populate_store(store)
    store.datasets.delete_dataset(store.datasets.add_dataset(dataset))
    model = core.train("quick-mlp", dataset, epochs=1, progress=False)
    store.runs.add_trained_run(model.copy_with_name("renamed").to_bytes(), generate_id())
    return store


@pytest.mark.parametrize("trigger", ["clear", "expiry"])
def test_all_data_derived_from_drawings_is_deleted(trained_store, presenter, trigger):
    presenter.clear_room() if trigger == "clear" else run_cleanup_after_expiry()
    assert [metadata.name for metadata in trained_store.runs.list_runs().values()] == ["mine"]
    assert (
        len(list(trained_store.directory.glob("data/*")))
        == len(trained_store.datasets.list_datasets())
        == 1
    )


def test_clearing_room_is_rejected_while_job_uses_drawings(trained_store):
    app = open_page_as_presenter("colleague")
    job_path = (
        trained_store.directory / "queue" / generate_id() / "inputs.json"
    )  # Not one that is resumed.
    job_path.parent.mkdir(parents=True)
    job_path.write_text(trained_store.datasets.add_dataset(wall.build_dataset()))
    assert "(1 of yours)" in get_page_text(app)
    click_button(app, "Yes, clear it")
    assert "nothing was cleared" in get_page_text(app)
    assert (len(wall.list_drawings()), len(trained_store.runs.list_runs())) == (12, 2)


@pytest.mark.parametrize("reveal", room_state.RevealLevel)
def test_resetting_answers_does_not_change_vote(join_room, presenter, reveal):
    submit_answer(join_room("a"), CHOICES[0])
    presenter.reveal_poll(Poll.from_step(STEP), reveal)
    expected = ProgressSummary.load().tally_votes(STEP)
    for choice in CHOICES[1:]:
        with CourseProgress.edit_file(join_room("a").store.directory) as progress:
            progress.reset_attempt()
        assert ProgressSummary.load().tally_votes(STEP) == expected
        submit_answer(join_room("a"), choice)
        assert ProgressSummary.load().tally_votes(STEP) == expected
    (row,) = parse_csv(presenter.export_csv())
    assert row[STEP.id] == CHOICES[0]


def test_votes_count_until_the_answer_is_revealed(join_room, presenter):
    for token, reveal in zip("abc", room_state.RevealLevel, strict=True):
        presenter.reveal_poll(Poll.from_step(STEP), reveal)
        submit_answer(join_room(token), CHOICES[0])
    assert ProgressSummary.load().tally_votes(STEP).vote_count == 2


def test_withdrawn_drawing_can_be_restored(join_room, submit_drawings):
    submit_drawings(join_room("a"), 1)
    (expected,) = wall.list_drawings()
    with pytest.MonkeyPatch.context() as patch:  # AppTest cannot click in a component.
        patch.setattr(
            "pages.features.room.submission.mount_module",
            lambda *_, click, **__: click({"id": str(expected.id)}),
        )
        app = open_page_as("a", "room", show="Wall")
    assert not wall.list_drawings()
    assert_no_exception(app.button("undo-sending").click().run())
    assert [(x.digit, x.pixels) for x in wall.list_drawings()] == [
        (expected.digit, expected.pixels)
    ]


def test_rejected_nickname_is_retained_in_input_field(join_room):
    learners.set_nickname(join_room("a"), "Ada")
    app = open_page_as("b", "room")
    assert_no_exception(app.text_input("nickname").set_value("ada").run().run())
    assert app.text_input("nickname").value == "ada" and "already has" in get_page_text(app)
    assert_no_exception(app.text_input("nickname").set_value("ada L").run())
    assert join_room("b").nickname == "ada L" and not app.error
