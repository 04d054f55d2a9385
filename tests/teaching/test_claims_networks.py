"""Check lessons 1 to 5 against the engine. Each test's name starts with its step's id."""

import numpy as np
import pytest

import core
from core import nn
from core.data.dataset import to_network_input
from core.recipes.presets import PRESETS
from core.teaching.backprop import WorkedExample, build_tiny_example, evaluate_neuron
from core.teaching.course.page_values import RunValues
from core.teaching.vanishing_gradients import compute_delta_magnitudes
from tests.support.claims import (
    SEEDS,
    contains_phrases,
    get_correct_choice,
    is_nearest_choice_correct,
    is_task_solved,
    make_playground_trainer,
)
from tests.support.lessons import STEPS
from tests.support.training import train_model_cached

DIGITS = core.mnist().pool[:5000]
PIXELS = DIGITS.images.reshape(-1, 784)
WORKED_EXAMPLE = build_tiny_example()
PLANE = np.random.default_rng(0).uniform(-3, 3, (2, 200)).astype(np.float32)


def evaluate_default_neuron(inputs=(0.8, 0.3), weights=(2, -1.5), bias=-0.5):
    (z,), (a,) = evaluate_neuron(np.array(inputs)[:, None], np.array(weights), bias, nn.Sigmoid())
    return z, a


def is_affine(scores):
    """Return whether `scores` equal w₁x₁ + w₂x₂ + b on PLANE, giving a linear boundary."""
    terms = np.vstack([PLANE, np.ones(200)]).T
    return np.allclose(terms @ np.linalg.lstsq(terms, scores)[0], scores, atol=1e-3)


def test_pixels_1_model_has_ten_outputs():
    assert core.load("handwriting-cnn").network.plans[-1].output_shape == (10,)


def test_pixels_2_most_pixels_are_blank():
    blank = np.median((PIXELS == 0).sum(axis=1))
    assert is_nearest_choice_correct("pixels-2", blank) and abs(blank - 630) < 10
    assert (PIXELS.min(), PIXELS.max()) == (0, 255)


def test_pixels_3_overlap_between_fours_matches_answer():
    fours = PIXELS[DIGITS.labels == 4] > 0
    shared = (fours[1:] & fours[:-1]).sum(axis=1) / (fours[1:] | fours[:-1]).sum(axis=1)
    assert get_correct_choice("pixels-3") == f"About {np.median(shared).round(1):.0%}"


def test_pixels_4_ink_sum_best_separates_answer_digit():
    ink = PIXELS.sum(axis=1)

    def compute_separation(digit):
        """Return |AUC - 0.5| for separating `digit` from the others by total ink."""
        digit_ink, other_ink = ink[DIGITS.labels == digit], ink[DIGITS.labels != digit]
        return abs(np.mean(digit_ink[:, None] < other_ink) - 0.5)

    assert get_correct_choice("pixels-4") == str(max(range(10), key=compute_separation))
    means = np.array([ink[DIGITS.labels == digit].mean() for digit in range(10)])
    assert 0.5 < means[1] / ink[DIGITS.labels != 1].mean() < 0.6
    assert set(np.argsort(means)[-4:]) == {0, 2, 3, 8} and means.argmax() == 0


def test_neuron_1_negative_weight_lowers_output():
    assert contains_phrases("neuron-1", f"{evaluate_default_neuron()[0]:.2f}")
    assert (
        evaluate_default_neuron(inputs=(0.8, 1))[0] < evaluate_default_neuron()[0]
        and get_correct_choice("neuron-1") == "It falls"
    )


def test_neuron_2_zero_weight_ignores_input():
    assert evaluate_default_neuron((0.8, 0.3), (0, -1.5)) == evaluate_default_neuron(
        (-1, 0.3), (0, -1.5)
    )
    assert not DIGITS.images[:, [0, 0, -1, -1], [0, -1, 0, -1]].any()


def test_neuron_3_sigmoid_saturates():
    low, high, far = (evaluate_default_neuron(weights=(0, 0), bias=z)[1] for z in (4.55, 4.65, 9))
    assert low < 0.99 < high < far < 1 and contains_phrases("neuron-3", "4.6")


