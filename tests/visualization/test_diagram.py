import base64
import json
import zlib

import numpy as np
import pytest
from scipy.signal import correlate2d

from core import nn
from core.data.dataset import to_network_input
from core.data.mnist import load_mnist
from core.models.adversarial import (
    CONFIDENT_MARGINS,
    find_adversarial_example,
    select_default_target,
)
from core.models.model import load_model
from core.visualization.diagram import tracing
from core.visualization.diagram.frames import Diagram
from core.visualization.diagram.outline import compute_layout, find_linear_pairs
from core.visualization.diagram.sampling import (
    MAX_FRAME_VALUES,
    MAX_LARGE_FRAME_VALUES,
    count_visible_units,
)
from core.visualization.diagram.tracing import iter_step_values
from tests.support.random_networks import generate_residual_layers

SMALL_LAYERS = [nn.Conv(10, 3, padding=1), nn.ReLU(), nn.Conv(3, 3), nn.Flatten(), nn.Dense(4)]
IMAGES = np.random.default_rng(0).integers(0, 256, (3, 20, 20, 1), np.uint8)


def unpack_payload(packed):
    numbers = np.frombuffer(zlib.decompress(base64.b64decode(packed["numbers"])), "<i2")

    def decode_node(node):
        return (
            numbers[node["start"] :][: node["count"]] * node["scale"] if "scale" in node else node
        )

    return json.loads(json.dumps(packed["tree"], allow_nan=False), object_hook=decode_node)


def make_small_network():
    return nn.Network(SMALL_LAYERS, (20, 20, 1)).initialise("he", np.random.default_rng(1))


def make_diagram(network):
    return Diagram(network, "abcd", nn.CrossEntropy(), IMAGES)


@pytest.mark.parametrize("name", ["handwriting-cnn", "cnn-20-50", "mlp-128-64"])
def test_kernel_trace_equals_the_reference_layers(name):
    network, image = load_model(name).network, load_mnist().test.images[0]
    outputs = iter_step_values(compute_layout(network.layers, image.shape), network, image)
    references = nn.trace(network, to_network_input(image[None])).values
    for (_, actual), expected in zip(outputs, references, strict=True):
        np.testing.assert_allclose(actual.ravel(), np.moveaxis(expected, -2, 0).ravel(), atol=1e-3)


def test_diagram_hides_dead_units():
    network = make_small_network()
    network.parameters[0]["weight"][:] = 1
    network.parameters[0]["bias"][[2, 5]] = -100
    assert unpack_payload(make_diagram(network).packed)["steps"][1]["units"] == [
        0,
        1,
        3,
        4,
        6,
        7,
        8,
        9,
    ]


def test_link_weight_equals_feature_map_contribution():
    network = make_small_network()
    diagram = make_diagram(network)
    steps = unpack_payload(diagram.compute_frame(network, IMAGES[0]).packed)["steps"]
    x = IMAGES[0, ..., None].astype(np.float32) / 255
    values = [v[..., 0] for v in nn.trace(network, x).values]
    filters, weight = (network.parameters[i]["weight"] for i in (2, 4))
    expected = [
        correlate2d(values[2][..., k], filters[f, k], "valid").flat[values[3][..., f].argmax()]
        for f in range(3)
        for k in diagram.units[2]
    ]
    assert steps[3]["links"] == pytest.approx(expected, abs=1e-3)
    # The links into each logit sum to that logit minus the mean logit.
    scores = weight @ values[4]
    link_sums = steps[5]["links"].reshape(4, 3).sum(axis=1)
    assert link_sums == pytest.approx(scores - scores.mean(), abs=1e-3)


def test_live_frame_omits_collapsed_layers():
    network = make_small_network()
    diagram = make_diagram(network)

    def get_visible_indices(**options):
        steps = unpack_payload(diagram.compute_frame(network, IMAGES[0], **options).packed)["steps"]
        return [index for index, step in enumerate(steps) if "values" in step]

    assert get_visible_indices(sums=False) == [0, 2, 3, 5]
    assert get_visible_indices(sums=False, opened=[1]) == get_visible_indices() == [0, 1, 2, 3, 5]


