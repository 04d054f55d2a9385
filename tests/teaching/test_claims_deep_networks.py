"""Check lessons 11 to 13 against the engine. Each test's name starts with its step's id."""

import numpy as np
import pytest

import core
from core import nn
from core.nn.stack import infer_shapes, iter_layers
from core.recipes.architectures import ARCHITECTURES
from core.teaching.backprop import WorkedExample
from core.teaching.experiments import EXPERIMENTS
from tests.support.claims import (
    compute_accuracies,
    contains_phrases,
    get_correct_choice,
    get_experiment_title,
    is_nearest_choice_correct,
    list_phases,
)
from tests.support.lessons import STEPS
from tests.support.training import train_model_cached


def plan_convolution(channel_count, filter_count, kernel_size=3, groups=1):
    layer = nn.Conv(filters=filter_count, size=kernel_size, groups=groups)
    return infer_shapes([layer], (6, 6, channel_count))[0]


def list_recipes(step):
    """Return the first seed's recipe for each value of the step's experiment."""
    sweep = EXPERIMENTS[get_experiment_title(step)].sweep
    return [variant.recipe for variant in sweep.list_variants()[: len(sweep.combinations)]]


def count_parameters(step):
    return [int(core.summarise_network(recipe).parameters.sum()) for recipe in list_recipes(step)]


def test_channels_1_filter_sums_one_kernel_per_channel():
    rng = np.random.default_rng(0)
    image, weight = rng.normal(size=(5, 5, 3)), rng.normal(size=(1, 3, 3, 3))
    trace = core.trace_volume(nn.Conv(filters=1), image, weight, [0.5])
    sums = [(image[:3, :3, channel] * weight[0, channel]).sum() for channel in range(3)]
    assert trace.output[0, 0, 0] == pytest.approx(sum(sums) + 0.5, abs=1e-5)
    assert is_nearest_choice_correct("channels-1", plan_convolution(3, 1).parameter_count - 1)


def test_channels_2_output_channels_equal_filter_count():
    before, after = plan_convolution(3, 2), plan_convolution(5, 2)
    assert str(after.output_shape[2]) == get_correct_choice("channels-2")
    counts = f"had {before.parameter_count} parameters, and now has {after.parameter_count}"
    assert contains_phrases("channels-2", counts)


def test_channels_3_pointwise_convolution_equals_dense_layer():
    rng = np.random.default_rng(0)
    image, weight = rng.normal(size=(4, 4, 6)), rng.normal(size=(2, 6, 1, 1))
    trace = core.trace_volume(nn.Conv(filters=2, size=1), image, weight, [0, 0])
    assert trace.output == pytest.approx(image @ weight[..., 0, 0].T, abs=1e-5)
    assert contains_phrases("channels-3", f"{plan_convolution(6, 2, 1).parameter_count} parameters")


def test_channels_4_separable_convolution_has_seventh_of_parameters():
    standard, depthwise, pointwise = (
        plan_convolution(32, 32, *settings).parameter_count for settings in ((3,), (3, 32), (1,))
    )
    assert get_correct_choice("channels-4") == str(depthwise)
    assert contains_phrases("channels-4", f"has {standard:,}", f"{pointwise:,} more")
    assert round(standard / (depthwise + pointwise)) == 7


@pytest.mark.slow
def test_channels_5_pointwise_convolution_restores_accuracy():
    standard, separable, depthwise = 1 - compute_accuracies("channels-5")
    assert round(depthwise.mean() / standard.mean()) == 3 and all(separable - standard < 0.02)
    assert depthwise.min() > separable.max() + 0.02
    standard_count, separable_count, _ = count_parameters("channels-5")
    assert contains_phrases(
        "channels-5", f"{separable_count:,} parameters against {standard_count:,}"
    )
    assert round(standard_count / separable_count) == 5
    assert get_correct_choice("channels-5") == "Depthwise only"


def test_channels_6_mobilenet_needs_fiftieth_of_multiplications():
    names = "vgg-16", "mobilenet-v2"
    vgg, mobilenet = (core.summarise_network(name).multiplications.sum() / 1e9 for name in names)
    assert round(vgg) == 15 and vgg / mobilenet == pytest.approx(50, abs=3)
    assert is_nearest_choice_correct("channels-6", mobilenet)
    vgg_layers, layers = (
        [x for x in iter_layers(ARCHITECTURES[name].build_layers()) if x.kind == "conv"]
        for name in names
    )
    assert len(layers) == 4 * len(vgg_layers)
    assert sum(x.groups == 1 and x.kernel != (1, 1) for x in layers) == 1


def test_batchnorm_1_has_two_parameters_per_channel():
    row = core.summarise_network("quick-cnn").iloc[5 - 1]
    assert (row.layer, row.output) == ("Batch norm", "8×8×32")
    assert str(row.parameters) == get_correct_choice("batchnorm-1")


@pytest.mark.slow
def test_batchnorm_2_trains_deep_sigmoid_network():
    plain, normalised = compute_accuracies("batchnorm-2")
    assert plain == pytest.approx(0.1, abs=0.02) and all(normalised > 0.9)
    assert get_correct_choice("batchnorm-2") == "Over 90%"


