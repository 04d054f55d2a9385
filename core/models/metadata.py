"""A model's metadata: everything about it but its weights."""

from collections.abc import Iterator
from itertools import accumulate
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..data.dataset import Dataset, Preprocessing
from ..nn.layer import Settings
from ..nn.stack import infer_shapes
from ..recipes.recipe import Recipe

FORMAT = 3
MAX_NAME_LENGTH = 80
MAX_CREDIT_LENGTH = 300
MIN_CROP_FRACTION = 0.5
# Classes are unbalanced if the largest is this many times the smallest, or if always predicting
# it beats guessing by this much.
UNBALANCED_RATIO, UNBALANCED_MARGIN = 2, 0.1

Outcome = Literal["finished", "stopped", "diverged", "timed_out", "abandoned"]
# In fine-tuning: keep the base's classes and add to them, or replace its output layer.
Head = Literal["extend", "new"]
# An epoch has each training example once, or repeats those of rare classes.
Sampling = Literal["uniform", "balanced"]
UnitFraction = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=1)]  # Loading checks it against `limits.input_side`.


class ClassMetrics(Settings):
    name: str
    correct_count: int = Field(ge=0)
    count: int = Field(ge=0)

    @property
    def recall(self) -> float | None:
        """The fraction of this class's images predicted correctly, or None if there are none."""
        return self.correct_count / self.count if self.count else None


class Metrics(Settings):
    """The loss and accuracy over `count` images."""

    loss: float
    accuracy: UnitFraction
    count: int = Field(ge=1)
    # One for each of the model's classes. Formats 1 and 2 have none, nor has a sampled score.
    classes: tuple[ClassMetrics, ...] = Field(default=(), repr=False, exclude_if=not_)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        yield from super().__repr_args__()
        if self.is_unbalanced:
            yield from (("majority_baseline", self.majority_baseline), ("recall", self.recall))

    @property
    def recall(self) -> dict[str, float | None]:
        """The recall of each class by name, or None for a class with no examples."""
        return {score.name: score.recall for score in self.classes}

    @property
    def majority_baseline(self) -> float:
        """The accuracy of always predicting the most frequent class of these images."""
        return max((score.count for score in self.classes), default=0) / self.count

    @property
    def is_unbalanced(self) -> bool:
        counts = [score.count for score in self.classes if score.count]
        if len(counts) < 2:
            return bool(counts)
        margin = self.majority_baseline - 1 / len(counts)
        return max(counts) >= UNBALANCED_RATIO * min(counts) or margin > UNBALANCED_MARGIN


class HistoryEntry(Settings):
    """One entry of the history. `train` covers the batches since the previous entry."""

    epoch: float = Field(ge=0)
    rate: float
    train: Metrics
    validation: Metrics | None

    def offset_epoch(self, epochs: float) -> HistoryEntry:
        """Return a copy whose epoch is increased by `epochs`, the length of earlier phases."""
        return self.model_copy(update={"epoch": epochs + self.epoch})


