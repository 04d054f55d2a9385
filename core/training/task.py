"""A training task: a run's recipe, its base model, and its exact examples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise, starmap
from operator import add

import numpy as np

from ..common.arrays import Array, Shape
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.mnist import load_mnist
from ..data.sampling import compute_class_repeats
from ..data.training_hashes import TrainingSetHashes
from ..models.metadata import Head, Sampling
from ..models.model import Model
from ..nn.network import Network
from ..recipes.recipe import Recipe
from . import fine_tuning
from .early_stopping import check_early_stopping
from .head import select_model_head
from .transfer import accepts_any_input_size
from .whitening import initialise_whitening

CUSTOM_EXAMPLE_FRACTION = 0.1  # Custom drawings mixed with MNIST are oversampled to this.
MAX_REPLAY_EXAMPLES = 20_000  # Per earlier dataset. More costs memory and does not help.
MIN_RELIABLE_TEST_SIZE = 20  # With fewer test images, one error costs over five points.
MAX_LISTED_CLASSES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    recipe: Recipe
    # In the network's classes. Its images have `input_shape`, or are enlarged a batch at a time.
    data: Dataset
    input_shape: Shape
    fingerprint: str
    train: Examples  # Every example that an epoch can contain.
    validation: Examples  # Neither this nor `test` has an image that any phase trains on.
    test: Examples
    epoch_indices: Array  # Indices into `train`. Oversampled ones are repeated.
    trained_hashes: TrainingSetHashes  # What earlier phases trained on.
    notes: tuple[str, ...]
    base: Model | None = None
    replay_ranges: tuple[range, ...] = ()  # For each earlier dataset, its indices in `train`.
    replay_count: int = 0  # Examples per epoch from each earlier dataset.
    original_test: Examples | None = None  # Of the data that the base first learned from.
    head: Head = "extend"  # It matters only with a base.
    oversampled_labels: tuple[int, ...] = ()

    @classmethod
    def from_recipe(
        cls,
        recipe: Recipe,
        data: Dataset,
        base: Model | None = None,
        previous_datasets: Sequence[Dataset] = (),
        head: Head | None = None,
        sampling: Sampling = "balanced",
    ) -> Task:
        """Build a task that trains `recipe` on `data`. A `head` of None is inferred from `data`.

        `previous_datasets` are the available training datasets of `base`, in addition to MNIST.
        """
        head = select_model_head(base, data, head).head if base else "extend"
        fingerprint, trained_hashes = data.fingerprint, TrainingSetHashes()
        shape = data.shape
        if base:
            trained_hashes = fine_tuning.collect_training_hashes(base, data, previous_datasets)
            recipe, shape, _ = fine_tuning.adapt_recipe_to_base(base.card, recipe, data, head)
            is_enlarged = accepts_any_input_size(base.card) and math.prod(shape) >= math.prod(
                data.shape
            )
            if head == "extend":
                is_continued = base.card.preparation == data.preparation and all(
                    phase.fingerprint == fingerprint for phase in base.card.head_phases
                )
                data_shape = data.shape if is_enlarged and is_continued else shape
                data = data.preprocess_for(base.card.preparation, data_shape, base.card.classes)
            elif not is_enlarged:
                data = data.conform_to(shape, ())
        recipe.check_trainable(shape, len(data.classes))
        train, validation, test = split_dataset_for_run(recipe, data, trained_hashes)
        check_early_stopping(recipe, len(validation))
        epoch_indices, class_repeats = compute_epoch_indices(train, data, sampling)
        held_out_count = sum(map(len, data.get_splits(*recipe.sizes)[1:]))
        duplicate_count = held_out_count - len(validation) - len(test)
        notes = _describe_test_set(recipe, data, duplicate_count, len(test))
        notes += describe_class_coverage(data.classes, train, test, class_repeats)
        task = cls(
            recipe=recipe,
            data=data,
            input_shape=shape,
            fingerprint=fingerprint,
            train=train,
            validation=validation,
            test=test,
            epoch_indices=epoch_indices,
            trained_hashes=trained_hashes,
            notes=notes,
            base=base,
            head=head,
            oversampled_labels=tuple(np.flatnonzero(class_repeats > 1).tolist()),
        )
        return task._add_replay_data(base, previous_datasets) if base and head == "extend" else task

    @property
    def sampling(self) -> Sampling:
        return "balanced" if self.oversampled_labels else "uniform"

    @property
    def epoch_size(self) -> int:
        return len(self.epoch_indices) + len(self.replay_ranges) * self.replay_count

    def sample_epoch_indices(self, rng: np.random.Generator) -> Array:
        """Return one epoch's shuffled indices into `train`, with a new sample of replay data."""
        replay_indices = [
            rng.integers(indices.start, indices.stop, self.replay_count)
            for indices in self.replay_ranges
        ]
        return rng.permutation(np.concatenate([self.epoch_indices, *replay_indices]))

    def build_initial_network(self, rng: np.random.Generator) -> Network:
        """Initialise a network, and copy in the base model's weights if there is one."""
        network = Network(self.recipe.layers, self.input_shape)
        network.initialise(self.recipe.random_initialisation, rng)
        if self.base and self.head == "new":
            fine_tuning.copy_backbone(self.base.network, network)
        elif self.base:
            fine_tuning.copy_and_extend_weights(self.base.network, network)
        elif self.recipe.initialisation == "whitening":
            initialise_whitening(network, self.train.images)
        return network

    def _add_replay_data(self, base: Model, previous_datasets: Sequence[Dataset]) -> Task:
        """Return a copy with replay data from `previous_datasets`, to limit forgetting."""
        has_mnist = bool(self.trained_hashes.mnist) and not _includes_mnist(self.train)
        sources = fine_tuning.select_replay_sources(base, previous_datasets, has_mnist)
        sources = [data for data in sources if data.fingerprint != self.fingerprint]
        replay_count = fine_tuning.compute_replay_count(
            self.recipe, self.input_shape, len(self.epoch_indices)
        )
        max_count = min(self.recipe.epochs * replay_count, MAX_REPLAY_EXAMPLES)
        samples = fine_tuning.sample_replay_examples(
            sources, self.trained_hashes, self.data, max_count
        )
        ends = np.cumsum([len(part) for part in (self.train, *samples)]).tolist()
        original = fine_tuning.find_original_test_set(
            base, previous_datasets, self.fingerprint, self.data
        )
        return replace(
            self,
            train=reduce(add, samples, self.train),
            replay_ranges=tuple(starmap(range, pairwise(ends))),
            replay_count=math.ceil(replay_count / max(len(samples), 1)),
            original_test=original
            and original.exclude_hashes(np.append(self.trained_hashes.keys, self.train.keys)),
        )


