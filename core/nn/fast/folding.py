"""Folding batch norm into the layer before it.

At inference, batch norm only scales and shifts each channel. Scaling a filter's weights and
shifting its bias gives the same output, at no cost for each image.
"""

import numpy as np

from ...common.arrays import Array
from ..batch_norm import EPSILON
from ..layer import Arrays


def fold_batch_norm(arrays: Arrays, norm_arrays: Arrays | None) -> tuple[Array, Array]:
    """Return the weight and bias of a layer's `arrays`, with any batch norm after it applied."""
    if not norm_arrays:
        return arrays["weight"], arrays["bias"]
    scale, shift = compute_scale_and_shift(norm_arrays)
    return (arrays["weight"].T * scale).T, arrays["bias"] * scale + shift


def compute_scale_and_shift(arrays: Arrays) -> tuple[Array, Array]:
    """Reduce a batch norm's parameters and statistics to y = scale · x + shift."""
    scale = arrays["weight"] / np.sqrt(arrays["running_var"] + EPSILON)
    return scale, arrays["bias"] - scale * arrays["running_mean"]
