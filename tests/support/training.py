"""Cached training runs that several tests share."""

from functools import cache

import numpy as np

import core
from core.data.generated_datasets import load_generated_dataset
from core.teaching.experiments import EXPERIMENTS
from core.training.checkpoint import Checkpoint
from core.training.trainer import Trainer
from core.training.training_phase import train

SEED_COUNT = 2


@cache
def train_model_cached(recipe, data_id=None, base_name=None):
    data, base = data_id and load_generated_dataset(data_id), base_name and core.load(base_name)
    return train(recipe.replace(test_size=0), data, base=base, head=base and "new")


def train_variant_models(title, value, seed_count=None):
    """Return the models of experiment `title` with its setting at `value`, for the first seeds."""
    experiment = EXPERIMENTS[title]
    sweep, input_ids = experiment.sweep, (experiment.data, experiment.base)
    variants = [x for x in sweep.list_variants() if list(x.values.values()) == [value]]
    return [
        train_model_cached(variant.recipe, *sweep.get_input_ids(variant, *input_ids))
        for variant in variants[:seed_count]
    ]


def get_variant_metadata(title, value):
    """Return each seed's model metadata for experiment `title` with its setting at `value`."""
    return [model.card for model in train_variant_models(title, value, SEED_COUNT)]


def compute_error_rates(title, value):
    """Return each seed's validation error rate for experiment `title` at `value`."""
    return np.array(
        [
            1 - metadata.last_phase.validation.accuracy
            for metadata in get_variant_metadata(title, value)
        ]
    )


def restart_from_checkpoint(trainer):
    """Return a new trainer of the same task, restored from the bytes of `trainer`'s checkpoint."""
    restarted = Trainer(trainer.task)
    restarted.restore_checkpoint(Checkpoint.from_bytes(trainer.create_checkpoint().to_bytes()))
    return restarted
