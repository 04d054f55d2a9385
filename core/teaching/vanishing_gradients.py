"""Measure vanishing gradients: the size of δ in each layer of an untrained deep network."""

import numpy as np

from .. import nn
from ..common.arrays import Array
from ..data.dataset import to_network_input
from ..data.mnist import SHAPE, load_mnist
from ..nn.fast.tuning import configure_numpy

UNITS, BATCH_SIZE = 64, 64


def compute_delta_magnitudes(activation: nn.Layer, depth: int, seed: int = 0) -> Array:
    """Return the RMS of δ in each hidden layer, relative to that of the last.

    The weights depend only on `seed`, so two networks can differ in their activation alone.

    >>> compute_delta_magnitudes(nn.Sigmoid(), depth=3).round(1).tolist()
    [0.1, 0.3, 1.0]
    """
    hidden = [nn.Dense(units=UNITS), activation] * depth
    network = nn.Network([nn.Flatten(), *hidden, nn.Dense(units=10)], SHAPE)
    network.initialise("he", np.random.default_rng(seed))
    digits = load_mnist().pool[:BATCH_SIZE]
    x, y = to_network_input(digits.images), nn.one_hot(digits.labels, 10)
    with configure_numpy():
        trace = nn.trace(network, x, lambda z: nn.CrossEntropy().gradient(z, y))
    magnitudes = np.array([np.sqrt(np.mean(delta**2)) for delta in trace.deltas[2:-1:2]], float)
    return magnitudes / magnitudes[-1]
