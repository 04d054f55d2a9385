"""Exact t-SNE (van der Maaten and Hinton, 2008): positions that keep each point's neighbours near.

It minimises KL(P‖Q), where P holds Gaussian affinities between the features, and Q holds
Student-t affinities between the positions.
"""

import numpy as np

from ...common.arrays import Array
from ...common.tasks import report_progress

PERPLEXITY = 30  # The effective number of neighbours of a point.
NEIGHBOURS_PER_PERPLEXITY = 3  # More distant points have negligible affinity.
BISECTION_COUNT, MAX_LOG_PRECISION = 24, 20.0
ITERATION_COUNT, EXAGGERATED_ITERATION_COUNT = 400, 100
EXAGGERATION = 12  # Attraction is stronger at first, so that clusters form before they spread.
INITIAL_DEVIATION, INITIAL_NOISE = 1e-4, 0.1
BLOCK_VALUE_COUNT = 32_768  # Rows of the N×N kernel are computed in blocks that fit the CPU cache.
MEDIAN_ITERATION_COUNT = 30


def compute_tsne(centred: Array, initial_positions: Array, seed: int = 0) -> Array:
    """Return (N, 2) positions for the rows of (N, F) `centred`.

    Descent starts from `initial_positions`, which are shrunk and get noise from `seed`.
    """
    perplexity = min(PERPLEXITY, max((len(centred) - 1) / NEIGHBOURS_PER_PERPLEXITY, 1))
    affinities = compute_conditional_affinities(centred, perplexity)
    affinities = (affinities + affinities.T) / (2 * len(centred))
    noise = np.random.default_rng(seed).normal(0, INITIAL_NOISE, initial_positions.shape)
    deviation = initial_positions[:, 0].std(dtype=np.float64) or 1
    positions = (INITIAL_DEVIATION * (initial_positions / deviation + noise)).astype(np.float32)
    velocity, gains = np.zeros_like(positions), np.ones_like(positions)
    for iteration in range(ITERATION_COUNT):
        report_progress(iteration / ITERATION_COUNT)
        is_early = iteration < EXAGGERATED_ITERATION_COUNT
        exaggeration, momentum = (EXAGGERATION, 0.5) if is_early else (1, 0.8)
        gradient = compute_gradient(affinities, positions, exaggeration)
        # A coordinate's step grows while its gradient keeps the same sign.
        gains = np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8).clip(min=0.01)
        learning_rate = len(positions) / (4 * exaggeration)
        velocity = momentum * velocity - learning_rate * gains * gradient
        positions += velocity
        positions -= positions.mean(axis=0)
    return positions


def compute_conditional_affinities(centred: Array, perplexity: float) -> Array:
    """Return the (N, N) probabilities p(j | i). Each row has the given `perplexity`."""
    distances = centred @ centred.T
    squared_norms = distances.diagonal().copy()
    distances = squared_norms[:, None] - 2 * distances + squared_norms
    np.fill_diagonal(distances, np.inf)
    report_progress()
    count = min(round(NEIGHBOURS_PER_PERPLEXITY * perplexity), len(centred) - 1)
    neighbours = np.argpartition(distances, count - 1, axis=1)[:, :count]
    excess = np.take_along_axis(distances, neighbours, axis=1).astype(np.float64)
    excess -= excess.min(axis=1, keepdims=True)
    excess /= excess.max(axis=1, keepdims=True).clip(min=1e-30)
    # Bisect each Gaussian's precision. The entropy falls as it grows.
    log_precisions = np.zeros((len(centred), 1))
    for step in MAX_LOG_PRECISION * 0.5 ** np.arange(1, BISECTION_COUNT + 1):
        energies = np.exp(log_precisions) * excess
        weights = np.exp(-energies)
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) + (weights * energies).sum(axis=1, keepdims=True) / totals
        log_precisions += np.where(entropies > np.log(perplexity), step, -step)
    affinities = np.zeros_like(distances)
    np.put_along_axis(affinities, neighbours, weights / totals, axis=1)
    return affinities


def compute_gradient(affinities: Array, positions: Array, exaggeration: float = 1) -> Array:
    """Return the gradient of KL(P‖Q) for (N, 2) `positions`, where `affinities` is P.

    With wᵢⱼ = 1 / (1 + |yᵢ − yⱼ|²) and qᵢⱼ = wᵢⱼ / Σw, row i is 4 Σⱼ (pᵢⱼ − qᵢⱼ) wᵢⱼ (yᵢ − yⱼ).
    """
    squared_norms = np.vecdot(positions, positions)
    ones = np.ones_like(squared_norms)
    # `left @ right` is 1 + |yᵢ − yⱼ|², and `weights @ extended` is Σⱼ weightᵢⱼ (yⱼ, 1).
    left = np.column_stack([-2 * positions, squared_norms + 1, ones])
    right = np.vstack([positions.T, ones, squared_norms])
    extended = np.column_stack([positions, ones])
    attraction, repulsion, kernel_sum = np.empty_like(extended), np.empty_like(extended), 0.0
    row_count = max(BLOCK_VALUE_COUNT // len(positions), 1)
    for start in range(0, len(positions), row_count):
        rows = slice(start, start + row_count)
        kernel = 1 / (left[rows] @ right)
        np.fill_diagonal(kernel[:, rows], 0)
        kernel_sum += float((kernel @ ones).sum())
        attraction[rows] = (affinities[rows] * kernel) @ extended
        repulsion[rows] = np.square(kernel, out=kernel) @ extended
    forces = exaggeration * attraction - repulsion / kernel_sum
    return 4 * (forces[:, 2:] * positions - forces[:, :2])


def interpolate_position(positions: Array, distances: Array) -> Array:
    """Return a position for a new point, from its neighbours' (K, 2) `positions` and `distances`.

    t-SNE has no mapping for new points. This is the geometric median, weighted by inverse squared
    distance, by Weiszfeld's iteration. A mean could fall in the empty space between two clusters.
    """
    if not distances.all():
        return positions[distances.argmin()]
    weights = np.square(distances.min() / distances)
    median = np.average(positions, axis=0, weights=weights)
    for _ in range(MEDIAN_ITERATION_COUNT):
        offsets = np.linalg.norm(positions - median, axis=1).clip(min=1e-6)
        median = np.average(positions, axis=0, weights=weights / offsets)
    return median
