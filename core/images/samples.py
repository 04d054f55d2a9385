"""Built-in sample images."""

from functools import cache

import numpy as np
import skimage as ski

from ..common.arrays import Array

_LEFT_BRIGHT = np.tile(np.repeat(np.array([255, 10], np.uint8), 3), (8, 1))
_TOP_BRIGHT = np.tile(np.repeat(np.array([255, 10], np.uint8), 4)[:, None], (1, 6))
WORKED_EXAMPLES = {"8×6, bright left": _LEFT_BRIGHT, "8×6, bright top": _TOP_BRIGHT}
# Only those that scikit-image ships: it would download the others.
PHOTOS = {
    "Photographer": "camera",
    "Astronaut": "astronaut",
    "Coffee": "coffee",
    "Cat": "chelsea",
    "Bricks": "brick",
    "Printed page": "page",
}


@cache
def load_sample_image(name: str) -> Array:
    return WORKED_EXAMPLES[name] if name in WORKED_EXAMPLES else getattr(ski.data, PHOTOS[name])()
