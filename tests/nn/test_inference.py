"""Compare compiled inference with the reference layers."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

from core import nn
from core.common.limits import MB
from core.models.evaluation import Predictor
from core.nn.fast.inference import compiler, convolution, executors, panels, program, winograd
from core.nn.fast.inference.bottleneck import Bottleneck
from core.nn.fast.inference.operations import Layout
from core.nn.fast.inference.program import CompiledNetwork
from core.recipes.recipe import Recipe
from tests.support.random_networks import (
    create_random_network,
    create_untrained_model,
    generate_edge_case_layers,
    generate_extreme_recipe,
)

BLOCK = nn.Residual([nn.Conv(3, 3, 1, 1), nn.BatchNorm(), nn.ReLU(), nn.BatchNorm()])
LAYERS = [BLOCK, nn.Flatten(), nn.Dense(20), nn.BatchNorm(), nn.Dense(4)]


@pytest.fixture(params=Layout, ids=lambda layout: layout.name)
def layout(request, monkeypatch):
    """Make executors use one layout, where it is within their memory budget."""
    if request.param is Layout.CHANNELS_LAST:
        monkeypatch.delitem(executors.BATCH_SIZES, Layout.BATCH_LAST)
    return request.param


def create_network(layers, shape, rng):
    """Return a network with random parameters and random running statistics."""
    network = create_random_network(layers, shape, rng)
    for statistics in network.statistics:
        for values in statistics.values():
            values += rng.uniform(0, 0.5, values.shape)
    return network


def assert_compiled_matches_reference(network, rng, layouts=Layout):
    """Check `network` in each of `layouts`, and return the operations of the last."""
    batches = [3 * rng.normal(size=(*network.input_shape, size)) for size in (3, 1, 3)]
    outputs = [nn.trace(network, x).values[-1] for x in batches]
    for layout in layouts:
        compiled = CompiledNetwork(network, layout)
        for x, expected in zip(batches, outputs, strict=True):
            x.flags.writeable = False
            np.testing.assert_allclose(compiled.forward(x), expected, atol=1e-9)
            # A program must not depend on what earlier batches left in its memory.
            with np.errstate(invalid="ignore"):
                compiled.forward(np.full_like(x, np.nan))
    return [node.operation for node in compiled.nodes]


@pytest.mark.parametrize("seed", range(60))
def test_compiled_network_matches_reference(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(convolution, "BLOCK_SIZE", int(rng.choice([1, 2000, 10**6])))
    layers, shape = generate_edge_case_layers(seed)
    first = [[], [nn.ReLU6()], [nn.Normalise([0.5], [-2])], [nn.Shuffle(), nn.Dropout()]][seed % 4]
    assert_compiled_matches_reference(create_network([*first, *layers], shape, rng), rng)


@pytest.mark.parametrize("method", [winograd.RowWinograd, winograd.TileWinograd])
@pytest.mark.parametrize("seed", range(12))
def test_winograd_matches_reference(seed, method, monkeypatch):
    rng, is_by_row = np.random.default_rng(seed), method is winograd.RowWinograd

    def select_method(direct):
        height, width = (rng.choice([*winograd.iter_tile_sizes(x)]).item() for x in direct.axes)
        return method.from_convolution(direct, (height, 1 if is_by_row else width))

    monkeypatch.setattr(convolution, "BLOCK_SIZE", [1, 10**6][seed % 2])
    monkeypatch.setattr(panels, "has_small_kernels", lambda: seed < 6)
    monkeypatch.setattr(compiler, "select_method", select_method)
    size, padding = [3, 5, (2, 7), 3][seed % 4], [0, 1, 9][seed % 3]
    after = [[], [nn.ReLU6(), nn.MaxPool()], [nn.ReLU(), nn.AveragePool(3, 3)]][seed // 4]
    layers = [nn.Conv(128 if seed < 2 else 3, size, padding=padding), nn.BatchNorm(), *after]
    network = create_network(layers, (*rng.integers(10, 20, 2).tolist(), 2), rng)
    layouts = [Layout.BATCH_LAST] if is_by_row else Layout
    assert type(assert_compiled_matches_reference(network, rng, layouts)[0]) is method


def test_winograd_is_accurate_in_float32():
    layers = [nn.Conv(64, 3, 1, 1), nn.ReLU()] * 3
    network, exact = (nn.Network(layers, (12, 12, 64), x) for x in (np.float32, np.float64))
    exact.load(network.initialise().tensors())
    x = np.random.default_rng(0).random((12, 12, 64, 2), np.float32)
    compiled, expected = CompiledNetwork(network, Layout.BATCH_LAST), nn.trace(exact, x).values[-1]
    assert compiled.nodes[0].operation.tile_shape == (6, 6)  # The largest, so the least accurate.
    np.testing.assert_allclose(compiled.forward(x), expected, atol=3e-5 * expected.max())


@pytest.mark.parametrize(
    "layer",
    [nn.Conv(4, 1, 2, 3), nn.Conv(4, 7, 2, 3), nn.Conv(24, 3, 3, 9, 2, 24), nn.MaxPool(3, 2, 1)],
    ids=repr,
)
def test_compiled_window_layer_matches_reference(layer, monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(convolution, "BLOCK_SIZE", 1)
    assert_compiled_matches_reference(create_network([layer], (5, 6, 24), rng), rng)


@pytest.mark.parametrize("seed", range(16))
def test_bottleneck_matches_reference(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(convolution, "BLOCK_SIZE", int(rng.choice([1, 5000, 10**6])))
    monkeypatch.setattr(panels, "has_small_kernels", lambda: True)
    windows = [(3, 1, 1, 1), (3, 2, "same", 1), ((2, 5), 1, 5, 2), (2, 3, 0, 1)]
    wide, narrow = (128, 128) if seed % 5 == 0 else (12, 5)
    activations = [[nn.ReLU6()], [nn.ReLU()], []]
    layers = [nn.Conv(wide, 1), nn.BatchNorm(), *activations[seed % 3]]
    layers += [nn.Conv(wide, *windows[seed % 4], groups=wide), *activations[seed // 3 % 3]]
    layers += [nn.Conv(narrow, 1), *activations[seed // 6]]
    network = create_network(layers, (13, 8, 4), rng)
    (operation,) = assert_compiled_matches_reference(network, rng, [Layout.CHANNELS_LAST])
    assert isinstance(operation, Bottleneck)


def test_convolution_applies_batch_norm_pooling_and_relu():
    layers = [nn.Conv(4), nn.BatchNorm(), nn.ReLU(), nn.MaxPool(), nn.Conv(4), nn.Tanh()]
    rng, layers = np.random.default_rng(0), [*layers, nn.MaxPool(), nn.Dropout()]
    network = create_network(layers, (17, 17, 1), rng)
    operations = assert_compiled_matches_reference(network, rng, [Layout.BATCH_LAST])
    assert [x.plan.layer.kind for x in operations] == ["conv", "conv", "tanh"]


def test_predictor_uses_updated_weights_and_statistics(layout):
    rng = np.random.default_rng(0)
    network, images = create_network(LAYERS, (6, 6, 3), rng), rng.integers(256, size=(67, 6, 6, 3))
    predictor, tensors = Predictor(network, cores=2), network.tensors()
    assert executors.InferenceExecutor(network).layout is layout
    names = "0.layers.0.weight", "0.layers.1.running_var", "2.weight", "3.weight", "4.bias"
    for name in *names, *names:
        tensors[name][:2] = tensors[name][1::-1].copy()  # A plain sum would miss this change.
        expected = nn.trace(network, images.transpose(1, 2, 3, 0) / 255).values[-1]
        np.testing.assert_allclose(predictor.compute_outputs(images), expected, atol=1e-4)


def test_class_with_a_logit_of_minus_infinity_is_never_predicted():
    model = create_untrained_model(Recipe(layers=[nn.Flatten(), nn.Dense(3)]), (2, 2, 1))
    model.network.parameters[1]["bias"][:] = -np.inf, -5, -9
    assert model.predict(np.zeros((1, 2, 2))).tolist() == ["1"]


def test_compiled_network_is_shared_until_its_network_is_freed(layout):
    network = nn.Network(LAYERS, (6, 6, 3))
    compiled = weakref.ref(executors.InferenceExecutor(network).get_compiled_network(layout))
    compiled().forward(np.zeros((6, 6, 3, 2)))
    assert executors.InferenceExecutor(network).get_compiled_network(layout) is compiled()
    del network
    gc.collect()
    assert compiled() is None


def test_idle_programs_are_reused_and_least_recently_used_are_freed(monkeypatch):
    network, x = nn.Network(LAYERS, (6, 6, 3)), np.zeros((6, 6, 3, 2))
    first, second, third = (CompiledNetwork(network, Layout.BATCH_LAST) for _ in range(3))
    first.forward(x)
    (first_program,) = first.idle_programs
    monkeypatch.setattr(program, "MAX_IDLE_BYTES", 2 * first_program.nbytes)
    for compiled in second, first, third:
        compiled.forward(x)
    assert list(first.idle_programs) == [first_program]
    assert (len(second.idle_programs), len(third.idle_programs)) == (0, 1)


def test_concurrent_callers_get_separate_programs():
    rng = np.random.default_rng(0)
    network, x = create_network(LAYERS, (6, 6, 3), rng), rng.normal(size=(6, 6, 3, 2))
    compiled = CompiledNetwork(network, Layout.CHANNELS_LAST)
    compiled.forward(x)
    outputs = compiled.iter_outputs(x)
    next(outputs)
    compiled.forward(-x)
    np.testing.assert_allclose([*outputs][-1], nn.trace(network, x).values[-1])


def test_wide_network_gets_a_large_batch():
    executor = executors.InferenceExecutor(nn.Network([nn.Conv(112, 3, 1, 1)] * 4, (32, 32, 3)))
    assert executor.batch_size >= 4


@pytest.mark.parametrize("seed", range(8))
def test_inference_memory_does_not_exceed_estimate(seed, layout):
    recipe, shape = generate_extreme_recipe(seed, max_mb=30)
    network = nn.Network(recipe.layers, shape)
    predictor = Predictor(network)
    images = np.zeros((predictor.batch_size, *shape), np.uint8)
    tracemalloc.start()
    predictor.compute_outputs(images)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes <= executors.estimate_inference_bytes(network) + MB // 2
