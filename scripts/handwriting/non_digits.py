"""Stroke generators for non-digits: scribbles, letters and blots."""

import numpy as np
from scipy.interpolate import CubicSpline

from core.common.arrays import Array
from tests.support.strokes import parse_stroke_code

# Letters that are also a way to write a digit (O, I, S, Z, B, g, q, b) are left out.
LETTERS = {
    "A": "40 02 44, 21 23", "C": "04 02 11 20 31 42 44", "E": "03 00 40 43, 20 22",
    "F": "03 00 40, 20 22", "H": "00 40, 03 43, 20 23", "K": "00 40, 03 20 43",
    "L": "00 40 43", "M": "40 00 32 04 44", "N": "40 00 43 03", "P": "40 00 02 13 22 20",
    "R": "40 00 02 13 22 20 43", "T": "00 04, 02 42", "U": "00 30 41 42 33 03", "V": "00 42 04",
    "W": "00 41 12 43 04", "X": "00 44, 04 40", "h": "00 40 21 22 33 43", "n": "10 40 21 12 23 43",
    "+": "02 42, 20 24", "-": "20 24", "=": "10 14, 30 34", "<": "04 20 44",
    "#": "01 41, 03 43, 10 14, 30 34", "^": "40 02 44 40",
    "w": "~00 30 41 22, 22 43 34 04", "x": "~00 12 32 40, 04 12 32 44", "y": "00 32, 04 60",
    "Y": "00 22 04, 22 52", "z": "00 04 40 44, 21 23", "*": "02 42, 10 34, 14 30",
    "$": "~14 02 10 22 34 42 30, 02 52", "€": "~04 02 20 42 44, 10 13, 30 33",
}  # fmt: skip


def generate_letter(rng: np.random.Generator) -> list[Array]:
    """Return the strokes of a random letter or symbol."""
    return parse_stroke_code(rng.choice(list(LETTERS.values())), rng)


def generate_scribble(rng: np.random.Generator) -> list[Array]:
    """Return one to three random spline strokes."""
    stretch, strokes = rng.uniform(0.6, 1.4, 2), []
    count = rng.integers(1, 4)
    for _ in range(count):
        knots = rng.random((rng.integers(6, 13) // count + 1, 2)) * stretch
        strokes.append(CubicSpline(range(len(knots)), knots)(np.linspace(0, len(knots) - 1, 70)))
    return strokes


def generate_blot(rng: np.random.Generator) -> list[Array]:
    """Return one tight spiral stroke, which renders as a filled blot."""
    turns = np.linspace(0, 1, 400)[:, None]
    return [turns * np.hstack([np.cos(100 * turns), rng.uniform(0.6, 1.4) * np.sin(100 * turns)])]
