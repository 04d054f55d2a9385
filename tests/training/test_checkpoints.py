import numpy as np
import pytest

from core.common.errors import LabError
from core.data.mnist import load_mnist
from core.models.model import load_model
from core.recipes.recipe import Recipe
from core.training.checkpoint import Checkpoint
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training, train
from tests.support.helpers import TINY_RECIPE, corrupt_bytes
from tests.support.random_networks import create_noise_dataset
from tests.support.training import restart_from_checkpoint

# Everything that has a state: dropout, batch norm, augmentation, and epochs that end in mid-batch.
STATEFUL_RECIPE = Recipe.parse(
    {
        "layers": [
            {"kind": "conv", "filters": 4, "stride": 2},
            {"kind": "batch_norm"},
            {"kind": "relu"},
            {"kind": "residual", "layers": [{"kind": "batch_norm"}, {"kind": "dropout"}]},
            {"kind": "flatten"},
            {"kind": "dropout"},
            {"kind": "dense", "units": 10},
        ],
        "augmentation": {"shift": 2},
        "batch_size": 50,
        "epochs": 3,
        "train_size": 520,
        "validation_size": 100,
        "test_size": 100,
    }
)


def make_trainer(recipe, data=None, base=None):
    return Trainer(Task.from_recipe(recipe, data or load_mnist(), base))


def dump_phase_without_timings(model):
    return model.card.last_phase.model_dump(exclude={"train_seconds", "images_per_second"})


@pytest.mark.parametrize(
    "changes, outcome",
    [
        ({"optimiser": "adam"}, "finished"),
        ({"optimiser": "nesterov", "batch_size": 300, "epochs": 14}, "finished"),
        (
            {"optimiser": "sgd", "rate": 3e3, "layers": TINY_RECIPE.layers, "batch_size": 4},
            "diverged",
        ),
    ],
)
def test_restoring_after_every_block_matches_uninterrupted_run(changes, outcome):
    recipe = STATEFUL_RECIPE.replace(**changes)
    trainer = make_trainer(recipe)
    while next(trainer, None):
        trainer = restart_from_checkpoint(trainer)
    resumed, uninterrupted = finish_training(trainer, ""), train(recipe)
    assert dump_phase_without_timings(resumed) == dump_phase_without_timings(uninterrupted)
    assert uninterrupted.card.last_phase.outcome == outcome
    for name, array in uninterrupted.network.tensors().items():
        assert np.array_equal(resumed.network.tensors()[name], array)


def test_trainer_restores_earlier_checkpoint():
    trainer = make_trainer(STATEFUL_RECIPE)
    for _ in range(3):
        next(trainer)
    trainer.set_learning_rate(0.02)
    early = trainer.create_checkpoint()
    list(trainer)
    first = trainer.network.weights.copy()
    trainer.restore_checkpoint(early)
    assert len(list(trainer)) > 10
    assert np.array_equal(trainer.network.weights, first)
    assert trainer.learning_rate == 0.02


def test_mismatched_checkpoint_is_rejected_with_cause():
    base = train(TINY_RECIPE)
    checkpoint = make_trainer(TINY_RECIPE).create_checkpoint()
    for other, cause in (
        (
            make_trainer(TINY_RECIPE.replace(rate=0.5, seed=3)),
            "another recipe, which differs in rate, seed",
        ),
        (make_trainer(TINY_RECIPE, create_noise_dataset((28, 28, 1), 50)), "other data"),
        (make_trainer(TINY_RECIPE, base=load_model(base.to_bytes())), "started from another model"),
    ):
        with pytest.raises(LabError, match=cause):
            other.restore_checkpoint(checkpoint)
    with pytest.raises(LabError, match="not a Digit Lab checkpoint"):
        Checkpoint.from_bytes(base.to_bytes())


def test_checkpoint_resumes_after_its_shipped_base_was_retrained():
    base = load_model("handwriting-cnn")
    recipe = base.card.last_phase.recipe.replace(train_size=8, validation_size=0)
    trainable = make_trainer(recipe.replace(frozen_layer_count=0), base=base)

    def create_release_checkpoint(trainer):
        checkpoint = trainer.create_checkpoint()
        origin = checkpoint.state.origin.model_copy(update={"start": 4147953027})  # Version 0.2.
        arrays = {name: array + 1 for name, array in checkpoint.arrays.items()}
        return Checkpoint(checkpoint.state.model_copy(update={"origin": origin}), arrays)

    expected = trainable.network.weights + 1
    trainable.restore_checkpoint(create_release_checkpoint(trainable))
    np.testing.assert_array_equal(trainable.network.weights, expected)
    frozen = make_trainer(recipe.replace(frozen_layer_count=3), base=base)
    with pytest.raises(LabError, match="another model"):
        frozen.restore_checkpoint(create_release_checkpoint(frozen))


def test_checkpoint_corruption_is_detected():
    trainer, rng = make_trainer(STATEFUL_RECIPE), np.random.default_rng(0)
    next(trainer)
    content = trainer.create_checkpoint().to_bytes()
    assert Checkpoint.from_bytes(content).state.curve == tuple(trainer.history)
    for corrupted in {corrupt_bytes(content, rng) for _ in range(200)} - {content}:
        with pytest.raises(LabError, match="damaged"):
            Checkpoint.from_bytes(corrupted)
