"""Which units and cells of each step the network view shows, within a bounded payload."""

import math
from collections.abc import Sequence

import numpy as np

from ...common.arrays import Array
from .outline import DiagramStep, is_depthwise

MAX_DENSE_UNITS = 128
TOP_CLASS_COUNT = 5  # With more than MAX_DENSE_UNITS classes, each frame shows only its top ones.
# The maximum number of feature maps in a column, keyed by an upper bound on their longest side.
MAX_FEATURE_MAPS = {8: 16, 16: 12, math.inf: 8}
MAX_FRAME_VALUES = 150_000  # Limits the payload, which is sent over shared Wi-Fi.
# A network with a larger input has a larger budget, and its large maps are subsampled.
MAX_SMALL_INPUT_SIDE, MAX_LARGE_FRAME_VALUES = 64, 450_000
MAX_SAMPLED_SIDE, MAX_SAMPLED_INPUT_SIDE = 28, 112


def has_large_input(steps: Sequence[DiagramStep]) -> bool:
    return max(steps[0].shape[:-1], default=0) > MAX_SMALL_INPUT_SIDE


def has_ranked_classes(steps: Sequence[DiagramStep]) -> bool:
    """Return whether the output has too many classes to display, so frames select the top ones."""
    return steps[-1].role == "dense" and steps[-1].shape[0] > MAX_DENSE_UNITS


def compute_cell_strides(steps: Sequence[DiagramStep], *, keep_windows: bool) -> list[int]:
    """Return the spatial stride at which a frame subsamples each step's feature maps.

    With `keep_windows`, the input of a sliding window is not subsampled, and any other feature
    map retains the elements that the next step reads.
    """
    if not has_large_input(steps):
        return [1] * len(steps)
    sides = [max(step.display_shape[:-1], default=1) for step in steps]
    strides = [math.ceil(side / MAX_SAMPLED_SIDE) for side in sides]
    strides[0] = math.ceil(sides[0] / MAX_SAMPLED_INPUT_SIDE)
    spacings = strides.copy()
    for step, spacing in zip(steps, spacings, strict=True) if keep_windows else ():
        reads_neighbours = any(
            (x["taps"], x["stride"], x["first"]) != (1, 1, 0) for x in step.window
        )
        for source in (get_value_step(steps, index) for index in step.sources):
            if step.role not in {"dense", "mean"}:
                strides[source] = 1 if reads_neighbours else math.gcd(strides[source], spacing)
    return strides


def get_value_step(steps: Sequence[DiagramStep], index: int) -> int:
    """Return the index of the step that outputs the values of step `index`.

    Flatten and dropout steps are skipped.
    """
    while steps[index].role == "same":
        (index,) = steps[index].sources
    return index


def group_shared_units(steps: Sequence[DiagramStep]) -> list[list[int]]:
    """Group the `steps` that must have the same visible units, such as a sum and its addends."""
    labels = list(range(len(steps)))
    for index, step in enumerate(steps):
        if step.role in {"conv", "dense"} and not is_depthwise(steps, index):
            continue
        for source in step.sources:
            if steps[source].display_shape[-1] == step.display_shape[-1]:
                labels = [labels[source] if x == labels[index] else x for x in labels]
    return [[i for i, x in enumerate(labels) if x == label] for label in dict.fromkeys(labels)]


def count_visible_units(steps: Sequence[DiagramStep]) -> list[int]:
    """Return the number of visible units for each of `steps`."""
    groups, strides = group_shared_units(steps), compute_cell_strides(steps, keep_windows=True)
    is_large = has_large_input(steps)
    cell_count = sum(
        math.prod(step.display_shape[:2]) // strides[index] ** 2
        for index, step in enumerate(steps)
        if len(step.display_shape) == 3 and step.role != "same"
        if not (is_large and index in groups[0])  # All of the input's channels are always shown.
    )
    budget = MAX_LARGE_FRAME_VALUES if is_large else MAX_FRAME_VALUES
    max_by_payload, counts = max(budget // max(cell_count, 1), 1), [0] * len(steps)
    for group in groups:
        *sides, count = steps[group[0]].display_shape
        if sides and group[0]:
            max_by_size = next(n for side, n in MAX_FEATURE_MAPS.items() if max(sides) <= side)
            count = min(count, max_by_size, max_by_payload)
        for index in group:
            counts[index] = min(count, MAX_DENSE_UNITS)
    if has_ranked_classes(steps):
        counts[-1] = TOP_CLASS_COUNT
    return counts


def select_top_indices(strengths: Array, count: int) -> Array:
    """Return the indices of the `count` largest `strengths`, in descending order of strength."""
    return np.argsort(-strengths, kind="stable")[:count]
