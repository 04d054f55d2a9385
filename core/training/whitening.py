"""The initialisation `whitening`, which saves epochs on photos (arXiv:2404.00498).

Adjacent pixels of a photo are almost equal, which makes gradient descent slow. So the first
convolution starts as a transform that decorrelates them, and later ones start near the identity.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..common.arrays import Array
from ..nn.conv import Conv
from ..nn.network import Network

MAX_PATCH_VALUES = 4_000_000
MAX_PATCH_SIZE = 1024  # The covariance matrix has this many rows.
EPSILON = 5e-4  # Added to each variance, so that a direction with none is not amplified.
RANDOM_FILTER_SCALE = 0.4  # Beside identity filters.


def initialise_whitening(network: Network, images: Array) -> None:
    """Initialise the top-level convolutions of `network` with whitening and identity filters.

    `network` must be He-initialised, and is modified in place. `images` are (N, H, W, C) training
    images, with pixels from 0 to 255.
    """
    for index, (layer, parameters) in enumerate(
        zip(network.layers, network.parameters, strict=True)
    ):
        if type(layer) is not Conv or layer.groups > 1:
            continue
        if index == 0:
            _set_whitening_filters(parameters["weight"], parameters["bias"], images)
        else:
            _set_identity_filters(parameters["weight"])


def _set_whitening_filters(weight: Array, bias: Array, images: Array) -> None:
    """Set pairs of filters to ± each principal component of the patches, with unit variance.

    A ReLU after such a pair loses no information. Any further filters are left as they are.
    """
    patch_size, kernel = weight[0].size, weight.shape[2:]
    if patch_size > MAX_PATCH_SIZE or any(np.greater(kernel, images.shape[1:3])):
        return
    images = images[: max(MAX_PATCH_VALUES // (images[0].size * patch_size // weight.shape[1]), 1)]
    patches = sliding_window_view(images / 255, kernel, axis=(1, 2)).reshape(-1, patch_size)
    mean = patches.mean(axis=0)
    centred = patches - mean
    variances, components = np.linalg.eigh(centred.T @ centred / len(patches))
    filters = (components / np.sqrt(variances + EPSILON)).T[::-1][: len(weight) // 2]
    filters = np.vstack([filters, -filters])
    weight[: len(filters)] = filters.reshape(-1, *weight.shape[1:])
    bias[: len(filters)] = -filters @ mean


def _set_identity_filters(weight: Array) -> None:
    """Set the first filters of `weight` to the identity, one per channel. Scale down the rest."""
    filter_count, channel_count, height, width = weight.shape
    channels = np.arange(min(filter_count, channel_count))
    weight *= RANDOM_FILTER_SCALE
    weight[channels] = 0
    weight[channels, channels, height // 2, width // 2] = 1
