"""Array type aliases and aligned allocation."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

CACHE_LINE = 64


def allocate_aligned_zeros(shape: Shape, dtype: DTypeLike) -> Array:
    """Allocate zeros aligned to a cache line, so that no vector instruction straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
