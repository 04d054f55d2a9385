"""Grad-CAM, saliency, top patches and feature visualisation, against the reference layers."""

from dataclasses import replace

import numpy as np
import pytest

import core
from core import nn
from core.common.errors import LabError
from core.models import explain
from core.models.interpretability import attribution, feature_visualisation
from core.models.interpretability.features import find_feature
from core.models.interpretability.layers import copy_layers, find_layer_path, list_upstream_paths
from core.models.interpretability.parameterisation import FourierImage, transform_randomly
from core.models.interpretability.patches import find_top_patches
from core.models.interpretability.receptive_fields import compute_field_axes
from core.nn.fast.input_gradients import InputGradientPass
from core.recipes.layer_paths import splice_layers
from tests.support.random_networks import create_random_network, generate_edge_case_layers

BLOCK = nn.Residual(
    [nn.Conv(4, 3, 2, 1), nn.BatchNorm(), nn.ReLU(), nn.Conv(4, 3, 1, 1, groups=4)],
    [nn.Conv(4, 1, 2)],
)
LAYERS = [nn.Conv(3, 3, padding=1), nn.BatchNorm(), nn.Tanh(), BLOCK, nn.Flatten(), nn.Dense(3)]


class Offset(nn.Layer):
    """Adds `recorded["offset"]` to its input, and records that input."""

    def forward(self, x):
        recorded["activation"] = x[..., 0]
        return x + recorded["offset"]

    def output_shape(self, shape):
        return shape


recorded = {}


def create_network(layers, shape, seed=0):
    rng = np.random.default_rng(seed)
    network = create_random_network(layers, shape, rng)
    for statistics in network.statistics:
        for values in statistics.values():
            values += rng.uniform(0, 0.5, values.shape)
    return network


def compute_numerical_gradient(network, image, class_index, layer):
    """Return the output of `layer`, and a logit's gradient there by finite differences."""
    path = find_layer_path(network, layer)
    after = path._replace(position=path.position + 1)
    probed = nn.Network(splice_layers(network.layers, after, 0, Offset()), image.shape, np.float64)
    for target, source in zip(probed.tensors().values(), network.tensors().values(), strict=True):
        target[...] = source
    recorded["offset"], x = 0, image[..., None] / 255
    logit, activation = nn.trace(probed, x).values[-1][class_index], recorded["activation"]
    recorded["offset"] = 1e-6 * np.eye(activation.size).reshape(*activation.shape, -1)
    logits = nn.trace(probed, x.repeat(activation.size, axis=3)).values[-1][class_index]
    return activation, ((logits - logit) / 1e-6).reshape(activation.shape)


@pytest.mark.parametrize("seed", range(30))
def test_input_gradient_matches_reference_layers(seed):
    network, rng = create_network(*generate_edge_case_layers(seed)), np.random.default_rng(seed)
    x, dy = rng.normal(size=network.input_shape), rng.normal(size=4)
    expected = nn.trace(network, x[..., None], lambda _: dy[:, None])
    y, backward = InputGradientPass(network, dtype=np.float64).forward(x)
    np.testing.assert_allclose(y, expected.values[-1][:, 0], atol=1e-9)
    np.testing.assert_allclose(backward(dy), expected.deltas[0][..., 0], atol=1e-9)


@pytest.mark.parametrize("layer", ["Input", 1, "2 Batch norm", "4.1", "4.2", "4.3", "4.s1", 4])
def test_maps_match_finite_differences(layer):
    network = create_network(LAYERS, (8, 6, 2))
    image = np.random.default_rng(0).integers(256, size=(8, 6, 2))
    for class_index in range(3):
        activation, gradient = compute_numerical_gradient(network, image, class_index, layer)
        grad_cam = np.maximum((activation * gradient.mean(axis=(0, 1))).sum(axis=2), 0)
        for compute_map, expected in (
            (attribution.compute_grad_cam, grad_cam),
            (attribution.compute_saliency, np.abs(gradient).max(axis=2)),
        ):
            actual = compute_map(network, image, class_index, layer)
            np.testing.assert_allclose(actual, expected / (expected.max() or 1), atol=1e-4)


def test_default_is_the_predicted_class_and_the_last_spatial_layer():
    model, seven = core.load("quick-cnn"), core.mnist().test.images[0, ..., 0]
    grad_cam, saliency = model.compute_grad_cam(seven), model.compute_saliency(seven)
    assert (grad_cam.shape, grad_cam.max(), saliency.shape) == ((4, 4), 1, (28, 28))
    np.testing.assert_allclose(grad_cam, model.compute_grad_cam(seven / 255, "7", 7), atol=1e-5)
    np.testing.assert_array_equal(saliency, model.compute_saliency(seven, 7, "Input"))
    assert not np.allclose(grad_cam, model.compute_grad_cam(seven, "2"))
    assert not np.allclose(saliency, explain.randomise_weights(model).compute_saliency(seven, "7"))


def test_invalid_arguments_raise_lab_error():
    model, seven = core.load("quick-cnn"), core.mnist().test.images[0]
    for call, message in (
        (lambda: core.load("mlp-128-64").compute_grad_cam(seven), "no convolution.*Use saliency"),
        (lambda: model.compute_grad_cam(seven, layer=9), r"layer 9 \(Dense 128\).*Use layer 7"),
        (lambda: model.compute_saliency(seven, layer=13), "from 1 to 12.*got 13"),
        (lambda: model.compute_saliency(seven, "cat"), "no class 'cat'"),
        (lambda: model.visualise_feature(1, 8), "from 0 to 7.*got 8"),
        (lambda: model.find_top_patches([seven], "Input", 0), "after the input"),
    ):
        with pytest.raises(LabError, match=message):
            call()


