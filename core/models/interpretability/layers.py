"""Selecting a layer, also inside a residual block, and truncating a network at it."""

from collections.abc import Sequence

from ...common.arrays import Shape
from ...common.errors import LabError
from ...nn.network import Network
from ...nn.residual import BRANCHES, select_arrays
from ...nn.stack import LayerPlan
from ...recipes.layer_paths import LayerPath, iter_paths
from ..features import list_layer_names

INPUT_PATH = LayerPath((), -1)


def list_layer_plans(network: Network) -> dict[LayerPath, LayerPlan]:
    """Return every layer's plan by its path, in the order of computation."""
    return {path: get_layer_plan(network, path) for path, _ in iter_paths(network.layers)}


def get_layer_plan(network: Network, path: LayerPath) -> LayerPlan:
    plans: Sequence[LayerPlan] = network.plans
    for index, name in path.branch:
        plans = plans[index].branches[BRANCHES.index(name)]
    return plans[path.position]


def find_layer_path(network: Network, layer: int | str) -> LayerPath:
    """Return the path of `layer`: a number such as 4 or "4.2", or a name in `Model.trace`."""
    paths = {str(path): path for path, _ in iter_paths(network.layers)}
    names = list_layer_names(network)
    paths |= {name: LayerPath((), index - 1) for index, name in enumerate(names)}
    if str(layer) in paths and not isinstance(layer, float):  # 4.10 would be read as 4.1.
        return paths[str(layer)]
    nested = [f' a number in a block such as "{x}",' for x in paths.values() if x.branch]
    raise LabError(
        f"layer must be a number from 1 to {len(network.layers)},{''.join(nested[:1])} or a name "
        f"from model.trace such as {names[1]!r}, got {layer!r}."
    )


def list_upstream_paths(path: LayerPath) -> list[LayerPath]:
    """Return the layers that lead from the input to `path`, which is the last of them.

    A branch reads its block's input, so they form a plain sequence.
    """
    earlier = list_upstream_paths(path.block)[:-1] if path.block else []
    return earlier + [path._replace(position=index) for index in range(path.position + 1)]


def copy_layers(
    network: Network, paths: Sequence[LayerPath], input_shape: Shape | None = None
) -> Network:
    """Return a network of the layers at `paths`, with copies of their weights."""
    layers, tensors = [get_layer_plan(network, path).layer for path in paths], network.tensors()
    copy = Network(layers, input_shape or network.input_shape, network.weights.dtype)
    copy.load({
        f"{index}.{name}": array
        for index, path in enumerate(paths)
        for name, array in select_arrays(tensors, path.prefix).items()
    })  # fmt: skip
    return copy
