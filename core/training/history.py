"""Plan and record a run's history: its metrics at fixed steps, and whether it has diverged."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..common.arrays import Array
from ..data.sampling import sample_stratified
from ..models.evaluation import INFINITE_LOSS, compute_metrics
from ..models.metadata import HistoryEntry, Metrics
from ..nn.losses import LOSSES
from ..nn.network import Network
from ..recipes.recipe import Recipe
from .batch_statistics import StatisticsEstimator, copy_statistics
from .early_stopping import find_best_entry_index, is_epoch_end
from .evaluator import Evaluator
from .task import Task

FIRST_ENTRY_AFTER_IMAGES = 8000
INITIAL_EVALUATION_IMAGES = 200  # Enough to show chance accuracy without delaying the start.
# Training images from which batch norm's statistics are re-estimated. More gain under 0.1 point.
HISTORY_STATISTICS_IMAGES, FINAL_STATISTICS_IMAGES = 128, 1024
DIVERGED_LOSS = 1e4  # The loss at chance level is about 2.3.


def compute_history_schedule(recipe: Recipe, train_size: int) -> tuple[list[int], int]:
    """Return the steps that add a history entry, and the size of the validation subset.

    The subset is fixed, and small enough that its evaluation overhead is negligible.
    """
    step_count = recipe.epochs * math.ceil(train_size / recipe.batch_size)
    entry_count = min(max(20, 2 * recipe.epochs), 100, step_count)
    images_per_entry = recipe.epochs * train_size // entry_count
    subset_size = max(200, min(images_per_entry // 5, 500), min(images_per_entry // 8, 3000))
    if recipe.early_stopping_epochs:  # Each epoch must end with an entry.
        entry_count = min(math.ceil(20 / recipe.epochs) * recipe.epochs, step_count)
    even_steps = [
        math.ceil(index * step_count / entry_count) for index in range(1, entry_count + 1)
    ]
    # Add geometrically spaced entries at the start, where the loss changes fastest.
    early_steps, early_step = [], math.ceil(FIRST_ENTRY_AFTER_IMAGES / recipe.batch_size)
    while early_step < 0.7 * even_steps[0]:
        early_steps.append(early_step)
        early_step = math.ceil(1.6 * early_step)
    return early_steps + even_steps, subset_size


class HistoryRecorder:
    """Evaluates the trainable layers for each entry, and keeps copies of their weights."""

    def __init__(self, task: Task, evaluator: Evaluator) -> None:
        self._task, self._network, self._evaluator = task, evaluator.network, evaluator
        self._loss = LOSSES[task.recipe.loss]
        self._statistics = StatisticsEstimator(task, self._network, evaluator.extractor)
        self.entry_steps, subset_size = compute_history_schedule(task.recipe, task.epoch_size)
        self.validation_subset = task.validation[
            sample_stratified(task.validation.labels, subset_size)
        ]
        self.entries: list[HistoryEntry] = []
        # The training outputs and labels since the last entry.
        self.recent_outputs: list[tuple[Array, Array]] = []
        self.last_finite_weights = copy_tensors(self._network)
        self.best_weights = copy_tensors(self._network) if task.recipe.early_stopping_epochs else {}

    @property
    def best_entry_index(self) -> int | None:
        """The history index of the best epoch, or None without early stopping or a full epoch."""
        return find_best_entry_index(self.entries) if self.best_weights else None

    @property
    def should_stop_early(self) -> bool:
        if (index := self.best_entry_index) is None:
            return False
        epoch_count = self.entries[-1].epoch - self.entries[index].epoch
        return epoch_count >= self._task.recipe.early_stopping_epochs

    @property
    def next_entry_step(self) -> int:
        return self.entry_steps[len(self.entries) - 1]

    def record_initial_entry(self, learning_rate: float) -> HistoryEntry | None:
        """Evaluate the network before the first step, and record the first history entry."""
        examples = self._task.train[:INITIAL_EVALUATION_IMAGES]
        self.recent_outputs = [(self._evaluator.compute_outputs(examples), examples.labels)]
        return self.record_entry(0.0, learning_rate)

    def record_entry(self, epoch: float, learning_rate: float) -> HistoryEntry | None:
        """Append an entry. On divergence, restore the last finite weights and return None."""
        train = compute_metrics(*self.concatenate_recent_outputs(), self._loss)
        self.recent_outputs = []
        validation = self._evaluate_validation(epoch)
        latest = validation or self._evaluator.evaluate_examples(self._task.train[:16])
        tensors = copy_tensors(self._network)
        is_finite = all(np.isfinite(array).all() for array in tensors.values())
        max_loss = max(train.loss, (latest or train).loss)
        if self.entries and (not is_finite or max_loss >= self._compute_divergence_threshold()):
            self._network.load(self.last_finite_weights)
            return None
        self.last_finite_weights = tensors
        self.entries.append(
            HistoryEntry(epoch=epoch, rate=learning_rate, train=train, validation=validation)
        )
        if self.best_entry_index == len(self.entries) - 1:
            self.best_weights = copy_tensors(self._network)
        return self.entries[-1]

    def record_final_validation(self, evaluator: Evaluator, has_trained: bool) -> None:
        """Evaluate the final weights on the full validation set, and record the metrics.

        The best weights, if any, are loaded first, and batch norm statistics are re-estimated. The
        metrics replace those of the history entry for these weights.
        """
        if index := self.best_entry_index:
            self._network.load(self.best_weights)
        if has_trained:
            self._statistics.estimate_statistics(FINAL_STATISTICS_IMAGES)
        validation = evaluator.evaluate_examples(self._task.validation, self._task.data.classes)
        index = index or -1
        self.entries[index] = self.entries[index].model_copy(update={"validation": validation})

    @contextmanager
    def use_current_statistics(
        self, image_count: int = HISTORY_STATISTICS_IMAGES
    ) -> Iterator[None]:
        """Re-estimate batch norm statistics for the current weights, and restore them on exit."""
        running_statistics = copy_statistics(self._network)
        self._statistics.estimate_statistics(image_count)
        yield
        self._network.load(running_statistics)  # A batch of one example trains with them.

    def concatenate_recent_outputs(self) -> tuple[Array, Array]:
        """Return the (classes, N) outputs and the (N,) labels since the last entry."""
        outputs, labels = (
            np.concatenate(x, axis=-1) for x in zip(*self.recent_outputs, strict=True)
        )
        # safetensors writes a non-contiguous array in the wrong order.
        return np.ascontiguousarray(outputs), labels

    def _evaluate_validation(self, epoch: float) -> Metrics | None:
        """Evaluate the validation subset, with batch norm's statistics re-estimated."""
        examples, image_count = self.validation_subset, HISTORY_STATISTICS_IMAGES
        if not (self.entries and examples):
            return self._evaluator.evaluate_examples(examples[:INITIAL_EVALUATION_IMAGES])
        if self.best_weights and is_epoch_end(epoch):  # Exactly as the final model would be.
            examples, image_count = self._task.validation, FINAL_STATISTICS_IMAGES
        with self.use_current_statistics(image_count):
            return self._evaluator.evaluate_examples(examples)

    def _compute_divergence_threshold(self) -> float:
        # A poor initialisation can also give a huge loss, which is not divergence.
        return min(max(DIVERGED_LOSS, 100 * self.entries[0].train.loss), INFINITE_LOSS)


def copy_tensors(network: Network) -> dict[str, Array]:
    """Return a copy of all parameters and statistics, keyed by name for `Network.load`."""
    return {name: array.copy() for name, array in network.tensors().items()}
