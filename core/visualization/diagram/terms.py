"""The terms of a layer's weighted sums, which the view draws as links and as arithmetic.

A step's values have the unit axis first: (C, H, W) for feature maps, and (F,) for dense units.
"""

from typing import Any

import numpy as np

from ...common.arrays import Array
from .outline import DiagramStep

MAX_TERM_COUNT = 6  # A dense unit's terms that are written out one by one.


def compute_conv_links(step: DiagramStep, filters: Array, inputs: Array, outputs: Array) -> Array:
    """Return (outputs, inputs): each input map's contribution to each output map's maximum."""
    peaks = np.unravel_index(outputs.reshape(len(outputs), -1).argmax(axis=1), outputs.shape[1:])
    rows, columns = (
        axis["first"] + axis["stride"] * peak[:, None] + axis["dilation"] * np.arange(axis["taps"])
        for axis, peak in zip(step.window, peaks, strict=True)
    )
    rows, columns, (height, width) = rows[:, :, None], columns[:, None, :], inputs.shape[1:]
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    windows = inputs[:, rows % height, columns % width] * inside
    return np.einsum("fkij,kfij->fk", filters, windows)


def compute_dense_links(weight: Array, inputs: Array, sources: Array) -> Array:
    """Return (outputs, sources): the contribution of each of `sources` to each unit."""
    by_source = weight.reshape(len(weight), len(inputs), -1)[:, sources]
    links = np.einsum("usc,sc->us", by_source, inputs.reshape(len(inputs), -1)[sources])
    if inputs.ndim == 1 and len(sources) > 2 * MAX_TERM_COUNT:  # Others are too faint to see.
        threshold = np.partition(np.abs(links), -2 * MAX_TERM_COUNT, axis=1)[
            :, [-2 * MAX_TERM_COUNT]
        ]
        links[np.abs(links) < threshold] = 0
    return links


def find_largest_terms(weight: Array, inputs: Array) -> dict[str, Any]:
    """Return each unit's largest products, in descending magnitude, and the sum of the rest."""
    flat = inputs.ravel()
    terms, count = weight * flat, min(MAX_TERM_COUNT, len(flat))
    magnitudes = np.abs(terms)
    indices = np.argpartition(magnitudes, -count, axis=1)[:, -count:]
    order = np.argsort(-np.take_along_axis(magnitudes, indices, 1), axis=1)
    indices = np.take_along_axis(indices, order, 1)
    return {
        "places": indices.tolist(),
        "weights": np.take_along_axis(weight, indices, 1),
        "inputs": flat[indices],
        "others": terms.sum(axis=1) - np.take_along_axis(terms, indices, 1).sum(axis=1),
    }
