"""Colour maps for a filter's output, whose values may have any magnitude and sign."""

from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..common.arrays import Array

GREYS = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(-1, 3)
# Zero is dark, so that edges stand out. Negative is blue and positive orange, as on every page.
_STOPS = (205, 235, 255), (52, 144, 240), (14, 15, 24), (245, 120, 24), (255, 232, 176)
DARK_DIVERGING = np.column_stack(
    [np.interp(np.arange(255), [0, 55, 127, 199, 254], channel) for channel in np.transpose(_STOPS)]
).astype(np.uint8)
# This percentage of values saturates, or a photo's strongest edges would leave the others dim.
SATURATED_PERCENT = 1
# The percentile is taken over about this many rows and columns, however large the result.
SAMPLE_SIDE = 256


class ColourMap(NamedTuple):
    """Maps the range `low` to `high` onto `palette`. Values outside the range are clipped."""

    low: float
    high: float
    palette: Array
    uses_magnitude: bool = False

    def map_to_rgb(self, values: Array) -> Array:
        """Map `values` to uint8 colours, adding a last axis of three channels."""
        return self.palette.take(self._quantise_values(values), axis=0)

    def encode_png(self, values: Array) -> bytes:
        """Encode `values` as a PNG with one byte per pixel, to minimise the file size."""
        image, file = Image.fromarray(self._quantise_values(values)), BytesIO()
        if self.palette is not GREYS:
            image.putpalette(self.palette.tobytes())
        image.save(file, "PNG", compress_level=1)
        return file.getvalue()

    def _quantise_values(self, values: Array) -> Array:
        """Return the uint8 palette index of each value."""
        max_index = len(self.palette) - 1
        levels = (np.abs(values) if self.uses_magnitude else values) - np.float32(self.low)
        levels *= max_index / (self.high - self.low)
        levels += 0.5
        return levels.clip(0, max_index, out=levels).astype(np.uint8)


def create_signed_map(values: Array) -> ColourMap:
    """Create a diverging colour map that is symmetric about zero."""
    step = max(min(values.shape) // SAMPLE_SIDE, 1)
    percentile = np.percentile(
        np.abs(values[::step, ::step]), 100 - SATURATED_PERCENT, method="higher"
    )
    limit = float(percentile or np.abs(values).max() or 1)
    return ColourMap(-limit, limit, DARK_DIVERGING)


def create_scaled_map(values: Array) -> ColourMap:
    """Create a greyscale map from the lowest value (black) to the highest (white)."""
    low, high = float(values.min()), float(values.max())
    return ColourMap(low, high, GREYS) if low < high else create_clipped_map(values)


def create_clipped_map(values: Array) -> ColourMap:
    """Create a greyscale map of absolute values, clipped to 255."""
    return ColourMap(0, 255, GREYS, uses_magnitude=True)


VIEWS = {"Signed": create_signed_map, "Scaled": create_scaled_map, "Clipped": create_clipped_map}


def select_default_view(kernel: Array) -> str:
    """Return the VIEWS key for `kernel`: greyscale if it blurs or sums to 1, else signed."""
    if kernel.min() >= 0:
        return "Scaled"
    return "Clipped" if np.isclose(kernel.sum(), 1) else "Signed"
