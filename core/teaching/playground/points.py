"""The playground's datasets. Points are (2, N), with targets from −1 (blue) to 1 (orange)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...common.arrays import Array

PLANE_EXTENT = 3.0  # The plane runs from −3 to 3 both ways, so the inputs' spread is near 1.
# A clicked point is encoded like "o2750": its colour, then x₁ and x₂ from 00 to 99.
CUSTOM_POINT_STEPS = 100


class Points(NamedTuple):
    x: Array
    targets: Array


def generate_blobs(count: int, rng: Generator) -> Points:
    targets = _generate_alternating_signs(count)
    return Points(np.outer([1.1, 0.8], targets) + rng.normal(0, 0.45, (2, count)), targets)


def generate_xor(count: int, rng: Generator) -> Points:
    targets = _generate_alternating_signs(count)
    x1_signs = _generate_alternating_signs(count, run_length=2)
    return Points(rng.uniform(0.2, 2.6, (2, count)) * [x1_signs, x1_signs * targets], targets)


def generate_circles(count: int, rng: Generator) -> Points:
    targets = _generate_alternating_signs(count)
    radius = np.where(targets > 0, 1.2 * np.sqrt(rng.random(count)), rng.uniform(1.8, 2.6, count))
    return Points(_polar_to_cartesian(radius, rng.uniform(0, 2 * np.pi, count)), targets)


def generate_spirals(count: int, rng: Generator) -> Points:
    targets = _generate_alternating_signs(count)
    # The exponent spreads the points evenly along the arms.
    t = ((np.arange(count) + rng.random(count)) / count) ** 0.65
    return Points(_polar_to_cartesian(targets * (0.15 + 2.55 * t), 3 * np.pi * t), targets)


def generate_slope(count: int, rng: Generator) -> Points:
    x = rng.uniform(-2.7, 2.7, (2, count))
    return Points(x, (x[0] + 0.6 * x[1]) / 4.4)


def generate_hills(count: int, rng: Generator) -> Points:
    x = rng.uniform(-2.7, 2.7, (2, count))
    return Points(x, np.sin(1.6 * x[0]) * np.sin(x[1]))


def generate_empty_points(count: int, rng: Generator) -> Points:
    return Points(np.empty((2, 0)), np.empty(0))


GENERATORS: dict[str, Callable[[int, Generator], Points]] = {
    "blobs": generate_blobs,
    "xor": generate_xor,
    "circles": generate_circles,
    "spirals": generate_spirals,
    "slope": generate_slope,
    "hills": generate_hills,
    "own": generate_empty_points,
}
REGRESSION_DATASETS = {"slope", "hills"}  # Their targets are continuous.

# The input features, by their name in the URL: each one's label and its function of x₁ and x₂.
INPUTS: dict[str, tuple[str, Callable[[Array, Array], Array]]] = {
    "x1": ("x₁", lambda x1, x2: x1),
    "x2": ("x₂", lambda x1, x2: x2),
    "x1x1": ("x₁²", lambda x1, x2: x1**2),
    "x2x2": ("x₂²", lambda x1, x2: x2**2),
    "x1x2": ("x₁x₂", lambda x1, x2: x1 * x2),
    "sin1": ("sin 2x₁", lambda x1, x2: np.sin(2 * x1)),
    "sin2": ("sin 2x₂", lambda x1, x2: np.sin(2 * x2)),
}


def sample_points(data: str, count: int, noise: float, rng: Generator) -> Points:
    """Sample `count` points of the dataset `data`, adding `noise` to coordinates, not targets."""
    x, targets = GENERATORS[data](count, rng)
    return Points((x + rng.normal(0, noise, x.shape)).clip(-PLANE_EXTENT, PLANE_EXTENT), targets)


def append_custom_points(points: Points, custom_points: tuple[str, ...]) -> Points:
    """Decode the clicked points in `custom_points`, and append them to `points`."""
    steps = (
        np.array([[int(point[1:3]), int(point[3:])] for point in custom_points]).reshape(-1, 2).T
    )
    x = ((steps + 0.5) / CUSTOM_POINT_STEPS * 2 - 1) * PLANE_EXTENT
    targets = [1.0 if point[0] == "o" else -1.0 for point in custom_points]
    return Points(np.hstack([points.x, x]), np.append(points.targets, targets))


def compute_features(x: Array, inputs: tuple[str, ...]) -> Array:
    """Return the (F, N) features named in `inputs`, for (2, N) coordinates `x`."""
    return np.array([INPUTS[name][1](*x) for name in inputs], np.float32)


def _generate_alternating_signs(count: int, run_length: int = 1) -> Array:
    """Return `count` values of ±1 that change sign after every `run_length`."""
    return 1.0 - 2 * (np.arange(count) // run_length % 2)


def _polar_to_cartesian(radius: Array, angle: Array) -> Array:
    return radius * np.array([np.cos(angle), np.sin(angle)])
