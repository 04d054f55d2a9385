"""The input pixels that one unit of a network's last layer depends on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...nn.dense import Flatten
from ...nn.network import Network
from ...nn.pooling import GlobalAveragePool
from ...nn.shuffle import Shuffle
from ...nn.stack import LayerPlan, is_built_in, iter_plans
from ...nn.window import WindowLayer


class FieldAxis(NamedTuple):
    """Along one axis, output `n` reads `size` pixels from `start + n * stride`, or padding."""

    start: int
    size: int
    stride: int
    image_size: int

    @property
    def visible_size(self) -> int:
        return min(self.size, self.image_size)

    def get_slice(self, position: int) -> slice:
        """Return the pixels of output `position`, shifted where necessary to lie in the image."""
        start = max(min(self.start + position * self.stride, self.image_size - self.size), 0)
        return slice(start, start + self.visible_size)

    def select_positions(self, count: int) -> Array:
        """Return a mask of `count` output positions, without those where a small field overhangs.

        The edge of the padding excites any edge detector, whatever the image shows.
        """
        starts = self.start + np.arange(count) * self.stride
        is_inside = np.logical_and(starts >= 0, starts + self.size <= self.image_size)
        is_small = 2 * self.size <= self.image_size and is_inside.any()
        return is_inside if is_small else np.ones(count, bool)


def compute_field_axes(network: Network) -> tuple[FieldAxis, FieldAxis]:
    """Return the receptive field of the last layer of `network`, along the rows and the columns."""
    is_local = is_convolutional(network.plans) and len(network.plans[-1].output_shape) == 3
    rows, columns = (
        _extend_field(network.plans, dimension, FieldAxis(0, 1, 1, size))
        if is_local
        else FieldAxis(0, size, 0, size)
        for dimension, size in enumerate(network.input_shape[:2])
    )
    return rows, columns


def is_convolutional(plans: Sequence[LayerPlan]) -> bool:
    """Return whether `plans` treat all positions alike. A custom layer may not."""
    layers = (plan.layer for plan in iter_plans(plans))
    return all(is_built_in(x) and not isinstance(x, Flatten | Shuffle) for x in layers)


def list_spatial_plans(plans: Sequence[LayerPlan]) -> list[LayerPlan]:
    """Return the plans before global pooling."""
    is_pooling = [isinstance(plan.layer, GlobalAveragePool) for plan in plans]
    return list(plans[: is_pooling.index(True)] if any(is_pooling) else plans)


def _extend_field(plans: Sequence[LayerPlan], dimension: int, field: FieldAxis) -> FieldAxis:
    """Return the field of the output of `plans`, given the `field` of their input."""
    for plan in plans:
        if isinstance(plan.layer, WindowLayer):
            axis = plan.layer.get_axes(plan.input_shape)[dimension]
            field = field._replace(
                start=field.start - axis.before * field.stride,
                size=field.size + (axis.span - 1) * field.stride,
                stride=field.stride * axis.stride,
            )
        elif plan.branches:
            fields = [_extend_field(branch, dimension, field) for branch in plan.branches]
            start, stop = min(x.start for x in fields), max(x.start + x.size for x in fields)
            stride = max(x.stride for x in fields)
            field = field._replace(start=start, size=stop - start, stride=stride)
    return field
