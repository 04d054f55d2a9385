"""Residual blocks, grouped convolution and global pooling, from the layers to stored files."""

import json

import numpy as np
import pytest

import core
from core import LabError, nn
from core.data.dataset import to_network_input
from core.models.model import load_model
from core.nn.fast import data_parallel
from core.nn.stack import count_layers, iter_layers, iter_plans
from core.recipes.recipe import Recipe
from core.training.batch_statistics import estimate_batch_statistics
from core.training.sweep import Sweep
from tests.support.random_networks import create_random_network, create_untrained_model

BLOCK = nn.Residual(
    [nn.Conv(4, 3, 2, 1), nn.BatchNorm(), nn.ReLU6(), nn.Conv(4, 3, 1, 1, groups=4)],
    [nn.Conv(4, 1, 2)],
)
LAYERS = [BLOCK, nn.Residual([nn.Dropout(), nn.Tanh()]), nn.GlobalAveragePool(), nn.Dense(3)]
SHAPE = 8, 8, 3


def make_nested_block_recipe(depth):
    layer = {"kind": "relu"}
    for _ in range(depth):
        layer = {"kind": "residual", "layers": [layer]}
    return {"layers": [layer]}


@pytest.mark.parametrize("is_training", [False, True])
def test_block_equals_the_sum_of_two_separate_networks(is_training):
    rng = np.random.default_rng(0)
    network, x = create_random_network([BLOCK], SHAPE, rng), rng.normal(size=(*SHAPE, 5))
    branches = {x: nn.Network(getattr(BLOCK, x), SHAPE, float) for x in ("layers", "shortcut")}
    expected = 0
    for name, branch in branches.items():
        branch.load({key: network.tensors()[f"0.{name}.{key}"] for key in branch.tensors()})
        expected += nn.Passes(branch, rng if is_training else None).forward(x)
    np.testing.assert_allclose(
        nn.Passes(network, rng if is_training else None).forward(x), expected
    )
    running_mean = network.tensors()["0.layers.1.running_mean"]
    np.testing.assert_array_equal(running_mean, branches["layers"].statistics[1]["running_mean"])
    assert running_mean.all() == is_training


