"""Model-written pen strokes of difficult digits, independent of the training generator."""

import numpy as np

from core.common.arrays import Array
from tests.support.strokes import LabelledStrokes

# Each variant's strokes, separated by semicolons. A point is x,y in a box of 100, with y down.
ALLOGRAPH_POINTS = {
    "4 like a lightning bolt": [
        "48,0 30,22 8,50 30,52 58,46 44,72 30,100",
        "35,0 18,30 4,56 22,55 46,50 42,74 36,100",
        "62,0 34,20 5,42 32,44 60,43 38,72 18,100",
        "28,0 12,28 6,48 14,54 34,48 48,38 44,62 40,100",
        "50,0 26,16 10,36 16,44 40,50 44,60 26,82 6,100",
        "40,0 20,34 0,66 18,62 34,56 32,78 28,100",
    ],
    "9 with a flat loop": [
        "62,6 44,0 18,4 2,13 10,19 36,17 62,8 56,40 42,72 32,100",
        "58,4 30,2 6,12 14,20 42,16 62,6 62,44 54,80 36,98 10,96",
        "70,2 40,4 10,16 4,24 30,22 68,6 50,50 34,100",
    ],
    "9 with an open loop": [
        "34,0 14,6 2,22 10,38 32,38 52,24 52,58 44,88 24,100 4,92",
        "40,2 20,0 4,14 6,32 26,36 54,20 48,60 40,100",
        "46,4 26,0 8,10 4,26 20,36 46,32 58,44 54,76 34,98 8,98",
    ],
    "1 on a wide base": [
        "28,26 50,0 48,50 47,96; 0,100 50,96 104,97",
        "24,34 40,20 56,0 52,48 46,92 6,98 56,94 112,96",
        "36,14 48,0 50,92; 4,90 48,94 96,88",
        "14,44 46,0 44,98; 0,98 84,100",
        "20,30 44,8 56,0 56,30 44,88 10,100 70,92 140,90",
        "40,40 70,0 66,94; 0,102 70,94 150,98",
    ],
    "7 with a looped bar": [
        "4,8 30,2 56,0 46,44 32,86 22,100 12,88 14,66 34,54 72,50",
        "0,4 52,2 42,50 30,100 20,76 6,58 30,54 66,54",
        "2,2 58,0 44,50 32,100; 36,46 20,40 8,48 16,58 40,54 70,48",
        "6,14 20,2 50,2 52,24 38,70 24,98 10,92 12,70 30,52 62,42",
    ],
}


def sample_allographs(name: str, rng: np.random.Generator) -> list[LabelledStrokes]:
    """Return each variant of the allograph `name`, with random jitter, width and slant."""

    def parse_points(stroke: str) -> Array:
        points = np.array([point.split(",") for point in stroke.split()], float)
        return points + rng.normal(0, 1.5, points.shape)

    linear = np.array([[rng.uniform(0.8, 1.25), 0], [rng.normal(0, 0.1), 1]])
    return [
        LabelledStrokes(int(name[0]), [parse_points(s) @ linear for s in variant.split(";")])
        for variant in ALLOGRAPH_POINTS[name]
    ]
