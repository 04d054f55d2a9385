"""One layer over several channels: stacks of real numbers, and the terms of one output."""

import numpy as np
import streamlit as st

from core.common.arrays import Array
from core.nn.conv import Conv
from core.nn.layer import format_shape
from core.nn.pooling import MaxPool
from core.nn.stack import LayerPlan
from core.teaching.volumes import VolumeTrace

from ...components.figure_export import register_figure
from ...components.grid_view import mount_grid_view
from .state import ShapesState


def render_volume(trace: VolumeTrace, plan: LayerPlan, axes: dict[str, object]) -> None:
    """Render `trace`, which is an example of the layer in `plan`, and may be smaller."""
    layer, (*grid_shape, filter_count) = trace.layer, trace.output.shape
    fill = np.nan if isinstance(layer, MaxPool) else 0
    data = axes | {
        "id": f"{layer!r} {trace.image.shape}",
        "label": f"{layer} over {trace.image.shape[2]} channels, with the terms of one output",
        "input": _convert_to_lists(layer.pad(trace.image, fill).transpose(2, 0, 1)),
        "output": trace.output.transpose(2, 0, 1).tolist(),
        "channels": trace.channels.tolist(),
        "isPerChannel": not isinstance(layer, Conv) or layer.groups > 1,
        "reduction": "max" if isinstance(layer, MaxPool) else "mean",
    }
    if trace.weight is not None and trace.bias is not None:
        data |= {
            "weight": _convert_to_lists(trace.weight),
            "bias": _convert_to_lists(trace.bias),
            "terms": _convert_to_lists(np.concatenate(trace.terms)),
            "sums": _convert_to_lists(np.concatenate(trace.channel_sums)),
        }
    counts = {"filter": filter_count}
    mount_grid_view("volume_view.js", "volume", data, ShapesState, tuple(grid_shape), counts)
    is_depthwise = isinstance(layer, Conv) and layer.groups > 1
    title = "Depthwise convolution" if is_depthwise else layer.title
    register_figure("volume", f"{title} over a volume of {format_shape(trace.image.shape)}")
    if (trace.image.shape, filter_count) != (plan.input_shape, plan.output_shape[2]):
        st.caption(
            f"The diagram is reduced to {format_shape(trace.image.shape)} → "
            f"{format_shape(trace.output.shape)}, so that its numbers fit. The figures below are "
            f"for the whole {format_shape(plan.input_shape)} input."
        )


def _convert_to_lists(integers: Array) -> object:
    """Convert whole numbers to nested lists of ints, with None for NaN."""
    return np.ma.array(np.nan_to_num(integers), int, mask=np.isnan(integers)).tolist()
