"""Early stopping on random labels, where the validation loss soon rises."""

from dataclasses import replace

import numpy as np
import pytest

from core import nn
from core.common.errors import LabError
from core.models import tables
from core.models.model import load_model
from core.recipes.recipe import Recipe
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training, train
from tests.support.random_networks import create_noise_dataset
from tests.support.training import restart_from_checkpoint

DATA = replace(create_noise_dataset((6, 6, 1), 130, classes=3), validation_size=30)
RECIPE = Recipe(
    layers=(nn.Flatten(), nn.Dense(32), nn.BatchNorm(), nn.ReLU(), nn.Dense(3)),
    schedule="constant",
    rate=0.004,
    batch_size=16,
    epochs=15,
    early_stopping_epochs=2,
    augmentation={"flip": True},
)


@pytest.fixture(scope="module")
def model():
    return load_model(train(RECIPE, DATA).to_bytes())


def test_early_stopping_restores_best_epoch_weights(model):
    phase = model.card.last_phase
    losses = {x.epoch: x.validation.loss for x in phase.curve[1:] if x.epoch.is_integer()}
    assert list(losses) == list(range(1, phase.best_epoch + 3))
    assert 1 < phase.best_epoch == min(losses, key=losses.get) < RECIPE.epochs - 2
    shorter = train(RECIPE.replace(early_stopping_epochs=0, epochs=phase.best_epoch), DATA)
    for name, array in shorter.network.tensors().items():
        assert np.array_equal(model.network.tensors()[name], array)
    assert phase.validation == shorter.card.last_phase.validation
    assert phase.validation.loss == losses[phase.best_epoch]


def test_tables_report_completed_epochs(model):
    best_epoch, other = model.card.last_phase.best_epoch, train(Recipe(layers=RECIPE.layers), DATA)
    differences = tables.find_differing_settings([model.card, other.card], {})
    expected = f"{best_epoch + 2} of 15 (early stopping kept epoch {best_epoch})"
    assert differences["epochs"] == [expected, "1"]
    assert differences["early stopping epochs"] == ["2", "0"]
    assert differences["augmentation"] == ["flip", "none"]
    summary = tables.summarise_training(model.card)
    assert (summary["best_epoch"], summary["epochs_run"]) == (best_epoch, best_epoch + 2)


def test_best_weights_persist_across_checkpoint_after_every_block(model):
    trainer = Trainer(Task.from_recipe(RECIPE, DATA))
    while not trainer.outcome:
        next(trainer)
        trainer = restart_from_checkpoint(trainer)
    assert trainer.has_final_weights(model.network)
    resumed = finish_training(trainer, "")
    assert np.array_equal(resumed.network.weights, model.network.weights)
    assert resumed.card.curve == model.card.curve


def test_stop_in_first_epoch_retains_current_weights():
    trainer = Trainer(Task.from_recipe(RECIPE, DATA))
    next(trainer), next(trainer)
    weights, stopped = trainer.network.weights.copy(), finish_training(trainer, "")
    assert stopped.card.last_phase.best_epoch is None
    assert np.array_equal(stopped.network.weights, weights)


def test_early_stopping_without_validation_set_is_rejected():
    with pytest.raises(LabError, match="early_stopping_epochs=2 needs validation images"):
        train(RECIPE.replace(validation_size=0), DATA)
