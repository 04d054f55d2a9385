"""Compare the reference backward passes with finite differences, in float64."""

import numpy as np
import pytest

from core import nn
from core.nn.losses import LOSSES
from core.nn.stack import LAYER_TYPES
from tests.support.random_networks import create_random_network, generate_edge_case_layers


def assert_gradient_matches(loss, values, gradient, rng):
    """Compare up to 6 random elements of `gradient` with central differences of `loss`."""
    for index in rng.choice(values.size, min(values.size, 6), replace=False):
        original, losses = values.flat[index], []
        for perturbation in 1e-6, -1e-6:
            values.flat[index] = original + perturbation
            losses.append(loss())
        values.flat[index] = original
        assert gradient.flat[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, 1e-4, 1e-6)


@pytest.mark.parametrize("kind", LAYER_TYPES.values())
def test_builtin_layer_passes_gradient_check(kind):
    layers = [nn.Conv(2, 3, padding=1, groups=2), nn.BatchNorm(), nn.Dropout(), nn.ReLU6()]
    layer = kind(layers, [nn.Conv(2, 1)]) if kind is nn.Residual else kind()
    assert max(nn.check_gradients(layer).errors.values()) < 1e-6


SLOW_SEEDS = {1, 7, 10, 19}


@pytest.mark.parametrize(
    "seed", [pytest.param(x, marks=pytest.mark.slow) if x in SLOW_SEEDS else x for x in range(20)]
)
def test_parameter_gradients_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    layers, shape = generate_edge_case_layers(seed)
    network = create_random_network([*layers[:-1], nn.Dropout(), layers[-1]], shape, rng)
    x, upstream = rng.normal(size=(*shape, 3)), rng.normal(size=(4, 3))

    def run_forward():
        passes = nn.Passes(network, np.random.default_rng(1))
        return passes, np.sum(passes.forward(x) * upstream)

    gradients = network.split_by_layer(run_forward()[0].backward(upstream))
    for parameters, gradient in zip(network.parameters, gradients, strict=True):
        for name, values in parameters.items():
            assert_gradient_matches(lambda: run_forward()[1], values, gradient[name], rng)


@pytest.mark.parametrize("seed", range(50, 70))
def test_trace_input_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    layers, shape = generate_edge_case_layers(seed)
    network = create_random_network(layers, shape, rng)
    x, upstream = rng.normal(size=(*shape, 2)), rng.normal(size=(4, 2))
    values, deltas, _ = nn.trace(network, x, lambda _: upstream)
    assert_gradient_matches(
        lambda: np.sum(nn.trace(network, x).values[-1] * upstream), x, deltas[0], rng
    )
    assert [v.shape[:-1] for v in values[1:]] == [p.output_shape for p in network.plans]
    assert [d.shape for d in deltas] == [v.shape for v in values]


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("smoothing", [0, 0.25])
def test_loss_gradient_matches_finite_differences(name, smoothing):
    rng, loss = np.random.default_rng(0), LOSSES[name]
    z, y = rng.normal(size=(4, 5)), nn.one_hot(rng.integers(4, size=5), 4, smoothing)
    assert_gradient_matches(lambda: loss.value(z, y).sum(), z, loss.gradient(z, y), rng)


@pytest.mark.parametrize("size, stride", [(2, 2), (3, 1), (3, 2), (2, 3)])
def test_max_pool_tie_routes_gradient_to_first_element(size, stride):
    rng = np.random.default_rng(size + stride)
    x, layer = rng.integers(2, size=(8, 9, 2, 3)).astype(float), nn.MaxPool(size, stride)
    dy = rng.normal(size=layer.forward(x).shape)
    # A small row-major ramp breaks each tie towards the first element, so the gradient exists.
    tilted = x - 1e-4 * np.arange(72).reshape(8, 9, 1, 1)
    for _ in range(15):
        assert_gradient_matches(
            lambda: np.sum(layer.forward(tilted) * dy), tilted, layer.backward(dy, x), rng
        )


def test_batch_norm_accepts_batch_size_one():
    rng = np.random.default_rng(0)
    network = create_random_network([nn.Dense(3), nn.BatchNorm()], (2,), rng)
    x, passes = rng.normal(size=(2, 1)), nn.Passes(network, rng)
    np.testing.assert_allclose(passes.forward(x), nn.Passes(network).forward(x))
    gradient = passes.backward(np.ones((3, 1)))
    assert_gradient_matches(lambda: passes.forward(x).sum(), network.weights, gradient, rng)
    np.testing.assert_array_equal(network.statistics[1]["running_var"], 1)
