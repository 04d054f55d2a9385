"""Check lessons 6 to 10 against the engine. Each test's name starts with its step's id."""

import numpy as np
import pytest

import core
from core import nn
from core.handwriting.page import segment_pen_input
from core.handwriting.reader import recognize_pages
from core.images.filtering import Pipeline
from core.images.kernels import FILTERS, get_learned_filters
from core.images.samples import load_sample_image
from core.images.strokes import rasterise_strokes
from core.images.warp import warp_images
from core.models.adversarial import MIN_MARGIN, find_adversarial_example
from core.models.explain import SHIFT_PAIR, describe_comparability
from core.nn.layer import format_shape
from core.nn.stack import infer_shapes
from core.recipes.presets import PRESETS
from core.teaching.course.page_values import FeatureMapValues, RunValues
from core.teaching.demo_animation import CONTROL_POINTS, sample_digit_stroke
from tests.support.claims import (
    SEEDS,
    contains_phrases,
    get_correct_choice,
    is_nearest_choice_correct,
    is_task_solved,
    make_playground_trainer,
)
from tests.support.lessons import STEPS
from tests.support.training import compute_error_rates, get_variant_metadata, train_model_cached

TEST_DIGITS = core.mnist().test[:200]
CNN_MODEL = core.load("cnn-20-50")


def apply_filter(image, name="Vertical", relu=False):
    return Pipeline(FILTERS[name], 0, 1, relu, None).apply(load_sample_image(image))


def format_output_size(layer):
    return format_shape(layer.output_shape((8, 6, 1))[:2])


def recognize_stroke(points, style):
    ink = rasterise_strokes([points], 12, (280, 280))
    (recognition,) = recognize_pages(
        [segment_pen_input(ink, style, CNN_MODEL, single=True)], CNN_MODEL
    )
    return recognition.predictions[0]


def test_filters_1_vertical_filter_detects_vertical_edge():
    assert apply_filter("8×6, bright left").tolist() == [[0, 735, 735, 0]] * 6
    assert contains_phrases("filters-1", "3 × 255 − 3 × 10 = 735")


def test_filters_2_vertical_filter_ignores_horizontal_edge():
    assert (
        not apply_filter("8×6, bright top").any()
        and get_correct_choice("filters-2") == "0 everywhere"
    )


def test_filters_3_task_accepts_horizontal_edge_filters():
    is_met = STEPS["filters-3"].task.is_met
    results = {name: apply_filter("8×6, bright top", name) for name in FILTERS}
    detectors = {name for name, x in results.items() if is_met(FeatureMapValues.from_results([x]))}
    assert detectors == {"Horizontal", "Sobel horizontal", "Sobel magnitude", "Laplacian"}


def test_filters_4_response_is_strongest_at_outline():
    strength = np.abs(apply_filter("Photographer"))
    regions = {
        "The bright sky": np.s_[10:60, 300:500],
        "The coat's outline": np.s_[150:220, 10:90],
        "The coat's middle": np.s_[280:380, 30:110],
    }
    strongest = {name: strength[region].max() for name, region in regions.items()}
    assert strongest.pop(get_correct_choice("filters-4")) > 5 * max(strongest.values())


def test_filters_5_relu_zeroes_negative_responses():
    before, after = apply_filter("Photographer"), apply_filter("Photographer", relu=True)
    assert np.array_equal(after[before > 0], before[before > 0]) and not after[before < 0].any()
    assert get_correct_choice("filters-5") == "Only the orange"


def test_filters_6_learned_filters_include_edge_detectors():
    assert len(get_learned_filters(CNN_MODEL.network)) == 20 and contains_phrases(
        "filters-6", "twenty"
    )
    ramps = np.indices((5, 5)).reshape(2, -1) - 2  # Brightening downwards, and to the right.
    kernels = np.array(
        [learned.kernels[0].ravel() for learned in get_learned_filters(CNN_MODEL.network)]
    )
    down, across = ramps @ kernels.T / np.linalg.norm(kernels, axis=1) / np.linalg.norm(ramps[0])
    is_edge = np.hypot(down, across) > 0.5
    assert is_edge.sum() >= 8 and len(set(np.arctan2(down, across)[is_edge].round())) >= 4


def test_shapes_1_convolution_shrinks_output():
    assert contains_phrases("shapes-1", format_output_size(nn.Conv(1, 3)))
    assert get_correct_choice("shapes-1") == format_output_size(nn.Conv(1, 5))


def test_shapes_2_padding_preserves_size():
    assert get_correct_choice("shapes-2") == format_output_size(nn.Conv(1, 3, padding=1))


def test_shapes_3_stride_halves_size():
    assert format_output_size(nn.Conv(1, 3, padding=1, stride=2)) == "4×3"


