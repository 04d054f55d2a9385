"""Scores use batch norm statistics of the current weights, and the curve ends at the score."""

from itertools import islice

import numpy as np
import pytest

import core
from core import nn
from core.data.mnist import load_mnist
from core.recipes.recipe import Recipe
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training

# Eight steps, after which a running average still holds 43% of its initial value.
SHORT_RUN = Recipe(
    layers=(nn.Flatten(), nn.Dense(32), nn.BatchNorm(), nn.ReLU(), nn.Dense(10)),
    rate=0.03,
    train_size=512,
    validation_size=1000,
    test_size=200,
)


def train_blocks(recipe, block_count=None, base=None):
    """Train `recipe` for `block_count` blocks of steps (all if None) and return the model."""
    trainer = Trainer(Task.from_recipe(recipe, load_mnist(), base))
    list(islice(trainer, block_count))
    return finish_training(trainer, "model")


@pytest.mark.parametrize("run", ["finished", "stopped", "fine-tuned"])
def test_batch_norm_statistics_match_final_weights(run):
    base = train_blocks(SHORT_RUN) if run == "fine-tuned" else None
    model = train_blocks(SHORT_RUN, 5 if run == "stopped" else None, base)
    tensors = model.network.tensors()
    inputs = load_mnist().train.images[:512].reshape(512, -1) / 255
    activations = inputs @ tensors["1.weight"].T + tensors["1.bias"]
    np.testing.assert_allclose(tensors["2.running_mean"], activations.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(tensors["2.running_var"], activations.var(axis=0), rtol=0.05)

    validation = load_mnist().validation[-1000:]
    expected = model.evaluate(validation.images, validation.labels)
    assert model.card.curve[-1].validation == model.card.last_phase.validation == expected


def test_intermediate_metrics_match_run_stopped_at_same_step():
    recipe = SHORT_RUN.replace(validation_size=200)
    point = train_blocks(recipe).card.curve[4]
    stopped = train_blocks(recipe, 5).card
    assert stopped.curve[-1].epoch == point.epoch
    assert point.validation.loss == pytest.approx(stopped.last_phase.validation.loss, rel=0.05)


def test_validation_subset_is_stratified():
    trainer = Trainer(Task.from_recipe(SHORT_RUN, load_mnist()))
    is_sampled = trainer.validation.match_hashes(trainer.validation_subset.keys)
    assert is_sampled.sum() == 200
    assert is_sampled.reshape(4, -1).mean(axis=1) == pytest.approx([0.2] * 4, abs=0.06)
    expected_counts = np.bincount(trainer.validation.labels) / 5
    assert np.bincount(trainer.validation_subset.labels) == pytest.approx(expected_counts, abs=1)


def test_validation_does_not_change_weights():
    # Each epoch ends in a batch of one example, which trains with the running statistics.
    recipe = SHORT_RUN.replace(train_size=129, epochs=3)
    scored, unscored = (train_blocks(recipe.replace(validation_size=n)) for n in (50, 0))
    assert np.array_equal(scored.network.weights, unscored.network.weights)


def test_dense_layer_statistics_are_preserved_at_batch_size_one():
    model = train_blocks(SHORT_RUN.replace(batch_size=1, train_size=30, validation_size=20))
    assert model.network.tensors()["2.running_var"].tolist() == [1] * 32


def test_progress_bar_ends_at_the_validation_score(capsys):
    accuracy = core.train(SHORT_RUN, cores=1).card.last_phase.validation.accuracy
    assert capsys.readouterr().err.rsplit("validation ", 1)[1].startswith(f"{accuracy:.1%}")