@pytest.mark.parametrize("seed", SEEDS)
def test_neuron_4_decision_boundary_is_linear(seed):
    trainer = make_playground_trainer("neuron-4", seed=seed).train(10)
    assert is_task_solved("neuron-4", trainer)
    assert (
        is_affine(trainer.compute_layer_outputs(PLANE)[-1][0])
        and get_correct_choice("neuron-4") == "A straight line"
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_layers_1_single_neuron_fails_task(seed):
    trainer = make_playground_trainer("layers-1", seed=seed).train(100)
    assert (
        trainer.evaluate(trainer.training).accuracy < 0.65
        and get_correct_choice("layers-1") == "No, never"
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_layers_2_hidden_layer_solves_task(seed):
    assert not is_task_solved("layers-2", make_playground_trainer("layers-2", seed=seed).train(30))
    for units in 4, 8:
        assert is_task_solved(
            "layers-2", make_playground_trainer("layers-2", layers=(units,), seed=seed).train(100)
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_layers_3_minimum_unit_count_matches_answer(seed):
    trainers = (
        make_playground_trainer("layers-3", layers=(n,), seed=seed).train(250) for n in (2, 3)
    )
    min_unit_count = next(
        trainer.setup.layers[0] for trainer in trainers if is_task_solved("layers-3", trainer)
    )
    assert get_correct_choice("layers-3") == str(min_unit_count)


@pytest.mark.parametrize("seed", SEEDS)
def test_layers_4_network_without_activation_is_affine(seed):
    deep_trainer = make_playground_trainer("layers-4", seed=seed).train(30)
    assert (
        is_affine(deep_trainer.compute_layer_outputs(PLANE)[-1][0])
        and get_correct_choice("layers-4") == "Only a straight line"
    )
    assert contains_phrases("layers-4", f"{sum(deep_trainer.setup.layers)} hidden units")


@pytest.mark.parametrize("seed", SEEDS)
def test_layers_5_revealed_setup_solves_task(seed):
    assert is_task_solved(
        "layers-5", make_playground_trainer("layers-5", revealed=True, seed=seed).train(100)
    )


def test_descent_1_quadratic_loss_matches_answer():
    midpoint = (WORKED_EXAMPLE.trace.values[-1] + WORKED_EXAMPLE.y) / 2
    assert is_nearest_choice_correct(
        "descent-1", nn.Quadratic().value(midpoint, WORKED_EXAMPLE.y)[0]
    )
    assert contains_phrases(
        "descent-1",
        f"{WORKED_EXAMPLE.loss:.3f}",
        *(f"{a:.3f}" for a in WORKED_EXAMPLE.trace.values[-1].flat),
    )


def test_descent_2_step_against_gradient_lowers_loss():
    assert contains_phrases("descent-2", f"positive, {WORKED_EXAMPLE.trace.gradient[0]:.3f}")
    assert (
        WORKED_EXAMPLE.perturb_weight(0, -0.1).loss < WORKED_EXAMPLE.loss
        and get_correct_choice("descent-2") == "Down"
    )
    measured = (WORKED_EXAMPLE.perturb_weight(0, 0.01).loss - WORKED_EXAMPLE.loss) / 0.01
    assert measured == pytest.approx(WORKED_EXAMPLE.trace.gradient[0], abs=1e-3)


def compute_weight_updates(trainer):
    return np.diff(trainer.train(60).trajectory, axis=0)


@pytest.mark.parametrize("seed", [3, *SEEDS])
def test_descent_3_steps_shrink_near_minimum(seed):
    lengths = np.linalg.norm(
        compute_weight_updates(make_playground_trainer("descent-3", seed=seed)), axis=1
    )
    assert all(np.diff(lengths[:30]) < 0) and get_correct_choice("descent-3") == "They get shorter"


@pytest.mark.parametrize("seed", [3, *SEEDS])
def test_descent_4_high_learning_rate_overshoots(seed):
    first = make_playground_trainer("descent-4", revealed=True, seed=seed)
    assert first.evaluate(first.training).loss < first.train(1).evaluate(first.training).loss
    stable, unstable = (
        compute_weight_updates(make_playground_trainer("descent-4", revealed, seed=seed))
        for revealed in (False, True)
    )
    is_reversal = np.sum(unstable[1:] * unstable[:-1], axis=1) < 0
    assert is_reversal[-10:].all() and get_correct_choice("descent-4") == "It jumps past the bottom"
    assert np.linalg.norm(unstable[-1]) > 30 * np.linalg.norm(stable[-1])


@pytest.mark.parametrize("seed", range(2))
def test_descent_5_mlp_exceeds_95_percent(seed):
    metadata = train_model_cached(PRESETS["quick-mlp"].replace(seed=seed)).card
    assert (
        metadata.last_phase.validation.accuracy > 0.95
        and get_correct_choice("descent-5") == "Over 95%"
    )
    assert contains_phrases("descent-5", f"{metadata.parameters:,}")
    assert max(point.validation.accuracy for point in metadata.curve if point.epoch < 1) > 0.7
    assert STEPS["descent-5"].task.is_met(RunValues.from_metadata(metadata))


def test_backprop_1_output_error_signs_match_targets():
    outputs, errors = WORKED_EXAMPLE.trace.values[-1][:, 0], WORKED_EXAMPLE.trace.deltas[3][:, 0]
    assert outputs[0] < WORKED_EXAMPLE.y[0] and errors[0] < 0
    assert outputs[1] > WORKED_EXAMPLE.y[1] and errors[1] > 0


def test_backprop_2_lowering_hidden_activation_lowers_loss():
    assert WORKED_EXAMPLE.network.parameters[2]["weight"][:, 0].tolist() == [-1.2, 1]
    lowered = WORKED_EXAMPLE.perturb_weight(4, -0.1)  # Its bias.
    assert (
        lowered.trace.values[2][0] < WORKED_EXAMPLE.trace.values[2][0]
        and lowered.loss < WORKED_EXAMPLE.loss
    )
    assert get_correct_choice("backprop-2") == "Fall" and contains_phrases(
        "backprop-2", f"{WORKED_EXAMPLE.trace.values[2][0, 0]:.3f}"
    )
    assert contains_phrases("backprop-2", f"positive, {WORKED_EXAMPLE.trace.deltas[1][0, 0]:.3f}")


def test_backprop_3_weight_gradient_scales_with_input():
    first, second = WORKED_EXAMPLE.gradients[0]["weight"][0]
    assert (
        first == 2 * second and get_correct_choice("backprop-3") == "The first is twice the second"
    )
    assert contains_phrases("backprop-3", f"{first:.3f} and {second:.3f}")
    assert WORKED_EXAMPLE.network.weights[:2].tolist() == [0.8, -0.6]
    assert WORKED_EXAMPLE.apply_sgd_step(2).loss < WORKED_EXAMPLE.loss


def test_backprop_4_first_layer_gradient_is_scaled_input():
    model, digit = core.load("mlp-128-64"), DIGITS[:1]
    x, y = to_network_input(digit.images), nn.one_hot(digit.labels, 10)
    gradients = WorkedExample(model.network, model.loss, x, y).gradients[1]
    copies = np.outer(gradients["bias"], x.ravel())
    np.testing.assert_allclose(gradients["weight"], copies, rtol=1e-4, atol=1e-20)
    assert copies.any() and get_correct_choice("backprop-4") == "That same digit"


@pytest.mark.parametrize("seed", SEEDS)
def test_backprop_5_sigmoid_gradients_vanish(seed):
    fractions = compute_delta_magnitudes(nn.Sigmoid(), 6, seed)
    assert fractions[0] < 0.01 and get_correct_choice("backprop-5") == "Under a hundredth"
    assert fractions[:-1] / fractions[1:] == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize("seed", SEEDS)
def test_backprop_6_relu_gradients_do_not_vanish(seed):
    assert compute_delta_magnitudes(nn.ReLU(), 6, seed) == pytest.approx(1, abs=0.4)
