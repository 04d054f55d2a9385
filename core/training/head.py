"""Decide whether new data extends a base model's task, or needs a new head.

The head is the output layer. Extending keeps the base's classes and preprocessing, which is only
right if a class name means the same in both: "7" is also a class of Fashion-MNIST.
"""

from typing import NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np

from ..common.errors import LabError
from ..data import mnist
from ..data.dataset import Dataset, prepare_images
from ..data.examples import Examples
from ..data.sampling import sample_stratified
from ..models.evaluation import predict_probabilities
from ..models.metadata import Head
from ..models.model import PRETRAINED, Model, load_model
from ..models.provenance import has_digit_classes

REQUESTED = "that was requested"
SAMPLE_SIZE = 100
# The default model's mean probability for the label. Handwritten digits get over 0.85, and the
# classes of Fashion-MNIST and CIFAR-10 under 0.5, however they are numbered.
MIN_DIGIT_PROBABILITY = 0.55
INK_CONTRAST = 0.25  # Ink differs from the median pixel by this fraction of the largest difference.
MAX_INK_FRACTION = 0.3  # Writing covers under 0.25 of an image, and clothes or photos about 0.45.


class HeadDecision(NamedTuple):
    head: Head
    reason: str  # A clause that completes "…, because".

    def describe(self, option_format: str = "") -> str:
        """Return a message that describes the selected head.

        Given an `option_format` such as "--head {}", add the option that selects the other head.
        """
        is_new = self.head == "new"
        action = "trains a new head" if is_new else "keeps the model's classes"
        sentence = f"Fine-tuning {action}, because {self.reason}."
        if not option_format or self.reason == REQUESTED:
            return sentence
        option = option_format.format("extend" if is_new else "new")
        return f"{sentence} To {'keep its classes' if is_new else 'replace them'}, give {option}."


# A page asks again at every rerun. Weak keys let a deleted dataset's files be unmapped.
_decision_cache: WeakKeyDictionary[Dataset, WeakKeyDictionary[Model, HeadDecision]] = (
    WeakKeyDictionary()
)


def validate_head(head: object, base: Model | None) -> None:
    if head is not None and head not in get_args(Head):
        raise LabError(f"head must be 'extend' or 'new', got {head!r}. Omit it to let data decide.")
    if head and not base:
        raise LabError(f"head={head!r} needs a model to fine-tune: give start_from (--start-from).")


def select_model_head(base: Model, data: Dataset, requested: Head | None = None) -> HeadDecision:
    """Return the `requested` head or, if that is None, infer the head from `base` and `data`."""
    if requested:
        return HeadDecision(requested, REQUESTED)
    cached = _decision_cache.setdefault(data, WeakKeyDictionary())
    if base not in cached:
        cached[base] = _infer_head(base, data)
    return cached[base]


def _infer_head(base: Model, data: Dataset) -> HeadDecision:
    """Choose the head by comparing the dataset's classes and images with the base model's."""
    card = base.card
    if any(phase.fingerprint == data.fingerprint for phase in card.head_phases):
        return HeadDecision("extend", "the model has trained on this dataset before")
    pool_classes = (data.classes[label] for label in np.unique(data.pool.labels))
    shared_classes = [name for name in pool_classes if name in card.classes]
    is_digit_model = has_digit_classes(card)
    if is_digit_model and (digits := [name for name in shared_classes if name in mnist.DIGITS]):
        # The default model judges, since a weak base misreads real handwriting too.
        probability = _compute_label_probability(load_model(PRETRAINED[0]), data, digits)
        if probability >= MIN_DIGIT_PROBABILITY:
            return HeadDecision("extend", "these images show the digits that they are labelled as")
        return HeadDecision("new", "these images do not show the digits that they are labelled as")
    if card.preparation == "digit" and not _is_handwriting(data):
        return HeadDecision("new", "the model reads handwriting, and these images are not")
    if not shared_classes:
        if is_digit_model and all(len(name) == 1 for name in data.classes):
            return HeadDecision("extend", "these are further handwritten characters")
        return HeadDecision("new", "the model has none of these classes")
    if not all(map(_is_generic_name, shared_classes)) or _recognises_classes(
        base, data, shared_classes
    ):
        return HeadDecision("extend", "the model knows some or all of these classes")
    return HeadDecision("new", "these classes share only their names with the model's")


def _is_generic_name(class_name: str) -> bool:
    """Return whether `class_name` is common to unrelated datasets, like "3", "b" or "Class 1"."""
    return len(class_name) == 1 or any(character.isdecimal() for character in class_name)


def _is_handwriting(data: Dataset) -> bool:
    """Return whether the typical image of `data` has sparse ink on a uniform background."""
    if data.preparation == "digit":
        return True
    grey = data.pool.images[sample_stratified(data.pool.labels, SAMPLE_SIZE)].mean(axis=3)
    contrast = np.abs(grey - np.median(grey, axis=(1, 2), keepdims=True))
    is_ink = contrast > INK_CONTRAST * contrast.max(axis=(1, 2), keepdims=True)
    return bool(np.median(is_ink.mean(axis=(1, 2))) < MAX_INK_FRACTION)


def _compute_label_probability(model: Model, data: Dataset, class_names: list[str]) -> float:
    sample = _sample_classes(model, data, class_names)
    predicted = predict_probabilities(model, sample.images)
    return float(predicted[np.arange(len(sample)), sample.labels].mean())


def _recognises_classes(model: Model, data: Dataset, class_names: list[str]) -> bool:
    """Return whether accuracy on `class_names` is nearer the recorded accuracy than chance."""
    sample, phase = _sample_classes(model, data, class_names), model.card.last_phase
    accuracy = np.mean(predict_probabilities(model, sample.images).argmax(axis=1) == sample.labels)
    # An imported model has no recorded score.
    scores = [phase.validation, *(entry.train for entry in phase.curve[-1:])]
    reference_accuracy = next((score.accuracy for score in scores if score), 1)
    return bool(accuracy > (reference_accuracy + 1 / len(model.classes)) / 2)


def _sample_classes(model: Model, data: Dataset, class_names: list[str]) -> Examples:
    """Return a balanced non-test sample of `class_names`, as inputs and labels for `model`."""
    card, rng = model.card, np.random.default_rng(0)
    per_class = max(SAMPLE_SIZE // len(class_names), 1)
    members = [np.flatnonzero(data.pool.labels == data.classes.index(x)) for x in class_names]
    indices = [rng.permutation(member)[:per_class] for member in members]
    labels = np.repeat([card.classes.index(x) for x in class_names], list(map(len, indices)))
    images = data.pool.images[np.concatenate(indices)]
    prepared = prepare_images(images, data.preparation, card.preparation, card.input_shape)
    return Examples.from_arrays(prepared, labels)
