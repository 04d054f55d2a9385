"""The size of the loss gradient at every step of a diagram, also inside residual blocks."""

from collections.abc import Callable, Sequence

import numpy as np

from ...common.arrays import Array
from ...nn.network import Network
from .outline import DiagramStep
from .tracing import get_step_arrays


def compute_gradient_norms(
    steps: Sequence[DiagramStep],
    network: Network,
    first_step: int,
    x: Array,
    loss_gradient: Callable[[Array], Array],
) -> list[float]:
    """Return the norm of the gradient at each step's output, averaged over the batch `x`.

    `x` is the output of the step before `first_step`. Backpropagation stops there, so the norms of
    the earlier steps are 0.
    """
    arrays, values = get_step_arrays(steps, network), {first_step - 1: x}
    layers = {i: step.layer for i, step in enumerate(steps) if i >= first_step and step.layer}
    for index, layer in layers.items():
        inputs = [values[source] for source in steps[index].sources]
        is_sum = steps[index].role == "add"
        values[index] = np.add(*inputs) if is_sum else layer.forward(*inputs, **arrays[index])
    deltas, norms = {len(steps) - 1: loss_gradient(values[len(steps) - 1])}, [0.0] * len(steps)
    for index, layer in reversed(layers.items()):
        delta, sources = deltas.pop(index), steps[index].sources
        norms[index] = float(np.linalg.norm(delta.reshape(-1, x.shape[-1]), axis=0).mean())
        if steps[index].role != "add":
            result = layer.backward(delta, values[sources[0]], **arrays[index])
            delta = result[0] if isinstance(result, tuple) else result
        for source in sources:  # A block's input gets the sum from both branches.
            deltas[source] = deltas.get(source, 0) + delta
    return norms