@pytest.mark.parametrize("groups, filters", [(2, 4), (6, 6), (6, 12)])
def test_grouped_convolution_equals_a_convolution_of_each_group(groups, filters):
    rng = np.random.default_rng(0)
    x, bias = rng.normal(size=(7, 6, 6, 2)), rng.normal(size=filters)
    weight = rng.normal(size=(filters, 6 // groups, 3, 3))
    parts = np.split(x, groups, 2), np.split(weight, groups), np.split(bias, groups)
    expected = list(map(nn.Conv(filters // groups, 3, 2, 1).forward, *parts, strict=True))
    actual = nn.Conv(filters, 3, 2, 1, groups=groups).forward(x, weight, bias)
    np.testing.assert_allclose(actual, np.concatenate(expected, axis=2))


def test_summary_counts_nested_layers_once():
    rows = create_untrained_model(Recipe(layers=LAYERS), SHAPE).summary()
    assert rows["layer"][4:6].tolist() == ["Residual shortcut: Conv 1×1×4", "Residual sum"]
    assert rows["parameters"].sum() == 112 + 8 + 40 + 16 + 15
    assert rows["multiplications"].sum() == 16 * (108 + 36 + 12) + 12
    assert rows["receptive_field"][[0, 3, 4, 5, 9]].tolist() == ["3×3", "7×7", "1×1", "7×7", "8×8"]


def test_initialisation_applies_to_nested_layers():
    network = nn.Network(LAYERS, SHAPE)
    assert [plan.layer for plan in iter_plans(network.plans)] == list(iter_layers(LAYERS))
    tensors = network.initialise("he").tensors()
    assert tensors["0.layers.0.weight"].std() == pytest.approx((2 / 27) ** 0.5, 0.2)
    network.initialise("zeros")
    nonzero_names = [name for name, array in tensors.items() if array.any()]
    assert nonzero_names == ["0.layers.1.weight", "0.layers.1.running_var"]


def test_subnetworks_share_weights_and_compose_to_full_network():
    rng = np.random.default_rng(0)
    network, x = nn.Network(LAYERS, SHAPE), rng.normal(size=(*SHAPE, 2))
    prefix, suffix = network.get_subnetwork(0, 2), network.get_subnetwork(2)
    network.initialise("normal")
    actual = nn.Passes(suffix).forward(nn.Passes(prefix).forward(x))
    np.testing.assert_array_equal(actual, nn.Passes(network).forward(x))


def test_blocks_round_trip_through_links_json_and_model_files():
    recipe = Recipe(layers=LAYERS)
    assert Recipe.from_link(recipe.to_link()) == Recipe.parse(recipe.model_dump_json()) == recipe
    assert eval(repr(BLOCK), vars(nn)) == BLOCK
    assert "groups" not in nn.Conv().model_dump()
    model, images = create_untrained_model(recipe, SHAPE), np.ones((1, *SHAPE), np.uint8)
    loaded = load_model(model.to_bytes())
    np.testing.assert_array_equal(loaded.probabilities(images), model.probabilities(images))


def test_two_processes_compute_the_reference_gradient(monkeypatch):
    monkeypatch.setattr(data_parallel, "MIN_MACS_PER_STEP", 1)
    rng, network = np.random.default_rng(0), nn.Network([BLOCK, *LAYERS[2:]], SHAPE).initialise()
    x, dy = rng.random((*SHAPE, 32), np.float32), rng.random((3, 32), np.float32)
    parallel = data_parallel.DataParallel(network, 0, batch_size=32, image_count=10**12, cores=2)
    assert len(parallel.replicas) == 1
    reference = nn.Passes(network, rng)
    np.testing.assert_allclose(parallel.forward(x), reference.forward(x), atol=1e-4)
    np.testing.assert_allclose(parallel.backward(dy.copy()), reference.backward(dy), atol=1e-3)
    parallel.close()


def test_nested_layers_count_towards_the_layer_limit(set_limits):
    recipe = Recipe(layers=LAYERS)
    set_limits(layers=10)
    assert count_layers(LAYERS) == 11
    with pytest.raises(LabError, match="limit is 10 layers, and this has 11"):
        recipe.check_trainable(SHAPE, 3)
    with pytest.raises(LabError, match="limit is 10 layers, and this has 11"):
        Recipe.from_link(recipe.to_link())


def test_nesting_depth_is_limited(set_limits):
    deepest = Recipe.parse(make_nested_block_recipe(4)).layers
    for depth in 5, 300:
        with pytest.raises(LabError, match=r"nested 4 deep.*DIGIT_LAB_RESIDUAL_DEPTH"):
            Recipe.parse(json.dumps(make_nested_block_recipe(depth)))
    with pytest.raises(LabError, match="nested 4 deep"):
        nn.Residual(deepest)
    set_limits(residual_depth=5)
    nn.Residual(deepest)


def test_errors_report_nested_layer_position():
    block = {"kind": "residual", "layers": [{"kind": "relu"}], "shortcut": [{"kind": "conv"}]}
    with pytest.raises(LabError, match="layers give 8×8×3 and its shortcut gives 6×6×16"):
        nn.Network(Recipe.parse({"layers": [block]}).layers, SHAPE)
    block["shortcut"][0]["stride"] = 0
    with pytest.raises(LabError, match="layer 1, shortcut layer 1, stride"):
        Recipe.parse({"layers": [block]})
    with pytest.raises(LabError, match=r"Layer 1 \(Residual\).*layer 2.*groups=2 must divide"):
        nn.Network([nn.Residual([nn.ReLU(), nn.Conv(4, groups=2)])], SHAPE)


def test_custom_layer_inside_a_block_trains_but_is_not_saved():
    class Gain(nn.Layer):
        def initial_parameters(self, shape, rng):
            return {"gain": 1.0}

        def forward(self, x, gain):
            return gain * x

        def backward(self, dy, x, gain):
            return gain * dy, np.sum(dy * x)

    layers = [nn.Flatten(), nn.Dense(10), nn.Residual([Gain()])]
    model = core.train(layers, train_size=200, validation_size=10, test_size=10, progress=False)
    assert model.network.tensors()["2.layers.0.gain"] != 1
    with pytest.raises(LabError, match=r"Layer 3 \(Gain\) holds your own code"):
        model.to_bytes()


def test_batch_statistics_are_estimated_inside_blocks():
    network = nn.Network([nn.Residual([nn.ReLU()], [nn.BatchNorm()])], SHAPE)
    images = np.random.default_rng(0).integers(256, size=(8, *SHAPE), dtype=np.uint8)
    estimate_batch_statistics(network, map(to_network_input, np.split(images, 2)))
    running_mean = network.tensors()["0.shortcut.0.running_mean"]
    np.testing.assert_allclose(running_mean, images.mean(axis=(0, 1, 2)) / 255, rtol=1e-5)


def test_sweep_varies_activations_and_dropout_inside_blocks():
    vary = {"activation": ["sigmoid", "none"], "dropout": [0.5]}
    variants = Sweep.from_user_input(Recipe(layers=LAYERS), vary, 1).list_variants()
    assert [variant.recipe.layers[1].layers for variant in variants] == [
        (nn.Dropout(0.5), nn.Sigmoid()),
        (nn.Dropout(0.5),),
    ]
