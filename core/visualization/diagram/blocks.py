"""The runs of steps that the network view folds into one column: blocks, and stages of blocks."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ...nn.conv import Conv
from .outline import DiagramStep, is_depthwise

MAX_UNFOLDED_COLUMNS = 14  # A network with more columns starts with its blocks folded.


class Block(NamedTuple):
    first: int  # Step indices, both inclusive.
    last: int
    title: str
    repeat_count: int = 1  # Above 1, it is a stage: consecutive blocks with one output shape.


def find_blocks(steps: Sequence[DiagramStep]) -> list[Block]:
    """Return the stages and blocks of `steps`, each stage before the blocks that it contains."""
    heads = [i for i, step in enumerate(steps) if not step.extends_column]
    ends = dict(zip(heads, [i - 1 for i in (*heads[1:], len(steps))], strict=True))
    outer = [i for i in heads if not steps[i].path.branch]
    blocks: list[Block] = []
    for previous, index, following in zip(outer, outer[1:], [*outer[2:], 0], strict=False):
        if steps[index].role == "add":
            first = next(i for i in range(previous, index) if steps[i].path.branch)
            blocks.append(Block(first, ends[index], "Residual block"))
        elif is_depthwise(steps, index) and _is_pointwise_conv(steps[following]):
            is_free = not blocks or blocks[-1].last < previous
            first = previous if is_free and _is_pointwise_conv(steps[previous]) else index
            blocks.append(Block(first, ends[following], "Depthwise separable block"))
    return _add_stages(blocks, steps)


def is_collapsed_by_default(steps: Sequence[DiagramStep]) -> bool:
    """Return whether `steps` need more than MAX_UNFOLDED_COLUMNS diagram columns."""
    return sum(not step.extends_column for step in steps) > MAX_UNFOLDED_COLUMNS


def list_column_steps(steps: Sequence[DiagramStep], folded_blocks: Sequence[Block]) -> set[int]:
    """Return the indices of the steps that are rendered when all activations are collapsed."""
    drawn: list[int] = []
    for index, step in enumerate(steps):
        if step.role == "each" and step.extends_column and drawn[-1] > 0:
            drawn[-1] = index
        elif step.role != "same":
            drawn.append(index)
    for block in folded_blocks:
        hidden = [index for index in drawn if block.first <= index <= block.last][:-1]
        drawn = [index for index in drawn if index not in hidden]
    return set(drawn)


def _is_pointwise_conv(step: DiagramStep) -> bool:
    return isinstance(step.layer, Conv) and step.layer.kernel == (1, 1) and step.layer.groups == 1


def _add_stages(blocks: Sequence[Block], steps: Sequence[DiagramStep]) -> list[Block]:
    """Insert a stage before each run of adjacent `blocks` that have the same output shape."""
    result: list[Block] = []
    runs: list[list[Block]] = []
    for _, similar in groupby(blocks, lambda block: steps[block.last].display_shape):
        runs.append([])
        for block in similar:
            if runs[-1] and runs[-1][-1].last + 1 < block.first:
                runs.append([])
            runs[-1].append(block)
    for run in runs:
        if len(run) > 1:
            result.append(Block(run[0].first, run[-1].last, f"{len(run)} blocks", len(run)))
        result += run
    return result
