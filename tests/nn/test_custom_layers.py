"""Custom layers and the public `core.nn` API, as used from a notebook."""

import copy
import pickle

import numpy as np
import pytest

import core
from core import LabError, nn
from core.nn.fast import data_parallel
from core.nn.fast.fused_executor import FusedExecutor
from core.recipes.recipe import Recipe
from core.training.training_phase import train
from tests.support.helpers import TINY_RECIPE
from tests.support.random_networks import create_random_network, generate_edge_case_layers


class PReLU(nn.Layer):
    first_slope: float = 0.25

    def initial_parameters(self, shape, rng):
        return {"slope": self.first_slope}

    def forward(self, x, slope):
        return np.where(x > 0, x, slope * x)

    def backward(self, dy, x, slope):
        return np.where(x > 0, dy, slope * dy), np.sum(dy * np.minimum(x, 0))


class Mirror(nn.Layer):
    """A layer whose forward and backward passes return views of their inputs."""

    def forward(self, x):
        return x[::-1]

    def backward(self, dy, x):
        return dy[::-1]


class GlobalMean(nn.Layer):
    def forward(self, x):
        return x.mean(axis=(0, 1))

    def backward(self, dy, x):
        return np.broadcast_to(dy / (x.shape[0] * x.shape[1]), x.shape)


class DecreasingReLU(nn.ReLU):
    """A decreasing activation, so pooling before it would select a different element."""

    scale = -2.0

    def forward(self, z):
        return self.scale * super().forward(z)

    def backward(self, da, z):
        return self.scale * super().backward(da, z)


class Unbiased(nn.Conv):
    def forward(self, x, weight, bias):
        return super().forward(x, weight, 0 * bias)

    def backward(self, dy, x, weight, bias):
        return *super().backward(dy, x, weight, bias)[:2], 0 * bias


def test_layer_accepts_positional_arguments_and_prints_them():
    assert nn.Conv(8, 5, 2, "same") == nn.Conv(filters=8, size=5, stride=2, padding="same")
    layers = [nn.Conv(16, (3, 5)), nn.MaxPool(), nn.Dropout(0.5), PReLU(0.1), Unbiased(4)]
    assert repr(layers) == (
        "[Conv(filters=16, size=(3, 5)), MaxPool(), Dropout(rate=0.5), PReLU(first_slope=0.1), "
        "Unbiased(filters=4)]"
    )
    assert [str(DecreasingReLU()), str(Unbiased(4))] == ["DecreasingReLU", "Unbiased 3×3×4"]


@pytest.mark.parametrize(
    "invalid_call, message",
    [
        (lambda: nn.Conv(0), "Conv's filters .* at least 1, got 0"),
        (lambda: nn.Conv(8, bias=False), "no setting bias. Conv takes filters, kernel_size"),
        (lambda: nn.Conv(8, filters=8), "twice"),
        (lambda: nn.Conv(8, padding="valid"), "Conv's padding .*'same'"),
        (lambda: nn.ReLU(1), "ReLU takes no settings"),
        (lambda: nn.Dense("many"), "Dense's units"),
        (lambda: setattr(nn.Dense(), "x", 3), "never changes"),
        (lambda: nn.Network([nn.ReLU], (3,)), "such as nn.ReLU"),
        (lambda: Recipe.parse({"layers": [nn.ReLU]}), r"layer 1.*ReLU\(\)"),
        (lambda: nn.Network([nn.Layer()], (3,)), "needs a method forward"),
        (lambda: Recipe.parse({"layers": [{"kind": "conv", "filters": 0}]}), "layer 1, filters"),
    ],
)
def test_invalid_layer_usage_error_names_cause(invalid_call, message):
    with pytest.raises(LabError, match=message):
        invalid_call()


@pytest.mark.parametrize(
    "layer", [PReLU(), Mirror(), GlobalMean(), DecreasingReLU(), Unbiased(2)], ids=str
)
def test_gradient_check_accepts_correct_backward_pass(layer):
    assert "backward is right for x" in repr(nn.check_gradients(layer))


