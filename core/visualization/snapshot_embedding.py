"""The PCA embedding in a snapshot of a training run, which holds still between snapshots."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..common.arrays import Array
from ..models.embedding.layer_embedding import sketch_features
from ..models.embedding.pca import align_positions, centre_features, compute_principal_components
from ..models.features import has_hidden_weights
from ..nn.fast.fused_executor import FusedExecutor
from ..nn.network import Network
from ..recipes.recipe import find_head_index

MAX_FEATURE_COUNT = 509  # A wider layer is sketched.
PCA_TOLERANCE = 3e-3
RMS_RADIUS = 100  # Positions are integers, with this root mean square distance from their centre.


def compute_activations(network: Network, batches: Iterable[Array]) -> tuple[Array, Array]:
    """Return the (N, F) activations to embed, and the predicted classes.

    They are the last hidden layer's. If no hidden layer has weights, as in the trainable part of
    a transfer model, that layer never changes and need not separate the classes, so they are the
    output's. Each of `batches` is an input of `network`, with the batch axis last.
    """
    head = network.layers[find_head_index(network.plans)] if has_hidden_weights(network) else None
    executor, activations, predictions = FusedExecutor(network), [], []
    for x in batches:
        hidden = None
        for layer, y in executor.iter_layer_outputs(x):
            if layer is head:
                hidden = _flatten_activations(x)
            x = y
        activations.append(_flatten_activations(x) if hidden is None else hidden)
        predictions.append(x.argmax(axis=0))
    return np.concatenate(activations), np.concatenate(predictions)


def project_activations(activations: Array) -> tuple[list[int], float]:
    """Return the flattened PCA positions of `activations`, and the explained variance fraction."""
    centred, _ = centre_features(activations)
    directions, explained_variance = compute_principal_components(centred, PCA_TOLERANCE)
    positions = (centred @ directions).astype(float)
    scale = RMS_RADIUS / (np.sqrt(np.square(positions).sum(axis=1).mean()) or 1)
    return _quantise_positions(scale * positions), float(explained_variance.sum())


def align_flattened_positions(positions: Sequence[int], reference: Sequence[int]) -> list[int]:
    """Rotate or reflect the flattened `positions` to match those of the previous snapshot."""
    arrays = (np.array(x, float).reshape(-1, 2) for x in (positions, reference))
    return _quantise_positions(align_positions(*arrays))


def _flatten_activations(x: Array) -> Array:
    """Copy `x`, which is in an executor's buffer with the batch axis last, to (N, F)."""
    return sketch_features(x.reshape(-1, x.shape[-1]).T, MAX_FEATURE_COUNT).copy()


def _quantise_positions(positions: Array) -> list[int]:
    return np.rint(positions).astype(int).ravel().tolist()
