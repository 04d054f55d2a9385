"""Snapshots of a network during training, recorded only while the Train page is watched."""

import time
from functools import cached_property, partial

import numpy as np

from ..common.arrays import Array
from ..models.features import has_hidden_weights
from ..nn.fast.tuning import configure_numpy
from ..nn.layer import Settings
from ..nn.losses import one_hot
from ..nn.stack import count_layers
from ..training.trainer import Trainer
from .diagram.frames import Diagram
from .diagram.gradients import compute_gradient_norms
from .diagram.packing import Packed
from .snapshot_embedding import (
    align_flattened_positions,
    compute_activations,
    project_activations,
)
from .sprites import SpriteSheet, build_sprite_sheet

MAX_EMBEDDED_IMAGES = 1000  # Images in the embedding plot.
GRADIENT_IMAGE_COUNT = 8
MAX_OVERHEAD_FRACTION = 0.06  # The fraction that snapshots may add to a run's time.
MIN_COST_SECONDS = 0.004  # Some systems' CPU clocks are too coarse to measure less.
SPACING_EXPONENT = 3  # Snapshots are evenly spaced in this root of the completed fraction.
MIN_SNAPSHOTS, MAX_SNAPSHOTS = 3, 24  # Snapshots in a replay.
MAX_REPLAY_BYTES = 2_000_000  # A replay stays in the server's memory.
MAX_FRAME_BYTES = MAX_REPLAY_BYTES // MIN_SNAPSHOTS  # A larger frame omits its arithmetic.
MAX_INTERVAL_SECONDS = 3  # A long run gets more snapshots than its replay keeps.


class Scene(Settings):
    """The constant part of a preview: the network diagram and the embedding plot's images."""

    id: str
    packed: Packed  # With `frozenFrame`, the steps that every snapshot's frame omits.
    classes: tuple[str, ...]
    layer_title: str  # Of the embedded layer.
    labels: list[int]
    are_held_out: bool  # Without a validation set, they are training images.
    sheet: SpriteSheet


class Snapshot(Settings):
    done: float  # The completed fraction of the run.
    epoch: float
    frame: Packed
    positions: list[int]  # Each image's x and y.
    explained_variance: float
    predictions: list[int]


class Preview(Settings):
    """A run's snapshots. The server sends an empty one, and the worker returns the new ones."""

    due: float = 0  # The completed fraction at which the next snapshot is due.
    has_scene: bool = False
    scene: Scene | None = None
    snapshots: tuple[Snapshot, ...] = ()

    def to_request(self) -> Preview:
        """Return a preview without scene or snapshots, to send to a worker."""
        return Preview(due=self.due, has_scene=bool(self.scene))

    def merge_snapshots(self, newer: Preview) -> Preview:
        """Append the snapshots of `newer`, evicting the most closely spaced if over the limits.

        Each is aligned to its predecessor here, so a worker needs no state from earlier slices.
        """
        snapshots = list(self.snapshots)
        for snapshot in newer.snapshots:
            if snapshots:
                aligned = align_flattened_positions(snapshot.positions, snapshots[-1].positions)
                snapshot = snapshot.model_copy(update={"positions": aligned})
            snapshots = [*(x for x in snapshots if x.done != snapshot.done), snapshot]
        while len(snapshots) > MIN_SNAPSHOTS and (
            len(snapshots) > MAX_SNAPSHOTS
            or sum(len(snapshot.frame["numbers"]) for snapshot in snapshots) > MAX_REPLAY_BYTES
        ):
            positions = np.array([snapshot.done for snapshot in snapshots]) ** (
                1 / SPACING_EXPONENT
            )
            del snapshots[1 + int(np.argmin(positions[2:] - positions[:-2]))]
        return Preview(due=newer.due, scene=self.scene or newer.scene, snapshots=tuple(snapshots))