@pytest.mark.slow
def test_batchnorm_3_gain_is_small_at_suitable_learning_rate():
    plain, normalised = compute_accuracies("batchnorm-3")
    assert plain == pytest.approx(0.95, abs=0.01)
    assert 0 < normalised.mean() - plain.mean() < min(0.01, np.ptp(normalised))
    assert get_correct_choice("batchnorm-3") == "Under one point"


@pytest.mark.slow
def test_batchnorm_4_tolerates_high_learning_rate():
    plain, normalised = compute_accuracies("batchnorm-4")
    assert all(plain < 0.25) and all(normalised > compute_accuracies("batchnorm-3")[1])
    assert [list_recipes(step)[0].rate for step in ("batchnorm-3", "batchnorm-4")] == [0.1, 2]
    assert get_correct_choice("batchnorm-4") == "Only the one with batch norm"


@pytest.mark.slow
def test_batchnorm_5_fails_with_two_images_per_batch():
    two, eight, many = compute_accuracies("batchnorm-5")
    assert all(two < 0.5) and all(eight > 0.89) and many == pytest.approx(0.9, abs=0.015)
    assert get_correct_choice("batchnorm-5") == "Far worse"
    plain_two, _, plain_many = (
        train_model_cached(
            recipe.replace(layers=[x for x in recipe.layers if x.kind != "batch_norm"])
        ).card.last_phase.validation.accuracy
        for recipe in list_recipes("batchnorm-5")
    )
    assert plain_two > plain_many


def test_batch_norm_ignores_input_scale_and_reduces_two_values_to_their_order():
    def normalise_values(values):
        return nn.BatchNorm().forward(np.array([values]), np.ones(1), np.zeros(1))[0]

    assert normalise_values([2.0, 4, 12]) == pytest.approx(normalise_values([1.0, 2, 6]), abs=1e-4)
    assert normalise_values([3.0, 70]) == pytest.approx([-1, 1], abs=1e-4)


def test_batchnorm_6_prediction_is_independent_of_batch():
    model, images = core.load("quick-cnn"), core.mnist().validation.images[:8]
    assert sum(layer.kind == "batch_norm" for layer in model.network.layers) == 2
    single_probabilities = model.probabilities(images[:1])
    assert single_probabilities == pytest.approx(model.probabilities(images)[:1], abs=1e-5)
    assert {"4.running_mean", "9.running_mean"} <= model.network.tensors().keys()
    assert get_correct_choice("batchnorm-6") == "Those saved from training"


@pytest.mark.slow
def test_residual_1_depth_lowers_training_accuracy():
    shallow, medium, deep = compute_accuracies("residual-1")
    assert deep.max() < min(shallow.min(), medium.min()) - 0.2
    assert all(phase.curve[-1].train.accuracy < 0.7 for phase in list_phases("residual-1")[-1])
    assert get_correct_choice("residual-1") == "Worst, even on training images"


def test_residual_2_shared_weight_gradient_is_sum_of_terms():
    trace = core.trace_convolution_gradients()
    sums = trace.terms.sum(axis=(2, 3)).ravel()
    assert sums == pytest.approx(trace.compute_numerical_gradient()[:4], abs=1e-4)
    assert (trace.d_feature_map.size, np.count_nonzero(trace.d_feature_map)) == (16, 4)
    assert get_correct_choice("residual-2") == "Their sum"


def test_residual_3_block_with_zero_weights_is_identity():
    network = nn.Network([nn.Residual([nn.Dense(units=3)])], (3,), np.float64)
    network.weights[:] = 0
    x = np.array([[1.0], [-2], [3]])
    trace = WorkedExample(network, nn.Quadratic(), x, np.zeros_like(x)).trace
    assert np.array_equal(trace.values[1], x) and trace.deltas[1].all()
    assert np.array_equal(trace.deltas[0], trace.deltas[1])
    table = core.summarise_network(STEPS["residual-3"].view.settings["network"])
    assert "Residual sum" in set(table.layer)
    assert get_correct_choice("residual-3") == "Its input, unchanged"


@pytest.mark.slow
def test_residual_4_skip_connections_remove_depth_penalty():
    plain, residual = compute_accuracies("residual-4")
    assert (
        all(plain < 0.7) and all(residual > 0.9) and len(set(count_parameters("residual-4"))) == 1
    )
    assert residual.mean() < compute_accuracies("residual-1")[0].mean()
    assert get_correct_choice("residual-4") == "Over 90%"


def test_residual_5_projection_shortcut_matches_shape():
    blocks = [x for x in ARCHITECTURES["resnet-18"].build_layers() if x.kind == "residual"]
    assert (len(blocks), sum(not block.shortcut for block in blocks)) == (8, 5)
    assert blocks[2].shortcut[0] == nn.Conv(filters=128, size=1, stride=2)
    rows = core.summarise_network("resnet-18").set_index("number")
    assert (rows.output["8"], rows.output["9.s1"]) == ("56×56×64", "28×28×128")
    assert contains_phrases(
        "residual-5", rows.block["9.s1"], f"{rows.parameters['9.s1']:,} weights"
    )
