"""The panel on a convolution and a pool: a shared weight's gradient, term by term."""

from functools import cache
from itertools import product

import numpy as np
import streamlit as st
from numpy.typing import ArrayLike

from core.common.arrays import Array
from core.nn.pooling import MaxPool, Pool
from core.teaching.shared_weights import ConvolutionTrace, trace_convolution_gradients
from core.teaching.worked_examples import format_number

from ...components.controls import render_segmented_control
from ...components.figure_export import register_figure
from ...components.grid_view import mount_grid_view
from ...session.embedding import create_embedded_layout, is_embedded
from .state import POOLS, BackpropState

KEY = "convolution-gradients"
SUBSCRIPTS = "₁₂₃₄₅₆₇₈₉"
DIGITS = 4  # Enough to print every number of the example exactly.
POOL_TEXTS = {
    "Max pool": "Only a window's largest value reaches the loss, so it gets the whole gradient. "
    "The others get 0.",
    "Average pool": "Every value of a window counts equally, so each gets a quarter of the "
    "gradient.",
}


def render_panel() -> None:
    """Render both passes as grids of numbers, beside the rule for a shared weight."""
    with st.container(key="shared-weights"):
        if is_embedded():
            controls, diagram = create_embedded_layout()
        else:
            diagram, controls = st.columns([3, 1], gap="medium")
    with controls:
        name = render_segmented_control("Pooling", POOLS, "pool", width="stretch")
        trace, data, numerical_gradient = _build_view_data(name)
        if not is_embedded():
            _render_explanation(name, numerical_gradient)
    with diagram:
        counts, shape = {"parameter": len(numerical_gradient)}, trace.feature_map.shape
        mount_grid_view("convolution_gradients.js", KEY, data, BackpropState, shape, counts)
    register_figure(KEY, "A shared weight's gradient is a sum", POOL_TEXTS[name])


def _render_explanation(pool_name: str, numerical_gradient: Array) -> None:
    st.markdown(f"**Where the pool sends the gradient.** {POOL_TEXTS[pool_name]}")
    st.markdown(
        "**Why a weight's gradient is a sum.** One weight is used at every position, so it "
        "changes the loss along as many paths. The chain rule adds them: at each, δ times the "
        "input under the weight."
    )
    st.latex(r"\frac{\partial L}{\partial w_{ij}} = \sum_{r,c} x_{r+i-1,\,c+j-1}\;\delta_{rc}")
    slopes = ", ".join(format_number(slope, DIGITS) for slope in numerical_gradient.round(6))
    st.caption(
        "The loss is L = ½ Σ (p − y)². As a check, nudging each weight and then the bias "
        f"measures these slopes: {slopes}."
    )


@cache
def _build_view_data(pool_name: str) -> tuple[ConvolutionTrace, dict[str, object], Array]:
    """Return the example's trace, its component's data, and its finite differences."""
    trace = trace_convolution_gradients(pool=POOLS[pool_name])
    arrays: dict[str, ArrayLike] = {
        "image": trace.image,
        "kernel": trace.kernel,
        "bias": trace.bias,
        "featureMap": trace.feature_map,
        "pooled": trace.pooled,
        "target": trace.target,
        "loss": trace.loss,
        "dPooled": trace.d_pooled,
        "dFeatureMap": trace.d_feature_map,
        "dKernel": trace.d_kernel,
        "dBias": trace.d_bias,
    }
    taps = *np.ndindex(trace.kernel.shape), None
    data = _describe_routing(trace, POOLS[pool_name]) | {
        "id": pool_name,
        "label": "The forward and backward pass of a convolution and a pool",
        "arrays": {name: np.atleast_2d(array).tolist() for name, array in arrays.items()},
        "parameters": [_describe_parameter(trace, tap) for tap in taps],
    }
    return trace, data, trace.compute_numerical_gradient()


def _describe_parameter(trace: ConvolutionTrace, tap: tuple[int, ...] | None) -> dict[str, object]:
    """Return the terms and equations of the kernel's weight at `tap`, or of the bias for None."""
    deltas = trace.d_feature_map
    name = "w" + "".join(SUBSCRIPTS[index] for index in tap) if tap else "b"
    terms, gradient = (trace.terms[tap], trace.d_kernel[tap]) if tap else (deltas, trace.d_bias)
    term_equations = []
    for row, column in np.ndindex(deltas.shape):
        factor = f"x × δ = {trace.image[row + tap[0], column + tap[1]]:g}" if tap else "1"
        term_equations.append(
            f"Its term for {name} is {factor} × {_format_operand(deltas.item(row, column))} = "
            f"{format_number(terms.item(row, column), DIGITS)}."
        )
    total = " + ".join(format_number(term, DIGITS) for term in terms[deltas != 0])
    total = total.replace("+ −", "− ")
    return {
        "name": name,
        "tap": tap,
        "terms": terms.tolist(),
        "equation": f"∂L/∂{name} = {total} = {format_number(gradient, DIGITS)}",
        "termEquations": term_equations,
    }


def _describe_routing(trace: ConvolutionTrace, pool: Pool) -> dict[str, object]:
    """Return each pooling window's cells, and a sentence on the gradient of each position."""
    shape, windows, positions = trace.feature_map.shape, [], {}
    row_axis, column_axis = pool.get_axes(shape)
    for index, (i, j) in enumerate(np.ndindex(trace.pooled.shape)):
        rows, columns = list(row_axis.get_input_indices(i)), list(column_axis.get_input_indices(j))
        receivers, incoming = [], _format_operand(trace.d_pooled.item(i, j))
        for row, column in product(rows, columns):
            position, delta = row * shape[1] + column, trace.d_feature_map[row, column]
            if not isinstance(pool, MaxPool):
                reason = f"gets a share of its window's gradient: δ = {incoming} / 4"
            elif delta:
                reason = "is its window's maximum, and gets the window's gradient: δ"
            else:
                reason = "is not its window's maximum: δ"
            routing = f"Row {row + 1}, column {column + 1} {reason} = {format_number(delta)}."
            positions[position] = {"window": index, "routing": routing}
            receivers += [position] if delta else []
        windows.append({"rows": rows, "columns": columns, "receivers": receivers})
    return {"windows": windows, "positions": [positions[key] for key in sorted(positions)]}


def _format_operand(value: float) -> str:
    text = format_number(value, DIGITS)
    return f"({text})" if value < 0 else text