class SnapshotRecorder:
    """Records the snapshots of one slice. `estimate` is the whole run's duration in seconds."""

    def __init__(self, trainer: Trainer, request: Preview, estimate: float) -> None:
        self.trainer, self.request, self.estimate = trainer, request, estimate
        self.due, self.snapshots = request.due, list[Snapshot]()
        self.examples = (trainer.validation or trainer.train)[:MAX_EMBEDDED_IMAGES]

    @cached_property
    def first_trainable_step(self) -> int:
        """The diagram has a step for the input, and one for each layer, nested or not."""
        trainer = self.trainer
        return 1 + count_layers(trainer.network.layers[: trainer.recipe.frozen_layer_count])

    @cached_property
    def diagram(self) -> Diagram:
        return Diagram(self.trainer.network, self.trainer.task.data.classes, self.trainer.loss)

    def record_snapshot_if_due(self) -> None:
        """Record a snapshot if its scheduled progress is reached, or if the run has ended."""
        trainer, started = self.trainer, time.thread_time()
        progress = trainer.images_done / trainer.images_total
        if progress >= self.due or trainer.outcome:
            with trainer.use_current_statistics():
                self.snapshots.append(self._capture_snapshot(progress))
            # CPU time, like the estimate, so that server load does not reduce the snapshot count.
            cost = max(time.thread_time() - started, MIN_COST_SECONDS)
            self.due = schedule_next_snapshot(progress, cost, self.estimate)

    def build_preview(self) -> Preview:
        """Return the recorded snapshots, with the scene if the server lacks it."""
        scene = None if self.request.has_scene else self._build_scene()
        return Preview(due=self.due, scene=scene, snapshots=tuple(self.snapshots))

    def _capture_snapshot(self, progress: float) -> Snapshot:
        """Capture the network diagram, and the examples' embeddings and predictions."""
        trainer = self.trainer
        with configure_numpy():
            batches = trainer.evaluator.iter_feature_batches(self.examples)
            activations, predictions = compute_activations(trainer.trainable, batches)
            positions, explained_variance = project_activations(activations)
            frame = self._compute_frame()
        return Snapshot(
            done=progress,
            epoch=trainer.epoch,
            frame=frame,
            positions=positions,
            explained_variance=explained_variance,
            predictions=predictions.tolist(),
        )

    def _compute_frame(self) -> Packed:
        """Compute the first example's frame, without the frozen steps."""
        network, image = self.trainer.network, self._get_first_image()
        compute_frame = partial(
            self.diagram.compute_frame,
            network,
            image,
            gradients=self._compute_gradient_norms(),
            values=self.diagram.trace_values(network, image),
            first_step=self.first_trainable_step if self.trainer.recipe.frozen_layer_count else 0,
        )
        frame = compute_frame().packed
        if len(frame["numbers"]) > MAX_FRAME_BYTES:
            frame = compute_frame(sums=False, opened=range(len(self.diagram.steps))).packed
        return frame

    def _get_first_image(self) -> Array:
        return self.trainer.extractor.resize_images(self.examples.images[:1])[0]

    def _compute_gradient_norms(self) -> list[float]:
        """Return the norm of the loss gradient at each step's output, averaged over images."""
        trainer = self.trainer
        batch = self.examples[: min(GRADIENT_IMAGE_COUNT, trainer.evaluator.batch_size)]
        targets = one_hot(batch.labels, len(trainer.task.data.classes))
        return compute_gradient_norms(
            self.diagram.steps,
            trainer.network,
            self.first_trainable_step,
            trainer.extractor.load_features(batch),
            lambda y: trainer.loss.gradient(y, targets),
        )

    def _build_scene(self) -> Scene:
        trainer, packed = self.trainer, self.diagram.packed
        if trainer.recipe.frozen_layer_count:
            frame = self.diagram.compute_frame(
                trainer.network, self._get_first_image(), gradients=[]
            )
            packed = packed | {"frozenFrame": frame.packed}
        return Scene(
            id=self.diagram.id,
            packed=packed,
            classes=trainer.task.data.classes,
            layer_title="last hidden layer"
            if has_hidden_weights(trainer.trainable)
            else "output layer",
            labels=self.examples.labels.tolist(),
            are_held_out=bool(trainer.validation),
            sheet=build_sprite_sheet(self.examples.images),
        )


def schedule_next_snapshot(progress: float, cost_seconds: float, run_seconds: float) -> float:
    """Return the completed fraction at which the next snapshot is due.

    Snapshots are as frequent as the overhead budget allows, and densest at the start of the run,
    where the network changes most.
    """
    count = min(
        max(MAX_OVERHEAD_FRACTION * run_seconds / cost_seconds, MIN_SNAPSHOTS), MAX_SNAPSHOTS
    )
    interval_seconds = max(
        MAX_INTERVAL_SECONDS, SPACING_EXPONENT * cost_seconds / MAX_OVERHEAD_FRACTION
    )
    return min(
        (progress ** (1 / SPACING_EXPONENT) + 1 / count) ** SPACING_EXPONENT,
        progress + interval_seconds / run_seconds,
    )