@pytest.mark.parametrize(
    "backward, message",
    [
        (lambda dx, ds: (dx, 2 * ds), r"wrong. The gradient of slope .* is 2 times"),
        (lambda dx, ds: (dx * (np.arange(3) != 1), ds), r"of x is off in 112 of 336 .* 1\] ="),
        (lambda dx, ds: (dx * np.nan, ds), "of x is off in 336"),
        (lambda dx, ds: dx, "in order: x, slope"),
        (lambda dx, ds: (dx.T, ds), r"shape \(3, 2, 7, 8\) for x"),
    ],
)
def test_gradient_check_rejects_incorrect_backward_pass(backward, message):
    class Wrong(PReLU):
        def backward(self, dy, x, slope):
            return backward(*super().backward(dy, x, slope))

    with pytest.raises(LabError, match=message):
        nn.check_gradients(Wrong())


@pytest.mark.parametrize("seed", range(12))
def test_custom_layers_match_reference_in_fused_executor(seed):
    rng = np.random.default_rng(seed)
    layers, shape = generate_edge_case_layers(seed)
    for layer in PReLU(), Mirror(), Mirror():
        layers.insert(rng.integers(len(layers) + 1), layer)
    if seed % 2:
        layers = [GlobalMean() if x == nn.Flatten() else x for x in layers]
    first = [Unbiased(3, padding=1), nn.MaxPool(1, 1), DecreasingReLU(), nn.MaxPool(2, 1, "same")]
    network = create_random_network([*first, *layers], shape, rng)
    x, dy = rng.normal(size=(*shape, 3)), rng.normal(size=(4, 3))
    reference, fast = nn.Passes(network, rng), FusedExecutor(network, rng)
    np.testing.assert_allclose(fast.forward(x), reference.forward(x), atol=1e-9)
    np.testing.assert_allclose(fast.backward(dy.copy()), reference.backward(dy), atol=1e-8)


def test_custom_layer_trains_identically_on_multiple_cores(monkeypatch):
    monkeypatch.setattr(data_parallel, "MIN_MACS_PER_STEP", 1)
    monkeypatch.setattr(data_parallel, "MIN_MACS_PER_RUN", 1)
    recipe = TINY_RECIPE.replace(layers=[nn.Flatten(), nn.Dense(128), PReLU(), nn.Dense(10)])
    one, two = (train(recipe, cores=count) for count in (1, 2))
    assert one.card.last_phase.test.accuracy > 0.7
    assert one.network.parameters[2]["slope"] != 0.25
    np.testing.assert_array_equal(one.network.weights, two.network.weights)


def test_custom_layer_accepts_array_field_and_class_constant():
    class Masked(nn.Layer):
        mask: np.ndarray
        gain = 2

        def forward(self, x):
            return self.gain * self.mask * x

        def backward(self, dy, x):
            return self.forward(dy)

    layers = [nn.Flatten(), Masked(np.arange(784)[:, None] % 2), nn.Dense(10)]
    model = core.train(layers, train_size=2000, rate=0.01, progress=False)
    assert model.card.last_phase.test.accuracy > 0.6
    assert "Masked" in model.summary().to_string()


def test_layer_subclass_serialization_is_rejected():
    model = train(
        TINY_RECIPE.replace(layers=[nn.Flatten(), nn.Dense(8), DecreasingReLU(), nn.Dense(10)])
    )
    recipe = model.card.last_phase.recipe
    assert type(recipe.adapt_to_dataset((8, 8, 1), 3).layers[2]) is DecreasingReLU
    for write in model.to_bytes, recipe.to_link:
        with pytest.raises(LabError, match=r"Layer 3 \(DecreasingReLU\) is your own code"):
            write()
    with pytest.raises(LabError, match=r"layer 3.*DecreasingReLU"):
        Recipe.parse(recipe.model_dump_json())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copied_network_parameters_remain_views_of_weights(duplicate):
    original = nn.Network([nn.Dense(2), nn.BatchNorm()], (3,))
    network = duplicate(original)
    network.weights += 1
    assert all(
        (array == 1).all()
        for layer_parameters in network.parameters
        for array in layer_parameters.values()
    )
    assert not original.weights.any()