@pytest.mark.parametrize("mac_budget, step, radius", [(10**12, 2, 3), (1, 4, 4)])
def test_occlusion_is_the_mean_drop_in_log_odds(mac_budget, step, radius, monkeypatch):
    monkeypatch.setattr(explain, "OCCLUSION_MAC_BUDGET", mac_budget)
    model, seven = core.load("mlp-128-64"), core.mnist().test.images[0]
    images, centres = [seven], [x for x in range(step // 2, 28, step) if abs(x - 12) <= radius]
    for row, column in np.ndindex(len(centres), len(centres)):
        images.append(seven.copy())
        images[-1][
            *(slice(centres[n] - radius, centres[n] + radius + 1) for n in (row, column))
        ] = 0
    probabilities = model.probabilities(images)[:, 2].astype(float)
    log_odds = np.log(probabilities / (1 - probabilities))
    actual = explain.compute_occlusion_sensitivity(model, seven, 2)[12, 12]
    assert actual == pytest.approx(log_odds[0] - log_odds[1:].mean(), abs=1e-3)


@pytest.mark.parametrize("layer", [1, "4.1", "4.4", "4.s1", 4])
def test_receptive_field_is_the_extent_of_the_gradient(layer):
    network = create_network(LAYERS, (21, 24, 2))
    prefix = copy_layers(network, list_upstream_paths(find_layer_path(network, layer)))
    dy = np.zeros((*prefix.plans[-1].output_shape, 8))
    dy[5, 6] = 1
    x = np.random.default_rng(0).normal(size=(21, 24, 2, 8))
    rows, columns = np.nonzero(nn.trace(prefix, x, lambda _: dy).deltas[0].any(axis=(2, 3)))
    expected = [slice(indices.min(), indices.max() + 1) for indices in (rows, columns)]
    assert [x.get_slice(n) for x, n in zip(compute_field_axes(prefix), (5, 6), strict=True)] == (
        expected
    )


def test_top_patches_have_the_highest_activations():
    model, images = core.load("quick-cnn"), core.mnist().test.images[:300]
    maps = nn.trace(model.network, images.transpose(1, 2, 3, 0) / np.float32(255)).values[6][
        :, :, 3
    ]
    patches = model.find_top_patches(images, 6, 3)
    assert len(patches) == 9 and patches[0].activation == pytest.approx(maps.max(), rel=1e-4)
    assert patches[-1].activation >= np.sort(maps.max(axis=(0, 1)))[-9] - 1e-3
    for pixels, activation, index, top, left in patches:
        assert activation == pytest.approx(maps[top // 2, left // 2, index], rel=1e-4)
        np.testing.assert_array_equal(pixels, images[index, top : top + 14, left : left + 14])
    assert [x.pixels.shape for x in model.find_top_patches(images[:2], 9, 0)] == [(28, 28, 1)] * 2


def test_patches_of_one_image_are_apart_and_avoid_the_padding():
    network = nn.Network([nn.Conv(1, 5, padding=2)], (20, 20, 1))
    network.weights[:-1] = -1  # Only the padding is dark.
    patches = find_top_patches(find_feature(network, 1, 0), np.full((1, 20, 20, 1), 255))
    assert [x.activation for x in patches] == [-25] * 9
    corners = np.array([(x.top, x.left) for x in patches])
    assert np.sort(np.abs(corners - corners[:, None]).max(axis=2))[:, 1].min() == 3


@pytest.mark.parametrize("shape", [(6, 8, 3), (7, 5, 1)])
def test_parameterisation_gradient_matches_finite_differences(shape):
    rng = np.random.default_rng(0)
    canvas, dy = FourierImage(shape, rng), rng.normal(size=shape)
    direction = rng.normal(0, 0.003, canvas.parameters.size)

    def compute_objective(offset):
        canvas.parameters += offset
        image, backpropagate_image = canvas.render()
        transformed, backward = transform_randomly(image, 1, np.random.default_rng(1))
        return np.sum(transformed * dy), backpropagate_image(backward(dy))

    (before, _), (_, gradient), (after, _) = (compute_objective(direction) for _ in range(3))
    assert gradient @ direction == pytest.approx((after - before) / 2, rel=0.01)


def test_visualisation_of_an_inactive_first_layer_unit_is_its_filter():
    network = nn.Network([nn.Conv(2, 5), nn.ReLU()], (28, 28, 1))
    edge = np.tile([1, 1, 0, -1, -1], (5, 1))
    network.load({"0.weight": np.array([edge.T, edge])[:, None], "0.bias": np.full(2, -100)})
    image = replace(core.load("quick-cnn"), network=network).visualise_feature(2, 1)
    assert image.shape == (5, 5, 1) and np.corrcoef(image.ravel(), edge.ravel())[0, 1] > 0.9


def test_texture_is_small_smooth_and_raises_its_feature_map(monkeypatch):
    monkeypatch.setattr(feature_visualisation, "STEP_COUNT", 30)
    feature = find_feature(nn.Network(LAYERS[:4], (224, 224, 3)).initialise(), "4.1", 2)
    first, *_, last = feature_visualisation.iter_feature_images(feature)
    assert last.shape == (32, 32, 3)
    prefix = copy_layers(feature.network, list_upstream_paths(feature.path), last.shape)
    before, after = (
        nn.trace(prefix, x[..., None] / 255).values[-1][:, :, 2] for x in (first, last)
    )
    assert after.mean() > before.mean() + before.std()
    assert np.corrcoef(last[1:].ravel(), last[:-1].ravel())[0, 1] > 0.5
