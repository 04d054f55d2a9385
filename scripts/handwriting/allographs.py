"""Allographs, the alternative forms of a digit, and stroke-level augmentation of pen digits."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
from scipy import ndimage

from core.common.arrays import Array
from tests.support.random_networks import choose_option
from tests.support.strokes import LabelledStrokes, parse_stroke_code

from .styles import STYLES, distort_strokes

# Codes for `parse_stroke_code`. Each form has counterexamples among the digits that it resembles.
ALLOGRAPHS = {
    0: {
        "open": ["~03 20 60 92 85 46 15", "~11 50 92 75 26 03", "~01 40 81 94 66 25 04"],
        "overshoot": ["~15 02 30 71 93 76 36 13 21", "~02 40 81 93 65 15 02 10",
                      "~23 11 50 92 75 35 03 11 41", "~04 21 70 92 74 25 03 12 16"],
    },
    1: {
        "wide base": ["22 04 94, 90 99", "31 04 94, 90 98", "41 05 94, 90 99", "04 94, 90 98",
                      "13 04 94, 80 89", "50 05 94, 91 98", "11 04 94, 90 98", "33 06 94, 90 89",
                      "~31 23 04, 04 94, 90 84 99"],
        "joined base": ["22 04 94 90 99", "31 05 94 80 99", "40 04 94 91 98", "32 05 84 90 89",
                        "~32 23 05, 05 54 84 91, 91 84 99", "23 05 93 90 98"],
        "hook": ["31 04 84 92", "~51 33 05, 05 55 84 92", "~50 33 05, 05 54 84 95"],
        "looped apex": ["~41 23 04 03 33 93", "~31 23 04 03 34 94, 90 98"],
        "long flag": ["~70 43 05, 05 95", "~50 32 04, 04 44 93", "40 06 93", "60 04 94"],
    },
    2: {
        "long base": ["~11 02 13 52 90, 90 99", "~21 03 25 63 90, 90 84 99",
                      "~20 02 23 62 91, 91 98", "~21 03 14 53 81 93 87"],
        "loop": ["~10 03 35 83 91 70 73 86 97", "~11 03 34 73 91 80 72 95 87",
                 "~32 21 02 14 44 81 90, 90 97", "~01 14 44 82 80 71 94 96"],
        "angular": ["10 04 90 86", "01 05 81 97", "~20 02 14, 14 52 90, 90 83 96"],
    },
    3: {
        "flat top": ["~00 05, 05 32, 32 45 75 93 80", "~01 06, 06 42, 42 55 84 90"],
        "loop": ["~11 03 24 42 41 43 65 93 80", "~21 02 14 33 42, 42 55 85 93 81 72"],
        "shallow": ["~01 03 13 32, 32 45 74 90", "~10 03 24 42, 42 54 74 91",
                    "~10 02 14 33 54 74 92 80", "~20 02 24 52, 52 64 84 92"],
    },
    4: {
        "lightning bolt": ["03 50 55 92", "04 40 45 92", "02 50 45 93", "04 60 46 93",
                           "03 41 44 91", "05 50 56 94", "01 40 34 93", "02 60 55 95",
                           "04 50 54 91", "03 60 64 93", "05 51 45 90", "02 50 44 94"],
        "cursive": ["~03 31 50 53 45, 45 64 93", "~02 30 51 43 34, 34 63 93", "03 60 63 44 93",
                    "04 50 54 35 92", "02 70 74 54 94", "~04 41 60 62 44, 44 73 94",
                    "~03 40 61 54 34 33 93", "~02 40 62 54, 54 73 92"],
        "closed": ["94 04 60 68", "66 60 04 94", "~93 44 04, 04 22 50, 50 53 57", "92 05 50 47"],
        "short stem": ["03 70 76, 54 94", "04 50 67, 34 92", "~02 41 70 73 66, 53 93"],
    },
    5: {
        "cursive": ["~05 02 21 43 74 92 80", "~07 03 22 43 64 83 90", "~16 03 11 31 44 74 91"],
        "separate bar": ["~02 31 33 55 84 91, 02 17", "~01 41 44 74 91 70, 01 06",
                         "~11 51 54 75 93 80, 22 07", "~02 41 53 73 91, 13 08",
                         "~01 30 33 55 85 93 80, 01 04"],
    },
    6: {
        "small loop": ["~04 31 70 92 84 63 71", "~06 33 71 91 83 62 70"],
        "open": ["~03 40 81 93 75 54 63", "~14 02 40 81 94 75 53"],
        "large loop": ["~05 22 60 92 85 55 62 94", "~02 30 71 93 76 45 52 71",
                       "~02 50 92 75 54 61 60"],
    },
    7: {
        "looped bar": ["00 05 92 60 56", "10 06 93 51 57", "~00 05, 05 53 92, 92 70 51 56",
                       "~10 03 15 53 82 81 51 47", "~00 06, 06 54 93 81 61 53 58",
                       "~11 03 05, 05 44 83 91 60 42 47", "~20 01 05, 05 93, 93 62 41 47",
                       "~00 05, 05 93, 53 41 50 62 57", "~00 06, 06 44 62 51 42 57, 44 93"],
        "looped top": ["~21 10 01 12 06, 06 92", "~00 13 15 05 04 43 92, 51 56",
                       "~20 01 00 12 06, 06 93, 51 57", "~10 13 16 05 24 92"],
        "long bar": ["~10 02 14 53 92, 50 49", "01 04 93, 50 58", "~00 04 24 63 92, 61 57",
                     "00 05 92, 71 76", "01 06 93, 31 38"],
    },
    8: {
        "open": ["~04 01 21 54 84 92 71 44 16", "~01 22 54 84 92 70 43 05",
                 "~13 01 20 53 83 91 70 43 17"],
        "closed": ["~11 03 25 43 71 93 75 43 11", "~03 12 33 65 93 70 33 14 03",
                   "~04 11 42 73 92 81 53 25 04", "~02 20 42 24 02, 42 70 92 74 42"],
    },
    9: {
        "flat loop": ["~15 03 10 22 15, 15 54 93", "~06 02 10 23 16, 16 92",
                      "~16 03 10 23 26 16, 16 66 94 80", "~05 12 30 23 05, 05 54 92",
                      "~17 03 10 23 17, 17 56 84 91", "~15 02 10 22 25, 15 55 84 90"],
        "open loop": ["~03 01 20 32 25, 25 94", "~04 01 20 32 25 65 93 80",
                      "~03 11 30 42 25, 25 65 93 80", "~04 11 30 42 35, 35 74 92 80",
                      "~02 10 31 33 15, 15 65 93 80", "~15 02 10 31 35, 25 75 93 90",
                      "~14 02 10 31 33 16, 16 55 93"],
        "clockwise": ["~44 41 20 02 15 55 93 80", "~34 32 20 02 15 54 92",
                      "~33 31 10 03 25 64 90"],
        "curled tail": ["~14 02 20 32 14, 14 55 85 92 70", "~15 03 22 34 15, 15 66 94 80 71"],
    },
}  # fmt: skip
POINT_SPACING = 0.025  # As a fraction of the digit's size, like all lengths here.
JOINABLE_DIGITS = (1, 4, 7)  # A 5 that is written without lifting the pen would resemble an 8.


def generate_allographs(
    pen_digits: Sequence[LabelledStrokes], count: int, rng: np.random.Generator
) -> Iterator[LabelledStrokes]:
    """Yield `count` augmented digits, from the real `pen_digits` and from the stroke codes."""
    real_strokes = [[s for label, s in pen_digits if label == digit] for digit in ALLOGRAPHS]
    for digit in islice(cycle(ALLOGRAPHS), count):
        if rng.random() < 0.55:
            strokes = choose_option(rng, real_strokes[digit])
        else:
            codes = choose_option(rng, [*ALLOGRAPHS[digit].values(), STYLES[str(digit)]])
            strokes = parse_stroke_code(choose_option(rng, codes), rng, jitter=0.25)
        yield LabelledStrokes(digit, augment_strokes(strokes, digit, rng))


def augment_strokes(strokes: list[Array], digit: int, rng: np.random.Generator) -> list[Array]:
    """Return `strokes` with random pen lifts, stroke ends, corners and proportions."""
    size = np.ptp(np.vstack(strokes), axis=0).max()
    strokes = [stroke / size for stroke in strokes]
    if len(strokes) > 1:
        strokes = [_transform_stroke(stroke, digit, rng) for stroke in strokes]
    if digit in JOINABLE_DIGITS and rng.random() < 0.15:
        strokes = [np.vstack(strokes)]
    strokes = [_resample_stroke(stroke) for stroke in strokes]
    # A 9 starts with its loop, so a late start opens the loop.
    strokes[0] = _vary_stroke_start(strokes[0], 0.16 if digit == 9 else 0.07, rng)
    strokes[-1] = _vary_stroke_start(strokes[-1][::-1], 0.07, rng)[::-1]
    sigma = rng.triangular(0.1, 0.5, 3)
    strokes = [ndimage.gaussian_filter1d(s, sigma, axis=0, mode="nearest") for s in strokes]
    midpoint = rng.normal(0.5, 0.06, 2)
    if digit == 9 and rng.random() < 0.3:  # Flatten the loop.
        midpoint[1] = rng.uniform(0.25, 0.45)
    linear = np.array([[np.exp(rng.normal(0.12, 0.17)), 0], [rng.normal(0, 0.1), 1]])
    return [stroke @ linear for stroke in distort_strokes(move_midpoint(strokes, midpoint), rng)]


def move_midpoint(strokes: list[Array], midpoint: Array) -> list[Array]:
    """Warp `strokes` so that their box's centre moves to `midpoint`, an (x, y) from 0 to 1."""
    points = np.vstack(strokes)
    origin, extent = points.min(axis=0), np.ptp(points, axis=0) + 1e-6
    odds = midpoint / (1 - midpoint)
    normalised = ((stroke - origin) / extent for stroke in strokes)
    return [extent * odds * p / (odds * p + 1 - p) for p in normalised]


