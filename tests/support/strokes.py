"""Generate pen strokes, and rasterise them as the drawing canvas does."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from core.common.arrays import Array
from core.images.strokes import rasterise_strokes

CANVAS_SIZE = 280


class LabelledStrokes(NamedTuple):
    label: int
    strokes: list[Array]  # Each is (points, 2), as x and y with y down.


def parse_stroke_code(code: str, rng: np.random.Generator, jitter: float = 0.15) -> list[Array]:
    """Return strokes through the grid cells in `code`, each given as its row and column digits.

    Segments are straight, or curved if `code` starts with ~.
    """
    strokes = []
    for stroke in code.removeprefix("~").split(","):
        corners = np.array([(int(cell[1]), int(cell[0])) for cell in stroke.split()], float)
        corners += rng.normal(0, jitter, corners.shape)
        steps = np.linspace(0, len(corners) - 1, 6 * len(corners) - 5)
        degree = 2 if code.startswith("~") and len(corners) > 2 else 1
        strokes.append(make_interp_spline(range(len(corners)), corners, degree)(steps))
    return strokes


def rasterise_scaled_strokes(
    strokes: list[Array], size: float, stroke_width: float, origin: Array, side: int = CANVAS_SIZE
) -> Array:
    """Return ink from 0 to 1, with the strokes' longer side `size` pixels, offset by `origin`."""
    points = np.vstack(strokes)
    scale = size / max(np.ptp(points, axis=0).max(), 1e-6)
    transformed = ((stroke - points.min(axis=0)) * scale + origin for stroke in strokes)
    return rasterise_strokes(transformed, stroke_width, (side, side))


def rasterise_random_strokes(strokes: list[Array], rng: np.random.Generator) -> Array:
    """Rasterise `strokes` with a random size, position and stroke width."""
    size = rng.uniform(50, 240)
    stroke_width = rng.uniform(2, min(28, size / 5.5))
    return rasterise_scaled_strokes(
        strokes,
        size,
        stroke_width,
        rng.uniform(stroke_width / 2 + 1, CANVAS_SIZE - size - stroke_width / 2 - 1, 2),
    )
