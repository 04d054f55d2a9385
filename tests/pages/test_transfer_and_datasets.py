"""Named datasets, transfer learning and the settings for photos on Train."""

import json

import numpy as np
import pytest

import core
from core import nn
from core.data.named_datasets import load_named_dataset
from core.jobs.planning import plan_job
from core.jobs.scheduler import Scheduler
from core.models.analysis import PredictionSet
from core.recipes.presets import PRESETS
from core.storage.store import Store
from core.training.task import Task
from core.training.training_phase import train
from core.training.transfer import build_transfer_recipe
from pages.features.train.state import TrainState
from tests.support.apps import (
    assert_no_exception,
    find_by_label,
    get_page_text,
    open_page,
    upload_file,
)
from tests.support.dataset_server import serve_datasets
from tests.support.helpers import TINY_RECIPE, encode_image, encode_zip
from tests.support.pretrained import write_generated_network


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch, set_limits):
    set_limits(download_dir=tmp_path / "downloads", cache_dir=tmp_path / "cache")
    write_generated_network(tmp_path / "downloads", "mobilenet-v2")
    with serve_datasets(monkeypatch) as server:
        yield server


@pytest.fixture
def start_training(monkeypatch):
    """Return a function that clicks Start, and returns the job without running it."""
    jobs = []
    monkeypatch.setattr(Scheduler, "submit_job", lambda _, job: jobs.append(job))

    def click_start(app):
        assert_no_exception(app.button(key="start-training").click().run())
        return jobs.pop()

    return click_start


def test_named_dataset_is_selectable_and_trains_resnet(server, start_training):
    app = open_page("train", setup="Data", recipe="quick-resnet")
    assert_no_exception(find_by_label(app.selectbox, "Train on").set_value("CIFAR-10").run())
    assert "10 classes at 32×32×3" in get_page_text(app)
    job = start_training(app)
    assert (job.inputs.data.parent.name, len(server.requested_paths)) == ("cifar-10", 1)
    assert job.runs[0].recipe.layers == PRESETS["quick-resnet"].layers


def test_failed_download_does_not_train_on_mnist(server):
    server.fault = "missing"
    app = open_page("train", setup="Data", data="fashion-mnist")
    assert "could not be downloaded" in app.warning[0].value
    assert app.button(key="start-training").disabled
    assert_no_exception(find_by_label(app.selectbox, "Train on").set_value("MNIST").run())
    assert not (app.warning or app.button(key="start-training").disabled)


def test_edited_settings_are_applied_to_recipe(start_training):
    app = open_page("train", setup="Settings")
    find_by_label(app.toggle, "Horizontal flip").set_value(True).run()
    find_by_label(app.number_input, "Early stopping").set_value(3).run()
    find_by_label(app.number_input, "Frozen layers").set_value(2).run()
    find_by_label(app.selectbox, "Initialisation").set_value("whitening").run()
    find_by_label(app.selectbox, "Optimiser").set_value("rmsprop").run()
    assert start_training(app).runs[0].recipe == PRESETS["quick-cnn"].replace(
        augmentation={"flip": True},
        early_stopping_epochs=3,
        frozen_layer_count=2,
        initialisation="whitening",
        optimiser="rmsprop",
    )


def test_outcome_reports_epoch_restored_by_early_stopping():
    model = train(TINY_RECIPE.replace(early_stopping_epochs=1, epochs=2))
    Store.from_token("").runs.add_run(model.to_bytes())
    expected = f"Early stopping kept epoch {model.card.last_phase.best_epoch} of 2"
    assert expected in get_page_text(open_page("train"))


def test_estimate_decreases_when_layers_are_frozen():
    estimates = [
        plan_job(Store.from_token(""), "run", PRESETS["cnn-20-50"].replace(frozen_layer_count=n))
        .runs[0]
        .estimate
        for n in (0, 4)
    ]
    assert estimates[1] < estimates[0] / 2


