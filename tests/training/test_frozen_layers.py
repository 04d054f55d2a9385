"""Frozen layers keep their weights, run in inference mode, and process each image once."""

import copy
from dataclasses import replace

import numpy as np
import pytest

import core
from core import nn
from core.common.errors import LabError
from core.data.dataset import to_network_input
from core.jobs import worker
from core.jobs.planning import plan_job
from core.jobs.slices import SliceReport, SliceRequest
from core.nn.losses import LOSSES
from core.recipes.recipe import Recipe
from core.storage.store import Store
from core.training.checkpoint import Checkpoint
from core.training.estimate import Workload
from core.training.features import FeatureExtractor, clear_feature_caches
from core.training.sweep import Sweep
from core.training.sweep_values import suggest_values
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training, train
from core.training.transfer import build_transfer_recipe
from core.visualization.preview import Preview
from tests.support.pretrained import write_generated_network
from tests.support.random_networks import create_noise_dataset

NOISE = create_noise_dataset((8, 8, 3), 120, classes=3)
DATA = replace(NOISE, validation_size=20, pool=NOISE.pool[:100], test=NOISE.pool[100:])
IMAGE_COUNT = len(DATA.pool) + len(DATA.test)
RECIPE = Recipe(
    layers=(
        *(nn.Conv(4), nn.BatchNorm(), nn.ReLU(), nn.Dropout(0.5)),
        nn.Residual([nn.Conv(4, padding=1), nn.BatchNorm()]),
        *(nn.Conv(6), nn.BatchNorm(), nn.GlobalAveragePool(), nn.Dense(3)),
    ),
    frozen_layer_count=5,
    weight_decay=0.1,
    batch_size=16,
    epochs=4,
)


@pytest.fixture(scope="module")
def base():
    return train(RECIPE.replace(frozen_layer_count=0, epochs=1), DATA)


@pytest.fixture(autouse=True)
def computed_counts(monkeypatch):
    """Return a list that receives the image count of each call of `compute_features`."""
    counts, compute_features = [], FeatureExtractor.compute_features

    def count_images(extractor, images):
        counts.append(len(images))
        return compute_features(extractor, images)

    clear_feature_caches()
    monkeypatch.setattr(FeatureExtractor, "compute_features", count_images)
    return counts


@pytest.mark.parametrize("augmentation", [{}, {"shift": 1, "flip": True}])
def test_frozen_tensors_are_bit_identical_and_others_change(base, augmentation):
    model = train(RECIPE.replace(augmentation=augmentation), DATA, base=base, head="extend")
    for name, array in model.network.tensors().items():
        is_frozen = int(name.split(".")[0]) < RECIPE.frozen_layer_count
        assert np.array_equal(array, base.network.tensors()[name]) == is_frozen, name
    expected = model.evaluate(DATA.test.images, DATA.test.labels)
    assert model.card.last_phase.test.loss == pytest.approx(expected.loss, rel=1e-4)


def test_steps_match_reference_engine_on_inference_outputs(base):
    recipe = RECIPE.replace(optimiser="sgd", schedule="constant", rate=0.1, batch_size=512)
    trainer = Trainer(Task.from_recipe(recipe, DATA, base, head="extend"))
    list(trainer)
    x = nn.trace(base.network, to_network_input(DATA.train.images)).values[5]
    head = copy.deepcopy(base.network).get_subnetwork(5)
    passes, optimiser = nn.Passes(head, np.random.default_rng()), nn.SGD(head.weights, 0, 0.1)
    for _ in range(recipe.epochs):
        nn.step(passes, LOSSES[recipe.loss], optimiser, x, nn.one_hot(DATA.train.labels, 3), 0.1)
    np.testing.assert_allclose(trainer.trainable.weights, head.weights, atol=1e-5)


def test_features_are_computed_once_unless_cache_exceeds_memory(computed_counts, monkeypatch):
    cached = train(RECIPE, DATA)
    assert sum(computed_counts) < IMAGE_COUNT + 3 * 32  # Each split's last batch is padded.
    computed_counts.clear()
    monkeypatch.setattr(Recipe, "compute_cache_budget", lambda *_: 0)
    uncached = train(RECIPE, DATA)
    assert sum(computed_counts) > RECIPE.epochs * len(DATA.train)
    assert uncached.card.last_phase.test.loss == pytest.approx(
        cached.card.last_phase.test.loss, 1e-3
    )


