"""The steps of the Backprop page: each one's equation, explanation, code and calculation."""

import inspect
import re
import textwrap
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from core import nn
from core.teaching import worked_examples
from core.teaching.backprop import WorkedExample

LOSS = r"\partial\,\text{loss}"


class BackpropStep(NamedTuple):
    name: str
    equation: str
    explanation: str
    code: tuple[Callable[..., object], ...]
    format_calculation: Callable[[WorkedExample, float], list[str]]


HIDDEN, OUTPUT, SCORE, BP1, BP2, BP3, BP4, UPDATE = STEPS = (
    BackpropStep(
        "Hidden layer",
        r"z^1 = W^1 x + b^1, \qquad a^1 = \sigma(z^1)",
        "Each hidden neuron weighs the inputs, adds its bias b, and bends the sum z with the "
        "sigmoid σ.",
        (nn.Dense.forward, nn.Sigmoid.forward),
        lambda example, _: worked_examples.format_weighted_sum(example, 0),
    ),
    BackpropStep(
        "Output layer",
        r"z^2 = W^2 a^1 + b^2, \qquad a^2 = \sigma(z^2)",
        "The output neurons do the same with the hidden layer's answers. That is the forward pass.",
        (nn.Dense.forward, nn.Sigmoid.forward),
        lambda example, _: worked_examples.format_weighted_sum(example, 1),
    ),
    BackpropStep(
        "Loss",
        r"\text{loss} = \tfrac12 \lVert a - y \rVert^2",
        "One number says how far the outputs a are from the targets y.",
        (nn.Quadratic.value,),
        lambda example, _: worked_examples.format_loss(example),
    ),
    BackpropStep(
        "Output error (BP1)",
        rf"\delta^L = \frac{{{LOSS}}}{{\partial a^L}} \odot \sigma'(z^L)",
        "A neuron's error δ is how the loss changes with its sum z. In the last layer, L, that is "
        "the miss times the sigmoid's slope; ⊙ multiplies neuron by neuron.",
        (nn.Quadratic.gradient, nn.Sigmoid.backward),
        lambda example, _: worked_examples.format_output_error(example),
    ),
    BackpropStep(
        "Hidden error (BP2)",
        r"\delta^l = \big((W^{l+1})^T \delta^{l+1}\big) \odot \sigma'(z^l)",
        "The errors travel back along the same weights, so each hidden neuron gets its share of "
        "the blame. The code calls δ `dz`.",
        (nn.Dense.backward, nn.Sigmoid.backward),
        lambda example, _: worked_examples.format_hidden_error(example),
    ),
    BackpropStep(
        "Bias gradients (BP3)",
        rf"\frac{{{LOSS}}}{{\partial b^l}} = \delta^l",
        "A bias adds straight to its neuron's sum, so its gradient ∂ is that neuron's δ.",
        (nn.Dense.backward,),
        lambda example, _: worked_examples.format_bias_gradient(example),
    ),
    BackpropStep(
        "Weight gradients (BP4)",
        rf"\frac{{{LOSS}}}{{\partial W^l}} = \delta^l \, (a^{{l-1}})^T",
        "A weight's gradient ∂ is the δ at its end times the value at its start.",
        (nn.Dense.backward,),
        lambda example, _: worked_examples.format_weight_gradient(example),
    ),
    BackpropStep(
        "Update",
        rf"w \leftarrow w - \text{{rate}} \cdot \frac{{{LOSS}}}{{\partial w}}",
        "Every weight and bias moves a little against its gradient. The drawing shows the new "
        "weights, and the outputs that they give. Weight decay is 0 here.",
        (nn.SGD.step,),
        worked_examples.format_weight_update,
    ),
)


@cache
def get_source_code(step: BackpropStep) -> str:
    """Return the engine's source code for `step`, without its type annotations."""
    code = "\n".join(
        f"# {function.__qualname__}\n{textwrap.dedent(inspect.getsource(function))}"
        for function in step.code
    )
    return re.sub(r": (Array|float)\b| -> .*(?=:$)", "", code, flags=re.MULTILINE)
