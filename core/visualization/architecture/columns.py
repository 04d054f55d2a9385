"""Grouping layers into the columns of the architecture figure."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ...common.arrays import Shape
from ...nn.conv import Conv
from ...nn.layer import format_shape
from ...nn.window import WindowLayer
from ..diagram.blocks import find_blocks
from ..diagram.outline import DiagramStep, Role, is_depthwise

MAX_UNFOLDED_COLUMNS = 16  # Two rows. Above this, repeats of a plain layer are folded as well.


class Column(NamedTuple):
    """A layer with the elementwise layers after it, or a block, or several equal ones of either."""

    names: tuple[str, ...]  # Of its main layers. Only a block has several.
    roles: tuple[Role, ...]  # One for each name.
    details: tuple[str, ...]  # Its stride, activations, batch norm, dropout and so on.
    shape: Shape  # Of its output, before any Flatten. Empty after a shape error.
    parameter_count: int
    is_block: bool = False
    repeat_count: int = 1
    skip_count: int = 0  # The repeats that are residual blocks.
    shortcuts: tuple[str, ...] = ()  # The main layers on those skip connections.


def build_columns(steps: Sequence[DiagramStep]) -> list[Column]:
    """Return the columns of `steps`. Each block is one column, and so is each run of equal ones."""
    blocks = [block for block in find_blocks(steps) if block.repeat_count == 1]
    inner_indices = {i for block in blocks for i in range(block.first + 1, block.last + 1)}
    starts = [i for i, x in enumerate(steps) if not (x.extends_column or i in inner_indices)]
    block_starts = {block.first for block in blocks}
    columns = [
        _build_column(steps, range(start, stop), start in block_starts)
        for start, stop in zip(starts, [*starts[1:], len(steps)], strict=True)
    ]
    columns = _fold_repeats(columns, only_blocks=True)
    return _fold_repeats(columns, only_blocks=len(columns) <= MAX_UNFOLDED_COLUMNS)


def _build_column(steps: Sequence[DiagramStep], indices: range, is_block: bool) -> Column:
    """Return the column of the steps at `indices`."""
    names: list[str] = []
    shortcuts, details = [], []
    roles: list[Role] = []
    for index in indices:
        step = steps[index]
        if step.role in {"each", "same"} and (is_block or names):
            details.append(str(step.layer))
        elif is_block and any(branch == "shortcut" for _, branch in step.path.branch):
            shortcuts += [_format_layer_name(steps, index)] * (step.role != "add")
        elif not is_block or step.role != "add":
            names.append(_format_layer_name(steps, index))
            roles.append(step.role)
    if not is_block:
        details = _describe_window(steps, indices[0]) + details
    members = [steps[index] for index in indices]
    return Column(
        tuple(names),
        tuple(roles),
        tuple(dict.fromkeys(details) if is_block else details),
        next(step.shape for step in reversed(members) if step.role != "same"),
        sum(step.parameters for step in members),
        is_block,
        skip_count=int(is_block and any(step.role == "add" for step in members)),
        shortcuts=tuple(shortcuts),
    )


def _format_layer_name(steps: Sequence[DiagramStep], index: int) -> str:
    """Return the name of step `index`, without the filter count that its shape already gives."""
    layer = steps[index].layer
    if isinstance(layer, Conv):
        name = "Depthwise" if is_depthwise(steps, index) else str(layer).split()[0]
        return f"{name} {format_shape(layer.kernel)}"
    return str(layer or "Input")


def _describe_window(steps: Sequence[DiagramStep], index: int) -> list[str]:
    """Return the stride, dilation and groups of step `index`, where they are not 1."""
    step, settings = steps[index], {}
    if isinstance(step.layer, WindowLayer) and step.window:
        for name in "stride", "dilation":
            settings[name] = format_shape(tuple(dict.fromkeys(x[name] for x in step.window)))
    if isinstance(step.layer, Conv) and not is_depthwise(steps, index):
        settings["groups"] = str(step.layer.groups)
    return [f"{name} {value}" for name, value in settings.items() if value != "1"]


def _fold_repeats(columns: Sequence[Column], *, only_blocks: bool) -> list[Column]:
    """Merge consecutive `columns` that have the same layers and the same output shape."""
    result = []
    for _, group in groupby(columns, lambda x: (x.names, x.details, x.shape, x.is_block)):
        repeats = list(group)
        if only_blocks and not repeats[0].is_block:
            result += repeats
            continue
        merged = repeats[0]._replace(
            parameter_count=sum(x.parameter_count for x in repeats),
            repeat_count=sum(x.repeat_count for x in repeats),
            skip_count=sum(x.skip_count for x in repeats),
            shortcuts=tuple(name for x in repeats for name in x.shortcuts),
        )
        result.append(merged)
    return result