class TrainingPhase(Settings):
    """One training phase: the initial training, or one fine-tuning.

    An imported model's first phase has no history, and only its recipe's layers and loss are known.
    """

    recipe: Recipe
    data: str  # The dataset's name, for display only.
    fingerprint: str = ""  # The dataset's content hash. Format 1 has none.
    outcome: Outcome
    curve: tuple[HistoryEntry, ...]
    rate_changes: tuple[tuple[float, float], ...] = ()  # (epoch, new rate)
    train_images: int
    train_seconds: float
    images_per_second: float
    validation: Metrics | None
    test: Metrics | None
    dead_share: UnitFraction = 0  # The fraction of dead ReLU units in the worst layer.
    # For fine-tuning: the test metrics before this phase and, if the base was trained on another
    # dataset that is available, the metrics on that dataset before and after.
    test_before: Metrics | None = None
    original_test: tuple[Metrics, Metrics] | None = None
    notes: tuple[str, ...] = ()  # Caveats about the metrics, as sentences.
    # Format 3 added these. Their defaults are what earlier formats did.
    base_name: str = Field(default="", exclude_if=not_)  # Of the model that it started from.
    head: Head = Field(default="extend", exclude_if=lambda head: head == "extend")
    sampling: Sampling = Field(default="uniform", exclude_if=lambda mode: mode == "uniform")
    # Whether its images had to be resized or cropped. Prediction then does the same.
    prepared_inputs: bool = Field(default=False, exclude_if=not_)
    centre_crop: bool = Field(default=False, exclude_if=not_)  # Before resizing, to a square.
    # The side of that square, as a fraction of the image's shorter side.
    crop_fraction: float = Field(default=1, ge=MIN_CROP_FRACTION, le=1, exclude_if=lambda x: x == 1)
    # Where the weights of an imported model come from.
    credit: str = Field(default="", max_length=MAX_CREDIT_LENGTH, exclude_if=not_)
    # With early stopping: the epoch whose weights the model has. `curve` has every epoch that ran.
    best_epoch: int | None = Field(default=None, ge=1, exclude_if=not_)

    @model_validator(mode="after")
    def _require_history(self) -> Self:
        if not (self.curve or self.credit):
            raise ValueError("only an imported model may have an empty curve")
        return self

    @property
    def is_imported(self) -> bool:
        """Whether the phase ran in another framework, and so has no history or metrics."""
        return not self.curve

    @property
    def epochs(self) -> float:
        return self.curve[-1].epoch if self.curve else 0

    @property
    def unbalanced_test(self) -> Metrics | None:
        """The test metrics, if class imbalance makes their accuracy misleading."""
        if not (self.test and self.test.classes):
            return None
        return self.test if self.test.is_unbalanced or self.sampling == "balanced" else None

    @property
    def last_learning_rate(self) -> float:
        return self.rate_changes[-1][1] if self.rate_changes else self.recipe.rate

    def matches_dataset(self, data: Dataset) -> bool:
        """Return whether `data` matches by fingerprint or, in format 1, by name and size."""
        if self.fingerprint:
            return self.fingerprint == data.fingerprint
        train, _, _ = data.get_splits(*self.recipe.sizes)
        return (data.name, len(train)) == (self.data, self.train_images)


class ModelMetadata(Settings):
    """Everything about a model but its weights."""

    format: int = FORMAT
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    input_shape: tuple[Side, Side, Literal[1, 3]]
    classes: tuple[str, ...] = Field(min_length=2)
    preparation: Preprocessing
    stages: tuple[TrainingPhase, ...] = Field(min_length=1)

    @property
    def last_phase(self) -> TrainingPhase:
        return self.stages[-1]

    @property
    def head_phases(self) -> tuple[TrainingPhase, ...]:
        """The phases that trained the current head. Earlier ones had other classes."""
        starts = (index for index, phase in enumerate(self.stages) if phase.head == "new")
        return self.stages[max(starts, default=0) :]

    @property
    def parameters(self) -> int:
        return sum(
            plan.parameter_count
            for plan in infer_shapes(self.last_phase.recipe.layers, self.input_shape)
        )

    @property
    def epochs(self) -> float:
        return sum(phase.epochs for phase in self.stages)

    @property
    def seconds(self) -> float:
        return sum(phase.train_seconds for phase in self.stages)

    @property
    def curve(self) -> list[HistoryEntry]:
        """The history entries of all phases, with cumulative epochs."""
        return [
            entry.offset_epoch(start)
            for start, phase in self._list_phase_starts()
            for entry in phase.curve
        ]

    @property
    def rate_changes(self) -> list[tuple[float, float]]:
        """The learning rate changes of all phases, as (cumulative epoch, new learning rate)."""
        return [
            (start + epoch, rate)
            for start, phase in self._list_phase_starts()
            for epoch, rate in phase.rate_changes
        ]

    def _list_phase_starts(self) -> list[tuple[float, TrainingPhase]]:
        """Return (start epoch, phase) for each phase."""
        starts = accumulate((phase.epochs for phase in self.stages), initial=0.0)
        return list(zip(starts, self.stages, strict=False))
