"""The images in which the pages search for a feature's top patches."""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import skimage as ski

from ..common.arrays import Array
from ..common.limits import MB
from ..common.tasks import report_progress
from ..data.dataset import Dataset, prepare_images
from ..images.resize import crop_centre, resize_image, shrink_array
from .interpretability.features import Feature
from .interpretability.layers import get_layer_plan, list_upstream_paths
from .model import Model

# A dataset is sampled evenly, so that the search takes about this many multiplications.
MAC_BUDGET = 8 * 10**9
OUTPUT_COST = 20  # Of writing one activation, in multiplications.
MIN_IMAGE_COUNT, MAX_IMAGE_COUNT = 100, 10_000
MAX_IMAGE_BYTES = 20 * MB
# Only those that scikit-image ships: it would download the others.
SAMPLE_PHOTO_NAMES = (
    "astronaut", "chelsea", "coffee", "rocket", "camera", "brick", "grass", "coins", "page",
    "hubble_deep_field", "colorwheel",
)  # fmt: skip
MAX_PHOTO_SIDE = 640
CROP_FRACTION = 0.6  # Of the shorter side, for the four corner crops of each photo.


class PatchImages(NamedTuple):
    images: Array  # The model's input: uint8, (N, H, W, C).
    description: str


def select_patch_images(
    model: Model, feature: Feature, data: Dataset | None, photos: Sequence[Array] = ()
) -> PatchImages:
    """Return a sample of the training images of `data`, prepared for `model`.

    If `data` is None, return crops of the user's `photos` and of sample photos.
    """
    card = model.card
    if not data:
        sources = [*photos, *map(_load_sample_photo, SAMPLE_PHOTO_NAMES)]
        crops = [resize_image(x, card.input_shape) for photo in sources for x in _crop_photo(photo)]
        suffix = f" and {len(photos)} of yours" * bool(photos)
        return PatchImages(np.array(crops), f"{len(SAMPLE_PHOTO_NAMES)} sample photos{suffix}")
    plans = [get_layer_plan(feature.network, path) for path in list_upstream_paths(feature.path)]
    cost = sum(plan.mac_count + OUTPUT_COST * math.prod(plan.output_shape) for plan in plans)
    count = min(MAC_BUDGET // cost, MAX_IMAGE_COUNT, MAX_IMAGE_BYTES // math.prod(card.input_shape))
    if card.preparation == "digit" != data.preparation:  # Segmenting each is slow.
        count = MIN_IMAGE_COUNT
    images = data.pool.images[:: math.ceil(len(data.pool) / max(count, MIN_IMAGE_COUNT))]
    prepared = prepare_images(images, data.preparation, card.preparation, card.input_shape)
    return PatchImages(prepared, f"{len(images):,} images of {data.name}")


def _crop_photo(photo: Array) -> list[Array]:
    """Return the central square of `photo`, and a smaller square at each of its corners."""
    report_progress()
    square = crop_centre(photo)
    side = math.ceil(CROP_FRACTION * len(square))
    corners = itertools.product((slice(side), slice(-side, None)), repeat=2)
    return [square, *(square[corner] for corner in corners)]


@cache
def _load_sample_photo(name: str) -> Array:
    return shrink_array(getattr(ski.data, name)(), MAX_PHOTO_SIDE)
