"""Compare the trainer with the reference engine, so that no recipe setting is ignored."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from core import nn
from core.data.dataset import to_network_input
from core.data.mnist import load_mnist
from core.nn.losses import LOSSES
from core.nn.optimisers import OPTIMISERS
from core.recipes.augmentation import Augmentation
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.training.arguments import resolve_recipe
from core.training.task import Task
from core.training.trainer import Trainer
from tests.support.random_networks import create_noise_dataset

STEP_COUNT = 4


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("loss", LOSSES)
def test_trainer_applies_weight_decay_momentum_smoothing_and_schedule(optimiser, loss):
    recipe = Recipe(
        layers=(nn.Flatten(), nn.Dense(6), nn.Tanh(), nn.Dense(10)),
        loss=loss,
        label_smoothing=0.2,
        optimiser=optimiser,
        rate=0.05,
        momentum=0.7,
        weight_decay=0.3,
        schedule="step",
        batch_size=512,  # One batch holds all images, so their order does not matter.
        epochs=STEP_COUNT,
    )
    task = Task.from_recipe(recipe, create_noise_dataset((4, 4, 1), 400))
    assert not task.oversampled_labels
    trainer = Trainer(task)
    network = copy.deepcopy(trainer.network)
    list(trainer)

    reference = OPTIMISERS[optimiser](network.weights, 0.7, 0.3)
    x, targets = to_network_input(task.train.images), nn.one_hot(task.train.labels, 10, 0.2)
    for learning_rate in 0.05, 0.05, 0.005, 0.0005:
        nn.step(nn.Passes(network), LOSSES[loss], reference, x, targets, learning_rate)
    np.testing.assert_allclose(trainer.network.weights, network.weights, atol=1e-5)


def test_flip_mirrors_each_image_in_alternate_epochs():
    recipe = Recipe(layers=(nn.Flatten(), nn.Dense(10)), augmentation={"flip": True})
    trainer = Trainer(Task.from_recipe(recipe, create_noise_dataset((4, 6, 3), 200)))
    first, second = (trainer._loader.compute_inputs(trainer.train, epoch) for epoch in (0, 1))
    original = to_network_input(trainer.train.images)
    is_mirrored = (first == original[:, ::-1]).all(axis=(0, 1, 2))
    assert np.array_equal(first[..., ~is_mirrored], original[..., ~is_mirrored])
    assert 0.4 < is_mirrored.mean() < 0.6
    assert np.array_equal(second, first[:, ::-1])


def test_crop_takes_each_window_of_the_reflected_image():
    image = np.arange(4 * 5 * 2).reshape(4, 5, 2)
    padded = image[np.ix_([1, 0, 1, 2, 3, 2], [1, 0, 1, 2, 3, 4, 3])]
    expected = {padded[i : i + 4, j : j + 5].tobytes() for i, j in np.ndindex(3, 3)}
    crops = Augmentation(crop=1).apply(np.stack([image] * 100), np.random.default_rng(0))
    assert {crop.tobytes() for crop in crops} == expected


def test_presets_do_not_flip_handwriting():
    assert PRESETS["quick-resnet"].augmentation.flip
    assert not resolve_recipe("quick-resnet", load_mnist()).augmentation.flip


def test_whitening_decorrelates_patches_and_later_convolution_copies_channels():
    layers = nn.Conv(24, 2), nn.Conv(32, padding=1), nn.GlobalAveragePool(), nn.Dense(10)
    recipe, data = (
        Recipe(layers=layers, initialisation="whitening"),
        create_noise_dataset((8, 8, 3), 200),
    )
    data.pool.images[..., 1] = data.pool.images[..., 0] // 2 + data.pool.images[..., 1] // 2
    network = Trainer(Task.from_recipe(recipe, data)).network
    _, whitened, copied, *_ = nn.trace(network, to_network_input(data.train.images)).values
    channels = np.moveaxis(whitened, 2, 0).reshape(24, -1)
    second_moments = channels @ channels.T / channels.shape[1]
    np.testing.assert_allclose(second_moments, np.kron([[1, -1], [-1, 1]], np.eye(12)), atol=0.05)
    np.testing.assert_allclose(copied[:, :, :24], whitened, atol=1e-5)


def test_preset_adapts_to_resized_mnist():
    digits = load_mnist()
    sample = replace(digits, validation_size=0, pool=digits.pool[:20], test=digits.test[:0])
    small = sample.conform_to((14, 14, 1), ())
    plans = PRESETS["quick-cnn"].adapt_preset(small).check_trainable(small.shape, 10)
    assert plans[0].output_shape == (14, 14, 8)
