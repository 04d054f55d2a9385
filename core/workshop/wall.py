"""The digits that learners submit, models' predictions for them, and their dataset."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..common import rate_limit
from ..common.arrays import Array
from ..common.errors import LabError
from ..common.limits import limits
from ..data.assembly import assemble_dataset
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.mnist import DIGITS, SHAPE
from ..data.readers.raw import Batch, RawDataset
from ..data.readers.splits import Split
from ..models.metadata import ModelMetadata
from ..models.model import Model
from ..recipes.augmentation import Augmentation
from ..recipes.recipe import Recipe
from .database import execute_write, query_rows, transaction
from .learners import Learner

DATASET_NAME = "The room's handwriting"
# Writers are assigned to these splits round-robin at their first drawing, permanently. So the
# model never trains on a test writer, however often it is retrained.
WRITER_SPLITS: tuple[Split, ...] = ("train", "test", "train")
MIN_TRAINING_DRAWINGS = 10
FINE_TUNING_STEPS = 300


class Drawing(NamedTuple):
    id: int
    learner: int
    writer: int
    digit: int
    pixels: bytes
    is_hidden: bool

    @property
    def image(self) -> Array:
        return np.frombuffer(self.pixels, np.uint8).reshape(SHAPE)

    @property
    def split(self) -> Split:
        return WRITER_SPLITS[self.writer % len(WRITER_SPLITS)]


class DrawingPrediction(NamedTuple):
    label: str
    is_correct: bool
    is_unseen: bool  # The model has not trained on this drawing.


_SELECT = (
    "SELECT drawings.id, learner, writer, digit, pixels, is_hidden OR are_drawings_hidden"
    " FROM drawings JOIN learners ON learner = number"
)


def list_drawings(*, hidden: bool = False) -> list[Drawing]:
    """Return the visible drawings, or the hidden ones if `hidden`, oldest first."""
    return [
        x for x in query_rows(Drawing, f"{_SELECT} ORDER BY drawings.id") if x.is_hidden == hidden
    ]


def list_learner_drawings(learner: Learner) -> tuple[Drawing, ...]:
    return query_rows(Drawing, f"{_SELECT} WHERE learner = ? ORDER BY drawings.id", learner.number)


def get_requested_digit(learner: Learner) -> int:
    """Return the digit that `learner` submitted least often. The tie-break varies by learner."""
    submitted_digits = [drawing.digit for drawing in list_learner_drawings(learner)]
    return min(((learner.number + 3 * n) % 10 for n in range(10)), key=submitted_digits.count)


def submit_drawing(learner: Learner, digit: int, image: Array) -> None:
    """Store `image`, which is preprocessed like MNIST. A duplicate submission is ignored."""
    pixels = image.astype(np.uint8).reshape(SHAPE).tobytes()
    if not image.any() or digit not in range(len(DIGITS)):
        raise LabError("Write the digit first, and then send it.")
    with transaction() as connection:
        if len(list_learner_drawings(learner)) >= (max_drawings := limits.wall_drawings):
            raise LabError(f"You have sent {max_drawings} drawings, which is the limit. Thank you!")
        rate_limit.check_rate_limit(learner.id, "drawings", limits.wall_drawings_per_minute)
        connection.execute(
            "UPDATE learners SET writer = (SELECT coalesce(max(writer) + 1, 0) FROM learners)"
            " WHERE id = ? AND writer IS NULL",
            [learner.id],
        )
        connection.execute(
            "INSERT OR IGNORE INTO drawings (learner, digit, pixels, at)"
            " SELECT number, ?, ?, ? FROM learners WHERE id = ?",
            [digit, pixels, time.time(), learner.id],
        )


def delete_drawing(learner: Learner, drawing_id: int) -> None:
    """Delete the learner's drawing. A hidden one is retained, so it cannot be resubmitted."""
    statement = "DELETE FROM drawings WHERE id = ? AND learner = ? AND NOT is_hidden"
    execute_write(statement, drawing_id, learner.number)


def has_digit_classes(metadata: ModelMetadata) -> bool:
    return set(DIGITS) <= set(metadata.classes)


def classify_drawings(model: Model, drawings: Sequence[Drawing]) -> list[DrawingPrediction]:
    """Return the model's prediction for each of `drawings`, computing only uncached ones."""
    cache, metadata = _get_prediction_cache(model), model.card
    if uncached := [drawing for drawing in drawings if drawing not in cache]:
        examples = Examples.from_arrays(
            np.array([x.image for x in uncached]), np.array([x.digit for x in uncached])
        )
        data = Dataset(DATASET_NAME, DIGITS, "digit", 0, examples[:0], examples)
        prepared = data.preprocess_test_split(
            metadata.preparation, metadata.input_shape, metadata.classes
        )
        labels = model.predict(prepared.images)
        trained_mask = prepared.match_hashes(model.trained_on.keys)
        for drawing, label, is_seen in zip(uncached, labels.tolist(), trained_mask, strict=True):
            cache[drawing] = DrawingPrediction(label, label == str(drawing.digit), not is_seen)
    return [cache[drawing] for drawing in drawings]


def count_correct_predictions(predictions: Sequence[DrawingPrediction]) -> tuple[int, int]:
    """Return (correct, total) counts, excluding drawings that the model trained on."""
    outcomes = [prediction.is_correct for prediction in predictions if prediction.is_unseen]
    return sum(outcomes), len(outcomes)


def build_dataset() -> Dataset:
    """Build a dataset split by writer, since testing on training writers inflates accuracy."""
    splits: dict[Split, list[Drawing]] = {"train": [], "test": []}
    for drawing in list_drawings():
        splits[drawing.split].append(drawing)
    if len(splits["train"]) < MIN_TRAINING_DRAWINGS or not splits["test"]:
        raise LabError(
            f"Training needs {MIN_TRAINING_DRAWINGS} drawings to learn from, and another "
            "writer's to test on. Ask the room for more."
        )
    batches = [
        Batch(split, np.array([x.image for x in drawings]), [str(x.digit) for x in drawings])
        for split, drawings in splits.items()
    ]
    return assemble_dataset(DATASET_NAME, RawDataset(batches), "digit")


def build_recipe(metadata: ModelMetadata, data: Dataset) -> Recipe:
    """Return a recipe that fine-tunes on `data` in a few seconds, regardless of its size."""
    base_recipe, batch_size = metadata.last_phase.recipe, 32
    return Recipe(
        layers=base_recipe.layers,
        loss=base_recipe.loss,
        label_smoothing=base_recipe.label_smoothing,
        rate=0.002,
        batch_size=batch_size,
        validation_size=0,  # No hyperparameter is tuned, and drawings are scarce.
        epochs=min(max(round(FINE_TUNING_STEPS * batch_size / len(data.pool)), 4), 30),
        augmentation=Augmentation(shift=1, rotation=8, scale=0.08, shear=6),
    )


@lru_cache(maxsize=8)
def _get_prediction_cache(model: Model) -> dict[Drawing, DrawingPrediction]:
    """Return the model's mutable prediction cache, so that each drawing is classified once."""
    return {}
