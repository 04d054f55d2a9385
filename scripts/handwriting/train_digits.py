"""Train handwriting-cnn on one core: best-cnn, fine-tuned on more writers, then on allographs.

Usage: python -m scripts.handwriting.train_digits SOURCES WORK
The directories are those of `train_reader`. Rerunning the command resumes from its checkpoint.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from core import nn
from core.common.arrays import Array
from core.common.files import write_atomically
from core.data.assembly import assemble_dataset, mix_with_mnist
from core.data.mnist import ASSETS
from core.data.readers.raw import Batch, RawDataset
from core.models.evaluation import Predictor
from core.models.model import SUFFIX, Model, load_model
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.training.checkpoint import Checkpoint
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training, train

from .digits import generate_allograph_examples, generate_writer_examples, preprocess_examples
from .sources import Split

type ExampleGenerator = Callable[[Path, Split], Iterator[tuple[Array, int]]]


class PhaseSettings(NamedTuple):
    """The data and the recipe of one fine-tuning phase."""

    name: str
    generators: tuple[ExampleGenerator, ...]
    recipe: Recipe
    base_weight_fraction: float  # Of the weights from before the phase, in its result.


NAME = "handwriting-cnn"
BASE_RECIPE = PRESETS["best-cnn"].replace(label_smoothing=0.1)
# In a fine-tuning phase, label smoothing would cap the model's confidence.
RECIPE = BASE_RECIPE.replace(epochs=8, rate=0.002, label_smoothing=0, train_size=None)
PHASES = (
    PhaseSettings("other writers", (generate_writer_examples,), RECIPE, base_weight_fraction=0.4),
    PhaseSettings(
        "allographs",
        (generate_writer_examples, generate_allograph_examples),
        RECIPE.replace(epochs=3, rate=0.0015, frozen_layer_count=7),
        base_weight_fraction=0.2,
    ),
)


def load_or_generate_digits(
    source_directory: Path, work_directory: Path, split: Split, phase: PhaseSettings
) -> Batch:
    """Load the images of `split` and `phase` from `work_directory`, generating them if missing."""
    parts = []
    for generate in phase.generators:
        file = work_directory / f"{generate.__name__}-{split}.npz"
        if not file.exists():
            np.savez(file, *preprocess_examples(generate(source_directory, split)))
        parts.append(np.load(file).values())
    images, labels = map(np.concatenate, zip(*parts, strict=True))
    return Batch(split, images, list(map(str, labels)))


def interpolate_weights(network: nn.Network, base: nn.Network, fraction: float) -> None:
    """Move `network`'s weights in place by `fraction` towards `base`, to limit forgetting."""
    for tensor, base_tensor in zip(
        network.tensors().values(), base.tensors().values(), strict=True
    ):
        tensor += fraction * (base_tensor - tensor)


def calibrate_logits(network: nn.Network, images: Array, labels: Array) -> float:
    """Scale the last layer to minimise cross-entropy on held-out `images`. Return the factor."""
    z, y = Predictor(network).compute_outputs(images), nn.one_hot(labels, 10)
    best = minimize_scalar(lambda k: nn.CrossEntropy().value(k * z, y).mean(), bounds=(0.3, 3))
    for values in network.parameters[-1].values():
        values *= best.x
    return float(best.x)


def fine_tune_model(
    base: Model, phase: PhaseSettings, source_directory: Path, work_directory: Path
) -> Model:
    """Return `base` after `phase`, resuming from any checkpoint in `work_directory`."""
    train_batch = load_or_generate_digits(source_directory, work_directory, "train", phase)
    validation = load_or_generate_digits(source_directory, work_directory, "validation", phase)
    dataset = assemble_dataset(phase.name, RawDataset([train_batch, validation]), "digit")
    # The only test is MNIST's, so that the test accuracy is comparable with other models'.
    dataset = replace(dataset, test=dataset.test[:0])
    trainer = Trainer(Task.from_recipe(phase.recipe, mix_with_mnist(dataset), base))
    checkpoint = work_directory / f"{phase.name}.checkpoint"
    if checkpoint.exists():
        trainer.restore_checkpoint(Checkpoint.from_bytes(checkpoint.read_bytes()))
    for progress in trainer:
        if entry := progress.history_entry:
            print(f"epoch {entry.epoch:.1f}: {entry.validation}", flush=True)
            with write_atomically(checkpoint) as temporary_path:
                temporary_path.write_bytes(trainer.create_checkpoint().to_bytes())
    interpolate_weights(trainer.network, base.network, phase.base_weight_fraction)
    factor = calibrate_logits(trainer.network, validation.images, np.array(validation.labels, int))
    print(f"Scaled the logits by {factor:.2f}.")
    # The generated images are not distributed, so the model file omits their hashes.
    return replace(finish_training(trainer, NAME), trained_on=base.trained_on)


def main(source_directory: Path, work_directory: Path) -> None:
    work_directory.mkdir(parents=True, exist_ok=True)
    file = work_directory / f"base{SUFFIX}"
    if not file.exists():
        train(BASE_RECIPE).save(file)
    for phase in PHASES:
        base_file, file = file, work_directory / f"{phase.name}{SUFFIX}"
        if not file.exists():
            base = load_model(base_file)
            fine_tune_model(base, phase, source_directory, work_directory).save(file)
    shutil.copyfile(file, ASSETS / "models" / f"{NAME}{SUFFIX}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
