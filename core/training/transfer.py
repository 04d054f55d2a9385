"""Transfer learning: the recipe and the input size for a new head on a frozen base model."""

import math

import numpy as np

from ..common.arrays import Shape
from ..data.dataset import Dataset
from ..images.resize import resize_images
from ..models.features import extract_features
from ..models.metadata import Head, ModelMetadata
from ..models.model import Model
from ..nn.dense import Flatten
from ..nn.pooling import GlobalAveragePool
from ..nn.shuffle import Shuffle
from ..recipes.presets import TRANSFER_PRESET
from ..recipes.recipe import MIN_TRAINING_STEPS, Recipe, find_head_index

DEFAULT_BASE = "mobilenet-v2"
# A network that learned from large photos recognises little in small ones, so they are enlarged.
# On validation pairs of CIFAR-10, 160 pixels gain two points over 128.
TRANSFER_SIDE = 160
MIN_NATIVE_SIDE = 128  # From this side, images keep their size, which trains faster.
MIN_EPOCHS = 5
# A step moves the logits in proportion to the squared norm of the features, which is about 600 for
# DEFAULT_BASE. The rate for another base is scaled to match, by its features of a few images.
DEFAULT_BASE_RATE, DEFAULT_BASE_SQUARED_NORM = 0.01, 600
NORM_IMAGE_COUNT = 4


def apply_transfer_defaults[Base](
    recipe_source: object, start_from: Base | None, head: Head | None
) -> tuple[Base | str | None, Head | None]:
    """Return `start_from` and `head`, with their defaults if the recipe is `transfer`."""
    if recipe_source != TRANSFER_PRESET:
        return start_from, head
    return DEFAULT_BASE if start_from is None else start_from, head or "new"


def build_transfer_recipe(base: Model, data: Dataset) -> Recipe:
    """Return the preset `transfer`, which freezes every layer of `base` before its head."""
    recipe = Recipe(
        layers=base.network.layers,
        frozen_layer_count=find_head_index(base.network.plans),
        # From zeros, SGD only adds up training features. That overfits less than Adam's steps.
        initialisation="zeros",
        optimiser="nesterov",
        rate=DEFAULT_BASE_RATE
        if base.card.name == DEFAULT_BASE
        else _estimate_learning_rate(base, data),
        batch_size=32,
    )
    steps_per_epoch = math.ceil(len(data.train) / recipe.batch_size)
    return recipe.replace(epochs=max(math.ceil(MIN_TRAINING_STEPS / steps_per_epoch), MIN_EPOCHS))


def _estimate_learning_rate(base: Model, data: Dataset) -> float:
    """Estimate a learning rate from the feature magnitude of `base`, to one significant digit."""
    images = resize_images(data.train.images[:NORM_IMAGE_COUNT], base.card.input_shape)
    squared_norm = float(np.square(extract_features(base.network, images)).sum(axis=1).mean())
    rate = DEFAULT_BASE_RATE * DEFAULT_BASE_SQUARED_NORM / max(squared_norm, 0.01)
    return max(float(f"{rate:.1g}"), 1e-9)


def accepts_any_input_size(base: ModelMetadata) -> bool:
    """Return whether global pooling makes the weights of `base` independent of the input size."""
    layers = base.last_phase.recipe.layers
    types = Flatten | Shuffle | GlobalAveragePool
    return isinstance(next((x for x in layers if isinstance(x, types)), None), GlobalAveragePool)


def select_input_shape(base: ModelMetadata, data_shape: Shape) -> Shape:
    """Return the input shape for a new head on `base`, for images of `data_shape`.

    With global pooling, each side is that of `data_shape`, or TRANSFER_SIDE if that is below
    MIN_NATIVE_SIDE, capped at the input side of `base`. Otherwise the input shape is unchanged.
    """
    if not accepts_any_input_size(base):
        return base.input_shape
    height, width = (
        min(side if side >= MIN_NATIVE_SIDE else max(side, TRANSFER_SIDE), max_side)
        for side, max_side in zip(data_shape[:2], base.input_shape[:2], strict=True)
    )
    return height, width, base.input_shape[2]