def test_shapes_4_pooling_has_no_parameters():
    (conv,), (pool,) = (
        infer_shapes([x], (24, 24, 1)) for x in (nn.Conv(1, 2, stride=2), nn.MaxPool())
    )
    assert contains_phrases("shapes-4", f"has {conv.parameter_count} ")
    assert pool.parameter_count == 0 and get_correct_choice("shapes-4") == "None"
    assert np.prod(pool.output_shape) == 144 == 24 * 24 / 4


def test_shapes_5_receptive_field_matches_answer():
    layers = PRESETS["cnn-20-50"].layers[:3]
    network = nn.Network(layers, (28, 28, 1))
    network.weights[:] = 1
    receptive_field = 0
    for side in range(1, 29):  # Set one diagonal pixel to 1 at a time.
        x = np.zeros((28, 28, 1, 2), np.float32)
        x[side - 1, side - 1, 0, 1] = 1
        corner = nn.trace(network, x).values[-1][0, 0, 0]
        receptive_field = side if corner[1] != corner[0] else receptive_field
    assert get_correct_choice("shapes-5") == f"{receptive_field}×{receptive_field} pixels"


def test_cnn_1_parameter_count_is_independent_of_width():
    narrow, wide = (
        infer_shapes([nn.Conv(8, 5)], (28, width, 1))[0].parameter_count for width in (28, 280)
    )
    assert contains_phrases("cnn-1", f"have {narrow} ") and get_correct_choice("cnn-1") == str(wide)


@pytest.mark.slow
def test_cnn_2_cnn_halves_mlp_error_rate():
    title = STEPS["cnn-2"].view.settings["experiment"]
    assert compute_error_rates(title, "CNN").max() < compute_error_rates(title, "MLP").min() / 2
    for metadata in get_variant_metadata(title, "CNN") + get_variant_metadata(title, "MLP"):
        assert metadata.parameters == pytest.approx(20_600, abs=100)
    assert compute_error_rates(title, "CNN") == pytest.approx(0.02, abs=0.0075)
    assert set(compute_error_rates(title, "MLP").round(2)) <= {0.05, 0.06}
    assert get_correct_choice("cnn-2") == "Fewer than half"


def test_cnn_3_shuffling_does_not_affect_mlp():
    title = STEPS["cnn-3"].view.settings["experiment"]
    assert compute_error_rates(title, "shuffled") == pytest.approx(
        compute_error_rates(title, "in order"), abs=0.006
    )
    assert get_correct_choice("cnn-3") == "Just as well"


@pytest.mark.slow
def test_cnn_4_shuffling_removes_cnn_advantage():
    title = STEPS["cnn-4"].view.settings["experiment"]
    assert all(compute_error_rates(title, "shuffled") > 3 * compute_error_rates(title, "in order"))
    assert (
        compute_error_rates("MLP against CNN", "MLP").mean()
        < compute_error_rates(title, "shuffled").mean()
        < 0.1
    )
    assert get_correct_choice("cnn-4") == "It loses its lead"


def test_cnn_5_cnn_tolerates_shifts_better_than_mlp():
    cnn, mlp = map(core.load, SHIFT_PAIR)
    assert describe_comparability(cnn.card, mlp.card) == "Both learned from 50,000 images of MNIST."
    assert not any(dict(cnn.card.last_phase.recipe.augmentation).values())
    assert "different" in describe_comparability(core.load("best-cnn").card, mlp.card)

    def compute_shifted_accuracy(model, pixels):
        shifted = [warp_images(TEST_DIGITS.images, shift=(0, x)) for x in (-pixels, pixels)]
        predictions = model.probabilities(np.concatenate(shifted).astype(np.uint8)).argmax(axis=1)
        return np.mean(predictions == np.tile(TEST_DIGITS.labels, 2))

    assert (
        compute_shifted_accuracy(cnn, 3) > compute_shifted_accuracy(mlp, 3) + 0.2
        and get_correct_choice("cnn-5") == "The CNN"
    )
    assert compute_shifted_accuracy(cnn, 8) < 0.3


def test_cnn_6_model_contains_all_layer_types():
    layers = core.load(STEPS["cnn-6"].view.settings["model"]).network.layers
    assert {"conv", "relu", "max_pool", "dense"} <= {layer.kind for layer in layers}


