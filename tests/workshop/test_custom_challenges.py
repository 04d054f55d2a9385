"""A presenter's own challenges, and the datasets that they share."""

import html
import re
from dataclasses import replace
from urllib.parse import parse_qsl

import pytest

from core.common.errors import LabError
from core.common.limits import limits
from core.data.mnist import load_mnist
from core.jobs.planning import plan_job
from core.storage.expiry import delete_stale_files, is_dataset_in_use
from core.storage.store import Store
from core.teaching.challenges import CHALLENGES, MNIST_DATASET, ChallengeDataset
from core.teaching.custom_challenges import ChallengeSettings, build_challenge
from core.workshop import challenge_entries, leaderboards, report, room_state, wall
from core.workshop.challenge_catalogue import find_challenge, list_challenges
from core.workshop.expiry import delete_expired_room_data
from pages.server.services import get_services
from tests.support.apps import assert_no_exception, find_by_label, get_page_text, open_page_as
from tests.support.helpers import wait_until
from tests.support.homework import FORM, parse_csv


@pytest.fixture
def data():
    digits = load_mnist()
    return replace(
        digits,
        name="<b>Leaves</b>",
        validation_size=20,
        pool=digits.pool[:100],
        test=digits.test[:30],
        skipped=(("exam-marks.pdf", "Not an image."),),
    )


@pytest.fixture
def owner(presenter):
    return Store.from_token(presenter.token)


@pytest.fixture
def challenge(presenter, owner, data):
    dataset_id = owner.datasets.add_dataset(data)
    return presenter.create_challenge(ChallengeSettings("=Week *1*", dataset_id, None, 2000, 50, 2))


def test_mnist_constant_matches_shipped_dataset():
    assert ChallengeDataset.from_dataset(None, load_mnist()) == MNIST_DATASET


def test_rules_accept_limits_and_reject_anything_above(challenge):
    starter = challenge.starter_recipe
    # A Dense layer on 14×14 pixels has 14 · 14 · 10 + 10 parameters.
    assert (starter.train_size, starter.epochs) == (50, 2)
    assert replace(challenge, max_parameters=1970).find_recipe_violation(starter) is None
    assert "not 1,970" in replace(challenge, max_parameters=1969).find_recipe_violation(starter)
    for settings, reason in (
        ({"train_size": 51}, "Training size to 50"),
        ({"train_size": None}, "Training size to 50"),
        ({"epochs": 3}, "Epochs to 2"),
        ({"validation_size": 30}, "Validation size"),
        ({"test_size": 20}, "Test size"),
    ):
        assert reason in challenge.find_recipe_violation(starter.replace(**settings))
    assert challenge.goal.endswith("at most 2,000 parameters, 50 training images and 2 epochs.")


@pytest.mark.parametrize(
    "settings, reason",
    [
        ({"title": " "}, "Title must have 1 to 60"),
        ({"title": "x" * 61}, "got 61"),
        ({"target": 1.5}, "got 150%"),
        ({"max_epochs": 0}, "Max epochs"),
        ({"max_train_size": 81}, "at most the 80"),
        ({"max_parameters": 19}, "too few"),
    ],
)
def test_invalid_settings_are_rejected(data, settings, reason):
    with pytest.raises(LabError, match=reason):
        build_challenge(ChallengeSettings("Title")._replace(**settings), data)


def test_unusable_dataset_duplicate_title_and_excess_are_rejected(
    presenter, owner, data, set_limits
):
    for changes, reason in (
        ({"test": data.test[:0]}, "needs validation and test"),
        ({"name": wall.DATASET_NAME}, "expire"),
    ):
        dataset_id = owner.datasets.add_dataset(replace(data, **changes))
        with pytest.raises(LabError, match=reason):
            presenter.create_challenge(ChallengeSettings("Title", dataset_id))
    with pytest.raises(LabError, match="already has the title"):
        presenter.create_challenge(ChallengeSettings("one LOOK"))
    set_limits(custom_challenges=1)
    presenter.create_challenge(ChallengeSettings("First"))
    with pytest.raises(LabError, match="limit is 1"):
        presenter.create_challenge(ChallengeSettings("Second"))


def test_only_challenge_dataset_is_shared_until_deletion(presenter, owner, data, challenge):
    private_id = owner.datasets.add_dataset(replace(data, test=data.test[:5]))
    learner, dataset_id = Store.from_token("a"), challenge.dataset.id
    shared = learner.datasets.find_dataset(dataset_id)
    assert shared.equals(data) and not shared.skipped and not learner.directory.exists()
    assert learner.datasets.find_dataset(private_id) is None
    for store in owner, learner:
        with pytest.raises(LabError, match="A challenge uses"):
            store.datasets.delete_dataset(dataset_id)

    other = presenter.create_challenge(ChallengeSettings("Week 2", dataset_id))
    presenter.delete_challenge(challenge)
    assert learner.datasets.find_dataset(dataset_id)
    presenter.delete_challenge(other)
    assert learner.datasets.find_dataset(dataset_id) is None
    assert list_challenges() == CHALLENGES and not room_state.get_current_challenge().is_custom
    owner.datasets.delete_dataset(dataset_id)


