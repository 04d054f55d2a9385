"""Train a playground network in short chunks of frames, which the browser plays back.

The server is stateless. Each frame contains the trainer's state, and the browser requests more by
sending one back. Resuming after a rewind or a lost connection therefore needs no special case.
"""

import base64
import zlib
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field, ValidationError

from ...common.arrays import Array
from ...common.errors import LabError
from ...common.limits import limits
from ...nn.fast.tuning import configure_numpy
from ...nn.settings import Settings
from .learning import PlaygroundTrainer
from .points import (
    CUSTOM_POINT_STEPS,
    GENERATORS,
    INPUTS,
    PLANE_EXTENT,
    Points,
    compute_features,
    sample_points,
)
from .setup import EXAMPLES, MAX_LAYERS, MAX_POINTS, MAX_UNITS, Setup

MAX_EPOCHS = limits.playground_epochs
FRAMES_PER_CHUNK, STEPS_PER_CHUNK = 20, 600  # Whichever comes first ends a chunk.
# The browser blends between frames. The playback speed also limits each visitor's load.
FRAME_SECONDS, FIRST_FRAME_SECONDS, STEPS_PER_SECOND = 0.1, 0.3, 300
EPOCHS_PER_SPEEDUP = 100  # Later epochs change less, so a frame then covers more of them.

PLANE_SIDE, TILE_STRIDE, SURFACE_SIDE = 61, 3, 25
# A score is sent as one byte, spaced like sinh from −4 to 4: finest near the boundary, where a
# coarser step would show as a kink. A frame's "unit" scales that to its own largest score.
SCORE_LEVELS = 127 / 4
INITIAL_EXTENT = 3.0  # How far the loss surface extends from zero, until the path leaves it.
ZOOM_WINDOW_FRAMES = 4  # Enough to see both ends of a zigzag.

type Json = dict[str, Any]


class ChunkRequest(Settings):
    setup: Setup
    epoch: int = Field(default=0, ge=0, le=MAX_EPOCHS)
    state: str = Field(default="", max_length=10_000)  # A frame's. Without one, it starts afresh.
    reach: float = Field(default=INITIAL_EXTENT, ge=INITIAL_EXTENT, le=1e6)
    frames: int = Field(default=FRAMES_PER_CHUNK, ge=0, le=FRAMES_PER_CHUNK)
    single_epochs: bool = False

    @classmethod
    def from_message(cls, message: object) -> ChunkRequest:
        """Validate a message from the browser. Raise LabError if it is invalid."""
        try:
            return cls.model_validate(message)
        except ValidationError:
            raise LabError("The playground cannot use these settings. Reload the page.") from None


@lru_cache(maxsize=64)  # A class that follows one link asks for the same chunks.
def compute_chunk(request: ChunkRequest) -> Json:
    """Return the frame that `request` starts from, and the frames that follow it."""
    trainer, extent = PlaygroundTrainer(request.setup), request.reach
    if request.state:
        trainer.restore_state(request.epoch, _decode_state(request.state))
    plane = compute_features(_build_grid(PLANE_EXTENT, PLANE_SIDE), request.setup.inputs)
    frames, heat_maps, steps = list[Json](), list[Array](), 0
    extents: list[float] = []
    with configure_numpy():
        while not trainer.has_diverged:
            extents.append(float(np.abs([*trainer.trajectory, trainer.network.weights[:2]]).max()))
            extent = _update_extent(extent, extents)
            levels, unit = _compute_heat_maps(trainer, plane)
            frames.append(_build_frame(trainer, extent) | {"unit": unit})
            heat_maps.append(levels)
            is_full = len(frames) > request.frames or steps >= STEPS_PER_CHUNK
            if is_full or trainer.epoch == MAX_EPOCHS or not trainer.steps_per_epoch:
                break
            trainer.train(1 if request.single_epochs else _compute_epochs_per_frame(trainer))
            steps += len(trainer.trajectory)
    if not frames:
        raise LabError("These weights are too large. Start the network again.")
    ending = "finished" if trainer.epoch == MAX_EPOCHS else None if trainer.y.size else "empty"
    # Delta-encode the heat maps: the differences are mostly zeros, and compress well.
    deltas = np.diff(heat_maps, axis=0, prepend=np.zeros_like(heat_maps[:1]))
    return {
        "frames": frames,
        "pictures": _encode_base64(zlib.compress(deltas.tobytes(), 1)),
        "ending": "diverged" if trainer.has_diverged else ending,
        "training": _serialise_points(trainer.training),
        "validation": _serialise_points(trainer.validation),
        "regression": trainer.is_regression,
    }


