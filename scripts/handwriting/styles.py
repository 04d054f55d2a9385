"""Digit styles that are rare in the real sources, as codes for `parse_stroke_code`."""

import numpy as np

from core.common.arrays import Array
from tests.support.strokes import parse_stroke_code

# Serifs, long flags, crossbars and square corners; after a ~, cursive loops and tails.
STYLES = {
    "0": ["00 05 95 90 00", "02 10 70 92 94 76 16 04 02, 06 90", "~04 11 50 92 75 25 03 22",
          "~13 31 70 92 75 26 03 11 14 08", "~02 40 81 93 65 15", "~25 03 30 81 93 65 15 13 27"],
    "1": ["21 03 93, 90 96", "30 03 93, 91 95", "12 03 93, 91 95", "41 04 94", "60 04 95",
          "50 05 93", "80 04 96", "70 06 95", "90 05 97", "~60 43 05, 05 94", "22 03 93", "03 93"],
    "2": ["00 05 45 40 90 95", "20 02 04 25 90 96", "10 03 15 54 92 80 71 96", "00 05 90 96",
          "~21 03 25 64 91 80 71 94 87", "~22 11 03 24 62 90 82 94 88", "~10 03 24 81 92 97"],
    "3": ["00 05 95 90, 41 45", "00 05 42 54 65 84 92 80", "~11 03 24 42 43 65 93 80",
          "~00 04 23 42 54 84 90"],
    "4": ["94 04 60 66", "00 50 55, 05 95", "03 60 66, 44 94", "00 40 45 05 95", "02 60 67, 35 94",
          "~01 30 51 44 05, 05 94", "93 05 60 67", "01 50 54 24 94"],
    "5": ["05 00 40 45 95 90", "05 01 40 43 65 84 92 80", "~11 41 43 65 93 80, 12 08",
          "~06 02 21 43 74 92 80", "~02 31 54 83 90, 14 09", "~01 40 34 65 93 70, 01 06"],
    "6": ["05 00 90 95 45 40", "04 50 80 92 85 65 53 50", "~05 31 70 92 75 54 62 92",
          "~03 41 81 93 75 54 72 70"],
    "7": ["20 00 06 92", "00 06 92, 51 56", "20 00 06 93, 52 56", "30 00 05 95", "00 05 94, 52 48",
          "10 01 13 06 92, 52 56", "10 05 93 61 57", "~00 12 05, 05 93, 61 47"],
    "8": ["00 05 95 90 00, 40 45", "03 11 31 43 35 15 03, 43 60 80 93 86 66 43",
          "~14 02 21 53 84 92 70 43 07", "~05 02 21 64 93 81 52 25"],
    "9": ["45 40 00 05 95 90", "15 03 11 30 42 35 15 65 84 92 80", "45 40 00 05 95",
          "~14 02 20 41 34 05, 05 93", "~15 02 21 42 25 15 55 93 80", "~04 11 31 33 05, 05 91"],
}  # fmt: skip


def distort_strokes(strokes: list[Array], rng: np.random.Generator) -> list[Array]:
    """Apply a random shear, scale and sinusoidal warp, and offset each stroke slightly."""
    size = np.ptp(np.vstack(strokes), axis=0).max()
    linear = np.array([[rng.uniform(0.7, 1.15), rng.normal(0, 0.06)], [rng.normal(0, 0.1), 1]])
    frequencies, phases = rng.normal(0, 3, (2, 4)), rng.uniform(0, 2 * np.pi, 4)
    amplitudes = rng.normal(0, 0.025, (4, 2))
    return [
        (s / size + np.sin(s / size @ frequencies + phases) @ amplitudes + rng.normal(0, 0.02, 2))
        @ linear
        for s in strokes
    ]


def generate_styled_digit(digit: str, rng: np.random.Generator) -> list[Array]:
    """Return the distorted strokes of `digit` in a random style."""
    return distort_strokes(parse_stroke_code(rng.choice(STYLES[digit]), rng, jitter=0.25), rng)
