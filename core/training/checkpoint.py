"""The complete state of an unfinished run, serialised as one safetensors file."""

import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy

from ..common.arrays import Array
from ..common.errors import LabError
from ..models.metadata import Head, HistoryEntry, Outcome, Sampling
from ..nn.layer import Settings
from ..recipes.recipe import Recipe
from .task import Task

MODELS_PER_CHECKPOINT = 5  # The current, last finite and best weights, and Adam's two moments.
CHECKPOINT_SECONDS = 3  # With one slice and some latency, a crash loses under five seconds.
MAX_CHECKPOINT_OVERHEAD = 0.05  # The fraction of a run's time that saving may take.
# The weight checksum of a model that a release shipped, and of the one that now has its name. A
# checkpoint holds every weight unless layers are frozen, so its run can resume with either.
RETRAINED_BASE_CHECKSUMS = {4147953027: 1031119575}  # handwriting-cnn of version 0.2.


class RunOrigin(Settings):
    """The inputs that identify a run. A checkpoint is valid only for the same origin."""

    recipe: Recipe
    data: int  # Checksums: of the training images in order, and of the base model's weights.
    start: int
    # Format 2 has neither, and always trained with these defaults.
    head: Head = "extend"
    sampling: Sampling = "uniform"

    @classmethod
    def from_task(cls, task: Task) -> RunOrigin:
        data = compute_checksum({"keys": task.train.keys, "labels": task.train.labels})
        start = compute_checksum(task.base.network.tensors() if task.base else {})
        return cls(
            recipe=task.recipe, data=data, start=start, head=task.head, sampling=task.sampling
        )

    def require_matching_origin(self, expected: RunOrigin) -> None:
        """Raise LabError, naming the mismatch, if this origin differs from `expected`."""
        successors = {} if self.recipe.frozen_layer_count else RETRAINED_BASE_CHECKSUMS
        if expected.start not in {self.start, successors.get(self.start)}:
            raise LabError("The checkpoint is from a run that started from another model.")
        if self.head != expected.head:
            raise LabError(f"The checkpoint has head={self.head!r}, not {expected.head!r}.")
        if differing := [name for name, x in self.recipe if x != getattr(expected.recipe, name)]:
            raise LabError(
                f"The checkpoint is from another recipe, which differs in {', '.join(differing)}."
            )
        if (self.data, self.sampling) != (expected.data, expected.sampling):
            raise LabError("The checkpoint is from a run on other data.")


class TrainerState(Settings):
    """All of a trainer's state that is not an array."""

    origin: RunOrigin
    steps_done: int
    images_done: int
    images_total: int
    seconds: float
    step_seconds: float
    curve: tuple[HistoryEntry, ...]
    rate_changes: tuple[tuple[float, float], ...]
    outcome: Outcome | None
    # The generator's current state, and its state just before this epoch's shuffle.
    rng: Mapping[str, Any]
    shuffle_rng: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    state: TrainerState
    arrays: dict[str, Array]

    def to_bytes(self) -> bytes:
        """Serialise the arrays, the JSON state and a checksum as safetensors."""
        state = np.frombuffer(self.state.model_dump_json().encode(), np.uint8)
        arrays = self.arrays | {"position": state}
        return safetensors.numpy.save(arrays | {"checksum": np.array([compute_checksum(arrays)])})

    @classmethod
    def from_bytes(cls, content: bytes) -> Checkpoint:
        """Parse a checkpoint. Raise LabError if it is corrupt or from another version."""
        try:
            arrays = safetensors.numpy.load(content)
        except safetensors.SafetensorError, KeyError, TypeError, ValueError:
            raise LabError("The checkpoint is cut short or damaged.") from None
        if not {"checksum", "position"} <= arrays.keys():
            raise LabError("The file is not a Digit Lab checkpoint, or it is damaged.")
        if arrays.pop("checksum").tolist() != [compute_checksum(arrays)]:
            raise LabError("The checkpoint is damaged: its checksum is wrong.")
        try:
            return cls(TrainerState.model_validate_json(arrays.pop("position").tobytes()), arrays)
        except ValueError:
            raise LabError("The checkpoint is from another version of Digit Lab.") from None


def compute_save_deadline(started_at: float) -> float:
    """Return the monotonic time of the next save, after one that began at `started_at`."""
    return started_at + max(
        CHECKPOINT_SECONDS, (time.monotonic() - started_at) / MAX_CHECKPOINT_OVERHEAD
    )


def compute_checksum(arrays: Mapping[str, Array]) -> int:
    """Return a CRC-32 of the arrays' names, dtypes, shapes and contents."""
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total
