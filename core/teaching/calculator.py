"""The shapes, parameters, multiplications and receptive fields of a network, without weights."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

from ..common.arrays import Shape
from ..common.errors import LabError
from ..data import mnist
from ..models.tables import list_layer_rows, to_data_frame
from ..nn import BatchNorm, Conv, Dense, Layer, Residual
from ..nn.dense import MAX_UNITS
from ..nn.layer import format_shape
from ..nn.residual import BRANCHES
from ..nn.stack import LayerPlan, infer_shapes
from ..nn.window import WindowLayer
from ..recipes.architectures import ARCHITECTURES, IMAGENET_SHAPE
from ..recipes.layer_paths import LayerPath, iter_paths
from ..recipes.presets import PRESETS
from ..recipes.recipe import Recipe, replace_output_units
from ..visualization.diagram.blocks import find_blocks
from ..visualization.diagram.outline import compute_layout

if TYPE_CHECKING:
    import pandas as pd


class TableRow(NamedTuple):
    """One layer, the addition that ends a residual block, or a block with its rows' totals."""

    number: str
    name: str
    output_shape: Shape
    parameter_count: int
    mac_count: int
    receptive_field: Shape
    calculations: dict[str, str]  # The arithmetic behind each figure, by its label.
    depth: int = 0  # The number of residual blocks that contain the layer.
    children: tuple[TableRow, ...] = ()


def summarise_network(
    network: str | Recipe | Sequence[Layer],
    input_shape: Sequence[int] | None = None,
    class_count: int | None = None,
) -> pd.DataFrame:
    """Return a row for each layer, with its shape, costs and receptive field. Allocate no weights.

    Args:
        network: "alexnet", "vgg-16", "resnet-18", "mobilenet-v2", a preset's name, a recipe or
            a list of layers. In the first four, a convolution before a batch norm has no bias.
        input_shape: (height, width, channels). By default ImageNet's for those four, else MNIST's.
        class_count: Replaces the units of the last Dense layer.

    >>> print(f"{summarise_network('resnet-18').parameters.sum():,}")
    11,689,512
    >>> summarise_network("alexnet", (227, 227, 3)).output[0]
    '56×56×64'
    """
    layers = _resolve_layers(network)
    if input_shape is None:
        is_published = isinstance(network, str) and network in ARCHITECTURES
        input_shape = IMAGENET_SHAPE if is_published else mnist.SHAPE
    shape = tuple(input_shape) if isinstance(input_shape, Sequence) else ()
    if len(shape) != 3 or not all(isinstance(size, Integral) and size > 0 for size in shape):
        raise LabError(
            "input_shape must be three positive integers (height, width, channels), "
            f"got {input_shape!r}."
        )
    if class_count is not None:
        if not (isinstance(class_count, Integral) and 1 <= class_count <= MAX_UNITS):
            raise LabError(
                f"class_count must be an integer from 1 to {MAX_UNITS:,}, got {class_count!r}."
            )
        layers = replace_output_units(layers, int(class_count))
    plans = infer_shapes(layers, tuple(map(int, shape)))
    blocks = {x.number: row.name for row in build_table(plans) for x in row.children}
    numbers = (str(path) for path, _ in iter_paths(layers))
    return to_data_frame(
        [
            {"number": number, "block": blocks.get(number, ""), **row}
            for number, row in zip(numbers, list_layer_rows(plans), strict=True)
        ]
    )


def _resolve_layers(network: object) -> Sequence[Layer]:
    if isinstance(network, str) and network in ARCHITECTURES:
        return remove_redundant_biases(ARCHITECTURES[network].build_layers())
    recipe = PRESETS.get(network) if isinstance(network, str) else network
    if isinstance(recipe, Recipe):
        return recipe.layers
    if isinstance(recipe, list | tuple) and recipe:
        return recipe
    names = ", ".join([*ARCHITECTURES, *PRESETS])
    raise LabError(
        f"network must be a list of layers, a Recipe or one of {names}; got {network!r}."
    )


class _ConvWithoutBias(Conv):
    """A convolution whose bias is not counted. It is only for shape inference."""

    def parameter_shapes(self, shape: Shape) -> dict[str, Shape]:
        return {"weight": super().parameter_shapes(shape)["weight"]}

    def __str__(self) -> str:
        return super().__str__().replace(type(self).__name__, Conv.__name__)


