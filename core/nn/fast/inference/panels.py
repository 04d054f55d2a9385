"""Weight matrices in the layout that BLAS multiplies fastest when the other matrix has few rows."""

from functools import partial

import numpy as np

from ....common.arrays import Array, allocate_aligned_zeros
from ..matmul import has_small_kernels
from .calls import Call, bind_product

PANEL_WIDTH = 64
MAX_PANEL_DEPTH = 1024


def pack_panels(matrix: Array) -> Array:
    """Copy (…, K, F) weights to (…, panels, K, F / panels).

    OpenBLAS's small-matrix kernels read a narrow, contiguous panel straight from memory. Its other
    kernels copy the weights first, and a deep matrix is quickest to copy in column-major order.
    """
    *leading, depth, width = matrix.shape
    if depth > MAX_PANEL_DEPTH:
        return np.ascontiguousarray(matrix.mT).mT[..., None, :, :]
    panel_width = PANEL_WIDTH if has_small_kernels() and width % PANEL_WIDTH == 0 else width
    panels = allocate_aligned_zeros(
        (*leading, width // panel_width, depth, panel_width), matrix.dtype
    )
    panels[...] = _split_columns(matrix, panel_width)
    return panels


def bind_panel_product(x: Array, panels: Array, out: Array) -> Call:
    """Compute out = x @ weights, for weights from `pack_panels`. `out` must be contiguous.

    The weights' leading axes are batch axes. The other axes of `x`, but for the last, are its rows.
    """
    x, out = (a.reshape(*panels.shape[:-3], -1, a.shape[-1], copy=False) for a in (x, out))
    arrays = x[..., None, :, :], panels, _split_columns(out, panels.shape[-1])
    is_deep = panels.shape[-2] > MAX_PANEL_DEPTH
    return partial(np.matmul, *arrays) if is_deep else bind_product(*arrays)


def _split_columns(matrix: Array, width: int) -> Array:
    return matrix.reshape(*matrix.shape[:-1], -1, width).swapaxes(-2, -3)