def test_dataset_is_in_use_by_another_visitors_job(owner, challenge):
    path = Store.from_token("a").directory / "queue/1/job.json"
    path.parent.mkdir(parents=True)
    path.write_text(challenge.dataset.id)
    assert is_dataset_in_use(owner.datasets.get_dataset_directory(challenge.dataset.id))


def test_challenge_survives_expiry_clearing_and_corrupt_neighbour(presenter, challenge, set_limits):
    (limits.data_dir / "challenges/broken.json").write_text("{")
    set_limits(expiry_hours=1e-9)
    delete_stale_files()
    delete_expired_room_data()
    presenter.clear_room()
    assert find_challenge(challenge.name) == challenge
    assert Store.from_token("a").datasets.find_dataset(challenge.dataset.id)


def test_only_run_on_shared_copy_reaches_leaderboard(presenter, join_room, data, challenge):
    app = open_page_as("a", "train", setup="Challenges")
    assert_no_exception(app.button(f"take-{challenge.name}").click().run())
    assert "would not count" not in get_page_text(app)
    assert_no_exception(app.button("start-training").click().run())

    # The same name and images, with other ones held out.
    other_learner = join_room("b")
    leaderboards.enter_challenge(other_learner, challenge)
    copy_id = other_learner.store.datasets.add_dataset(replace(data, pool=data.pool[::-1]))
    job = plan_job(other_learner.store, "copy", challenge.starter_recipe, copy_id)
    get_services().scheduler.submit_job(job)
    (copy_metadata,) = wait_until(other_learner.store.runs.list_runs).values()
    assert challenge.find_run_violation(copy_metadata) is None
    assert challenge_entries.list_results(other_learner.store, challenge) == {}

    (row,) = wait_until(lambda: leaderboards.compute_leaderboard(challenge))
    store = row.learner.store
    ((run, metadata),) = store.runs.list_runs().items()
    validation = metadata.last_phase.validation
    assert (store, row.parameters, row.test) == (Store.from_token("a"), 1970, None)
    assert (row.validation, validation.count) == (validation.accuracy, 20)
    assert len(store.datasets.load_test_examples(store.runs.load_run(run))) == 30
    assert "on &lt;b&gt;Leaves" in report.render_report(store, "", "")
    presenter.end_challenge(challenge)
    rows = parse_csv(presenter.export_csv())
    scores = {row["nickname"]: row["'=Week *1* test"] for row in rows}
    assert float(scores[row.learner.nickname]) == metadata.last_phase.test.accuracy
    text = get_page_text(open_page_as(presenter.token, "room", show="Challenge"))
    assert "1,970" in text and "<b>Leaves" not in text and ">Baseline<" not in text


def test_homework_link_opens_recipe_within_rules(presenter, challenge):
    presenter.save_assignment(FORM._replace(lessons=[], challenges=[challenge.name]), None)
    text = get_page_text(open_page_as("a", "room", show="Homework"))
    query = html.unescape(re.search(r'href="./train\?([^"]+)', text)[1])
    text = get_page_text(open_page_as("a", "train", **dict(parse_qsl(query))))
    assert challenge.title in text and "1,970" in text and "would not count" not in text


def test_link_selects_dataset_and_train_warns_about_rules(presenter, challenge):
    app = open_page_as("a", "train", challenge=challenge.name, setup="Data")
    assert find_by_label(app.selectbox, "Train on").value == "<b>Leaves</b>"
    assert "Delete" not in [button.label for button in app.button]
    assert "would not count. Set Training size to 50" in get_page_text(app)
    assert_no_exception(find_by_label(app.selectbox, "Train on").set_value("MNIST").run())
    assert "Under Data, choose <b>Leaves</b>" in get_page_text(app)
    presenter.delete_challenge(challenge)
    assert "does not exist" in get_page_text(open_page_as("a", "train", challenge=challenge.name))


def test_form_creates_and_button_deletes_challenge(presenter):
    app = open_page_as(presenter.token, "room", show="Challenge")

    def run_with_open_form():
        app.session_state["challenge-form-0"] = True
        assert_no_exception(app.run())

    run_with_open_form()
    app.radio("challenge-goal-0").set_value("Fewest parameters")
    run_with_open_form()
    app.text_input("challenge-title-0").set_value("Small")
    app.number_input("challenge-target-0").set_value(92.3)
    app.number_input("challenge-max_epochs-0").set_value(3)
    app.button("create-challenge").click()
    run_with_open_form()
    created = room_state.get_current_challenge()
    assert (created.title, created.target, created.max_epochs) == ("Small", 0.923, 3)
    assert_no_exception(app.button("delete-challenge").click().run())
    assert list_challenges() == CHALLENGES
