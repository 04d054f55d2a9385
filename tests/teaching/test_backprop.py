import math
import re

import numpy as np
import pytest

from core.teaching import worked_examples
from core.teaching.backprop import build_tiny_example
from pages.features.backprop.steps import STEPS

AS_PYTHON = str.maketrans({"−": "-", "×": "*", "½": "0.5", "²": "**2"})


def train_example(update_count, learning_rate):
    example = build_tiny_example()
    for _ in range(update_count):
        example = example.apply_sgd_step(learning_rate)
    return example


def test_worked_example_matches_backpropagation_equations():
    example = build_tiny_example()
    (w1, b1), (w2, b2) = (example.network.parameters[i].values() for i in (0, 2))
    a1 = 1 / (1 + np.exp(-(w1 @ example.x + b1[:, None])))
    a2 = 1 / (1 + np.exp(-(w2 @ a1 + b2[:, None])))
    d2 = (a2 - example.y) * a2 * (1 - a2)
    d1 = (w2.T @ d2) * a1 * (1 - a1)
    expected = np.concatenate([d1 @ example.x.T, d1, d2 @ a1.T, d2], axis=None)
    np.testing.assert_allclose(example.trace.gradient, expected)
    np.testing.assert_allclose(
        example.apply_sgd_step(2).network.weights, example.network.weights - 2 * expected
    )


@pytest.mark.parametrize("updates, rate", [(0, 2), (1, 0.1), (20, 2), (100, 0.1), (1000, 10)])
def test_printed_expressions_evaluate_to_printed_results(updates, rate):
    example = train_example(updates, rate)
    lines = [line for step in STEPS for line in step.format_calculation(example, rate)]
    lines.append(f"slope = {worked_examples.compute_numerical_gradient(example, 6, 0.0001)[1]}")
    matches = [
        re.fullmatch(r".+? = (.*\d.*) ([=≈]) (\S+)", line.translate(AS_PYTHON)) for line in lines
    ]
    assert sum(map(bool, matches)) == 10
    for left, sign, right in (match.groups() for match in matches if match):
        value, decimals = eval(left, {"exp": math.exp}), len(right.partition(".")[2])
        assert round(value, decimals) == float(right) != 0
        assert (sign == "=") == math.isclose(value, float(right))


@pytest.mark.parametrize("updates", [0, 100, 1000])
def test_displayed_update_changes_weight_and_loss(updates):
    weight, loss = worked_examples.format_weight_update(train_example(updates, 10), 0.1)
    before, after = map(float, loss.removeprefix("loss: ").split(" → "))
    assert after < before
    assert weight.split()[2].strip("()") != weight.split()[-1]