def _transform_stroke(stroke: Array, digit: int, rng: np.random.Generator) -> Array:
    """Scale and shear `stroke` about its centre. The base of a 1 may become much wider."""
    linear = np.eye(2) + rng.normal(0, 0.05, (2, 2))
    width, height = np.ptp(stroke, axis=0)
    if digit == 1 and 2 * height < width < 0.7:
        linear[0, 0] = rng.uniform(1, 2)
    centre = stroke.mean(axis=0)
    return (stroke - centre) @ linear + centre


def _resample_stroke(stroke: Array) -> Array:
    """Return points along `stroke` that are about POINT_SPACING apart."""
    distances = np.append(0, np.linalg.norm(np.diff(stroke, axis=0), axis=1).cumsum())
    samples = np.linspace(0, distances[-1], int(distances[-1] / POINT_SPACING) + 2)
    return np.column_stack([np.interp(samples, distances, axis) for axis in stroke.T])


def _vary_stroke_start(stroke: Array, max_trim_fraction: float, rng: np.random.Generator) -> Array:
    """Randomly trim up to `max_trim_fraction` from the start of `stroke`, or prepend a hook."""
    if rng.random() < 0.35:
        return stroke[int(len(stroke) * rng.uniform(0, max_trim_fraction)) :]
    if rng.random() < 0.2:
        return _resample_stroke(np.vstack([stroke[0] + rng.normal(0, 0.07, 2), stroke]))
    return stroke
