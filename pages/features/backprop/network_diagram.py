"""The diagram of the 2-2-2 network, with the values that are known at each step."""

from itertools import product

from core.teaching.backprop import WorkedExample
from core.teaching.worked_examples import format_number

from ...components.diagrams import format_connection, format_connection_label, format_neuron
from ...components.figure_export import register_figure
from ...components.figures import format_svg, format_svg_text, render_figure
from .steps import BP1, BP2, BP3, BP4, HIDDEN, OUTPUT, SCORE, STEPS, UPDATE, BackpropStep

WIDTH, HEIGHT = 630, 300
# By layer, then by neuron.
NEURON_POSITIONS = [[(x, y) for y in (62, 236)] for x in (36, 262, 488)]
RESULTS_X = 582  # The x coordinate of the targets and the loss.
ACTIVATION_STEPS, ERROR_STEPS = (HIDDEN, OUTPUT), (BP2, BP1)  # For each layer of neurons.


def render_network(example: WorkedExample, step: BackpropStep) -> None:
    """Render the network at `step`. All values come from `example`, so they are consistent."""
    body = "".join(_format_weights(example, step, layer) for layer in range(2))
    body += "".join(_format_neurons(example, step, layer) for layer in range(2))
    for n, position in enumerate(NEURON_POSITIONS[0]):
        body += format_neuron(position, format_number(example.x[n, 0]), f"input {n + 1}")
    for n, (_, y) in enumerate(NEURON_POSITIONS[2]):
        body += format_svg_text(RESULTS_X, y, f"target {format_number(example.y[n, 0])}", 17)
    if _has_reached_step(step, SCORE):
        body += format_svg_text(RESULTS_X, 137, "loss", 17)
        body += format_svg_text(RESULTS_X, 161, format_number(example.loss), 19, "strong")
    alt = "A network of two inputs, two hidden neurons and two outputs"
    render_figure(
        format_svg(body, WIDTH, HEIGHT, alt, "max(var(--screen) - 15.5rem, 14rem)"), "tiny-network"
    )
    legend = (
        "Solid orange weights are positive, and dashed blue ones negative. "
        "b is a bias, δ an error, and ∂ a gradient."
    )
    register_figure("tiny-network", f"Backpropagation: {step.name}", legend)


def _format_weights(example: WorkedExample, step: BackpropStep, layer: int) -> str:
    """Return the SVG of a layer's connections, labelled with their weights or gradients."""
    weights = example.network.parameters[2 * layer]["weight"]
    gradients = example.gradients[2 * layer]["weight"]
    diagonal_fraction = 0.39 if step is BP4 else 0.3  # Long numbers must clear the neurons' labels.
    links = labels = ""
    for target, source in product(range(2), range(2)):
        ends = NEURON_POSITIONS[layer][source], NEURON_POSITIONS[layer + 1][target]
        weight, gradient = weights[target, source], gradients[target, source]
        text = f"∂ {format_number(gradient)}" if step is BP4 else format_number(weight)
        links += format_connection(*ends, weight)
        labels += format_connection_label(
            *ends,
            0.5 if target == source else diagonal_fraction,
            text,
            "strong" * _has_reached_step(step, BP4),
        )
    return links + labels


def _format_neurons(example: WorkedExample, step: BackpropStep, layer: int) -> str:
    """Return the SVG of the neurons of `layer`, with activations and errors computed by `step`."""
    biases = example.network.parameters[2 * layer]["bias"]
    gradients = example.gradients[2 * layer]["bias"]
    errors, values = example.trace.deltas[2 * layer + 1], example.trace.values[2 * layer + 2]
    has_value = _has_reached_step(step, ACTIVATION_STEPS[layer])
    has_error = _has_reached_step(step, ERROR_STEPS[layer]) and step is not UPDATE
    return "".join(
        format_neuron(
            position,
            format_number(values[n, 0]) if has_value else "?",
            f"∂ {format_number(gradients[n])}" if step is BP3 else f"b {format_number(biases[n])}",
            f"δ {format_number(errors[n, 0])}" if has_error else "",
            is_highlighted=step in (ACTIVATION_STEPS[layer], ERROR_STEPS[layer], BP3),
        )
        for n, position in enumerate(NEURON_POSITIONS[layer + 1])
    )


def _has_reached_step(step: BackpropStep, other: BackpropStep) -> bool:
    """Return whether `step` is `other` or a later step."""
    return STEPS.index(step) >= STEPS.index(other)