def test_diverged_network_produces_valid_frame():
    network = make_small_network()
    network.weights *= 1e30
    frame = make_diagram(network).compute_frame(
        network, IMAGES[0], gradients=[0, np.inf, 0, np.nan, 0, 1]
    )
    assert sum(unpack_payload(frame.packed)["probabilities"]) == pytest.approx(1, abs=1e-3)


def test_large_network_displays_fewer_feature_maps():
    steps = compute_layout([nn.Conv(64, 3, padding=1)] * 12, (64, 64, 3))
    assert 0 < 64 * 64 * sum(count_visible_units(steps)) <= 1.1 * MAX_FRAME_VALUES


def test_outline_stops_at_incompatible_layer():
    steps = compute_layout([nn.Conv(2, 5), nn.Dense(3), nn.ReLU()], (8, 8, 1))
    assert [(x.shape, x.parameters) for x in steps[:2]] == [((8, 8, 1), 0), ((4, 4, 2), 52)]
    assert [step.role for step in steps[2:]] == ["unfit"] * 2


@pytest.mark.parametrize(
    "between",
    [[], [nn.BatchNorm(), nn.Dropout()], [nn.AveragePool()], [nn.MaxPool()], [nn.Tanh()]],
    ids=str,
)
def test_linearity_warning_matches_numerical_linearity(between):
    layers = [nn.Conv(2, 3), *between, nn.Flatten(), nn.Dense(3)]
    rng = np.random.default_rng(0)
    network, (a, b) = (
        nn.Network(layers, (6, 6, 1)).initialise("he", rng),
        rng.normal(size=(2, 6, 6, 1, 1)),
    )
    at_a, at_b, at_midpoint = (nn.trace(network, x).values[-1] for x in (a, b, (a + b) / 2))
    is_linear = np.allclose(at_a + at_b, 2 * at_midpoint, atol=1e-5)
    assert find_linear_pairs(compute_layout(layers, (6, 6, 1))) == [(1, len(layers))] * is_linear


@pytest.mark.parametrize(
    ("groups", "filter_count", "expected_pairs"), [(8, 4, []), (1, 4, [(4, 6)]), (8, 8, [(4, 6)])]
)
def test_linearity_warning_omits_only_linear_bottlenecks(groups, filter_count, expected_pairs):
    layers = [nn.Conv(8, 3, groups=groups), nn.BatchNorm(), nn.ReLU()]
    layers += [nn.Conv(filter_count, 1), nn.BatchNorm(), nn.Conv(16, 1)]
    assert find_linear_pairs(compute_layout(layers, (6, 6, 8))) == expected_pairs


@pytest.mark.parametrize("name", ["cnn-20-50", "mlp-128-64"])
def test_adversarial_perturbation_is_small_and_near_minimal(name):
    model, seven = load_model(name), load_mnist().test.images[0]
    adversarial = find_adversarial_example(model.network, seven, 3)
    assert list(
        model.predict(np.array([adversarial.perturbed, adversarial.interpolate_image(0.9)]))
    ) == ["3", "7"]
    assert np.abs(adversarial.perturbation).mean() < 20
    confident_example = find_adversarial_example(
        model.network, seven, 3, CONFIDENT_MARGINS["cross_entropy"]
    )
    assert model.probabilities(confident_example.perturbed[None])[0, 3] > 0.7


@pytest.mark.parametrize("class_count, expected_rank", [(2, 1), (10, 1), (1000, 500)])
def test_default_adversarial_target_is_unrelated_among_many_classes(class_count, expected_rank):
    ranks = np.random.default_rng(0).permutation(class_count)
    assert ranks[select_default_target(1 / (1 + ranks))] == expected_rank