def compute_loss_history(trainer, epochs):
    """Train for `epochs` and return the training and validation losses of every tenth epoch."""
    states = (trainer.train(10) for _ in range(epochs // 10))
    return np.array(
        [[x.evaluate(x.training).loss, x.evaluate(x.validation).loss] for x in states]
    ).T


@pytest.mark.parametrize("seed", SEEDS)
def test_overfitting_1_validation_loss_decreases_then_increases(seed):
    small_trainer = make_playground_trainer("overfitting-1", seed=seed)
    initial_loss = small_trainer.evaluate(small_trainer.validation).loss
    training, validation = compute_loss_history(small_trainer, 100 if seed == 0 else 300)
    assert training[-1] < training[0] and validation.min() < initial_loss
    assert (
        validation[-1] > 1.3 * validation.min()
        and get_correct_choice("overfitting-1") == "Fall, then rise"
    )


@pytest.mark.parametrize("seed", range(2))
def test_overfitting_2_more_data_reduces_generalisation_gap(seed):
    small_trainer, large_trainer = (
        make_playground_trainer("overfitting-2", revealed, seed=seed) for revealed in (False, True)
    )
    small, large = (
        np.diff(compute_loss_history(x, 100)[:, -1])[0] for x in (large_trainer, small_trainer)
    )
    assert small < large / 3
    assert is_task_solved("overfitting-2", large_trainer) and not is_task_solved(
        "overfitting-2", small_trainer
    )


@pytest.mark.slow
def test_overfitting_3_small_training_set_is_memorised():
    for metadata in get_variant_metadata("Overfitting and augmentation", "off"):
        assert (
            STEPS["overfitting-3"].task.is_met(RunValues.from_metadata(metadata))
            and metadata.curve[-1].train.accuracy == 1
        )
        assert metadata.last_phase.validation.accuracy == pytest.approx(0.85, abs=0.025)
        assert is_nearest_choice_correct(
            "overfitting-3", 100 * metadata.last_phase.validation.accuracy
        )


@pytest.mark.slow
def test_overfitting_4_augmentation_halves_error_rate():
    title = STEPS["overfitting-4"].view.settings["experiment"]
    assert compute_error_rates(title, "on") / compute_error_rates(title, "off") == pytest.approx(
        0.5, abs=0.15
    )
    assert get_correct_choice("overfitting-4") == "About half go away"


def test_overfitting_5_model_selection_biases_validation_accuracy():
    """Select among equivalent networks on 1,000 random validation/test splits."""
    recipe = PRESETS["quick-mlp"].replace(epochs=1, train_size=5000, validation_size=0)
    unseen, rng = core.mnist().test[:2000], np.random.default_rng(0)
    models = (train_model_cached(recipe.replace(seed=seed)) for seed in range(8))
    is_correct = np.array(
        [x.probabilities(unseen.images).argmax(1) == unseen.labels for x in models]
    )
    drops = []
    for _ in range(1000):
        validation, test = rng.permutation(is_correct, axis=1).reshape(8, 2, -1).mean(axis=2).T
        drops.append((validation - test)[validation.argmax()])
    assert 0 < np.mean(drops) < 0.01 and np.mean(np.array(drops) > 0) > 0.5
    assert get_correct_choice("overfitting-5") == "A little lower"


def test_confidence_1_softmax_matches_answer():
    probabilities = nn.CrossEntropy().probabilities(np.array([[5.0], [2.0]]))
    assert get_correct_choice("confidence-1") == f"{probabilities[0, 0]:.0%}"
    assert contains_phrases("confidence-1", f"{np.exp(5):.0f} and {np.exp(2):.1f}")


@pytest.mark.parametrize("seed", SEEDS)
def test_confidence_2_scribbles_get_high_confidence(seed):
    scribbles = np.random.default_rng(seed).uniform(40, 240, (20, 7, 2))
    confidences = np.array([recognize_stroke(points, "digit").confidence for points in scribbles])
    assert np.median(confidences) > 0.7 and np.mean(confidences >= 0.9) > 0.25
    assert get_correct_choice("confidence-2") == "Well over 50% for one digit"


def test_confidence_3_unprocessed_digits_are_misclassified():
    corners = [(x, y) for x in (0, 180) for y in (0, 180)]
    small = [
        (digit, sample_digit_stroke(digit) * 100 + corner)
        for digit in CONTROL_POINTS
        for corner in corners
    ]
    raw, prepared = (
        np.mean([recognize_stroke(points, style).label == digit for digit, points in small])
        for style in ("unprepared", "digit")
    )
    assert raw < 0.3 and prepared > 0.9 and get_correct_choice("confidence-3") == "Mostly wrong"
    assert round(CNN_MODEL.card.last_phase.test.accuracy, 2) == 0.99


def test_confidence_4_small_perturbation_changes_prediction():
    for image in TEST_DIGITS.images[:5]:
        runner_up = np.argsort(CNN_MODEL.probabilities(image[None])[0])[-2]
        adversarial = find_adversarial_example(CNN_MODEL.network, image, runner_up, MIN_MARGIN)
        assert CNN_MODEL.probabilities(adversarial.perturbed[None]).argmax() == runner_up
        assert (
            np.abs(adversarial.perturbation).mean() < 25
            and get_correct_choice("confidence-4") == "Less than 25"
        )


def test_confidence_5_recipe_starts_with_convolution():
    assert PRESETS[STEPS["confidence-5"].view.settings["recipe"]].layers[0].kind == "conv"
