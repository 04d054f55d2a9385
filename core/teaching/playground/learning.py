"""A playground network and its training loop, on the engine's reference layers."""

import math
from typing import NamedTuple

import numpy as np

from ... import nn
from ...common.arrays import Array
from ...common.errors import LabError
from ...nn.optimisers import OPTIMISERS
from .points import (
    REGRESSION_DATASETS,
    Points,
    append_custom_points,
    compute_features,
    sample_points,
)
from .setup import Setup

ACTIVATIONS: dict[str, list[nn.Layer]] = {
    "tanh": [nn.Tanh()],
    "relu": [nn.ReLU()],
    "sigmoid": [nn.Sigmoid()],
    "none": [],
}
VALIDATION_POINTS = 200
CACHE_SIZE = 25_000  # Numbers that stay in the processor's cache between operations.
MAX_WEIGHT = 1e4  # Beyond this it has diverged, and six such layers would overflow.


class LogisticLoss(nn.CrossEntropy):
    """Cross-entropy for one logit z, with σ(z) as the probability of orange. Targets y are ±1."""

    def value(self, z: Array, y: Array) -> Array:
        """Return the (N,) logistic losses of the (1, N) logits `z`, for targets `y` of ±1."""
        magnitude = np.abs(z[0])
        return (magnitude - y[0] * z[0]) / 2 + np.log(1 + np.exp(-magnitude))  # −ln σ(y z), safely.

    def gradient(self, z: Array, y: Array) -> Array:
        """Return the gradient of the loss with respect to the logits `z`."""
        return (np.tanh(z / 2) - y) / 2  # σ(z) less its target of 0 or 1, and it cannot overflow.


class RegularisedPasses(nn.Passes):
    """Adds a weight penalty to the loss: Σ|w| for L1, or ½Σw² for L2. Biases are exempt."""

    def __init__(self, network: nn.Network, setup: Setup) -> None:
        super().__init__(network)
        self.penalty_gradient = np.sign if setup.penalty == "l1" else np.positive
        self.strengths = np.zeros_like(network.weights)
        for parameters in filter(None, network.split_by_layer(self.strengths)):
            parameters["weight"][...] = setup.strength

    def backward(self, dy: Array) -> Array:
        return super().backward(dy) + self.strengths * self.penalty_gradient(self.network.weights)


class PlaygroundMetrics(NamedTuple):
    loss: float
    accuracy: float | None  # None for regression.


class PlaygroundTrainer:
    """Trains a playground network. The same setup always gives the same weights.

    >>> trainer = PlaygroundTrainer(Setup(data="xor", layers=(4,)))
    >>> trainer.train(epochs=100).evaluate(trainer.training).accuracy > 0.9
    True
    """

    def __init__(self, setup: Setup) -> None:
        self.setup, self.epoch = setup, 0
        training_rng, validation_rng, weights_rng = np.random.default_rng(setup.seed).spawn(3)
        self.training = append_custom_points(
            sample_points(setup.data, setup.points, setup.noise, training_rng), setup.own
        )
        self.validation = sample_points(setup.data, VALIDATION_POINTS, setup.noise, validation_rng)
        self.x = compute_features(self.training.x, setup.inputs)
        self.y = self.training.targets[None].astype(np.float32)
        self.batch_size = max(self.y.size, 1) if setup.batch == "all" else setup.batch
        self.is_regression = setup.data in REGRESSION_DATASETS
        self.loss = nn.Quadratic() if self.is_regression else LogisticLoss()

        layers: list[nn.Layer] = []
        for units in setup.layers:
            layers += [nn.Dense(units=units), *ACTIVATIONS[setup.activation]]
        self.network = nn.Network([*layers, nn.Dense(units=1)], (len(setup.inputs),))
        self.network.initialise("he" if setup.activation == "relu" else "xavier", weights_rng)
        self.optimiser = OPTIMISERS[setup.optimiser](self.network.weights)
        is_unregularised = setup.penalty == "none"
        self.passes = (
            nn.Passes(self.network) if is_unregularised else RegularisedPasses(self.network, setup)
        )
        # The first two parameters after each step of the last `train`.
        self.trajectory: list[Array] = []

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.y.size / self.batch_size)

    @property
    def has_diverged(self) -> bool:
        return not np.abs(self.network.weights).max() < MAX_WEIGHT

    def train(self, epochs: int) -> PlaygroundTrainer:
        """Train for `epochs` more epochs, and return self."""
        self.trajectory, batch_size = [], self.batch_size
        for _ in range(epochs):
            self.epoch += 1
            # Each epoch's order depends only on its number, so training can go on from any.
            order = np.random.default_rng([self.setup.seed, self.epoch]).permutation(self.y.size)
            x, y = self.x[:, order], self.y[:, order]
            for start in range(0, len(order), batch_size):
                batch = np.s_[:, start : start + batch_size]
                nn.step(self.passes, self.loss, self.optimiser, x[batch], y[batch], self.setup.rate)
                self.trajectory.append(self.network.weights[:2].copy())
        return self

    def compute_layer_outputs(self, x: Array) -> list[Array]:
        """Return each hidden layer's activations and then the output, for (F, N) inputs `x`."""
        values = nn.trace(self.network, x).values
        stride = 1 + len(ACTIVATIONS[self.setup.activation])
        return [*values[stride:-1:stride], values[-1]]

    def evaluate(self, points: Points) -> PlaygroundMetrics | None:
        """Return the unregularised loss and the accuracy, or None if `points` is empty."""
        if not points.targets.size:
            return None
        z = self.compute_layer_outputs(compute_features(points.x, self.setup.inputs))[-1]
        y = points.targets[None]
        accuracy = None if self.is_regression else float(np.mean(z * y > 0))
        return PlaygroundMetrics(float(self.loss.value(z, y).mean()), accuracy)

    def compute_loss_surface(self, first_values: Array, second_values: Array) -> Array:
        """Return a single neuron's training loss at each pair of its first two parameters."""
        candidates = np.tile(self.network.weights, (len(first_values), 1))
        candidates[:, 0], candidates[:, 1] = first_values, second_values
        # Each pair of values is one unit of a very wide layer.
        chunks = np.array_split(candidates, math.ceil(len(candidates) * self.y.size / CACHE_SIZE))
        scores = (nn.Dense().forward(self.x, weight=w[:, :-1], bias=w[:, -1]) for w in chunks)
        return np.concatenate([self.loss.value(z[None], self.y[None]).mean(axis=1) for z in scores])

    def serialise_state(self) -> Array:
        """Return one array of the weights, the optimiser's moments and its step count."""
        return np.concatenate(
            [self.network.weights, *self.optimiser.get_state().values()], None, dtype="f"
        )

    def restore_state(self, epoch: int, state: Array) -> None:
        """Load the serialised `state`. If it has only weights, the optimiser is unchanged."""
        weights = self.network.weights
        if (
            state.size not in {weights.size, self.serialise_state().size}
            or not np.isfinite(state).all()
        ):
            raise LabError("These weights do not fit this network. Start it again.")
        self.epoch, weights[:] = epoch, state[: weights.size]
        if state.size > weights.size:
            moments = state[weights.size : -1].reshape(-1, weights.size)
            moments_by_name = dict(zip(self.optimiser.state_names, moments, strict=True))
            self.optimiser.load_state(moments_by_name | {"steps": np.array(max(int(state[-1]), 0))})