def test_resumed_run_with_empty_cache_produces_identical_weights():
    trainer = Trainer(Task.from_recipe(RECIPE, DATA))
    while not trainer.outcome:
        next(trainer)
        checkpoint = Checkpoint.from_bytes(trainer.create_checkpoint().to_bytes())
        clear_feature_caches()
        trainer = Trainer(trainer.task)
        trainer.restore_checkpoint(checkpoint)
    resumed = finish_training(trainer, "").network
    clear_feature_caches()
    assert np.array_equal(resumed.weights, train(RECIPE, DATA).network.weights)
    assert checkpoint.arrays["optimiser.velocity"].size == trainer.trainable.weights.size


def test_time_slices_share_cached_features_after_trainer_eviction(tmp_path, computed_counts):
    store = Store(tmp_path)
    job = plan_job(store, "run", RECIPE, store.datasets.add_dataset(DATA))
    request = SliceRequest(
        run="run", name="run", recipe=RECIPE, inputs=job.inputs, seconds=0, preview=Preview()
    )
    content, report, slice_count = None, SliceReport(), 0
    while not report.ended:
        worker._trainer_cache.clear()
        text, content = worker.run_slice(request.model_dump_json(), content)
        report, slice_count = SliceReport.model_validate_json(text), slice_count + 1
        assert not report.error, report.traceback
    assert slice_count > 10
    assert sum(computed_counts) < IMAGE_COUNT + 3 * 32


def test_time_estimate_counts_frozen_layers_once_for_each_image():
    workload = Workload.from_recipe(RECIPE, DATA, DATA.shape, has_replay=False)
    assert (workload.trained, workload.scored) == (4 * 80, IMAGE_COUNT)
    assert min(workload.probe.measure_timing()) > 0


def test_sweep_varies_frozen_layers_and_flips():
    sweep = Sweep.from_user_input(RECIPE, {"frozen_layer_count": "0,8", "flip": "false,True"}, 1)
    recipes = [variant.recipe for variant in sweep.list_variants()]
    settings = [(x.frozen_layer_count, x.augmentation.flip) for x in recipes]
    assert settings == [(0, False), (0, True), (8, False), (8, True)]
    assert suggest_values(RECIPE, "frozen_layer_count", DATA) == [0, 4, 5, 8]


def test_freezing_classifier_head_is_rejected():
    with pytest.raises(LabError, match=r"frozen_layer_count=9 .* at most 8"):
        train(RECIPE.replace(frozen_layer_count=9), DATA)


def test_parameter_limit_counts_only_trainable_layers(set_limits):
    set_limits(parameters=21)
    assert RECIPE.replace(frozen_layer_count=8).check_trainable(DATA.shape, 3)
    with pytest.raises(LabError, match="33 parameters"):
        RECIPE.replace(frozen_layer_count=6).check_trainable(DATA.shape, 3)


def test_transfer_learning_rate_is_inverse_to_squared_feature_norm(base):
    scaled = copy.deepcopy(base)
    for array in scaled.network.parameters[6].values():  # The last batch norm scales the features.
        array *= 10
    rate, scaled_rate = (build_transfer_recipe(model, DATA).rate for model in (base, scaled))
    assert scaled_rate == pytest.approx(rate / 100)


def test_transfer_starts_from_mobilenet_by_default(tmp_path, set_limits):
    set_limits(download_dir=tmp_path)
    write_generated_network(tmp_path, "mobilenet-v2")
    images = DATA.pool.images[:4]
    model = core.train("transfer", (images, ["a", "b"] * 2), epochs=2, progress=False)
    phase = model.card.last_phase
    assert (phase.base_name, model.card.input_shape) == ("mobilenet-v2", (160, 160, 3))
    assert phase.recipe.frozen_layer_count == len(phase.recipe.layers) - 1
    assert model.probabilities(images).shape == (4, 2)


def test_transfer_upscales_images_and_trains_only_new_head(base, monkeypatch):
    monkeypatch.setattr("core.training.transfer.TRANSFER_SIDE", 7)
    labels = np.arange(60) % 2
    images = np.random.default_rng(0).integers(100, size=(60, 4, 4, 3), dtype=np.uint8)
    images[labels == 1] += 150
    model = core.train("transfer", (images, labels), start_from=base, progress=False)
    phase = model.card.last_phase
    assert (model.card.input_shape, phase.head, model.classes) == ((7, 7, 3), "new", ("0", "1"))
    assert np.array_equal(model.network.weights[:-14], base.network.weights[:-21])
    assert model.predict(images).tolist() == list(map(str, labels))
