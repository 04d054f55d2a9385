"""Converting numbers in any range and axis order to uint8 images."""

import math
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.errors import LabError

# Values that never exceed this are grey levels or percentages, not very dark bytes.
MAX_GREY_LEVEL = 100
# If a smaller fraction of the nonzero values lies outside 0 to 255, those are mistakes.
OUTLIER_FRACTION = 0.01
MAX_OVERSHOOT = 0.25  # Resampling leaves fractions a little outside 0 to 1.


class Scale(NamedTuple):
    """The values that stand for black and white."""

    black: float
    white: float

    def to_bytes(self, values: Array) -> Array:
        """Rescale `values` from the range `black` to `white` to uint8 pixels from 0 to 255."""
        if self == BYTE_SCALE and values.dtype.kind != "f":
            return values.astype(np.uint8, copy=False)
        pixels = np.subtract(values, self.black, dtype=np.float32)
        pixels *= 255 / (self.white - self.black)
        return pixels.round(out=pixels).clip(0, 255, out=pixels).astype(np.uint8)


BYTE_SCALE = Scale(0, 255)


def infer_scales(arrays: list[Array]) -> list[Scale]:
    """Infer the pixel range of each of `arrays`.

    The arrays share one scale, so that a dark test set is not brightened. Arrays that are already
    normalised to fractions have a separate scale.
    """
    is_fractional = [bool(array.max() <= 1 + MAX_OVERSHOOT) for array in arrays]
    scales = {
        kind: _infer_scale([a for a, x in zip(arrays, is_fractional, strict=True) if x == kind])
        for kind in set(is_fractional)
    }
    return [scales[kind] for kind in is_fractional]


def _infer_scale(arrays: list[Array]) -> Scale:
    extremes = np.array([(0, array.min(), array.max()) for array in arrays], float)
    low, high = float(extremes.min()), float(extremes.max())
    if not high - low < 1e38:  # The limit of float32. NaN fails this too.
        raise LabError("Some pixels are missing or infinite. Every pixel needs a number.")
    if low >= -MAX_OVERSHOOT and high <= 1 + MAX_OVERSHOOT:
        return Scale(0, 1)
    if low < 0 or high > 255:
        outlier_count = sum(np.sum((array < 0) | (array > 255)) for array in arrays)
        if outlier_count < OUTLIER_FRACTION * sum(map(np.count_nonzero, arrays)):
            outlier = low or high
            raise LabError(
                f"Nearly all pixels are within 0 to 255, but one is {outlier:g}. Correct it."
            )
    if low >= -1 and high <= 1:
        return Scale(-1, 1)
    return BYTE_SCALE if low == 0 and MAX_GREY_LEVEL < high <= 255 else Scale(low, high)


def get_square_side(value_count: int) -> int | None:
    """Return the side of a square grey or colour image with `value_count` values."""
    sides = {math.isqrt(max(value_count, 0) // channels) for channels in (1, 3)}
    return next((s for s in sides if s > 1 and value_count in {s * s, 3 * s * s}), None)


def reshape_images(pixels: Array) -> Array:
    """Return a (N, H, W, C) view of flat rows, of (N, H, W), or of (N, C, H, W)."""
    if pixels.dtype.kind not in "buif":
        raise LabError(f"Its dtype is {pixels.dtype}, and pixels must be numbers.")
    if pixels.ndim == 2 and (side := get_square_side(pixels.shape[1])):
        if pixels.shape[1] == side * side:
            return pixels.reshape(-1, side, side, 1)
        # Channels are interleaved or planar. In the right layout, images are smooth.
        planar = np.moveaxis(pixels.reshape(-1, 3, side, side), 1, 3)
        return min(pixels.reshape(-1, side, side, 3), planar, key=_compute_total_variation)
    if pixels.ndim == 3:
        return pixels[..., None]
    if pixels.ndim == 4 and {1, 3} & {pixels.shape[1], pixels.shape[3]}:
        return pixels if pixels.shape[3] in {1, 3} else np.moveaxis(pixels, 1, 3)
    raise LabError(
        f"Its shape is {pixels.shape}, and images must be (N, H, W), (N, H, W, C) with 1 or 3 "
        "channels, or flat rows of square images."
    )


def _compute_total_variation(images: Array) -> float:
    return sum(np.abs(np.diff(images[:200].astype(float), axis=axis)).mean() for axis in (1, 2))
