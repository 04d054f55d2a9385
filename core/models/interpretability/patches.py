"""The image patches that activate a feature most."""

from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.tasks import report_progress
from ...data.dataset import to_network_input
from ...nn.fast.inference.executors import InferenceExecutor
from ...nn.fast.tuning import configure_numpy
from .features import Feature
from .layers import copy_layers, list_upstream_paths
from .receptive_fields import FieldAxis, compute_field_axes

PATCH_COUNT = 9


class Patch(NamedTuple):
    pixels: Array  # uint8, (h, w, C).
    activation: float
    image_index: int
    top: int
    left: int


def find_top_patches(feature: Feature, images: Array) -> list[Patch]:
    """Return the PATCH_COUNT receptive fields in (N, H, W, C) `images` with the highest activation.

    Two patches of one image are at least half a field apart.
    """
    network = copy_layers(feature.network, list_upstream_paths(feature.path))
    executor, (rows, columns) = InferenceExecutor(network), compute_field_axes(network)
    height, width = network.plans[-1].output_shape[:-1] or (1, 1)
    is_eligible = np.outer(rows.select_positions(height), columns.select_positions(width))
    # The best n patches are all in the n images with the highest peaks.
    maps, indices = np.empty((0, height, width)), np.empty(0, int)
    for start in range(0, len(images), executor.batch_size):
        report_progress(start / len(images))
        batch = images[start : start + executor.batch_size]
        with configure_numpy():
            outputs = executor.forward(to_network_input(batch))[..., feature.channel, :]
        outputs = outputs.reshape(height, width, -1).transpose(2, 0, 1)
        maps = np.concatenate(
            [maps, np.where(is_eligible & np.isfinite(outputs), outputs, -np.inf)]
        )
        indices = np.concatenate([indices, start + np.arange(len(batch))])
        best = np.argsort(-maps.max(axis=(1, 2)), kind="stable")[:PATCH_COUNT]
        maps, indices = maps[best], indices[best]

    patches: list[Patch] = []
    while len(patches) < PATCH_COUNT and (activation := maps.max(initial=-np.inf)) > -np.inf:
        rank, row, column = map(int, np.unravel_index(maps.argmax(), maps.shape))
        index, crop = int(indices[rank]), (rows.get_slice(row), columns.get_slice(column))
        pixels = np.rint(images[index][crop]).astype(np.uint8)
        patches.append(Patch(pixels, float(activation), index, crop[0].start, crop[1].start))
        nearby = _select_nearby(rows, height, row), _select_nearby(columns, width, column)
        maps[rank][np.outer(*nearby)] = -np.inf
    return patches


def _select_nearby(axis: FieldAxis, count: int, position: int) -> Array:
    """Return a mask of the `count` positions whose patch mostly overlaps that of `position`."""
    starts = np.array([axis.get_slice(index).start for index in range(count)])
    return np.less(2 * np.abs(starts - starts[position]), axis.visible_size)