def test_uploaded_photos_are_reloaded_at_transfer_input_size(start_training):
    photos = np.random.default_rng(0).integers(256, size=(8, 200, 200, 3), dtype=np.uint8)
    files = {f"{'cat' if n % 2 else 'dog'}/{n}.png": encode_image(x) for n, x in enumerate(photos)}
    app = upload_file(open_page("train", setup="Data"), "data-files", "pets.zip", encode_zip(files))
    assert "2 classes at 32×32×3" in get_page_text(app)
    assert_no_exception(app.button(key="use-transfer").click().run())
    assert "2 classes at 160×160×3" in get_page_text(app)
    job = start_training(app)
    recipe = job.runs[0].recipe
    assert (job.name, job.inputs.head) == ("mobilenet-v2 transfer", "new")
    assert (recipe.frozen_layer_count, recipe.layers[-1].units) == (len(recipe.layers) - 1, 2)


def test_transfer_edits_persist_across_bases_until_preset_is_selected(start_training):
    app = open_page("train", recipe="transfer", data="cifar-10")
    find_by_label(app.number_input, "Frozen layers").set_value(20).run()
    find_by_label(app.number_input, "Epochs").set_value(7).run()
    recipe = start_training(app := open_page("train")).runs[0].recipe
    assert (recipe.frozen_layer_count, recipe.epochs) == (20, 7)

    assert_no_exception(find_by_label(app.selectbox, "Base model").set_value("quick-cnn").run())
    recipe = start_training(app).runs[0].recipe
    assert (recipe.frozen_layer_count, recipe.epochs) == (len(PRESETS["quick-cnn"].layers) - 1, 7)

    assert_no_exception(find_by_label(app.selectbox, "Start from").set_value("quick-mlp").run())
    job = start_training(app)
    assert (job.inputs.base, job.runs[0].recipe.frozen_layer_count) == (None, 0)


def test_transfer_link_round_trips_and_reports_invalid_changes():
    query = {"recipe": ["transfer"], "changes": [json.dumps({"epochs": 7})], "base": ["resnet-18"]}
    state, errors = TrainState.from_query(query)
    assert (state.base_model_id, state.head, errors) == ("resnet-18", "new", [])
    assert TrainState.from_query(state.to_query()) == (state, [])
    assert state.transfer_changes == {"epochs": 7}
    for text in '{"epochs": 0}', '{"layers": []}', "[", "3":
        state, errors = TrainState.from_query(query | {"changes": [text]})
        assert (state.is_transfer, state.transfer_changes, len(errors)) == (True, {}, 1)


def test_transfer_run_is_analysed_and_continued_without_upscaling_full_dataset():
    store, base = Store.from_token(""), core.load("mobilenet-v2")
    data = load_named_dataset("cifar-10")
    model = train(build_transfer_recipe(base, data).replace(epochs=2), data, base=base, head="new")
    examples = store.datasets.load_test_examples(model)
    assert (examples.images.shape[1], model.card.input_shape[0]) == (32, 160)
    predicted = np.array(model.classes)[PredictionSet.from_model(model, examples).predictions]
    assert predicted.tolist() == model.predict(data.test.images).tolist()
    continued = train(model.card.last_phase.recipe, data, base=model)
    assert Task.from_recipe(model.card.last_phase.recipe, data, model).data.shape == (32, 32, 3)
    loss_before = continued.card.last_phase.test_before.loss
    assert loss_before == pytest.approx(model.card.last_phase.test.loss, rel=1e-4)
    run = store.runs.add_run(model.to_bytes())
    assert "of the test images" in get_page_text(open_page("results", chosen=run, look="Confusion"))


def test_run_with_convolutions_only_in_a_residual_block_is_named_cnn(start_training):
    block = nn.Residual(layers=[nn.Conv(filters=1, size=3, padding="same")])
    recipe = TINY_RECIPE.replace(layers=[block, nn.Flatten(), nn.Dense(units=10)])
    assert start_training(open_page("train", recipe=recipe.to_link())).runs[0].name == "my CNN"
