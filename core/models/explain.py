"""Explaining a network's prediction for one image, which is uint8 (H, W, C)."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ..common.arrays import Array
from ..common.tasks import progress_step
from ..nn.network import Network
from .evaluation import Predictor
from .metadata import ModelMetadata
from .model import Model
from .phases import get_dataset_key

# A CNN and an MLP that were trained on the same images, all of them centred.
SHIFT_PAIR = "quick-cnn", "mlp-128-64"
OCCLUSION_CHUNK_SIZE = 2**20  # The values of the occluded images that exist at one time.
# Patches along the longer side. Each takes a forward pass, within this budget where possible.
MIN_OCCLUSION_GRID_SIDE, MAX_OCCLUSION_GRID_SIDE = 7, 14
OCCLUSION_MAC_BUDGET = 15 * 10**9


def compute_occlusion_sensitivity(
    model: Model, image: Array, class_index: int | None = None
) -> Array:
    """Return, for each pixel, the mean drop in a class's log-odds when a patch occludes it.

    The default class is the predicted one. A costly network gets fewer, larger patches.
    """
    side_count = math.isqrt(OCCLUSION_MAC_BUDGET // max(model.network.mac_count, 1))
    side_count = min(max(side_count, MIN_OCCLUSION_GRID_SIDE), MAX_OCCLUSION_GRID_SIDE)
    step = max(max(image.shape[:2]) // side_count, 1)
    # The patches overlap, so that the result does not depend on how the grid divides an object.
    radius = step * (1.5 if side_count == MAX_OCCLUSION_GRID_SIDE else 1)
    rows, columns = (
        np.abs(np.arange(size) - np.arange(min(step, size) // 2, size, step)[:, None]) <= radius
        for size in image.shape[:2]
    )
    masks = [(np.zeros_like(rows[0]), columns[0]), *itertools.product(rows, columns)]
    chunks = list(itertools.batched(masks, OCCLUSION_CHUNK_SIZE // image.size + 1, strict=False))
    background, predictor = np.median(image, axis=(0, 1)), Predictor(model.network)
    outputs = []
    for index, chunk in enumerate(chunks):
        is_occluded = np.array([np.outer(*mask) for mask in chunk])[..., None]
        with progress_step(index, len(chunks)):
            outputs.append(predictor.compute_outputs(np.where(is_occluded, background, image)))
    logits = np.nan_to_num(np.concatenate(outputs, axis=1)).astype(float)
    probabilities = model.loss.probabilities(logits)
    if class_index is None:
        class_index = int(probabilities[:, 0].argmax())
    others = np.delete(probabilities, class_index, axis=0).sum(axis=0)
    log_odds = np.log(probabilities[class_index] + 1e-300) - np.log(others + 1e-300)
    drops = (log_odds[0] - log_odds[1:]).reshape(len(rows), len(columns))
    mean_drops: Array = (rows / rows.sum(axis=0)).T @ drops @ (columns / columns.sum(axis=0))
    return mean_drops


def randomise_weights(model: Model) -> Model:
    """Return a model with the layers of `model`, and the seeded weights of an untrained one."""
    network = Network(model.network.layers, model.network.input_shape).initialise("he")
    return replace(model, network=network)


def describe_comparability(first: ModelMetadata, second: ModelMetadata) -> str:
    """Return a sentence on whether two models had the same training data and augmentation."""
    one, other = (
        [(get_dataset_key(x), x.train_images, x.recipe.augmentation) for x in card.stages]
        for card in (first, second)
    )
    if first.stages[0].is_imported or second.stages[0].is_imported:
        return "An imported model was trained elsewhere, so the layers are not the only cause."
    if one == other:
        return (
            f"Both learned from {first.last_phase.train_images:,} images of "
            f"{first.last_phase.data}."
        )
    return "These two learned from different images, so their layers are not the only cause."
