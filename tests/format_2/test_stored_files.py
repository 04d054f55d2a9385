"""What format 2 stored opens with every value intact."""

import json

import numpy as np
import pytest
from safetensors import safe_open

import core
from core.common.limits import limits
from core.recipes import recipe_history
from core.recipes.recipe import Recipe
from core.storage.store import Store
from core.teaching.progress import CourseProgress
from core.workshop import leaderboards, learners, polls, presenters, room_state, wall
from tests.support.golden import EXPECTED, assert_matches_golden, copy_fixture, load_expected_arrays
from tests.support.lessons import STEPS

MODEL_ID, DATASET_ID = EXPECTED["model"]["id"], EXPECTED["dataset"]["id"]
RECIPES = EXPECTED["recipes"]


@pytest.fixture
def store(set_limits):
    set_limits(shared=False)
    copy_fixture("visitor", limits.data_dir)
    return Store.from_token("")


@pytest.fixture
def room(set_limits):
    copy_fixture("room", limits.data_dir)
    set_limits(shared=True, presenter_key=presenters.get_or_create_key())


def test_stored_two_phase_model_loads(store):
    model = store.runs.load_run(MODEL_ID)
    assert_matches_golden(model.card, EXPECTED["model"]["card"] | {"format": model.card.format})
    assert_matches_golden(model.trained_on, EXPECTED["model"]["trained_on"])
    arrays = load_expected_arrays("")
    np.testing.assert_array_equal(model.trained_on.keys, arrays["trained_on"])
    np.testing.assert_equal(model.network.tensors(), load_expected_arrays("model/"))
    probabilities = model.probabilities(core.mnist().test.images[:4])
    np.testing.assert_allclose(probabilities, arrays["probabilities"], atol=1e-5)
    assert store.runs.is_trained_locally(MODEL_ID)
    assert store.datasets.list_training_datasets(model) == [DATASET_ID]


def test_saved_model_retains_documented_metadata_keys(store, tmp_path):
    store.runs.load_run(MODEL_ID).save(path := tmp_path / "saved.safetensors")
    with safe_open(path, "np") as file:
        metadata = {name: json.loads(text) for name, text in file.metadata().items()}
    model_metadata, expected = metadata["digit_lab"], EXPECTED["model"]["card"]
    assert model_metadata["format"] >= 2
    for key in "name", "classes", "input_shape", "preparation":
        assert model_metadata[key] == expected[key]
    for phase, expected_phase in zip(model_metadata["stages"], expected["stages"], strict=True):
        assert phase.keys() >= expected_phase.keys()
    assert metadata["digit_lab_trained_on"].keys() >= {"mnist", "others"}


def test_stored_dataset_loads(store):
    ((dataset_id, dataset),) = store.datasets.list_datasets().items()
    assert dataset_id == DATASET_ID
    assert_matches_golden(dataset, EXPECTED["dataset"]["attributes"])
    for name, expected in load_expected_arrays("dataset/").items():
        split, attribute = name.split(".")
        np.testing.assert_array_equal(getattr(getattr(dataset, split), attribute), expected)


def test_stored_sweep_loads(store):
    record = store.runs.list_sweeps()[EXPECTED["sweep"]["id"]]
    assert_matches_golden(record, EXPECTED["sweep"]["record"])
    names = [result.card.name for result in record.list_results(store.runs.list_runs())]
    assert names == EXPECTED["sweep"]["names"]


def test_stored_teach_examples_load(store):
    collection, expected = store.documents.load_collection(), EXPECTED["collection"]
    assert_matches_golden(collection, expected | {"names": dict(expected["names"])})
    images = {str(index): sample.images for index, sample in enumerate(collection.samples)}
    np.testing.assert_equal(images, load_expected_arrays("collection/"))
    assert collection.labels == ["sun", "möön", "möön", "sun"]


def test_stored_course_progress_loads(store):
    progress = CourseProgress.load(store.directory)
    assert (progress.at, progress.step.id, progress.has_left) == ("neuron-1", "neuron-1", True)
    assert progress.seen == {"pixels-1", "pixels-2", "neuron-1"}
    assert progress.answers == {"pixels-2": "About 400", "neuron-1": "It falls"}
    assert progress.solved == {"pixels-1"}
    assert progress.notes == {"pixels": "28 × 28 = 784\nnumbers"}
    assert progress.compute_score(STEPS.values()) == (1, 2)


def test_stored_networks_load(store):
    every_layer, small = RECIPES["every_layer"], RECIPES["small"]
    expected = {"recipe": every_layer, "network": small, "data": DATASET_ID, "base": MODEL_ID}
    assert_matches_golden(store.documents.load_setup(), expected | {"challenge": "one-epoch"})
    assert_matches_golden(
        recipe_history.load_recipes(store.directory / "earlier-recipe.json"), [small, every_layer]
    )
    assert_matches_golden(
        recipe_history.load_recipes(store.directory / "earlier-network.json"), [every_layer]
    )


@pytest.mark.parametrize("name", EXPECTED["recipe_links"])
def test_recipe_link_and_json_parse(name):
    """Parse the stored link and JSON. Links omit defaults, so the "defaults" case checks them."""
    assert_matches_golden(Recipe.from_link(EXPECTED["recipe_links"][name]), RECIPES[name])
    assert_matches_golden(Recipe.parse(json.dumps(RECIPES[name])), RECIPES[name])


def test_stored_presenter_key_and_authorization_load(room):
    assert limits.presenter_key == EXPECTED["room"]["presenter_key"]
    assert presenters.is_authorised("a" * 32)
    assert not presenters.is_authorised("b" * 32)


def test_stored_learners_and_drawings_load(room):
    assert_matches_golden(learners.list_learners(), EXPECTED["room"]["learners"])
    assert learners.find_learner(Store.from_token("b" * 32)).nickname == "Seven"
    visible, hidden = wall.list_drawings(), wall.list_drawings(hidden=True)
    rows = [(x.id, x.learner, x.writer, x.digit) for x in visible + hidden]
    assert (len(visible), rows) == (1, [(2, 1, 0, 2), (1, 1, 0, 7), (3, 2, 1, 1), (4, 2, 1, 0)])
    images = [drawing.image for drawing in visible + hidden]
    np.testing.assert_array_equal(images, core.mnist().test.images[[1, 0, 2, 3]])


def test_stored_poll_and_leaderboard_load(room):
    assert_matches_golden(room_state.get_navigation_command(), EXPECTED["room"]["call"])
    poll, challenge = polls.get_selected_poll(), room_state.get_current_challenge()
    assert (poll.step.id, poll.reveal_level) == (
        "pixels-2",
        room_state.RevealLevel.VOTES,
    )
    assert polls.tally_votes(poll).counts == {
        "About 100": 0,
        "About 400": 1,
        "About 630": 1,
    }
    assert (challenge.name, room_state.has_challenge_ended(challenge)) == ("one-epoch", True)
    rows = [
        (x.learner.number, x.parameters, x.validation, x.test)
        for x in leaderboards.compute_leaderboard(challenge)
    ]
    np.testing.assert_allclose(rows, [(2, 1001, 0.95, 0.84), (1, 1000, 0.9, 0.89)])
