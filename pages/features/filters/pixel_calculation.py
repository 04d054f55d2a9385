"""The calculation of one output pixel, as HTML tables."""

import math
from collections.abc import Callable

import numpy as np
import streamlit as st

from core.common.arrays import Array
from core.images.filtering import Pipeline, PixelTrace

from ...session.text import format_number

COLOURS = "Red", "Green", "Blue"
MAX_TINT = 0.5  # Text stays readable on it in both themes.
LIGHT_GREY = 120  # Black text reads better than white from here up.


def render_calculation(explanation: PixelTrace, pipeline: Pipeline) -> None:
    """Render the window, the kernel, their products and the later steps for one output pixel."""
    lines, channels = [], explanation.window.shape[2]
    for kernel in explanation.kernels:
        for channel in range(channels):
            window, weights = explanation.window[..., channel], kernel[..., channel]
            lines.append(
                _format_pixel_grid(
                    window, f"{COLOURS[channel]} window" if channels > 1 else "Window"
                )
                + (
                    f"<i>×</i>{_format_signed_grid(weights, 'Kernel')}<i>=</i>"
                    f"{_format_signed_grid(window * weights, 'Products')}"
                )
                + _format_result_step("add up to", (window * weights).sum())
            )
    final_steps, sums = [], [format_number(total) for total in explanation.weighted_sums]
    if channels > 1:
        final_steps.append(f"<span>the three colours add up to <b>{' and '.join(sums)}</b></span>")
    if len(sums) > 1:
        final_steps.append(
            _format_result_step(
                f"√(({sums[0]})² + ({sums[1]})²) =", math.hypot(*explanation.weighted_sums)
            )
        )
    elif pipeline.relu:
        final_steps.append(_format_result_step("ReLU gives", max(explanation.weighted_sums[0], 0)))
    if explanation.pooled is not None:
        pooling = _format_result_step(f"{pipeline.pool} gives", explanation.value)
        final_steps.append(_format_signed_grid(explanation.pooled, "With neighbours") + pooling)
    lines[-1] += "".join(f"<i>→</i>{part}" for part in final_steps)
    body = "".join(f'<div class="sum">{line}</div>' for line in lines)
    st.html(f'<div class="sums" tabindex="0">{body}</div>')


def _format_result_step(description: str, result: float) -> str:
    return f"<span>{description} <b>{format_number(result)}</b></span>"


def _format_pixel_grid(values: Array, caption: str) -> str:
    """Return an HTML table of pixel `values`, each used as its cell's grey level."""

    def get_cell_style(value: float) -> str:
        text_colour = "black" if value >= LIGHT_GREY else "white"
        return f"background:rgb({value:.0f} {value:.0f} {value:.0f});color:{text_colour}"

    return _format_grid(values, caption, "pixels", get_cell_style)


def _format_signed_grid(values: Array, caption: str) -> str:
    """Return a table of `values`, tinted blue if negative and orange if positive."""
    max_magnitude = np.abs(values).max() or 1

    def get_cell_style(value: float) -> str:
        hue, fraction = "blue" if value < 0 else "orange", MAX_TINT * abs(value) / max_magnitude
        return f"--hue:var(--st-{hue}-color);--share:{fraction:.0%}"

    return _format_grid(values, caption, "signed", get_cell_style)


def _format_grid(
    values: Array, caption: str, css_class: str, get_cell_style: Callable[[float], str]
) -> str:
    """Return an HTML table of `values`, with each cell's CSS from `get_cell_style`."""
    rows = (
        "".join(f'<td style="{get_cell_style(v)}">{format_number(v)}</td>' for v in row)
        for row in values
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    dense = "dense" if values.shape[1] > 4 else ""
    return f'<table class="{css_class} {dense}"><caption>{caption}</caption>{body}</table>'
