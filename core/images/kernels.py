"""The classic filters. Kernels are applied as written, without flipping."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..common.arrays import Array
from ..nn.conv import Conv
from ..nn.layer import Layer
from ..nn.network import Network
from ..nn.normalise import Normalise


class Filter(NamedTuple):
    """One kernel, or two whose results x and y are joined as √(x² + y²)."""

    name: str
    kernels: tuple[Array, ...]


# Of the layer's largest norm. Weight decay shrinks a filter that is never used to almost zero.
DEAD_NORM_FRACTION = 1e-3

VERTICAL = np.array([[1, 0, -1], [1, 0, -1], [1, 0, -1]])
SOBEL = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
LAPLACIAN = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
BLUR = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]]) / 16
IDENTITY = np.array([[0, 0, 0], [0, 1, 0], [0, 0, 0]])

_KERNELS: dict[str, tuple[Array, ...]] = {
    "Vertical": (VERTICAL,),
    "Horizontal": (VERTICAL.T,),
    "Sobel vertical": (SOBEL,),
    "Sobel horizontal": (SOBEL.T,),
    "Sobel magnitude": (SOBEL, SOBEL.T),
    "Laplacian": (LAPLACIAN,),
    "Blur": (BLUR,),
    "Sharpen": (IDENTITY - LAPLACIAN,),
    "Identity": (IDENTITY,),
}
FILTERS = {name: Filter(name, kernels) for name, kernels in _KERNELS.items()}


def find_first_conv_index(layers: Sequence[Layer]) -> int | None:
    """Return the index of the first layer after any input scaling, if it is an ungrouped Conv."""
    index = next((i for i, layer in enumerate(layers) if not isinstance(layer, Normalise)), 0)
    layer = layers[index]
    return index if isinstance(layer, Conv) and layer.groups == 1 else None


def get_learned_filters(network: Network, max_count: int | None = None) -> list[Filter]:
    """Return the first layer's kernels as (kh, kw, C) filters, if it is a convolution.

    Dead filters are omitted. Of more than `max_count`, those with the largest norms are returned.
    """
    if (layer_index := find_first_conv_index(network.layers)) is None:
        return []
    kernels = network.parameters[layer_index]["weight"].transpose(0, 2, 3, 1)
    norms = np.linalg.norm(kernels.reshape(len(kernels), -1), axis=1)
    ranked = np.argsort(-norms, kind="stable")[:max_count]
    indices = sorted(i for i in ranked if not norms[i] < DEAD_NORM_FRACTION * norms.max())
    return [Filter(f"Learned {i + 1}", (kernels[i],)) for i in indices]


def find_most_similar_filter(filters: Sequence[Filter], reference: Array) -> tuple[float, str]:
    """Return the highest similarity of any of `filters` to `reference`, and that filter's name."""
    return max(
        (compute_similarity(np.atleast_3d(x.kernels[0]), reference), x.name) for x in filters
    )


def compute_similarity(kernel: Array, reference: Array) -> float:
    """Return the cosine similarity of a (kh, kw, C) `kernel` and a grey (rows, columns) one.

    It ignores the sign, and takes the best position of `reference` inside a larger `kernel`.

    >>> round(compute_similarity(-2 * SOBEL[..., None], SOBEL), 6)
    1.0
    """
    if any(np.less(kernel.shape[:2], reference.shape)):
        return 0.0
    windows = sliding_window_view(kernel.sum(axis=2), reference.shape)
    norms = np.linalg.norm(kernel) * np.linalg.norm(reference) * np.sqrt(kernel.shape[2])
    return float(np.abs((windows * reference).sum(axis=(2, 3))).max() / (norms or 1))
