"""Principal component analysis to two dimensions, and the alignment of two such embeddings."""

from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.tasks import report_progress

MAX_MAGNITUDE = 1e12  # A diverged network's values are clipped, so that their squares fit float32.
MIN_VARIANCE_RATIO = 1e-6  # A component this far below the first is rounding error.
BLOCK_SIZE, MAX_BLOCK_COUNT = 8, 16


class PrincipalComponents(NamedTuple):
    directions: Array  # (F, 2), orthonormal. A component without variance is all zeros.
    explained_variance: Array  # (2,), as fractions of the total variance.


def clip_features(features: Array) -> Array:
    """Return `features` as float32, with NaN set to 0 and magnitudes at most MAX_MAGNITUDE."""
    if not np.abs(features).max(initial=0) <= MAX_MAGNITUDE:
        features = np.nan_to_num(features).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    return features.astype(np.float32, copy=False)


def centre_features(features: Array) -> tuple[Array, Array]:
    """Return the (N, F) `features` minus their mean, and that (F,) mean."""
    features = clip_features(features)
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    return np.subtract(features, mean, order="C"), mean


def compute_principal_components(centred: Array, tolerance: float = 1e-5) -> PrincipalComponents:
    """Return the two directions along which the rows of (N, F) `centred` vary most.

    Each direction's largest entry is positive. `tolerance` bounds the residual of the eigenvector
    equation, relative to the largest eigenvalue.
    """
    is_wide = centred.shape[1] > len(centred)  # XᵀX and XXᵀ have the same non-zero eigenvalues.
    eigenvalues, vectors = _find_top_eigenpairs(centred.T if is_wide else centred, tolerance)
    directions, variances = np.zeros((centred.shape[1], 2), np.float32), np.zeros(2)
    for index in np.flatnonzero(eigenvalues > MIN_VARIANCE_RATIO * abs(eigenvalues[0])):
        vector = vectors[:, index].astype(np.float32)
        direction = (vector @ centred if is_wide else vector).astype(np.float64)
        sign = np.sign(direction[np.abs(direction).argmax()])
        directions[:, index] = sign * direction / np.linalg.norm(direction)
        variances[index] = eigenvalues[index]
    total_variance = np.vecdot(centred, centred).sum(dtype=np.float64)
    return PrincipalComponents(directions, variances / (total_variance or 1))


def align_positions(positions: Array, reference: Array) -> Array:
    """Rotate or reflect (N, 2) `positions` to minimise their squared distance to `reference`.

    This is the orthogonal Procrustes problem. Distances between the positions do not change.
    """
    left, _, right = np.linalg.svd(positions.T @ reference)
    return positions @ left @ right


def _find_top_eigenpairs(matrix: Array, tolerance: float) -> tuple[Array, Array]:
    """Return the two largest eigenvalues of `matrix.T @ matrix`, and their eigenvectors.

    This is block Lanczos iteration, which needs a few thin products instead of a full SVD.
    """
    size = matrix.shape[1]
    basis = products = np.empty((size, 0))
    block = np.random.default_rng(0).normal(size=(size, BLOCK_SIZE))
    for _ in range(MAX_BLOCK_COUNT):
        report_progress()
        block = np.linalg.qr(np.hstack([basis, block])).Q[:, basis.shape[1] :]
        basis = np.hstack([basis, block])
        block = matrix.T @ (matrix @ block.astype(np.float32))
        products = np.hstack([products, block])
        values, vectors = np.linalg.eigh(basis.T @ products)
        values, vectors = values[:-3:-1], vectors[:, :-3:-1]
        residual = np.linalg.norm(products @ vectors - basis @ vectors * values)
        if residual <= tolerance * values[0] or basis.shape[1] == size:
            break
    return values, basis @ vectors
