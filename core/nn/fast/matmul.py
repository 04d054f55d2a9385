"""Matrix products, split into the blocks that the BLAS library multiplies fastest.

OpenBLAS normally copies both matrices into a layout of its own before it multiplies, which for the
thin matrices of a small network takes as long as the arithmetic. On AVX-512 processors it has
kernels that skip the copy, but uses them only below a certain size. So a larger product is handed
to it as a batch of small ones. The result is the same.
"""

from functools import cache, lru_cache

import numpy as np
from threadpoolctl import threadpool_info

from ...common.arrays import Array
from .context import Context

MAX_BLOCK_MACS = 1_000_000  # Multiplications.
MAX_TRANSPOSED_BLOCK_SIZE = 1200  # Elements, when the right-hand matrix is a transposed view.
MIN_TRANSPOSED_DEPTH = 128  # The minimum inner dimension in that case.
MAX_TRANSPOSED_COPY_WIDTH = 8  # Columns of a copied right-hand matrix, for each row of the left.
TRANSPOSED_SLOT = -1  # The shared buffer for that copy.


def matmul(a: Array, b: Array, out: Array) -> Array:
    """Compute out = a @ b, for matrices or batches of them."""
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    row_blocks, column_blocks = _count_blocks(rows, depth, columns, b.strides[-1] != b.itemsize)
    if row_blocks == column_blocks == 1:
        return np.matmul(a, b, out=out)
    np.matmul(
        a.reshape(*a.shape[:-2], row_blocks, 1, -1, depth),
        b.reshape(*b.shape[:-2], 1, depth, column_blocks, -1).swapaxes(-2, -3),
        out=out.reshape(
            *out.shape[:-2], row_blocks, rows // row_blocks, column_blocks, -1
        ).swapaxes(-2, -3),
    )
    return out


def matmul_transposed(a: Array, b: Array, out: Array, context: Context) -> Array:
    """Compute out = a @ bᵀ, which sums over the last axis of both: the examples of a batch.

    The small-matrix kernels are three times slower on a transposed view, so `b` is copied if `a`
    has enough rows to repay that.
    """
    (rows, depth), columns, b = a.shape[-2:], b.shape[-2], b.swapaxes(-2, -1)
    if has_small_kernels() and depth <= 2 * rows and columns <= MAX_TRANSPOSED_COPY_WIDTH * rows:
        copy = context.get_shared_buffer(TRANSPOSED_SLOT, b.shape)
        copy[...] = b
        return matmul(a, copy, out)
    return matmul(a, b, out)


def apply_transform(matrix: Array, x: Array, out: Array) -> None:
    """Apply `matrix` along the leading axes of `x`, and write the result to `out`."""
    matmul(matrix, x.reshape(matrix.shape[1], -1), out.reshape(len(matrix), -1))


@lru_cache(maxsize=1024)
def _count_blocks(rows: int, depth: int, columns: int, transposed: bool) -> tuple[int, int]:
    """Return the fewest equal row and column blocks that the small-matrix kernels accept."""
    if not has_small_kernels() or (transposed and depth < MIN_TRANSPOSED_DEPTH):
        return 1, 1
    max_block_size = min(
        MAX_BLOCK_MACS // depth, MAX_TRANSPOSED_BLOCK_SIZE if transposed else MAX_BLOCK_MACS
    )
    heights = [h for h in range(8, min(rows, 256)) if rows % h == 0]
    step = 8 if transposed else 64
    widths = [w for w in range(step, min(columns, 4096), step) if columns % w == 0]
    candidates = [
        (h, w) for h in [*heights, rows] for w in [*widths, columns] if h * w <= max_block_size
    ]
    height, width = max(candidates, key=lambda block: block[0] * block[1], default=(rows, columns))
    return rows // height, columns // width


@cache
def has_small_kernels() -> bool:
    """Return whether OpenBLAS has its AVX-512 small-matrix kernels on this processor."""
    kernels = {library.get("architecture") for library in threadpool_info()}
    return bool(kernels & {"SkylakeX", "Cooperlake", "SapphireRapids"})
