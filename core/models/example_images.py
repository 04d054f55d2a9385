"""Labelled images to try a model on: from its own dataset, or else the sample photos."""

from typing import NamedTuple

from ..common.arrays import Array
from ..data.dataset import Dataset, prepare_images
from ..data.examples import Examples
from ..images.samples import load_sample_image
from .imports.samples import SAMPLE_PHOTOS
from .model import Model


class ExampleImage(NamedTuple):
    pixels: Array
    input: Array  # The network's input: uint8, (H, W, C).
    label: str
    is_trained_on: bool = False


def count_example_images(data: Dataset | None) -> int:
    """Return the number of example images in `data`, or of sample photos if `data` is None."""
    return len(_select_example_split(data)) if data else len(SAMPLE_PHOTOS)


def load_example_image(model: Model, data: Dataset | None, index: int) -> ExampleImage:
    """Return image `index` of `data`, or of the sample photos for None, prepared for `model`."""
    if not data:
        photo = load_sample_image(SAMPLE_PHOTOS[index])
        return ExampleImage(photo, model.prepare([photo])[0], SAMPLE_PHOTOS[index])
    example, card = _select_example_split(data)[index : index + 1], model.card
    return ExampleImage(
        example.images[0],
        prepare_images(example.images, data.preparation, card.preparation, card.input_shape)[0],
        data.classes[example.labels[0]],
        bool(example.match_hashes(model.trained_on.keys)[0]),
    )


def _select_example_split(data: Dataset) -> Examples:
    """Return the test split or, if that is empty, all other examples."""
    return data.test or data.pool
