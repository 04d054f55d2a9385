"""Compare the optimised engine with the reference implementation."""

import copy
import itertools

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from core import convolve, nn
from core.nn.fast import conv, conv_direct, conv_pool, data_parallel, optimisers
from core.nn.fast.batch_norm import BatchNormPoolKernel
from core.nn.fast.conv_batch_norm import ConvBatchNormKernel
from core.nn.fast.fused_executor import KERNELS, FusedExecutor
from core.nn.fast.optimisers import OPTIMISERS as FAST
from core.nn.fast.tuning import configure_numpy
from core.nn.losses import LOSSES
from core.nn.optimisers import OPTIMISERS
from core.nn.stack import LAYER_TYPES
from tests.support.random_networks import (
    create_random_network,
    generate_cnn_recipe,
    generate_edge_case_layers,
)


def assert_passes_match_reference(network, batches, rng):
    """Compare inference passes over `batches`, reusing the buffers, and return the executor."""
    fast = FusedExecutor(network, gradient=np.zeros_like(network.weights))
    for x in batches:
        reference = nn.Passes(network)
        y = reference.forward(x)
        dy = rng.normal(size=y.shape)
        np.testing.assert_allclose(fast.forward(x), y, atol=1e-9)
        np.testing.assert_allclose(fast.backward(dy.copy()), reference.backward(dy), atol=1e-9)
    return fast


def test_builtin_layers_have_kernels():
    assert set(KERNELS) == set(LAYER_TYPES.values()) - {nn.Shuffle, nn.Normalise}


@pytest.mark.parametrize("seed", range(64))
def test_training_steps_match_reference(seed, monkeypatch):
    monkeypatch.setattr(optimisers, "BLOCK_SIZE", 100 if seed % 21 else 10_000)
    rng = np.random.default_rng(seed)
    layers, shape = generate_edge_case_layers(seed)
    if seed % 21 == 0:  # Large enough for the Fourier and Winograd methods.
        recipe, shape = generate_cnn_recipe(seed)
        layers = recipe.layers
    reference = nn.Network([*layers[:-1], nn.Dropout(), layers[-1]], shape, np.float64)
    reference.initialise("xavier", rng).weights += rng.normal(0, 0.05, reference.weights.size)
    fast = copy.deepcopy(reference)
    settings = list(itertools.product(OPTIMISERS, LOSSES.values()))
    name, loss = settings[seed % len(settings)]
    engines = [
        (
            nn.Passes(reference, np.random.default_rng(1)),
            OPTIMISERS[name](reference.weights, 0.8, 0.1),
        ),
        (FusedExecutor(fast, np.random.default_rng(1)), FAST[name](fast.weights, 0.8, 0.1)),
    ]
    for count in 8, 8, 3, 1:  # A batch size below 8 selects another algorithm.
        x = rng.normal(size=(*shape, count))
        y = rng.dirichlet(np.ones(layers[-1].units), count).T
        outputs = [nn.step(passes, loss, optimiser, x, y, 0.001) for passes, optimiser in engines]
        np.testing.assert_allclose(*outputs, atol=1e-6)
    # Adam amplifies the gradient of a bias before batch norm, which is only rounding error.
    for name, tensor in reference.tensors().items():
        np.testing.assert_allclose(fast.tensors()[name], tensor, atol=2e-7, err_msg=name)


@pytest.mark.parametrize("seed", range(64, 96))
def test_inference_passes_match_reference(seed):
    rng = np.random.default_rng(seed)
    layers, shape = generate_edge_case_layers(seed)
    batches = [rng.normal(size=(*shape, count)) for count in (8, 8, 2)]
    assert_passes_match_reference(create_random_network(layers, shape, rng), batches, rng)


