"""Train a network on user-defined classes, from a few examples and with no settings.

Photos use transfer learning. RECIPE is for drawings, and for photos that are learned from scratch.
It starts from random weights. A few examples suffice because of data augmentation: each one is
randomly shifted, rotated, scaled and sheared every time it is used.
"""

import math
from collections.abc import Sequence

import numpy as np

from .. import nn
from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.limits import limits
from ..data.collection import DRAWING_SHAPE, PHOTO_SHAPE, Collection, Sample
from ..data.dataset import Dataset
from ..images.image_files import read_image
from ..images.ink.digit import prepare_digit
from ..images.ink.examples import convert_to_digits
from ..images.resize import crop_centre, resize_image
from ..models.evaluation import predict_probabilities
from ..models.model import Model
from ..recipes.augmentation import Augmentation
from ..recipes.recipe import Recipe
from ..training.task import compute_epoch_indices

MAX_DECODE_SIZE = 400  # A photo is decoded no larger, which is plenty for finding ink in it.
SCRATCH_PHOTO_SHAPE = 32, 32, 3  # RECIPE would take minutes on larger photos.
IMAGES_PER_CLASS = 2500  # In all epochs together.
MAX_TOTAL_IMAGES = 30_000  # So that many classes still train within seconds.

# fmt: off
RECIPE = Recipe(
    layers=(
        nn.Conv(filters=8, size=5), nn.BatchNorm(), nn.ReLU(), nn.MaxPool(),
        nn.Conv(filters=16, size=5), nn.BatchNorm(), nn.ReLU(), nn.MaxPool(),
        nn.Flatten(), nn.Dense(units=32), nn.ReLU(), nn.Dense(units=2),
    ),
    rate=0.01, initialisation="xavier", batch_size=32,
    augmentation=Augmentation(shift=2, rotation=15, scale=0.2, shear=15),
    validation_size=0,  # There is no setting to choose, and every example is needed.
)
# fmt: on


def downscale_dataset(data: Dataset) -> Dataset:
    """Downscale `data` to the input size of RECIPE, preserving its splits and fingerprint."""
    return data if data.shape == DRAWING_SHAPE else data.conform_to(SCRATCH_PHOTO_SHAPE, ())


def build_recipe(data: Dataset) -> Recipe:
    """Adapt RECIPE to `data`, with enough epochs for IMAGES_PER_CLASS images per class."""
    epoch_size = len(compute_epoch_indices(data.get_splits(*RECIPE.sizes)[0], data)[0])
    total_images = min(IMAGES_PER_CLASS * len(data.classes), MAX_TOTAL_IMAGES)
    # Even batches, since a last one of one or two images would destabilise batch normalisation.
    batch_size = math.ceil(epoch_size / math.ceil(epoch_size / RECIPE.batch_size))
    epochs = math.ceil(total_images / max(epoch_size, RECIPE.batch_size))
    return RECIPE.adapt_to_dataset(data.shape, len(data.classes)).replace(
        epochs=epochs, batch_size=batch_size
    )


def build_untrained_network(shape: Shape, class_count: int) -> nn.Network:
    network = nn.Network(RECIPE.adapt_to_dataset(shape, class_count).layers, shape)
    network.initialise(RECIPE.random_initialisation, np.random.default_rng(RECIPE.seed))
    return network


def create_drawing_sample(card_id: int, ink: Array) -> Sample:
    """Preprocess `ink`, which is (H, W) from 0 to 1, as a sample of the class `card_id`."""
    if not ink.any():
        raise LabError("There is nothing on the canvas. Draw something first.")
    return Sample.from_images(card_id, prepare_digit(ink).centred.reshape(1, *DRAWING_SHAPE))


def create_recording_sample(card_id: int, files: Sequence[bytes]) -> Sample:
    """Decode one image file, or a recording's frames, as a sample of the class `card_id`."""
    if len(files) > limits.recording_frames:
        raise LabError(
            f"A recording may have {limits.recording_frames} frames, and this one has "
            f"{len(files)}. Make a shorter one."
        )
    frames = [preprocess_image(read_image(file, MAX_DECODE_SIZE), PHOTO_SHAPE) for file in files]
    return Sample.from_images(card_id, np.stack(frames))


def preprocess_ink(ink: Array, shape: Shape) -> Array | None:
    """Return `ink` as a network input of `shape`, or None if it is blank."""
    return np.asarray(create_drawing_sample(0, ink).resize_images(shape)[0]) if ink.any() else None


def preprocess_image(image: Array, shape: Shape) -> Array:
    """Centre-crop and resize `image` to `shape`. For a network of drawings, extract its ink."""
    if shape == DRAWING_SHAPE:
        return np.asarray(convert_to_digits(image[None])[0])
    return resize_image(crop_centre(image), shape)


def evaluate_collection(model: Model, collection: Collection) -> tuple[int, int]:
    """Evaluate `model` on `collection`, and return two example counts.

    They are the correct predictions, and the examples that are in the model's training set.
    """
    metadata = model.card
    examples = collection.to_test_dataset().preprocess_test_split(
        metadata.preparation, metadata.input_shape, metadata.classes
    )
    is_correct = predict_probabilities(model, examples.images).argmax(axis=1) == examples.labels
    return int(is_correct.sum()), int(examples.match_hashes(model.trained_on.keys).sum())
