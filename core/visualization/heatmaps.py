"""Attribution maps, drawn over the image that they explain."""

import numpy as np
from PIL import Image

from ..common.arrays import Array
from ..images.colour_maps import create_signed_map
from ..images.display import NEGATIVE, POSITIVE

MAX_OPACITY = 0.85
DARKEST_GREY = 70  # Black is lightened to this, so that a colour shows on it.


def overlay_heatmap(image: Array, values: Array) -> Array:
    """Tint a grey copy of the (H, W, C) `image`: orange for positive `values`, blue for negative.

    The (h, w) `values` are stretched over it. The tint follows the brightness, so that edges stay
    visible under it. A one-channel image is inverted, to dark ink on white.
    """
    height, width, channels = image.shape
    scaled = (values / create_signed_map(values).high).clip(-1, 1).astype(np.float32)
    resized = Image.fromarray(scaled).resize((width, height), Image.Resampling.BILINEAR)
    strength = np.asarray(resized)[..., None]
    brightness = image.mean(axis=2, keepdims=True) / 255
    brightness = brightness if channels == 3 else 1 - brightness
    grey = DARKEST_GREY + (250 - DARKEST_GREY) * brightness
    tint = np.where(strength < 0, NEGATIVE, POSITIVE) * (0.6 + 0.75 * brightness)
    opacity = MAX_OPACITY * np.abs(strength)
    overlay: Array = (grey + opacity * (tint - grey)).clip(0, 255).astype(np.uint8)
    return overlay
