"""The recorded terms of convolution and pooling, against SciPy and finite differences."""

import numpy as np
import pytest
import scipy.signal

import core
from core import nn
from core.teaching.volumes import build_volume_example


@pytest.mark.parametrize(
    "layer",
    [nn.Conv(3, 3, 2, 1), nn.Conv(2, 1), nn.Conv(4, 3, groups=4), nn.Conv(6, (2, 3), groups=2)],
    ids=str,
)
def test_channel_sums_match_scipy_and_add_up_to_the_output(layer):
    rng, group_size = np.random.default_rng(0), 4 // layer.groups
    image, bias = rng.normal(size=(7, 6, 4)), rng.normal(size=layer.filters)
    weight = rng.normal(size=(layer.filters, group_size, *layer.kernel))
    trace = core.trace_volume(layer, image, weight, bias)
    for f, c in np.ndindex(layer.filters, group_size):
        channel = f // (layer.filters // layer.groups) * group_size + c
        padded = np.pad(image[..., channel], layer.padding)
        expected = scipy.signal.correlate2d(padded, weight[f, c], "valid")
        assert trace.channels[f, c] == channel
        assert np.allclose(
            trace.channel_sums[..., f, c], expected[:: layer.stride, :: layer.stride]
        )
    assert np.allclose(trace.channel_sums.sum(axis=-1) + bias, trace.output)


@pytest.mark.parametrize(
    "layer, reduce", [(nn.MaxPool(3, 2, 1), np.max), (nn.AveragePool(3, 2, 1), np.mean)]
)
def test_pool_reads_only_its_own_channel(layer, reduce):
    image = np.random.default_rng(0).normal(size=(5, 6, 3)) - 5
    trace = core.trace_volume(layer, image)
    assert np.array_equal(trace.terms[1, 1, 2, 0], image[1:4, 1:4, 2])
    assert np.allclose(reduce(trace.terms, axis=(3, 4, 5)), trace.output)


def test_large_example_is_reduced_or_omitted():
    assert build_volume_example(nn.Conv(512, 7), (512, 512, 512)).terms.shape == (2, 2, 8, 3, 7, 7)
    depthwise = build_volume_example(nn.Conv(32, 1, groups=32), (5, 5, 32))
    assert depthwise.channels.tolist() == [[channel] for channel in range(8)]
    for layer in nn.Conv(2, 11), nn.Conv(2, 3, padding=64), nn.Conv(2, 3, dilation=8):
        assert build_volume_example(layer, (224, 224, 3)) is None


@pytest.mark.parametrize("pool, reduce", [(nn.MaxPool(), np.max), (nn.AveragePool(), np.mean)])
def test_weight_terms_sum_to_finite_differences(pool, reduce):
    trace = core.trace_convolution_gradients(pool=pool)

    def compute_loss(parameters):
        kernel, bias = parameters[:4].reshape(2, 2), parameters[4]
        feature_map = scipy.signal.correlate2d(trace.image, kernel, "valid") + bias
        return (
            np.sum((reduce(feature_map.reshape(2, 2, 2, 2), axis=(1, 3)) - trace.target) ** 2) / 2
        )

    parameters = np.append(trace.kernel, trace.bias)
    expected = [
        (compute_loss(parameters + step) - compute_loss(parameters - step)) / 2e-6
        for step in 1e-6 * np.eye(5)
    ]
    assert trace.loss == compute_loss(parameters)
    assert np.allclose(np.append(trace.terms.sum(axis=(2, 3)), trace.d_feature_map.sum()), expected)
    assert np.allclose(np.append(trace.d_kernel, trace.d_bias), expected)
    assert np.allclose(trace.compute_numerical_gradient(), expected)


def test_max_pool_routes_each_gradient_to_one_maximum():
    trace = core.trace_convolution_gradients()
    pooled, d_pooled = (np.kron(x, np.ones((2, 2))) for x in (trace.pooled, trace.d_pooled))
    assert np.array_equal(trace.d_feature_map, (trace.feature_map == pooled) * d_pooled)
    assert np.count_nonzero(trace.d_feature_map) == 4


def test_invalid_arguments_raise_lab_error(set_limits):
    image = np.ones((300, 300, 3))
    set_limits(working_memory_mb=1)
    for call, expected_message in [
        (lambda: core.trace_volume(nn.ReLU(), image), "layer must be"),
        (lambda: core.trace_volume(nn.MaxPool(), image[0]), r"image .* got \(300, 3\)"),
        (lambda: core.trace_volume(nn.Conv(2, 3), image), r"weight must have shape \(2, 3, 3, 3\)"),
        (lambda: core.trace_volume(nn.MaxPool(), image, [1]), "Omit weight"),
        (lambda: core.trace_volume(nn.MaxPool(), image), "limit is 1 MB"),
        (lambda: core.trace_convolution_gradients(target=[[1]]), r"target .* shape \(2, 2\)"),
        (lambda: core.trace_convolution_gradients(kernel="a"), "kernel must be an array"),
        (lambda: core.trace_convolution_gradients(bias=np.nan), "bias has values"),
    ]:
        with pytest.raises(core.LabError, match=expected_message):
            call()