@pytest.mark.parametrize("seed", range(8))
def test_fused_batch_norm_pool_matches_reference(seed):
    rng = np.random.default_rng(seed)
    pool = nn.MaxPool(2 + seed % 2, padding=seed // 4)
    layers = [nn.Conv(6), nn.BatchNorm(), nn.ReLU(), pool, nn.Flatten(), nn.Dense(4)]
    network, batches = (
        create_random_network(layers, (9, 8, 4), rng),
        rng.normal(size=(2, 9, 8, 4, 5)),
    )
    network.parameters[1]["weight"][:2] = 1, -1
    assert isinstance(
        assert_passes_match_reference(network, batches, rng).operations[1][0], BatchNormPoolKernel
    )
    fast, reference = FusedExecutor(network, rng), nn.Passes(network, rng)
    for x, dy in zip(batches, rng.normal(size=(2, 4, 5)), strict=True):
        np.testing.assert_allclose(fast.forward(x), reference.forward(x), atol=1e-9)
        np.testing.assert_allclose(fast.backward(dy.copy()), reference.backward(dy), atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_folded_first_batch_norm_matches_reference(seed):
    rng = np.random.default_rng(seed)
    pooling = [[], [nn.ReLU(), nn.MaxPool()], [nn.AveragePool()], [nn.MaxPool(3)]][seed % 4]
    first = nn.Conv(6, (3, 2), stride=1 + seed // 8, padding=seed % 3)
    layers = [first, nn.BatchNorm(), *pooling, nn.Flatten(), nn.Dense(4)]
    reference = create_random_network(layers, (9, 8, 2), rng)
    reference.parameters[1]["weight"][:3] = 1, -1, 0.01
    batches = [rng.random((9, 8, 2, count)) for count in (200, 9, 1)]
    executor = assert_passes_match_reference(reference, batches[1:], rng)
    assert isinstance(executor.operations[0][0], ConvBatchNormKernel)

    network = copy.deepcopy(reference)
    fast, passes = FusedExecutor(network, rng), nn.Passes(reference, rng)
    for x in batches:
        dy = rng.normal(size=(4, x.shape[-1]))
        np.testing.assert_allclose(fast.forward(x), passes.forward(x), atol=1e-9)
        np.testing.assert_allclose(fast.backward(dy.copy()), passes.backward(dy), atol=1e-9)
    for name, tensor in reference.tensors().items():
        np.testing.assert_allclose(network.tensors()[name], tensor, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("seed", range(40))
def test_direct_input_gradient_matches_reference_for_any_window(seed, monkeypatch):
    monkeypatch.setattr(conv, "_select_convolution_algorithm", lambda *_: conv_direct)
    rng = np.random.default_rng(seed)
    stride, dilation, *size = rng.integers(1, [7, 4, 5, 5]).tolist()
    padding = [0, 1, 7, "same"][seed % 4]
    shape = (*rng.integers(1 if seed % 4 > 1 else 10, 14, 2).tolist(), 2)
    layer = nn.Conv(3, tuple(size), stride=stride, padding=padding, dilation=dilation)
    # The first layer's weight gradient depends on the dx of `layer`.
    network = create_random_network([nn.Conv(2, 1), nn.Tanh(), layer], shape, rng)
    assert_passes_match_reference(network, rng.normal(size=(2, *shape, 3)), rng)


@pytest.mark.parametrize("seed", range(24))
def test_fused_conv_pool_matches_reference(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(conv_pool, "BAND_SIZE", int(rng.choice([1, 3000, 10**6])))
    size, padding = tuple(rng.integers(1, 6, 2).tolist()), [0, 2, "same"][seed % 3]
    pooling = [
        [nn.MaxPool()], [nn.ReLU(), nn.MaxPool()], [nn.AveragePool()], [nn.Tanh(), nn.MaxPool()]
    ][seed % 4]  # fmt: skip
    layers = [nn.Conv(3, size, padding=padding), *pooling, nn.Flatten(), nn.Dense(4)]
    shape = (*rng.integers(7, 13, 2).tolist(), int(rng.choice([1, 3])))
    network = create_random_network(layers, shape, rng)
    # Integer weights produce frequent, exact ties in max pooling.
    network.parameters[0]["weight"][...] = rng.integers(-1, 2, (3, shape[2], *size))
    network.parameters[0]["bias"][...] = 0.5
    batches = [rng.integers(2, size=(*shape, count)) / 4 for count in (5, 5, 2)]
    fast = assert_passes_match_reference(network, batches, rng)
    assert isinstance(fast.operations[0][0], conv_pool.ConvPoolKernel)


@pytest.mark.parametrize(
    "pool",
    [nn.MaxPool(3, 1), nn.MaxPool(3, 2, 1), nn.MaxPool(2, 3), nn.MaxPool(8, 5, "same", 3)],
    ids=repr,
)
def test_max_pool_tie_breaking_matches_reference(pool, monkeypatch):
    monkeypatch.setattr(conv, "_select_convolution_algorithm", lambda *_: conv_direct)
    rng = np.random.default_rng(0)
    network = nn.Network([nn.Conv(1, 1), pool], (8, 9, 2), np.float64)
    network.weights[:] = 1
    assert_passes_match_reference(network, rng.integers(2, size=(2, 8, 9, 2, 3)).astype(float), rng)


@pytest.mark.parametrize("count", [1, 2])
def test_reseeding_repeats_dropout_on_every_core(count, monkeypatch):
    monkeypatch.setattr(data_parallel, "MIN_MACS_PER_STEP", 1)
    network = nn.Network([nn.Flatten(), nn.Dense(50), nn.Dropout(0.5)], (2, 2, 1))
    network.weights[:] = 1
    passes = data_parallel.DataParallel(network, 0, batch_size=32, image_count=10**12, cores=count)
    assert len(passes.replicas) == count - 1

    def compute_outputs(*seed):
        passes.reseed(*seed)
        return passes.forward(np.ones((2, 2, 1, 32), np.float32)).copy()

    first, other, repeated = (
        compute_outputs(2**32, 7),
        compute_outputs(2**32, 8),
        compute_outputs(2**32, 7),
    )
    passes.close()
    np.testing.assert_array_equal(first, repeated)
    assert (first != other).any(axis=0).all()
    assert (first[:, :16] != first[:, 16:]).any()


def test_engine_restores_thread_limits_and_error_state():
    def get_thread_counts():
        pools = threadpool_info()
        return [pool["num_threads"] for pool in pools if "numpy" in pool["filepath"]]

    with threadpool_limits(2):
        before = get_thread_counts(), np.geterr()
        with configure_numpy():
            convolve(np.ones((4, 4)), np.ones((2, 2)))
            assert set(get_thread_counts()) <= {1}
        assert (get_thread_counts(), np.geterr()) == before
