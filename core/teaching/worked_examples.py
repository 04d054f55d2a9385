"""Format the tiny network's calculations so that a calculator reproduces each printed result.

Each step is calculated for the top neuron of its layer.
"""

import math
from collections.abc import Callable

import numpy as np

from .backprop import WorkedExample

DEFAULT_PRECISION = 3
PRECISIONS = range(DEFAULT_PRECISION, 17)  # Significant digits, up to those of a float64.


def format_number(value: float, digits: int = DEFAULT_PRECISION) -> str:
    """Format `value` to `digits` significant digits, so a small number never prints as 0."""
    text = np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    return text.replace("-", "−")


def compute_required_precision(before: float, after: float) -> int:
    """Return the significant digits needed to resolve `after` − `before` to two digits."""
    if before == after:
        return DEFAULT_PRECISION
    relative_difference = abs(after - before) / max(abs(before), abs(after))
    return min(
        max(2 - math.floor(math.log10(relative_difference)), DEFAULT_PRECISION), PRECISIONS[-1]
    )


def format_change(before: float, after: float) -> str:
    digits = compute_required_precision(before, after)
    return f"{format_number(before, digits)} → {format_number(after, digits)}"


def format_equation(
    template: str,
    formula: Callable[..., float],
    *values: float,
    result: float,
    digits: int = DEFAULT_PRECISION,
) -> str:
    """Format `template` with `values`, and append the computed `result`.

    The values are formatted with enough precision for `formula` to reproduce the printed result.
    """
    result_text = format_number(result, digits)
    for precision in PRECISIONS[digits - DEFAULT_PRECISION :]:
        texts = [format_number(value, precision) for value in values]
        recomputed = formula(*map(_parse_number, texts))
        if format_number(recomputed, digits) == result_text:
            break
    sign = "=" if math.isclose(recomputed, _parse_number(result_text)) else "≈"
    operands = (f"({text})" if text.startswith("−") else text for text in texts)
    return f"{template.format(*operands)} {sign} {result_text}"


def format_weighted_sum(example: WorkedExample, layer: int) -> list[str]:
    """Format z and σ(z). `layer` is 0 for the hidden layer, and 1 for the output layer."""
    inputs, z, a = (values[:, 0] for values in example.trace.values[2 * layer : 2 * layer + 3])
    weight, bias = example.network.parameters[2 * layer].values()
    return [
        format_equation(
            "z = {} × {} + {} × {} + {}",
            lambda w1, a1, w2, a2, b: w1 * a1 + w2 * a2 + b,
            *(weight[0, 0], inputs[0], weight[0, 1], inputs[1], bias[0]),
            result=z[0],
        ),
        format_equation(
            "σ(z) = 1 / (1 + exp(−{}))", lambda z: 1 / (1 + math.exp(-z)), z[0], result=a[0]
        ),
    ]


def format_loss(example: WorkedExample) -> list[str]:
    a, y = example.trace.values[-1][:, 0], example.y[:, 0]
    return [
        format_equation(
            "loss = ½ × (({} − {})² + ({} − {})²)",
            lambda a1, y1, a2, y2: ((a1 - y1) ** 2 + (a2 - y2) ** 2) / 2,
            *(a[0], y[0], a[1], y[1]),
            result=example.loss,
        )
    ]


def format_output_error(example: WorkedExample) -> list[str]:
    return [
        format_equation(
            "δ = ({0} − {1}) × {0} × (1 − {0})",
            lambda a, y: (a - y) * a * (1 - a),
            *(example.trace.values[-1][0, 0], example.y[0, 0]),
            result=example.trace.deltas[3][0, 0],
        )
    ]


def format_hidden_error(example: WorkedExample) -> list[str]:
    weights, deltas = example.network.parameters[2]["weight"][:, 0], example.trace.deltas[3][:, 0]
    return [
        format_equation(
            "δ = ({0} × {1} + {2} × {3}) × {4} × (1 − {4})",
            lambda w1, d1, w2, d2, a: (w1 * d1 + w2 * d2) * a * (1 - a),
            *(weights[0], deltas[0], weights[1], deltas[1], example.trace.values[2][0, 0]),
            result=example.trace.deltas[1][0, 0],
        )
    ]


def format_bias_gradient(example: WorkedExample) -> list[str]:
    return [f"gradient = δ ≈ {format_number(example.gradients[2]['bias'][0])}"]


def format_weight_gradient(example: WorkedExample) -> list[str]:
    return [
        format_equation(
            "gradient = {} × {}",
            lambda delta, a: delta * a,
            *(example.trace.deltas[3][0, 0], example.trace.values[2][0, 0]),
            result=example.gradients[2]["weight"][0, 0],
        )
    ]


def format_weight_update(example: WorkedExample, learning_rate: float) -> list[str]:
    """Format one weight's gradient descent step, and the resulting change in loss."""
    after = example.apply_sgd_step(learning_rate)
    old, new = (state.network.parameters[2]["weight"][0, 0] for state in (example, after))
    return [
        format_equation(
            "w = {} − {} × {}",
            lambda w, learning_rate, gradient: w - learning_rate * gradient,
            *(old, learning_rate, example.gradients[2]["weight"][0, 0]),
            result=new,
            digits=compute_required_precision(old, new),
        ),
        f"loss: {format_change(example.loss, after.loss)}",
    ]


def compute_numerical_gradient(
    example: WorkedExample, index: int, delta: float
) -> tuple[float, str]:
    """Return the finite-difference gradient of weight `index`, and its formatted equation."""
    perturbed_loss = example.perturb_weight(index, delta).loss
    slope = (perturbed_loss - example.loss) / delta
    values = perturbed_loss, example.loss, delta
    return slope, format_equation(
        "({} − {}) / {}", lambda b, a, h: (b - a) / h, *values, result=slope, digits=4
    )


def _parse_number(text: str) -> float:
    return float(text.replace("−", "-"))
