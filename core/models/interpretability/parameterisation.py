"""The differentiable image of feature visualisation, and its random transformations.

Gradient ascent on plain pixels ends in high-frequency noise, as an adversarial example does. Both
parts favour images with the statistics of photos. See Olah et al., "Feature Visualization" (2017).
"""

import math

import numpy as np

from ...common.arrays import Array, Shape
from ...nn.fast.input_gradients import Backward

# Rows: brightness, red against blue, and green against both. Photos vary mostly in the first.
COLOUR_AXES = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / np.sqrt([[3], [2], [6]])
COLOUR_DEVIATIONS = 1, 0.28, 0.13
AMPLITUDE = 0.25
INITIAL_DEVIATION = 0.01
MAX_ROTATION_DEGREES, MAX_ZOOM = 10, 0.1


class FourierImage:
    """An image whose parameters are its spectrum over 1/frequency, in decorrelated colours."""

    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        height, width, channels = self.shape = shape
        frequencies = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
        scale = AMPLITUDE / np.maximum(frequencies, 1 / max(height, width))
        self._scale = scale.astype(np.float32)
        colours = np.diag(COLOUR_DEVIATIONS) @ COLOUR_AXES if channels == 3 else np.eye(channels)
        self._colours = colours.astype(np.float32)
        size = 2 * channels * scale.size  # A real and an imaginary part.
        self.parameters = rng.normal(0, INITIAL_DEVIATION, size).astype(np.float32)

    def render(self) -> tuple[Array, Backward]:
        """Return the (H, W, C) image from 0 to 1, and its backward pass to `parameters`."""
        spectrum = self.parameters.view(np.complex64).reshape(-1, *self._scale.shape)
        planes = np.fft.irfft2(spectrum * self._scale, self.shape[:2], norm="ortho")
        image = (1 + np.tanh(np.tensordot(planes, self._colours, (0, 0)) / 2)) / 2  # The sigmoid.

        def backpropagate(d_image: Array) -> Array:
            d_planes = np.tensordot(self._colours, d_image * image * (1 - image), (1, 2))
            d_spectrum = np.fft.rfft2(d_planes, norm="ortho") * self._scale
            d_spectrum[..., 1 : (self.shape[1] + 1) // 2] *= 2  # These stand for their mirrors too.
            return np.ascontiguousarray(d_spectrum, np.complex64).view(np.float32).ravel()

        return image, backpropagate


def transform_randomly(
    image: Array, max_shift: float, rng: np.random.Generator
) -> tuple[Array, Backward]:
    """Shift, rotate and zoom the (H, W, C) `image` at random, with bilinear interpolation.

    Return the result, and the function that maps its gradient to that of `image`.
    """
    height, width, channels = image.shape
    angle = math.radians(rng.uniform(-MAX_ROTATION_DEGREES, MAX_ROTATION_DEGREES))
    zoom = 1 + rng.uniform(-MAX_ZOOM, MAX_ZOOM)
    cosine, sine = zoom * math.cos(angle), zoom * math.sin(angle)
    y, x = (np.arange(size, dtype=np.float32) - (size - 1) / 2 for size in (height, width))
    sources = cosine * y[:, None] + sine * x, cosine * x - sine * y[:, None]
    rows, columns = (
        _list_neighbours(source + (size - 1) / 2 + rng.uniform(-max_shift, max_shift), size)
        for source, size in zip(sources, (height, width), strict=True)
    )
    indices = np.array([row * width + column for row, _ in rows for column, _ in columns])
    weights = np.array([first * second for _, first in rows for _, second in columns])

    def backpropagate(dy: Array) -> Array:
        terms = (weights * plane for plane in dy.reshape(-1, channels).T)
        planes = [np.bincount(indices.ravel(), x.ravel(), height * width) for x in terms]
        return np.stack(planes, axis=1, dtype=image.dtype).reshape(image.shape)

    planes = image.reshape(-1, channels).T
    transformed = np.stack(
        [(plane.take(indices) * weights).sum(axis=0) for plane in planes], axis=1
    )
    return transformed.reshape(image.shape), backpropagate


def _list_neighbours(coordinates: Array, size: int) -> list[tuple[Array, Array]]:
    """Return the pixel indices on both sides of `coordinates`, each with its weights."""
    clipped = coordinates.ravel().clip(0, size - 1)
    lower = np.floor(clipped)
    indices = lower.astype(np.intp)
    return [(indices, 1 - (clipped - lower)), (np.minimum(indices + 1, size - 1), clipped - lower)]
