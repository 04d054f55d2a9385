"""Data augmentation: a random affine transform on each use of an image reduces overfitting."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from ..common.arrays import Array
from ..images.warp import warp_images
from ..nn.layer import Settings


class Augmentation(Settings):
    """The maximum magnitude of each random transform, in either direction."""

    shift: float = Field(default=0, ge=0, le=16)  # Pixels.
    rotation: float = Field(default=0, ge=0, le=180)  # Degrees.
    scale: float = Field(default=0, ge=0, le=0.5)  # A fraction of the size, drawn for each axis.
    shear: float = Field(default=0, ge=0, le=45)  # Degrees.
    flip: bool = False  # Whether half of the images are mirrored left to right.
    crop: int = Field(default=0, ge=0, le=16)  # Whole pixels. Unlike `shift`, it does not blur.

    @property
    def is_enabled(self) -> bool:
        return any(dict(self).values())

    def apply(
        self, images: Array, rng: np.random.Generator, flip_mask: Array | None = None
    ) -> Array:
        """Apply an independent random transform to each of the (N, H, W, C) `images`.

        With `flip`, the (N,) `flip_mask` selects the images to mirror. By default it is random.
        """
        if self.flip:
            flip_mask = rng.random(len(images)) < 0.5 if flip_mask is None else flip_mask
            images = images.copy()
            images[flip_mask] = images[flip_mask, :, ::-1]
        if self.crop:
            images = _crop_randomly(images, self.crop, rng)
        if not (self.shift or self.rotation or self.scale or self.shear):
            return images
        shift_y, shift_x, rotation, scale_y, scale_x, shear = rng.uniform(-1, 1, (6, len(images)))
        return warp_images(
            images,
            shift=(shift_y * self.shift, shift_x * self.shift),
            rotation=rotation * self.rotation,
            scale=(1 + scale_y * self.scale, 1 + scale_x * self.scale),
            shear=shear * self.shear,
        )


def _crop_randomly(images: Array, padding: int, rng: np.random.Generator) -> Array:
    """Pad (N, H, W, C) `images` by reflection, and crop each to (H, W) at a random offset."""
    margin = padding, padding
    padded = np.pad(images, ((0, 0), margin, margin, (0, 0)), mode="reflect")
    windows = sliding_window_view(padded, images.shape[1:], axis=(1, 2, 3))
    top, left = rng.integers(2 * padding + 1, size=(2, len(images)))
    return windows[np.arange(len(images)), top, left, 0]