@lru_cache(maxsize=1)
def build_catalogue() -> Json:
    """Return the constant data that the browser needs to render the controls."""
    rng, tile = np.random.default_rng(0), _build_grid(PLANE_EXTENT, PLANE_SIDE // TILE_STRIDE + 1)
    return {
        "data": {name: _serialise_points(sample_points(name, 120, 0, rng)) for name in GENERATORS},
        "inputs": {
            name: {
                "label": label,
                "tile": _encode_base64(_quantise_rows(compute_features(tile, (name,))).tobytes()),
            }
            for name, (label, _) in INPUTS.items()
        },
        "examples": {name: Setup(**choices).model_dump() for name, choices in EXAMPLES.items()},
        "most": {
            "layers": MAX_LAYERS,
            "units": MAX_UNITS,
            "points": MAX_POINTS,
            "own": limits.playground_points,
            "frames": FRAMES_PER_CHUNK,
        },
        "sides": {
            "plane": PLANE_SIDE,
            "tile": PLANE_SIDE // TILE_STRIDE + 1,
            "surface": SURFACE_SIDE,
        },
        "edge": PLANE_EXTENT,
        "ownSteps": CUSTOM_POINT_STEPS,
        "scoreLevels": SCORE_LEVELS,
    }


def _compute_epochs_per_frame(trainer: PlaygroundTrainer) -> int:
    """Return the epochs to train for the next frame, within the step budget."""
    max_epochs = int(STEPS_PER_SECOND * FRAME_SECONDS) // trainer.steps_per_epoch
    target_epochs = 1 + trainer.epoch // EPOCHS_PER_SPEEDUP
    return max(min(target_epochs, max_epochs, MAX_EPOCHS - trainer.epoch), 1)


def _update_extent(extent: float, extents: list[float]) -> float:
    """Return the axis limit `extent`, rescaled to the per-frame trajectory bounds `extents`.

    It doubles until it contains the last bound, and halves if all recent ones are under 40% of it.
    """
    while extents[-1] > 0.95 * extent:
        extent *= 2
    recent = extents[-ZOOM_WINDOW_FRAMES:]
    can_zoom_in = len(recent) == ZOOM_WINDOW_FRAMES and max(recent) < 0.4 * extent
    return max(extent / 2, INITIAL_EXTENT) if can_zoom_in else extent


def _build_frame(trainer: PlaygroundTrainer, extent: float) -> Json:
    """Return a frame's metrics, duration and state, and a single neuron's loss surface."""
    # The first epochs change most, so they are shown for longer, and single steps longer still.
    decay = 0.9 if trainer.steps_per_epoch > 1 else 0.96
    seconds = max(FRAME_SECONDS, FIRST_FRAME_SECONDS * decay**trainer.epoch)
    frame = {
        "epoch": trainer.epoch,
        "seconds": round(max(seconds, len(trainer.trajectory) / STEPS_PER_SECOND), 3),
        "training": trainer.evaluate(trainer.training),
        "validation": trainer.evaluate(trainer.validation),
        "state": _encode_base64(trainer.serialise_state().tobytes()),
    }
    if not trainer.setup.layers and trainer.y.size:
        surface = trainer.compute_loss_surface(*_build_grid(extent, SURFACE_SIDE))
        path = np.array(trainer.trajectory, np.float32)
        frame |= {
            "reach": extent,
            "surface": _encode_base64(surface.tobytes()),
            "path": _encode_base64(path.tobytes()),
        }
    return frame


def _compute_heat_maps(trainer: PlaygroundTrainer, plane: Array) -> tuple[Array, float]:
    """Return the quantised output map and one tile per hidden unit, and the output's scale."""
    *hidden, z = trainer.compute_layer_outputs(plane)
    unit = float(np.abs(z).max() / np.sinh(127 / SCORE_LEVELS)) or 1.0
    score = (np.arcsinh(z / unit) * SCORE_LEVELS).round().astype(np.int8)
    squares = (layer.reshape(-1, PLANE_SIDE, PLANE_SIDE) for layer in hidden)
    tiles = (
        _quantise_rows(s[:, ::TILE_STRIDE, ::TILE_STRIDE].reshape(len(s), -1)) for s in squares
    )
    return np.concatenate([score, *tiles], axis=None), unit


def _quantise_rows(rows: Array) -> Array:
    """Quantise `rows` from [−1, 1] to int8, first normalising any row that exceeds that range."""
    largest = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1)
    return (rows * (127 / largest)).round().astype(np.int8)


def _build_grid(extent: float, side: int) -> Array:
    """Return (2, side²) coordinates within ±`extent`, row by row from the top left."""
    ticks = np.linspace(-extent, extent, side, dtype=np.float32)
    return np.reshape(np.meshgrid(ticks, ticks[::-1]), (2, -1))


def _serialise_points(points: Points) -> list[list[float]]:
    return np.vstack(points).T.round(2).tolist()


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _decode_state(text: str) -> Array:
    try:
        return np.frombuffer(base64.b64decode(text), np.float32)
    except ValueError:
        raise LabError("These weights are damaged. Start the network again.") from None
