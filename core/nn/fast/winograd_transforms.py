"""The matrices of Winograd's convolution, which `conv_winograd.py` explains."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...common.arrays import Array

# Infinity is always used too. Points near 1 in size keep the rounding error low.
POINTS = 1, -1, 0, 0.5, -2, 2, -0.5
MAX_POINT_COUNT = len(POINTS) + 1


class Transforms(NamedTuple):
    """The matrices for B outputs of a filter of k taps, which need P = B + k − 1 points."""

    rows_in: Array  # (P, P)
    taps: Array  # (P, k)
    rows_out: Array  # (B, P)


@cache
def build_transforms(output_count: int, dtype: DTypeLike, kernel_size: int = 3) -> Transforms:
    """Build the Winograd matrices for `output_count` adjacent outputs along one axis."""
    point_count = output_count + kernel_size - 1

    def build_vandermonde(terms: int) -> Array:
        """Return the matrix that evaluates a polynomial at each point (at ∞, its leading term)."""
        finite = np.vander(POINTS[: point_count - 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    matrices = (
        np.linalg.inv(build_vandermonde(point_count)).T,
        build_vandermonde(kernel_size),
        build_vandermonde(output_count).T,
    )
    return Transforms(*(np.ascontiguousarray(matrix, dtype) for matrix in matrices))
