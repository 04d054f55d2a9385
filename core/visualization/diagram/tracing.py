"""Running one image through a network, for the values of its diagram's steps.

Values are yielded one step at a time, with the unit axis first, since all of MobileNetV2's
together take 80 MB.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ...common.arrays import Array
from ...data.dataset import to_network_input
from ...nn.fast.context import Context
from ...nn.fast.fused_executor import create_kernel
from ...nn.fast.inference.program import CompiledNetwork
from ...nn.layer import Arrays
from ...nn.network import Network
from ...nn.stack import LayerPlan
from .outline import DiagramStep


def get_step_arrays(steps: Sequence[DiagramStep], network: Network) -> list[Arrays]:
    """Return the parameters and statistics of each step's layer, by name."""
    by_prefix: dict[str, Arrays] = {}
    for key, array in network.tensors().items():
        prefix, _, name = key.rpartition(".")
        by_prefix.setdefault(f"{prefix}.", {})[name] = array
    return [by_prefix.get(step.path.prefix, {}) for step in steps]


def iter_step_values(
    steps: Sequence[DiagramStep], network: Network, image: Array
) -> Iterator[tuple[int, Array]]:
    """Yield the index and the values of every step, from unfused kernels."""
    last_readers = {source: index for index, step in enumerate(steps) for source in step.sources}
    outputs, arrays = {0: to_network_input(image[None])}, get_step_arrays(steps, network)
    for index, step in enumerate(steps):
        if step.role == "add":
            outputs[index] = np.add(*(outputs[source] for source in step.sources))
        elif step.layer:
            x, shapes = outputs[step.sources[0]], (steps[step.sources[0]].shape, step.shape)
            kernel = create_kernel(LayerPlan(step.layer, *shapes, {}, 0, 0, ()))
            statistics = {k: v for k, v in arrays[index].items() if k.startswith("running_")}
            parameters = {k: v for k, v in arrays[index].items() if k not in statistics}
            context = Context(x.dtype, parameters, statistics, needs_gradients=False)
            outputs[index] = kernel.forward(x, context)
        yield index, _to_display_layout(outputs[index], step)
        outputs = {i: y for i, y in outputs.items() if last_readers.get(i, 0) > index}


def list_compiled_steps(steps: Sequence[DiagramStep], compiled: CompiledNetwork) -> list[int]:
    """Return 0 for the input, then the output step index of each function in `compiled`."""
    outer = [index for index, step in enumerate(steps) if not step.path.branch]
    return [outer[layer_count] for layer_count in (0, *compiled.layer_counts)]


def iter_compiled_values(
    steps: Sequence[DiagramStep], compiled: CompiledNetwork, image: Array
) -> Iterator[tuple[int, Array]]:
    """Yield the index and the values of each of `list_compiled_steps`."""
    outputs = compiled.iter_outputs(to_network_input(image[None]))
    for index, y in zip(list_compiled_steps(steps, compiled), outputs, strict=True):
        yield index, _to_display_layout(y, steps[index])


def _to_display_layout(y: Array, step: DiagramStep) -> Array:
    """Convert `y`, a batch of one example, to (C, H, W) feature maps or an (F,) vector."""
    if y.ndim == 4:
        return y[..., 0].transpose(2, 0, 1)
    return y.reshape(step.display_shape[-1], *step.display_shape[:-1])