def test_zero_gradient_produces_no_adversarial_example():
    assert find_adversarial_example(nn.Network(SMALL_LAYERS, (20, 20, 1)), IMAGES[0], 2) is None


@pytest.mark.parametrize("seed", range(6))
def test_diagram_of_residual_and_grouped_layers_has_the_reference_probabilities(seed):
    layers, shape = generate_residual_layers(seed)
    grouped = [nn.Conv(2 * shape[2], 1), nn.Conv(shape[2], 1, groups=shape[2])]
    network = nn.Network([*grouped, *layers], shape).initialise("he", seed)
    images = np.random.default_rng(seed).integers(256, size=(2, *shape), dtype=np.uint8)
    scores = nn.trace(network, to_network_input(images[:1])).values[-1]
    for samples in images, None:
        diagram = Diagram(network, "abcd", nn.CrossEntropy(), samples)
        frame = diagram.compute_frame(network, images[0], gradients=[0] * len(diagram.steps))
        expected = nn.CrossEntropy().probabilities(scores)[:, 0]
        np.testing.assert_allclose(frame.probabilities, expected, atol=1e-4)


def make_deep_network():
    """Return a small MobileNet with a 224-pixel input, which is compiled for inference."""

    def build_bottleneck(stride):
        widen = nn.Conv(96, 1), nn.BatchNorm(), nn.ReLU6()
        return [*widen, nn.Conv(96, 3, stride, 1, groups=96), nn.ReLU6(), nn.Conv(8, 1)]

    stem = nn.Normalise((0.5,), (0.25,)), nn.Conv(8, 3, 2, 1), nn.BatchNorm(), nn.ReLU6()
    stage = *build_bottleneck(2), nn.Residual(build_bottleneck(1))
    layers = [*stem, *stage, *stage, nn.GlobalAveragePool(), nn.Dense(200)]
    return nn.Network(layers, (224, 224, 3)).initialise("he", 0)


def test_compiled_live_frame_of_deep_network_matches_reference(monkeypatch):
    network = make_deep_network()
    image = np.random.default_rng(0).integers(256, size=network.input_shape, dtype=np.uint8)
    diagram = Diagram(network, list(map(str, range(200))), nn.CrossEntropy(), image[None])
    blocks = unpack_payload(diagram.packed)["blocks"]
    assert [(x["first"], x["last"]) for x in blocks[:3]] == [(5, 17), (5, 10), (11, 17)]
    full = unpack_payload(diagram.compute_frame(network, image).packed)
    opened = unpack_payload(diagram.compute_frame(network, image, sums=False, opened=[13]).packed)
    assert "values" in opened["steps"][13]
    monkeypatch.setattr(tracing, "create_kernel", None)  # Only the unfused trace calls it.
    live = unpack_payload(diagram.compute_frame(network, image, sums=False).packed)
    visible_indices = [index for index, step in enumerate(live["steps"]) if "values" in step]
    assert visible_indices == [0, 1, 4, 17, 30, 31, 32]
    for index in 17, 30, 31, 32:
        expected = full["steps"][index]["values"]
        assert live["steps"][index]["values"] == pytest.approx(
            expected, abs=abs(expected).max() / 50
        )
    assert live["steps"][-1]["units"] == np.argsort(full["scores"])[:-6:-1].tolist()
    assert sum(step["values"].size for step in full["steps"][2:]) <= MAX_LARGE_FRAME_VALUES


def test_residual_sum_of_units_and_flattened_maps_includes_addends():
    network = nn.Network([nn.Flatten(), nn.Residual([nn.Dense(400)]), nn.Dense(4)], (20, 20, 1))
    diagram = make_diagram(network.initialise("he", 0))
    step = unpack_payload(diagram.compute_frame(network, IMAGES[0]).packed)["steps"][3]
    assert step["addends"][1] == pytest.approx(IMAGES[0].ravel()[diagram.units[3]] / 255, abs=1e-3)
    assert sum(step["addends"]) == pytest.approx(step["values"], abs=2e-3)
