"""The training loop. Each iteration of a Trainer runs one block of steps and reports progress.

Between blocks, its whole state is a Checkpoint, from which any other Trainer of the same task
continues to identical weights.
"""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..data.examples import Examples
from ..models.metadata import HistoryEntry, Metrics, Outcome
from ..nn.fast.data_parallel import DataParallel
from ..nn.fast.optimisers import OPTIMISERS
from ..nn.fast.tuning import configure_numpy
from ..nn.losses import LOSSES, one_hot
from ..nn.network import Network
from ..nn.passes import step
from .checkpoint import Checkpoint, RunOrigin, TrainerState
from .data_loader import DataLoader
from .evaluator import Evaluator
from .features import FeatureExtractor
from .history import HistoryRecorder
from .learning_rate import LearningRateScheduler
from .task import Task

# Progress is reported after each block of steps, which is short enough for Stop to feel instant.
MAX_BLOCK_PIXELS = 400_000
MAX_BLOCK_MACS = 1_000_000_000


class TrainingProgress(NamedTuple):
    images_done: int
    images_total: int
    history_entry: HistoryEntry | None  # Set if this block added a history entry.


class Trainer:
    """An iterator that trains the network of `task`, one block of steps per iteration."""

    def __init__(self, task: Task, cores: int = 1) -> None:
        self.task, recipe = task, task.recipe
        self.recipe, self.loss = recipe, LOSSES[recipe.loss]
        self.train, self.validation = task.train, task.validation
        weights_rng, data_rng = np.random.default_rng(recipe.seed).spawn(2)
        self.network = task.build_initial_network(weights_rng)
        # It shares the network's weights. Steps, checkpoints and evaluation involve nothing else.
        self.trainable = self.network.get_subnetwork(recipe.frozen_layer_count)
        self.extractor = FeatureExtractor(task, self.network)
        self.evaluator = Evaluator(self.trainable, self.extractor, self.loss, cores)
        self._optimiser = OPTIMISERS[recipe.optimiser](
            self.trainable.weights, recipe.momentum, recipe.weight_decay
        )

        self.images_total = recipe.epochs * task.epoch_size
        self._passes = DataParallel(
            self.trainable, recipe.seed, recipe.batch_size, self.images_total, cores
        )
        self._loader = DataLoader(task, self.extractor, data_rng)
        self._recorder = HistoryRecorder(task, self.evaluator)
        self.validation_subset = self._recorder.validation_subset
        self.steps_total = self._recorder.entry_steps[-1]
        self._scheduler = LearningRateScheduler(recipe, self.steps_total)
        block_size = min(
            MAX_BLOCK_PIXELS // math.prod(task.input_shape),
            MAX_BLOCK_MACS // self.network.mac_count,
        )
        self.block_steps = max(block_size // recipe.batch_size, 1)
        self.images_done = self.steps_done = 0
        self.step_seconds = self.seconds = 0.0
        self.outcome: Outcome | None = None  # None while training.
        self._is_finalised = False

    def __iter__(self) -> Iterator[TrainingProgress]:
        return self

    def __next__(self) -> TrainingProgress:
        if self.outcome:
            raise StopIteration
        started = time.perf_counter()
        with configure_numpy():
            if self.history:
                entry = self._train_next_block()
            else:
                entry = self._recorder.record_initial_entry(
                    self._scheduler.compute_learning_rate(0)
                )
        self.seconds += time.perf_counter() - started
        return TrainingProgress(self.images_done, self.images_total, entry)

    @cached_property
    def _origin(self) -> RunOrigin:
        return RunOrigin.from_task(self.task)

    @property
    def best_epoch(self) -> int | None:
        """The epoch selected by early stopping, or None if it is disabled or no epoch has ended."""
        index = self._recorder.best_entry_index
        return round(self.history[index].epoch) if index else None

    @property
    def epoch(self) -> float:
        return self.images_done / self.task.epoch_size

    @property
    def history(self) -> list[HistoryEntry]:
        return self._recorder.entries

    @property
    def learning_rate(self) -> float:
        return self._scheduler.base_rate

    @property
    def rate_changes(self) -> list[tuple[float, float]]:
        return self._scheduler.changes

    def set_learning_rate(self, learning_rate: float) -> None:
        """Override the base learning rate for subsequent steps. The schedule still scales it."""
        self._scheduler.set_base_rate(learning_rate, self.epoch)

    def stop(self, outcome: Outcome = "stopped") -> Outcome:
        """Stop training and update the history. Return the existing outcome, or else `outcome`."""
        if not self.history:
            next(self)
        if self._recorder.recent_outputs:
            self._record_history_entry()
        self._passes.close()
        self.outcome = self.outcome or outcome
        return self.outcome

    def finalise(self, evaluator: Evaluator | None = None) -> Metrics | None:
        """Stop training, load the final weights and statistics, and return validation metrics.

        The metrics cover the full validation set, and are also recorded in the history. Save any
        checkpoint before this call.
        """
        self.stop()
        if not self._is_finalised:
            started, evaluator = time.perf_counter(), evaluator or self.evaluator
            self._recorder.record_final_validation(evaluator, self.steps_done > 0)
            self.seconds += time.perf_counter() - started
            self._is_finalised = True
        return self.history[self._recorder.best_entry_index or -1].validation

    def use_current_statistics(self) -> AbstractContextManager[None]:
        """Return a context manager that re-estimates batch norm statistics, as for validation."""
        if self._is_finalised or not self.steps_done:
            return nullcontext()
        return self._recorder.use_current_statistics()

    def has_final_weights(self, network: Network) -> bool:
        """Return whether the parameters of `network` equal those that `finalise` would select."""
        if network.layers != self.network.layers:
            return False
        tensors = self._recorder.best_weights if self.best_epoch else self.trainable.tensors()
        saved = network.get_subnetwork(self.recipe.frozen_layer_count).parameters
        return all(
            np.array_equal(array, tensors[f"{index}.{name}"])
            for index, parameters in enumerate(saved)
            for name, array in parameters.items()
        )

    def create_checkpoint(self) -> Checkpoint:
        """Return a copy of the trainer's complete state."""
        state = TrainerState(
            origin=self._origin,
            steps_done=self.steps_done,
            images_done=self.images_done,
            images_total=self.images_total,
            seconds=self.seconds,
            step_seconds=self.step_seconds,
            curve=tuple(self.history),
            rate_changes=tuple(self.rate_changes),
            outcome=self.outcome,
            rng=self._loader.rng_state,
            shuffle_rng=self._loader.shuffle_state,
        )
        arrays = {name: array.copy() for name, array in self._get_state_arrays().items()}
        if self._recorder.recent_outputs:
            outputs, labels = self._recorder.concatenate_recent_outputs()
            arrays |= {"recent.outputs": outputs, "recent.labels": labels}
        return Checkpoint(state, arrays)

    def restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Load `checkpoint`. Raise LabError if it belongs to a different task."""
        state, saved_arrays = checkpoint.state, checkpoint.arrays
        state.origin.require_matching_origin(self._origin)
        for name, array in self._get_state_arrays().items():
            array[...] = saved_arrays[name]
        self._optimiser.steps = self.steps_done = state.steps_done
        self.images_done, self.outcome = state.images_done, state.outcome
        self.seconds, self.step_seconds = state.seconds, state.step_seconds
        self._recorder.entries = list(state.curve)
        self._scheduler.changes = list(state.rate_changes)
        self._is_finalised = False
        has_recent = "recent.outputs" in saved_arrays
        self._recorder.recent_outputs = (
            [(saved_arrays["recent.outputs"], saved_arrays["recent.labels"])] if has_recent else []
        )
        self._loader.restore_state(state.rng, state.shuffle_rng)

    def _get_state_arrays(self) -> dict[str, Array]:
        """Return references to the arrays that a checkpoint stores, keyed by tensor name."""
        moments = {name: getattr(self._optimiser, name) for name in self._optimiser.state_names}
        groups = {
            "network": self.trainable.tensors(),
            "sound": self._recorder.last_finite_weights,
            "best": self._recorder.best_weights,
            "optimiser": moments,
        }
        return {f"{group}.{name}": x for group in groups for name, x in groups[group].items()}

    def _train_next_block(self) -> HistoryEntry | None:
        """Train one block of steps. Return the history entry that it added, if any."""
        next_entry_step = self._recorder.next_entry_step
        block_size = (
            min(self.block_steps, next_entry_step - self.steps_done) * self.recipe.batch_size
        )
        started = time.perf_counter()
        is_finite = self.train_block(self._loader.load_block(self.images_done, block_size))
        self.step_seconds += time.perf_counter() - started
        entry = (
            self._record_history_entry()
            if self.steps_done == next_entry_step or not is_finite
            else None
        )
        if self.steps_done == self.steps_total or (entry and self._recorder.should_stop_early):
            self.outcome = self.outcome or "finished"
        return entry

    def train_block(self, block: Examples) -> bool:
        """Run one optimiser step per batch of `block`. Return whether all outputs are finite."""
        recipe, class_count = self.recipe, len(self.task.data.classes)
        x = self._loader.compute_inputs(block, int(self.epoch))
        targets = one_hot(block.labels, class_count, recipe.label_smoothing)
        outputs = np.empty_like(targets)
        self._passes.reseed(recipe.seed, self.steps_done)
        for start in range(0, len(block), recipe.batch_size):
            batch = slice(start, start + recipe.batch_size)
            learning_rate = self._scheduler.compute_learning_rate(self.steps_done)
            outputs[:, batch] = step(
                self._passes,
                self.loss,
                self._optimiser,
                x[..., batch],
                targets[:, batch],
                learning_rate,
            )
            self.steps_done += 1
        self.images_done += len(block)
        self._recorder.recent_outputs.append((outputs, block.labels))
        return bool(np.isfinite(outputs).all())

    def _record_history_entry(self) -> HistoryEntry | None:
        """Append a history entry or, on divergence, end the run."""
        learning_rate = self._scheduler.compute_learning_rate(self.steps_done)
        entry = self._recorder.record_entry(self.epoch, learning_rate)
        if not entry:
            self.outcome = "diverged"
        return entry