def split_dataset_for_run(
    recipe: Recipe, data: Dataset, trained_hashes: TrainingSetHashes
) -> tuple[Examples, Examples, Examples]:
    """Return the run's training, validation and test examples.

    The last two exclude duplicates of the first, and any image in `trained_hashes`.
    """
    train, validation, test = data.get_splits(*recipe.sizes)
    excluded_hashes = np.append(trained_hashes.keys, train.keys)
    return train, validation.exclude_hashes(excluded_hashes), test.exclude_hashes(excluded_hashes)


def _includes_mnist(train: Examples) -> bool:
    """Return whether `train` is a strict superset of MNIST's training images."""
    digits = load_mnist().train
    return len(train) > len(digits) and bool(digits.match_hashes(train.keys).all())


def compute_epoch_indices(
    train: Examples, data: Dataset, sampling: Sampling = "balanced"
) -> tuple[Array, Array]:
    """Return one epoch's indices into `train`, a subset of `data`, and the repeats per class.

    Each example occurs once. Rare classes, and a few custom examples added to MNIST, are
    oversampled.
    """
    repeats = np.ones(len(train), int)
    if _includes_mnist(train) and (is_custom := ~train.match_hashes(load_mnist().pool.keys)).any():
        repeats[is_custom] = math.ceil(CUSTOM_EXAMPLE_FRACTION * len(train) / is_custom.sum())
    class_repeats = compute_class_repeats(np.repeat(train.labels, repeats), data.pool.labels)
    if sampling == "uniform":
        class_repeats[:] = 1
    return np.repeat(np.arange(len(train)), repeats * class_repeats[train.labels]), class_repeats


def describe_class_coverage(
    class_names: Sequence[str], train: Examples, test: Examples, class_repeats: Array
) -> tuple[str, ...]:
    """Return notes that name the oversampled classes, and those without a test image."""
    notes = []
    if oversampled := [f"“{class_names[i]}” ×{x}" for i, x in enumerate(class_repeats) if x > 1]:
        notes.append(
            f"Rare classes are oversampled in each epoch: {_format_class_list(oversampled)}."
        )
    untested = [class_names[label] for label in np.setdiff1d(train.labels, test.labels)]
    if test and untested:
        notes.append(
            f"There is no test image of {'class' if len(untested) == 1 else 'classes'} "
            f"{_format_class_list(untested)}, so the test accuracy says nothing about "
            f"{'it' if len(untested) == 1 else 'them'}."
        )
    return tuple(notes)


def _format_class_list(names: Sequence[str]) -> str:
    """Join `names` with commas, listing at most MAX_LISTED_CLASSES."""
    omitted_count = len(names) - MAX_LISTED_CLASSES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(names[:MAX_LISTED_CLASSES]) + suffix


def _describe_test_set(
    recipe: Recipe, data: Dataset, duplicate_count: int, test_count: int
) -> tuple[str, ...]:
    """Return notes about excluded duplicates, and about an empty or very small test set."""
    notes = []
    if duplicate_count:
        notes.append(
            f"The scores leave out {duplicate_count:,} of the held-out images, "
            "because the model has trained on them, or on copies of them."
        )
    if data.validation_size and not data.test and recipe.test_size != 0:
        notes.append("This dataset has a validation split but no test split to score.")
    elif not test_count and recipe.test_size != 0:
        notes.append(
            "No image is left for a test score: every class is trained on first. "
            "Five new images of a class leave one to test on."
        )
    elif 0 < test_count < MIN_RELIABLE_TEST_SIZE:
        notes.append(f"Only {test_count} images are left to test on, so that score says little.")
    return tuple(notes)
