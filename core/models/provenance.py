"""Identifying a model's training dataset, and the images that can still test it."""

import math
from functools import lru_cache

from ..common.errors import LabError
from ..data import mnist
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.named_datasets import NAMED_DATASETS, find_downloaded_dataset
from .evaluation import Predictor
from .metadata import ModelMetadata, TrainingPhase
from .model import Model


def has_digit_classes(card: ModelMetadata) -> bool:
    """Return whether `card` specifies handwriting input and a class for each of the ten digits."""
    return card.preparation == "digit" and set(mnist.DIGITS) <= set(card.classes)


def is_trained_on(model: Model, phase: TrainingPhase, data: Dataset) -> bool:
    """Return whether `phase` was trained on `data`, by its fingerprint.

    Format 1 has no fingerprint, so there `data` must reproduce the recorded loss.
    """
    if not phase.matches_dataset(data):
        return False
    return (
        bool(phase.fingerprint)
        or phase is not model.card.last_phase
        or _reproduces_recorded_loss(model, data)
    )


def find_original_dataset(phase: TrainingPhase) -> str | None:
    """Return the name of the source dataset, if `phase` trained on a re-encoded copy of it."""
    sources = NAMED_DATASETS.items()
    return next((name for name, x in sources if phase.fingerprint in x.copy_fingerprints), None)


def find_named_dataset(phase: TrainingPhase) -> str | None:
    """Return the name of the dataset to download for the test images of `phase`, if any."""
    by_title = {source.title: name for name, source in NAMED_DATASETS.items()}
    return find_original_dataset(phase) or by_title.get(phase.data)


def list_original_examples(phase: TrainingPhase, data: Dataset) -> list[Examples]:
    """Return the originals of the re-encoded images that `phase` may have trained on.

    No hash links an original to its copy, so this is all training and validation examples of
    the downloaded dataset, and of `data` if that is the same dataset from another source.
    """
    if not (name := find_original_dataset(phase)) or phase.matches_dataset(data):
        return []
    pool_size = phase.train_images + (phase.validation.count if phase.validation else 0)
    is_original = data.classes == NAMED_DATASETS[name].classes and len(data.pool) == pool_size
    return [x.pool for x in {find_downloaded_dataset(name), data if is_original else None} if x]


def get_test_examples(model: Model, data: Dataset | None) -> Examples:
    """Return the test examples of the last phase's `data`, preprocessed for `model`.

    Images that the model has trained on are excluded. `data` may be None for MNIST. Images that
    only need upscaling are not resized, since the upscaled split could exceed available memory.
    """
    card = model.card
    if not data and card.last_phase.is_imported:
        if not has_digit_classes(card):
            raise LabError(
                f"{card.name} was trained elsewhere, so it has no test images here. "
                "Fine-tune it on the Train page, and it is scored on your own."
            )
    elif not data and (name := find_named_dataset(card.last_phase)):
        raise LabError(
            f"The test images of {card.name} are in {name}, which has not been downloaded. "
            f"Choose it under Data on the Train page, or run: python -m core download {name}"
        )
    elif not data and not mnist.is_mnist_name(card.last_phase.data):
        raise LabError(
            f"The test images of {card.name} ({card.last_phase.data}) are not here. "
            "Load the same images on the Train page."
        )
    data = data or mnist.load_mnist()
    is_converted = (card.preparation == "digit") != (data.preparation == "digit")
    is_enlarged = not is_converted and math.prod(data.shape) < math.prod(card.input_shape)
    shape = data.shape if is_enlarged else card.input_shape
    test = data.preprocess_test_split(card.preparation, shape, card.classes)
    test = test[: card.last_phase.recipe.test_size or None].exclude_hashes(model.trained_on.keys)
    if not test or test.labels.max() >= len(card.classes):
        raise LabError(f"No image of {card.last_phase.data} is left to test {card.name} on.")
    return test


@lru_cache(maxsize=16)
def _reproduces_recorded_loss(model: Model, data: Dataset) -> bool:
    """Return whether evaluating `model` on `data` gives the loss that its last phase recorded."""
    card, phase = model.card, model.card.last_phase
    if not set(data.classes) <= set(card.classes):
        return False
    _, validation, test = data.conform_to(card.input_shape, card.classes).get_splits(
        *phase.recipe.sizes
    )
    recorded, examples = (phase.test, test) if phase.test else (phase.validation, validation)
    score = Predictor(model.network).evaluate_examples(examples, model.loss)
    return bool(recorded and score and math.isclose(score.loss, recorded.loss, rel_tol=1e-3))
