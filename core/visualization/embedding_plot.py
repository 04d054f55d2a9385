"""The embedding of a sample of a dataset in one layer of a finished model, for the browser."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array
from ..common.tasks import progress_step
from ..data.dataset import Dataset, prepare_images
from ..data.sampling import sample_stratified
from ..models.embedding.layer_embedding import (
    Embedding,
    Method,
    check_embedding_settings,
    embed_features,
    sketch_features,
)
from ..models.features import extract_features, has_hidden_weights, list_layer_names
from ..models.model import Model
from ..nn.fast.inference.executors import estimate_inference_bytes
from ..nn.fast.memory import BYTES_PER_ELEMENT
from ..nn.network import Network
from ..recipes.recipe import find_head_index
from .sprites import SpriteSheet, build_sprite_sheet

PIXEL_LAYER = 0  # The layer number of the input.
MIN_IMAGE_COUNT, MAX_IMAGE_COUNT = 60, 1000
MAX_SAMPLE_MAC_COUNT = 36e9  # A larger network embeds fewer images.
MAX_FEATURE_COUNT = 4999  # A wider layer is sketched, so that a plot retains at most 20 MB.
MAX_CHUNK_VALUE_COUNT = 5_000_000  # Of the images and activations in memory at one time.
FEATURE_COPY_COUNT, PAIRWISE_COPY_COUNT = 3, 6  # Arrays of N×F, and of N×N for t-SNE.
POSITION_DECIMALS = 3


@dataclass(frozen=True, eq=False)
class EmbeddingPlot:
    embedding: Embedding
    labels: Array
    is_training_sample: bool  # Whether the model has trained on the images.
    sheet: SpriteSheet | None  # All layers have the same sample, so only PIXEL_LAYER has it.

    def describe_points(self) -> dict[str, Any]:
        """Return the flattened positions, and the titles of the two axes."""
        fractions = self.embedding.explained_variance
        return {
            "positions": self._scale_positions(self.embedding.positions),
            "axisTitles": [f"PC {n} ({x:.0%} of variance)" for n, x in enumerate(fractions, 1)]
            if fractions
            else ["t-SNE 1", "t-SNE 2"],
        }

    def describe_query(self, image: Array) -> dict[str, Any]:
        """Return the position of the model input `image`, and the indices of its neighbours."""
        positions, neighbours, _ = self.embedding.locate_images(image[None])
        return {"position": self._scale_positions(positions), "neighbours": neighbours[0].tolist()}

    def _scale_positions(self, positions: Array) -> list[float]:
        """Flatten `positions`, scaled so that the embedded images lie from -1 to 1."""
        scale = float(np.abs(self.embedding.positions).max()) or 1
        return (positions.astype(float) / scale).round(POSITION_DECIMALS).ravel().tolist()


def find_default_layer(network: Network) -> int:
    """Return the number of the last hidden layer or, if that has only pixels, of the output."""
    return find_head_index(network.plans) if has_hidden_weights(network) else len(network.layers)


def count_layer_values(network: Network, layer: int) -> int:
    """Return the size of the output of `layer` for one image."""
    return math.prod(network.plans[layer - 1].output_shape if layer else network.input_shape)


def estimate_result_bytes(network: Network, layer: int) -> int:
    """Estimate the memory that the result of `build_embedding_plot` retains."""
    feature_count = min(count_layer_values(network, layer), MAX_FEATURE_COUNT)
    return BYTES_PER_ELEMENT * _count_sample_images(network) * feature_count


def estimate_plot_bytes(network: Network, layer: int) -> int:
    """Estimate the peak memory of `build_embedding_plot`."""
    image_count = _count_sample_images(network)
    chunk_value_count = max(MAX_CHUNK_VALUE_COUNT, count_layer_values(network, layer))
    return (
        (estimate_inference_bytes(network) if layer else 0)
        + image_count * math.prod(network.input_shape)
        + FEATURE_COPY_COUNT * estimate_result_bytes(network, layer)
        + BYTES_PER_ELEMENT * (2 * chunk_value_count + PAIRWISE_COPY_COUNT * image_count**2)
    )


def build_embedding_plot(model: Model, data: Dataset, layer: int, method: Method) -> EmbeddingPlot:
    """Embed a stratified sample of `data` by the activations of `layer`, a number from 0.

    The sample has only images that `model` has trained on, if `data` has any.
    """
    network, card = model.network, model.card
    candidates = np.flatnonzero(data.pool.match_hashes(model.trained_on.keys))
    if not (is_training_sample := len(candidates) > 1):
        candidates = np.arange(len(data.train))
    labels = data.pool.labels[candidates]
    indices = candidates[sample_stratified(labels, _count_sample_images(network))]
    check_embedding_settings(len(indices), method, seed=0)
    images = np.empty((len(indices), *card.input_shape), np.uint8)
    extract = partial(_extract_sketched_features, network, layer)
    value_count = max(math.prod(data.shape), *(count_layer_values(network, x) for x in (0, layer)))
    chunk_size, features = max(MAX_CHUNK_VALUE_COUNT // value_count, 1), []
    starts, step_count = range(0, len(indices), chunk_size), 2 if method == "tsne" else 1
    with progress_step(0, step_count):
        for chunk_index, start in enumerate(starts):
            with progress_step(chunk_index, len(starts)):
                rows = slice(start, start + chunk_size)
                originals = data.pool.images[indices[rows]]
                images[rows] = prepare_images(
                    originals, data.preparation, card.preparation, card.input_shape
                )
                features.append(extract(images[rows]))
    with progress_step(1, step_count):
        embedding = embed_features(np.concatenate(features), extract, method)
    sheet = build_sprite_sheet(images) if layer == PIXEL_LAYER else None
    return EmbeddingPlot(embedding, data.pool.labels[indices], is_training_sample, sheet)


def _count_sample_images(network: Network) -> int:
    return int(np.clip(MAX_SAMPLE_MAC_COUNT / network.mac_count, MIN_IMAGE_COUNT, MAX_IMAGE_COUNT))


def _extract_sketched_features(network: Network, layer: int, images: ArrayLike) -> Array:
    features = extract_features(network, np.asarray(images), layer or list_layer_names(network)[0])
    return sketch_features(features, MAX_FEATURE_COUNT)
