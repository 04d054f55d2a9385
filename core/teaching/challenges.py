"""Challenges: their goals, eligibility rules and ranking, and the built-in ones on MNIST."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..common.errors import LabError
from ..data import mnist
from ..data.dataset import Dataset
from ..data.generated_datasets import GENERATED_DATASETS
from ..data.named_datasets import NAMED_DATASETS
from ..models.metadata import ModelMetadata
from ..models.model import SUFFIX, load_model
from ..nn.activations import LeakyReLU, ReLU
from ..nn.batch_norm import BatchNorm
from ..nn.conv import Conv
from ..nn.dense import Dense, Flatten
from ..nn.pooling import AveragePool, MaxPool
from ..nn.stack import infer_shapes
from ..recipes.augmentation import Augmentation
from ..recipes.presets import PRESETS
from ..recipes.recipe import Recipe

BASELINE_DIRECTORY = mnist.ASSETS / "pars"


class ChallengeResult(NamedTuple):
    parameters: int
    validation: float
    test: float

    @classmethod
    def from_metadata(cls, metadata: ModelMetadata) -> ChallengeResult:
        assert metadata.last_phase.validation and metadata.last_phase.test
        return cls(
            metadata.parameters,
            metadata.last_phase.validation.accuracy,
            metadata.last_phase.test.accuracy,
        )


@dataclass(frozen=True)
class ChallengeDataset:
    """The dataset of a challenge, and its split. Entries are scored on both held-out sets."""

    id: str | None  # None is MNIST.
    name: str
    fingerprint: str
    shape: tuple[int, ...]
    class_count: int
    train_size: int
    validation_size: int
    test_size: int

    @classmethod
    def from_dataset(cls, dataset_id: str | None, data: Dataset) -> ChallengeDataset:
        sizes = map(len, data.get_splits())
        return cls(dataset_id, data.name, data.fingerprint, data.shape, len(data.classes), *sizes)

    @property
    def stored_id(self) -> str | None:
        """The id if the dataset is in a visitor's store, and None for MNIST or a named one."""
        return None if self.id in NAMED_DATASETS or self.id in GENERATED_DATASETS else self.id


MNIST_DATASET = ChallengeDataset(
    None, mnist.NAME, "88cdb1beb089753a5cbbd652", mnist.SHAPE, 10, 50_000, 10_000, 10_000
)


@dataclass(frozen=True)
class Challenge:
    """A goal and its rules. The field names are the keys of a custom challenge's file."""

    name: str  # Used in URLs.
    title: str  # This and `goal` are plain text.
    goal: str
    hint: str
    starter_recipe: Recipe  # Within the rules, and easy to beat.
    # Only a built-in challenge has one. It is chosen on validation: see `scripts.train_pars`.
    baseline_recipe: Recipe | None = None
    dataset: ChallengeDataset = MNIST_DATASET
    target: float | None = None  # Once this accuracy is reached, only size counts.
    max_parameters: int | None = None
    max_train_size: int | None = None
    max_epochs: int | None = None

    @property
    def is_custom(self) -> bool:
        return self.name not in CHALLENGES

    @cached_property
    def baseline(self) -> ChallengeResult | None:
        """The result of the shipped model that was trained with `baseline_recipe`, if any."""
        if not self.baseline_recipe:
            return None
        return ChallengeResult.from_metadata(
            load_model(BASELINE_DIRECTORY / f"{self.name}{SUFFIX}").card
        )

    def get_sort_key(self, result: ChallengeResult) -> tuple[float, ...]:
        """Return a sort key for `result` that orders the best first, ignoring test scores."""
        if self.target and result.validation >= self.target:
            return 0, result.parameters, -result.validation
        return 1, -result.validation, result.parameters

    def find_recipe_violation(self, recipe: Recipe) -> str | None:
        """Return an error message if `recipe` violates a rule, or None. No training is run."""
        dataset = self.dataset
        max_train_size = self.max_train_size or dataset.train_size
        if (recipe.train_size or dataset.train_size) > max_train_size:
            return f"Set Training size to {max_train_size:,} or less."
        if self.max_epochs and recipe.epochs > self.max_epochs:
            return f"Set Epochs to {self.max_epochs}{' or less' * (self.max_epochs > 1)}."
        if recipe.validation_size not in {None, dataset.validation_size} or (
            recipe.test_size not in {None, dataset.test_size}
        ):
            return "Leave Validation size and Test size empty."
        if self.max_parameters:
            with suppress(LabError):  # An invalid network cannot be trained at all.
                count = sum(x.parameter_count for x in infer_shapes(recipe.layers, dataset.shape))
                if count > self.max_parameters:
                    return f"Use at most {self.max_parameters:,} parameters, not {count:,}."
        return None

    def find_run_violation(self, metadata: ModelMetadata) -> str | None:
        """Return why a finished run is ineligible, or None if it is eligible."""
        phase = metadata.last_phase
        if len(metadata.stages) > 1:
            return "Start from random weights, without fine-tuning or Train further."
        # Check both, since the same images could be loaded again with another split.
        if (phase.data, phase.fingerprint) != (self.dataset.name, self.dataset.fingerprint):
            return f"Train on {self.dataset.name}."
        if not (phase.validation and phase.test):
            return self.find_recipe_violation(phase.recipe) or "It has no scores."
        return self.find_recipe_violation(phase.recipe)


# fmt: off
_ALL = (
    Challenge(
        "fewest",
        "Fewest parameters",
        "Reach 98% with as few parameters as you can.",
        "Most parameters are in the first Dense layer, so pool until little is left for it. "
        "Dilation widens a filter's view for free.",
        Recipe(
            layers=(
                Conv(filters=8, size=5), ReLU(), MaxPool(),
                Conv(filters=16, size=5), ReLU(), MaxPool(),
                Flatten(), Dense(units=32), ReLU(), Dense(units=10),
            ),
            rate=0.008,
        ),
        Recipe(
            layers=(
                Conv(filters=4), MaxPool(), LeakyReLU(),
                Conv(filters=5, size=2, dilation=2), BatchNorm(), LeakyReLU(),
                Conv(filters=6, size=2, dilation=3), MaxPool(stride=1), BatchNorm(), LeakyReLU(),
                Conv(filters=7, size=2, dilation=3), LeakyReLU(),
                AveragePool(size=4, stride=4), Flatten(), Dense(units=10),
            ),
            rate=0.05, weight_decay=0.01, batch_size=128, epochs=60,
        ),
        target=0.98,
    ),
    Challenge(
        "500-pictures",
        "Only 500 images",
        "Get the best score that you can from the first 500 images.",
        "A network soon knows 500 images by heart. Use data augmentation, and train for longer.",
        PRESETS["quick-mlp"].replace(train_size=500, batch_size=32, epochs=10),
        PRESETS["quick-cnn"].replace(
            train_size=500, epochs=250, batch_size=50, rate=0.01, weight_decay=0.05,
            augmentation=Augmentation(shift=2, rotation=15, scale=0.18, shear=15),
        ),
        max_train_size=500,
    ),
    Challenge(
        "one-epoch",
        "One look",
        "Get the best score that you can from seeing each image once.",
        "A smaller batch size takes more steps. Filters learn from fewer examples than Dense "
        "layers, and Batch norm allows a higher learning rate.",
        PRESETS["quick-mlp"].replace(epochs=1),
        PRESETS["quick-cnn"],
        max_epochs=1,
    ),
)
# fmt: on
CHALLENGES = {challenge.name: challenge for challenge in _ALL}
