"""Pen strokes for the animation that shows a new visitor how to use the canvas."""

import numpy as np

from ..common.arrays import Array

# Each is one stroke of cubic Bézier curves in a unit square: a start, then three points per curve.
# fmt: off
CONTROL_POINTS = {
    "3": [(.31, .27), (.44, .11), (.72, .16), (.66, .34), (.63, .43), (.53, .46), (.45, .47),
          (.62, .45), (.74, .55), (.69, .68), (.63, .83), (.39, .84), (.29, .72)],
    "8": [(.65, .27), (.58, .11), (.31, .17), (.35, .33), (.38, .47), (.68, .50), (.67, .67),
          (.66, .84), (.33, .84), (.33, .67), (.33, .51), (.60, .46), (.66, .25)],
    "2": [(.31, .33), (.36, .12), (.68, .12), (.67, .35), (.66, .51), (.44, .64), (.30, .77),
          (.43, .73), (.58, .75), (.73, .76)],
}
# fmt: on
POINT_COUNT = 60  # Enough for the curves to look round.


def sample_digit_stroke(digit: str) -> Array:
    """Return (POINT_COUNT, 2) points on the stroke of `digit`, at equal arc-length intervals."""
    controls = np.array(CONTROL_POINTS[digit])
    t = np.linspace(0, 1, POINT_COUNT)[:, None]
    basis = np.hstack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3])
    path = np.vstack([basis @ controls[i : i + 4] for i in range(0, len(controls) - 1, 3)])
    arc_lengths = np.cumsum([0, *np.hypot(*np.diff(path, axis=0).T)])
    sample_lengths = np.linspace(0, arc_lengths[-1], POINT_COUNT)
    return np.stack([np.interp(sample_lengths, arc_lengths, axis) for axis in path.T], axis=1)
