"""Estimate training time, from operation counts or by timing a few real steps."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..common.arrays import Shape
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..models.evaluation import Predictor
from ..nn.fast.memory import BYTES_PER_ELEMENT
from ..nn.fast.tuning import configure_numpy
from ..nn.layer import Settings
from ..nn.stack import count_layers, infer_shapes, iter_plans
from ..recipes.recipe import Recipe
from .batch_statistics import has_batch_norm
from .early_stopping import check_early_stopping
from .fine_tuning import compute_replay_count
from .history import FINAL_STATISTICS_IMAGES, HISTORY_STATISTICS_IMAGES, compute_history_schedule
from .task import Task, compute_epoch_indices
from .trainer import Trainer

START_UP_SECONDS = 0.1
PROBE_SECONDS = 0.04
MAX_PROBE_MACS = 1_000_000_000  # A larger batch is timed in part.
TYPICAL_TO_BEST_RATIO = 1.05
# Training costs on a typical core: per multiply-accumulate and layer output of each image, and per
# parameter and layer of each step. Evaluation costs a third of the first two: the forward pass.
MAC_SECONDS, OUTPUT_SECONDS = 4e-11, 1.5e-9
PARAMETER_SECONDS, LAYER_SECONDS = 2e-9, 2e-5


class Timing(NamedTuple):
    """Seconds per image, for training and for evaluation."""

    training: float
    evaluation: float


class Probe(Settings):
    """The settings that affect speed, so that most recipe edits reuse a cached timing."""

    recipe: Recipe
    shape: Shape

    def estimate_timing(self) -> Timing:
        """Estimate the timing from operation counts, without running the network."""
        plans = infer_shapes(self.recipe.layers, self.shape)
        frozen_count = self.recipe.frozen_layer_count
        frozen_seconds, trainable_seconds = (
            sum(MAC_SECONDS * plan.mac_count for plan in part)
            + sum(OUTPUT_SECONDS * math.prod(plan.output_shape) for plan in iter_plans(part))
            for part in (plans[:frozen_count], plans[frozen_count:])
        )
        step_seconds = sum(PARAMETER_SECONDS * p.parameter_count for p in plans[frozen_count:])
        step_seconds += LAYER_SECONDS * count_layers(self.recipe.layers[frozen_count:])
        training_seconds = trainable_seconds + step_seconds / self.recipe.batch_size
        if self.recipe.augmentation.is_enabled:
            training_seconds += frozen_seconds / 3
        return Timing(training_seconds, (frozen_seconds + trainable_seconds) / 3)

    def measure_timing(self) -> Timing:
        """Time the network on random images. Call this in a worker, never in the server."""
        recipe, count = self.recipe, max(self.recipe.batch_size, 256)
        (class_count,) = infer_shapes(recipe.layers, self.shape)[-1].output_shape
        images = np.random.default_rng(0).integers(256, size=(count, *self.shape), dtype=np.uint8)
        noise = Examples.from_arrays(images, np.arange(count) % class_count)
        data = Dataset("", ("",) * class_count, "digit", 0, noise, noise)
        with configure_numpy():
            trainer = Trainer(Task.from_recipe(recipe, data))
            predictor = Predictor(trainer.network)
            steps = min(trainer.block_steps, max(64 // recipe.batch_size, 1))
            block, batch = noise[: steps * recipe.batch_size], images[: predictor.batch_size]
            training = _measure_best_time(lambda: trainer.train_block(block)) / len(block)
            evaluation = _measure_best_time(lambda: predictor.compute_outputs(batch), 0.25)
            evaluation /= len(batch)
        return Timing(TYPICAL_TO_BEST_RATIO * training, TYPICAL_TO_BEST_RATIO * evaluation)


class Workload(Settings):
    """The number of images that a run trains on and evaluates, and its network's probe."""

    probe: Probe
    trained: int
    scored: int

    @classmethod
    def from_recipe(cls, recipe: Recipe, data: Dataset, shape: Shape, has_replay: bool) -> Workload:
        """Count the images that `recipe` trains on and evaluates for this dataset."""
        examples, *held_out = data.get_splits(*recipe.sizes)
        train = len(compute_epoch_indices(examples, data)[0])
        validation, test = map(len, held_out)
        epoch_size = train + (compute_replay_count(recipe, shape, train) if has_replay else 0)
        check_early_stopping(recipe, validation)
        plans = infer_shapes(recipe.layers, shape)
        mac_count = sum(plan.mac_count for plan in plans)
        max_batch_size = max(MAX_PROBE_MACS // mac_count, 16)
        probe_recipe = Recipe(
            layers=recipe.layers,
            loss=recipe.loss,
            optimiser=recipe.optimiser,
            weight_decay=recipe.weight_decay and 1e-6,
            augmentation=recipe.augmentation,
            frozen_layer_count=recipe.frozen_layer_count,
            batch_size=min(recipe.batch_size, epoch_size, max_batch_size // 16 * 16),
            rate=1e-6,
        )
        history_steps, subset_size = compute_history_schedule(recipe, epoch_size)
        scored = len(history_steps) * min(subset_size, validation) + validation + test
        if has_batch_norm(recipe.layers):
            scored += (
                len(history_steps) * min(HISTORY_STATISTICS_IMAGES, epoch_size) * bool(validation)
            )
            scored += min(FINAL_STATISTICS_IMAGES, epoch_size)
        if recipe.early_stopping_epochs:
            statistics_count = min(FINAL_STATISTICS_IMAGES, epoch_size)
            scored += recipe.epochs * (
                validation + statistics_count * has_batch_norm(recipe.layers)
            )
        trained = recipe.epochs * epoch_size
        if recipe.frozen_layer_count:
            # The probe's training time includes the frozen layers only if it augments.
            uncached = 0 if recipe.augmentation.is_enabled else trained
            feature_shape = plans[recipe.frozen_layer_count].input_shape
            cached = validation + test + (epoch_size if uncached else 0)
            cache_bytes = BYTES_PER_ELEMENT * cached * math.prod(feature_shape)
            fits = cache_bytes <= recipe.compute_cache_budget(shape)
            scored = cached if fits else scored + uncached
        return cls(probe=Probe(recipe=probe_recipe, shape=shape), trained=trained, scored=scored)

    def estimate_seconds(self, timing: Timing | None = None) -> float:
        """Estimate the run's duration on one core, including the final evaluation."""
        timing = timing or self.probe.estimate_timing()
        return START_UP_SECONDS + self.trained * timing.training + self.scored * timing.evaluation


def _measure_best_time(function: Callable[[], object], budget_fraction: float = 1) -> float:
    """Return the minimum duration of `function`, run for `budget_fraction` of PROBE_SECONDS.

    Under CPU contention every call is preempted, and only the thread CPU clock excludes that
    time. That clock can have a low resolution, so it is averaged over all calls.
    """
    function()  # A warm-up call, which allocates the buffers.
    times: list[float] = []
    cpu_start, cpu_seconds = time.thread_time(), 0.0
    while cpu_seconds < budget_fraction * PROBE_SECONDS:
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
        cpu_seconds = time.thread_time() - cpu_start
    return min(*times, cpu_seconds / len(times))
