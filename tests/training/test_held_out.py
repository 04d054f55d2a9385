"""No metric includes an image that any phase of the model trained on."""

import numpy as np
import pytest

import core
from core import nn
from core.data.assembly import mix_with_mnist
from core.data.loading import load_arrays, load_data
from core.data.mnist import load_mnist
from core.recipes.recipe import Recipe
from core.training.task import Task
from tests.support.encoders import encode_npz
from tests.support.helpers import TINY_RECIPE, encode_zip, make_shape_files

RNG = np.random.default_rng(0)
NOISE, RANDOM_LABELS = (
    RNG.integers(256, size=(600, 8, 8), dtype=np.uint8),
    RNG.integers(2, size=600),
)
OVERFITTING_RECIPE = Recipe(layers=[nn.Flatten(), nn.Dense(200), nn.ReLU(), nn.Dense(2)], rate=0.02)


def get_image_set(examples):
    return {image.tobytes() for image in examples.images}


@pytest.fixture(scope="module")
def overfitted_model():
    model = core.train(
        OVERFITTING_RECIPE, (NOISE[:400], RANDOM_LABELS[:400]), epochs=120, progress=False
    )
    assert model.card.curve[-1].train.accuracy > 0.95
    return core.load(model.to_bytes())


@pytest.mark.parametrize("indices", [np.arange(400), np.arange(600), np.arange(800) // 2])
def test_random_labels_score_at_chance_level(indices, overfitted_model):
    data = NOISE[indices], RANDOM_LABELS[indices]
    phase = core.train(
        OVERFITTING_RECIPE, data, start_from=overfitted_model, seed=1, progress=False
    ).card.last_phase
    assert phase.test.count > 40
    assert max(phase.test.accuracy, phase.test_before.accuracy, phase.validation.accuracy) < 0.68


def test_training_hashes_accumulate_across_phases(overfitted_model):
    second = core.train(
        OVERFITTING_RECIPE,
        (NOISE[400:], RANDOM_LABELS[400:]),
        start_from=overfitted_model,
        progress=False,
    )
    trained = load_arrays(NOISE[:400], RANDOM_LABELS[:400]).train
    task = Task.from_recipe(OVERFITTING_RECIPE, load_arrays(trained.images, trained.labels), second)
    assert len(task.test) == len(task.validation) == 0
    assert "leave out 8" in task.notes[0]


@pytest.mark.parametrize("seed", range(8))
def test_split_depends_on_content_and_covers_every_class(seed):
    rng = np.random.default_rng(seed)
    indices = rng.integers(rng.integers(6, 300), size=rng.integers(8, 300))
    labels = np.minimum(indices % 13, 5)
    data = load_arrays(NOISE[indices], labels)
    order = rng.permutation(len(indices))
    assert data.equals(load_arrays(NOISE[indices[order]], labels[order]))
    assert sum(len(get_image_set(part)) for part in data.get_splits()) == len(set(indices))
    assert sum(map(len, data.get_splits())) == len(indices)
    assert set(data.train[: len(data.classes)].labels) == set(range(len(data.classes)))


def test_content_hash_is_independent_of_image_size():
    files = {"shapes.zip": encode_zip(make_shape_files())}
    small, large = load_data(files, size=12), load_data(files, size=20)
    assert small.fingerprint == large.fingerprint
    assert large.train.match_hashes(small.train.keys).all()


def test_tiny_dataset_is_used_entirely_for_training():
    data = NOISE[:20], np.arange(20) % 10
    phase = core.train("quick-mlp", data, epochs=1, progress=False).card.last_phase
    assert (phase.train_images, phase.validation, phase.test) == (20, None, None)
    assert "No image is left for a test score" in phase.notes[0]


def test_train_test_overlap_is_reported_and_excluded(tmp_path):
    arrays = {"x_train": NOISE[:100], "y_train": RANDOM_LABELS[:100]}
    arrays |= {"x_test": NOISE[:150], "y_test": RANDOM_LABELS[:150]}
    np.savez(tmp_path / "a.npz", **arrays)
    data = load_data(tmp_path / "a.npz")
    task = Task.from_recipe(OVERFITTING_RECIPE, data)
    assert f"{len(task.train)} of your test images are also training" in " ".join(data.notes)
    assert get_image_set(task.test) == get_image_set(data.test) - get_image_set(task.train)


def test_validation_set_is_empty_if_base_trained_on_all_mnist():
    task = Task.from_recipe(
        TINY_RECIPE.replace(train_size=None), load_mnist(), core.load("cnn-20-50")
    )
    assert (len(task.validation), len(task.test), task.replay_ranges) == (0, 500, ())


def test_drawings_are_oversampled_to_tenth_of_mnist_mix():
    drawings = load_mnist().test.images[:8].copy()
    drawings[:, 14, 14] ^= 1
    mixed = mix_with_mnist(load_arrays(drawings, ["+", "-"] * 4))
    task = Task.from_recipe(
        TINY_RECIPE.adapt_to_dataset(mixed.shape, 12).replace(
            train_size=None, validation_size=None
        ),
        mixed,
    )
    labels = task.train.labels[task.sample_epoch_indices(np.random.default_rng(0))]
    assert (np.mean(labels >= 10), np.sum(labels < 10)) == (pytest.approx(0.09, abs=0.01), 50_000)


def test_original_test_set_excludes_new_training_images():
    test = load_mnist().test
    task = Task.from_recipe(
        TINY_RECIPE, load_arrays(test.images[:300], test.labels[:300]), core.load("quick-cnn")
    )
    assert len(get_image_set(test) & get_image_set(task.train)) > 200
    assert get_image_set(task.original_test) == get_image_set(test) - get_image_set(task.train)


def test_missing_test_split_is_not_attributed_to_small_classes():
    arrays = {"x_train": NOISE[:500], "y_train": RANDOM_LABELS[:500]}
    arrays |= {"x_val": NOISE[500:], "y_val": RANDOM_LABELS[500:]}
    task = Task.from_recipe(OVERFITTING_RECIPE, load_data({"a.npz": encode_npz(**arrays)}))
    assert task.notes == ("This dataset has a validation split but no test split to score.",)
