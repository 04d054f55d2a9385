"""The line network: a fully convolutional network with an output at every time step.

It has no Dense layer, so it accepts any width. `scripts.handwriting.train_reader` trains it.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from .. import nn
from ..common.arrays import Array
from ..data.mnist import ASSETS
from ..nn.fast.fused_executor import FusedExecutor
from ..nn.fast.tuning import configure_numpy

OTHER = "?"  # Writing that is no part of a number.
ALPHABET = "_0123456789.,-/" + OTHER  # The first is the CTC blank.
HEIGHT = 32
STEP = 4  # Pixels per time step, after two 2×2 poolings.
WEIGHTS_PATH = ASSETS / "row-reader.safetensors"
COMB_WEIGHTS_PATH = ASSETS / "comb-reader.safetensors"
TILE_WIDTH = 1536  # Pixels in one forward pass.


def _build_conv_block(
    filters: int, kernel_size: int | tuple[int, int], **settings: object
) -> list[nn.Layer]:
    """Return the layers of a convolution, a batch norm and a ReLU."""
    conv = nn.Conv.model_validate({"filters": filters, "size": kernel_size, **settings})
    return [conv, nn.BatchNorm(), nn.ReLU()]


# fmt: off
LAYERS = (
    nn.Conv(filters=16, size=5, padding=2), nn.MaxPool(), nn.BatchNorm(), nn.ReLU(),
    nn.Conv(filters=48, size=3, padding=1), nn.MaxPool(), nn.BatchNorm(), nn.ReLU(),
    *_build_conv_block(64, 3), *_build_conv_block(96, 3),
    *_build_conv_block(128, (4, 1)),  # The height is now 1. Later layers add horizontal context.
    *_build_conv_block(128, (1, 3), padding="same"),
    *_build_conv_block(128, (1, 3), padding="same", dilation=2),
    *_build_conv_block(128, (1, 3), padding="same", dilation=3),
    nn.Conv(filters=len(ALPHABET), size=1),
)
# fmt: on
COMB_LAYERS = (*LAYERS[:-1], nn.Conv(filters=len(ALPHABET) + 1, size=1))  # Adds a tick logit.
TRIMMED_STEPS = 2  # Time steps lost at each end, to the two convolutions without padding.
RECEPTIVE_FIELD = nn.Network(LAYERS, (HEIGHT, TILE_WIDTH, 1)).plans[-1].receptive_field[1]


class LineImage(NamedTuple):
    """The network's input for one line, and its horizontal mapping to the page."""

    pixels: Array  # (HEIGHT, W), from 0 to 1.
    start: float  # The position of its left edge along the line, in page pixels.
    scale: float  # Page pixels per line image pixel, along the line.

    @property
    def positions(self) -> Array:
        """The position of each time step along the line, in page pixels."""
        step_count = -(-self.pixels.shape[1] // STEP)
        return self.start + self.scale * STEP * (np.arange(step_count) + 0.5)


@cache
def load_line_network(*, for_combs: bool = False) -> nn.Network:
    """Load the pretrained line network, once per process."""
    layers, weights = (COMB_LAYERS, COMB_WEIGHTS_PATH) if for_combs else (LAYERS, WEIGHTS_PATH)
    network = nn.Network(layers, (HEIGHT, TILE_WIDTH, 1))
    network.load(safetensors.numpy.load_file(weights))
    return network


def normalise_contrast(line_images: Array) -> Array:
    """Rescale (…, H, W) darkness so that the background is 0 and the darkest ink is 1."""
    pixels = np.sort(line_images.reshape(*line_images.shape[:-2], 1, -1))
    background, ink = pixels[..., [pixels.shape[-1] * 2 // 5]], pixels[..., [-HEIGHT // 2]]
    contrast: Array = (ink - background).clip(min=0.02)
    return ((line_images - background) / contrast).clip(0, 1)


def compute_line_logits(line_images: Sequence[Array], *, for_combs: bool = False) -> list[Array]:
    """Return each line image's (steps, classes) logits. Step t is at pixel STEP × (t + ½).

    The images are concatenated horizontally and cut into overlapping tiles.
    """
    if not line_images:
        return []
    overlap = -(-RECEPTIVE_FIELD // (2 * STEP))  # In time steps, like all lengths here.
    stride = TILE_WIDTH // STEP - 2 * overlap
    lengths = [-(-image.shape[1] // STEP) for image in line_images]
    starts = np.cumsum([0, *(length + overlap for length in lengths)])
    canvas = np.zeros((HEIGHT, STEP * (starts[-1] + overlap)), np.float32)
    for image, start in zip(line_images, starts, strict=False):
        canvas[:, STEP * (start + overlap) :][:, : image.shape[1]] = image
    parts, network = [], load_line_network(for_combs=for_combs)
    with configure_numpy():
        for first in range(0, starts[-1] - overlap, stride):
            tile = canvas[:, STEP * first : STEP * first + TILE_WIDTH, None, None].copy()
            parts.append(
                FusedExecutor(network).forward(tile)[0, overlap - TRIMMED_STEPS :, :, 0][:stride]
            )
    logits = np.concatenate(parts)
    return [logits[start : start + n] for start, n in zip(starts, lengths, strict=False)]
