import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from core.common.errors import LabError
from core.nn.batch_norm import BatchNorm
from core.nn.conv import Conv
from core.nn.dense import Dense, Flatten
from core.nn.dropout import Dropout
from core.nn.fast import conv_direct, conv_fourier, conv_im2col, conv_winograd, matmul
from core.nn.fast.context import Context
from core.nn.network import Network
from core.nn.passes import Passes
from core.nn.pooling import AveragePool, MaxPool
from core.nn.stack import infer_shapes
from core.nn.window import Axis, compute_window_axes
from core.recipes.presets import PRESETS


def compute_padding(shape, layer):
    if layer.padding != "same":
        return [(layer.padding, layer.padding)] * 2
    totals = [
        max((math.ceil(n / layer.stride) - 1) * layer.stride + layer.dilation * (k - 1) + 1 - n, 0)
        for n, k in zip(shape, layer.kernel, strict=False)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def convolve_with_scipy(x, weight, bias, layer):
    padded, d = np.pad(x, [*compute_padding(x.shape, layer), (0, 0), (0, 0)]), layer.dilation
    dilated_weight = np.zeros((*weight.shape[:2], *(d * (k - 1) + 1 for k in layer.kernel)))
    dilated_weight[..., ::d, ::d] = weight
    maps = [
        signal.correlate(padded, w.transpose(1, 2, 0)[..., None], "valid") for w in dilated_weight
    ]
    return np.concatenate(maps, axis=2)[:: layer.stride, :: layer.stride] + bias[:, None]


@pytest.mark.parametrize("method", [conv_direct, conv_fourier, conv_im2col, conv_winograd])
@pytest.mark.parametrize("seed", range(25))
def test_conv_algorithms_match_scipy_forward_and_backward(method, seed):
    rng = np.random.default_rng(seed)
    layer = Conv(padding=[0, 1, 2, "same"][seed % 4])
    if method is not conv_winograd:
        size, (stride, dilation) = rng.integers(1, 5, 2).tolist(), rng.integers(1, 4, 2).tolist()
        layer = Conv(size=tuple(size), stride=stride, dilation=dilation, padding=layer.padding)
    x = rng.normal(size=(*rng.integers(10, 18, 2), *rng.integers(1, 5, 2)))
    weight, bias = rng.normal(size=(3, x.shape[2], *layer.kernel)), rng.normal(size=3)
    context = Context(np.float64, {"weight": weight, "bias": bias})
    context.gradients = {"weight": np.empty_like(weight), "bias": np.empty(3)}
    y = method.forward(x, *layer.get_axes(x.shape), context)
    np.testing.assert_allclose(y, convolve_with_scipy(x, weight, bias, layer), atol=1e-9)
    np.testing.assert_allclose(y, layer.forward(x, weight, bias), atol=1e-9)

    # The layer is linear in each argument, so a directional derivative is exact.
    dy, x2, w2 = (rng.normal(size=a.shape) for a in (y, x, weight))
    dx = method.backward(dy.copy(), *layer.get_axes(x.shape), context)
    assert np.sum(dx * x2) == pytest.approx(
        np.sum(dy * convolve_with_scipy(x2, weight, 0 * bias, layer))
    )
    slope = np.sum(dy * convolve_with_scipy(x, w2, 0 * bias, layer))
    assert np.sum(context.gradients["weight"] * w2) == pytest.approx(slope)
    np.testing.assert_allclose(context.gradients["bias"], dy.sum(axis=(0, 1, 3)))


@pytest.mark.parametrize(
    "kind, fill, reduce", [(MaxPool, -np.inf, np.max), (AveragePool, 0, np.mean)]
)
@pytest.mark.parametrize("padding", [0, 1, "same"])
@pytest.mark.parametrize("size, stride", [(2, 2), (3, 2), ((2, 4), 1), (2, 3)])
def test_pooling_matches_sliding_window_reduction(kind, fill, reduce, padding, size, stride):
    x = np.random.default_rng(0).normal(-2, 1, (9, 8, 2, 3))
    layer = kind(size=size, stride=stride, padding=padding)
    padded = np.pad(x, [*compute_padding(x.shape, layer), (0, 0), (0, 0)], constant_values=fill)
    windows = sliding_window_view(padded, layer.kernel, (0, 1))[::stride, ::stride]
    np.testing.assert_allclose(layer.forward(x), reduce(windows, (4, 5)))


def test_batch_norm_standardises_and_updates_running_averages():
    rng = np.random.default_rng(0)
    network = Network([BatchNorm()], (3, 3, 2), np.float64).initialise("he", rng)
    x = rng.normal(5, 3, (3, 3, 2, 8))
    y = Passes(network, rng).forward(x)
    np.testing.assert_allclose([y.mean((0, 1, 3)), y.std((0, 1, 3))], [[0, 0], [1, 1]], atol=1e-5)
    np.testing.assert_allclose(network.tensors()["0.running_mean"], 0.1 * x.mean((0, 1, 3)))
    np.testing.assert_allclose(
        network.tensors()["0.running_var"], 0.9 + 0.1 * x.var((0, 1, 3), ddof=1)
    )


def test_dropout_preserves_mean_and_is_identity_at_inference():
    x, layer = np.ones((200, 200), np.float32), Dropout(rate=0.75)
    y = layer.forward(x, **layer.in_training(x, {}, np.random.default_rng(0)))
    assert set(np.unique(y)) == {0, 4}
    assert y.mean() == pytest.approx(1, abs=0.03)
    assert (layer.forward(x) == 1).all()


def test_flatten_uses_channel_major_order():
    x = np.arange(12).reshape(2, 2, 3, 1)
    assert Flatten().forward(x)[:5, 0].tolist() == [0, 3, 6, 9, 1]


@pytest.mark.parametrize("method, spread", [("he", 0.1), ("xavier", 0.0632), ("normal", 1)])
def test_initialisation_has_expected_standard_deviation(method, spread):
    network = Network([Dense(units=300)], (200,)).initialise(method, np.random.default_rng(0))
    assert network.tensors()["0.weight"].std() == pytest.approx(spread, 0.02)


@pytest.mark.parametrize("shape", [(128, 800, 64), (8, 12, 25600), (50, 64, 48)])
@pytest.mark.parametrize("transposed", [False, True])
def test_blocked_matmul_matches_numpy(shape, transposed, monkeypatch):
    monkeypatch.setattr(matmul, "has_small_kernels", lambda: True)
    monkeypatch.setattr(matmul, "_count_blocks", matmul._count_blocks.__wrapped__)
    rng, (rows, depth, columns) = np.random.default_rng(0), shape
    a, b = rng.normal(size=(rows, depth)), rng.normal(size=(2, depth, columns))
    b = b.swapaxes(1, 2).copy().swapaxes(1, 2) if transposed else b
    np.testing.assert_allclose(matmul.matmul(a, b, np.empty((2, rows, columns))), a @ b, atol=1e-9)


def test_classic_networks_match_published_sizes():
    plans = infer_shapes(PRESETS["cnn-20-50"].layers, (28, 28, 1))
    assert [p.output_shape for p in plans[:4]] == [
        (24, 24, 20),
        (12, 12, 20),
        (8, 8, 50),
        (4, 4, 50),
    ]
    assert [p.receptive_field[0] for p in plans[:6]] == [5, 6, 14, 16, 16, 28]
    assert sum(p.parameter_count for p in plans) == 137_004
    assert Network(PRESETS["mlp-128-64"].layers, (28, 28, 1)).weights.size == 109_386
    filters = infer_shapes([Conv(filters=16, size=5), Conv(filters=32)], (99, 99, 3))
    assert [p.parameter_count for p in filters] == [1216, 4640]


def test_same_padding_is_asymmetric_and_stride_skips_inputs():
    rows, columns = compute_window_axes((8, 7), (4, 4), 3, "same")
    assert (rows.output_size, rows.before, rows.after) == (3, 1, 1)
    assert (columns.output_size, columns.before, columns.after) == (3, 1, 2)
    assert Axis(8, 3, stride=2).find_unused_indices() == [7]
    assert Axis(8, 2, stride=3).find_unused_indices() == [2, 5]


@pytest.mark.parametrize(
    "layers, message",
    [
        ([MaxPool(), Conv(size=5)], r"Layer 2 .*4×3 input.* at most 3×3, or padding of at least 1"),
        ([Dense()], "Layer 1 .*Put a Flatten"),
        ([Flatten(), Conv()], "Layer 2 .*before Flatten"),
        ([MaxPool(padding=2)], "at most 1"),
        ([MaxPool(4, dilation=4)], 'or "same" padding'),
        ([Conv(1, 40, dilation=8)], 'or "same" padding'),
    ],
)
def test_incompatible_layers_error_suggests_fix(layers, message):
    with pytest.raises(LabError, match=message):
        infer_shapes(layers, (8, 6, 1))