def remove_redundant_biases(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """Return `layers` for counting as torchvision does, with no bias before a batch norm.

    Such a bias has no effect, since the batch norm subtracts the mean.
    """

    def convert_layer(layer: Layer, following: Layer | None) -> Layer:
        if isinstance(layer, Residual):
            main, shortcut = map(remove_redundant_biases, (layer.layers, layer.shortcut))
            return Residual(layers=main, shortcut=shortcut)
        if isinstance(layer, Conv) and isinstance(following, BatchNorm):
            return _ConvWithoutBias.model_validate(dict(layer))
        return layer

    return tuple(map(convert_layer, layers, [*layers[1:], None], strict=False))


def build_table(plans: Sequence[LayerPlan]) -> list[TableRow]:
    """Return a row for each layer of `plans`, with those of each block nested in one row."""
    steps = compute_layout([plan.layer for plan in plans], plans[0].input_shape)
    rows = [_create_layer_row(plans, step.path) for step in steps[1:]]
    blocks = [block for block in find_blocks(steps) if block.repeat_count == 1]
    for number, block in reversed(list(enumerate(blocks, start=1))):
        children = tuple(rows[block.first - 1 : block.last])
        rows[block.first - 1 : block.last] = [_create_block_row(block.title, number, children)]
    return rows


def _create_layer_row(plans: Sequence[LayerPlan], path: LayerPath) -> TableRow:
    for index, name in path.branch:
        plans = plans[index].branches[BRANCHES.index(name)]
    plan = plans[path.position]
    name = "Add" if plan.branches else _format_layer_name(plan)
    counts = (0, 0) if plan.branches else (plan.parameter_count, plan.mac_count)
    return TableRow(
        str(path),
        f"Shortcut: {name}" if path.is_in_shortcut else name,
        plan.output_shape,
        *counts,
        plan.receptive_field,
        format_calculations(plan),
        len(path.branch),
    )


def _create_block_row(title: str, number: int, children: tuple[TableRow, ...]) -> TableRow:
    def format_sum(counts: list[int]) -> str:
        terms = " + ".join(f"{count:,}" for count in counts if count)
        return f"{terms} = {sum(counts):,}" if "+" in terms else terms or "0"

    parameters, macs = [x.parameter_count for x in children], [x.mac_count for x in children]
    last = children[-1]
    return TableRow(
        "",
        f"{title} {number}",
        last.output_shape,
        sum(parameters),
        sum(macs),
        last.receptive_field,
        {"Parameters": format_sum(parameters), "Multiplications": format_sum(macs)},
        children=children,
    )


def _format_layer_name(plan: LayerPlan) -> str:
    layer, name = plan.layer, str(plan.layer)
    if isinstance(layer, Conv) and 1 < layer.groups == layer.filters == plan.input_shape[2]:
        name = f"Depthwise {format_shape(layer.kernel)}"
    if isinstance(layer, Conv) and layer.stride > 1:
        name += f", stride {layer.stride}"
    return name


def format_calculations(plan: LayerPlan) -> dict[str, str]:
    """Return the arithmetic of the output shape, parameters and multiplications of `plan`."""
    layer, output = plan.layer, format_shape(plan.output_shape)
    if plan.branches:
        return {"Output": f"{output} from the layers + {output} from the shortcut"}
    lines = {"Output": f"{format_shape(plan.input_shape)} → {output}"}
    if isinstance(layer, WindowLayer):
        for label, axis in zip(("Rows", "Columns"), layer.get_axes(plan.input_shape), strict=True):
            is_symmetric = axis.before == axis.after
            padding = f"2×{axis.before}" if is_symmetric else f"{axis.before} + {axis.after}"
            quotient = f"({axis.size} + {padding} padding − {axis.span}) / {axis.stride}"
            lines[label] = f"⌊{quotient}⌋ + 1 = {axis.output_size}"
    if isinstance(layer, Conv | Dense):
        count, inputs, *kernel = plan.parameter_shapes["weight"]
        weights, unit = format_shape((*kernel, inputs)), "filter" if kernel else "unit"
        bias = " + 1 bias" if "bias" in plan.parameter_shapes else ", no bias"
        lines["Parameters"] = (
            f"{count} {unit}{'s' * (count > 1)} × ({weights} weights{bias})"
            f" = {plan.parameter_count:,}"
        )
        lines["Multiplications"] = f"{output} outputs × {weights} weights = {plan.mac_count:,}"
    elif isinstance(layer, BatchNorm):
        channels = plan.output_shape[-1]
        lines["Parameters"] = f"{channels} × (1 scale + 1 shift) = {plan.parameter_count:,}"
    return lines
