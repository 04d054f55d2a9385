"""Plotly charts. Figures are plain dictionaries, which are far quicker to build than go.Figure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape, unescape
from typing import Any

import streamlit as st

from core.models.metadata import HistoryEntry, Metrics

from ..server.tabs import Json
from ..session.modules import mount_module
from .controls import render_segmented_control
from .figure_export import register_figure

type Trace = dict[str, Any]

# Error is on a log scale, where 97% and 99% right lie far apart.
ERROR_TICKS = [digit * 10.0**power for power in range(-5, 1) for digit in (1, 2, 5)]
SPARSE_TICKS_MAX_ERROR = 0.007  # Below this error, only powers of ten get a tick.
MIN_ERROR_RATIO = 2.5  # Errors within this ratio could all lie between two ERROR_TICKS.
AXES: dict[str, Trace] = {
    "Error": {"type": "log", "tickvals": ERROR_TICKS, "tickformat": ".3~%"},
    "Accuracy": {"tickformat": ".2~%"},
    "Loss": {"rangemode": "tozero"},
}
LEARNING_RATE_AXIS_FRACTION = 0.14  # Of the chart's height.
# The panel is too low for a vertical axis title.
LEARNING_RATE_LABEL = {
    "text": "Learning rate",
    "showarrow": False,
    "xref": "paper",
    "x": 1,
    "xanchor": "right",
    "yref": "paper",
    "y": LEARNING_RATE_AXIS_FRACTION,
    "yanchor": "middle",
}
LEARNING_RATE_AXIS = {
    "domain": [0, LEARNING_RATE_AXIS_FRACTION],
    "rangemode": "tozero",
    "fixedrange": True,
}
SPLIT_STYLES = (
    ("train", "Training", "dot", "gray"),
    ("validation", "Validation", "solid", "primary"),
)


def render_chart(
    key: str,
    traces: Sequence[Trace],
    titles: tuple[str, str],
    *,
    on_click: Callable[[list[int]], None] | None = None,
    **options: Any,
) -> None:
    """Render a chart. `options` are those of `build_chart_data`."""
    data = build_chart_data(traces, titles, **options) | {"clickable": bool(on_click)}
    mount_chart(key, data, on_click)


def mount_chart(key: str, data: Json, on_click: Callable[[list[int]], None] | None = None) -> None:
    """Mount the Plotly component with `data` from `build_chart_data`."""
    # Plotly adds its styles to the page, so a shadow root would hide them.
    script, height = (
        "components/chart.js",
        f"var(--chart-height, {data['height']})",
    )  # See embedded.css.
    mount_module(script, data, key, is_isolated=False, height=height, click=on_click)
    register_figure(key, unescape(data["alt"]))


def preload_plotly() -> None:
    """Preload Plotly in the browser, on a page whose first chart follows a click."""
    mount_module("components/chart.js", None, "plotly", is_isolated=False)


def build_chart_data(
    traces: Sequence[Trace],
    titles: tuple[str, str],
    *,
    height: int | str = 260,
    x: Trace | None = None,
    y: Trace | None = None,
    subject: str = "chart",
    more: Trace | None = None,
) -> Json:
    """Return the Plotly component's data for `traces`, with `titles` as the axis titles.

    Zoom is preserved while `subject` is unchanged. `height` is a CSS length, or pixels at the
    default font size. `more` is merged into Plotly's layout.
    """
    layout = {
        "xaxis": {"title": {"text": titles[0], "standoff": 6}} | _clip_percent_axis(x or {}),
        "yaxis": {"title": {"text": titles[1], "standoff": 8}} | _clip_percent_axis(y or {}),
        "showlegend": any(trace.get("name") for trace in traces),
        "uirevision": subject,
    }
    return {
        # A marker at 100% lies on the edge of the plot, and must not be cut in half.
        "traces": [{"cliponaxis": False} | trace for trace in traces],
        "layout": layout | (more or {}),
        "height": height if isinstance(height, str) else f"{height / 16}rem",
        "alt": f"{titles[1]} against {titles[0]}",
    }


def _clip_percent_axis(axis: Trace) -> Trace:
    """Clamp the automatic range of `axis` to 0–100%. Plotly pads constant data by ±100%."""
    if not axis.get("tickformat", "").endswith("%"):
        return axis
    bounds = {"clipmax": 1} if axis.get("type") == "log" else {"clipmin": 0, "clipmax": 1}
    return axis | {"autorangeoptions": bounds | axis.get("autorangeoptions", {})}


def create_line_trace(
    xs: Iterable[float], ys: Iterable[float], name: str = "", **style: object
) -> Trace:
    """Create a Plotly line trace, with its points rounded to shorten the JSON."""
    points = {"x": [round(float(x), 5) for x in xs], "y": [float(f"{y:.5g}") for y in ys]}
    return {"mode": "lines", "name": escape_label(name), "showlegend": bool(name)} | points | style


def escape_label(text: str) -> str:
    """Escape `text` for a Plotly label, which interprets a subset of HTML."""
    return escape(text, quote=False)


def render_learning_curves(
    key: str,
    runs: Mapping[str, Sequence[HistoryEntry]],
    subject: str,
    height: int | str = "clamp(17rem, var(--screen) - 16rem, 36rem)",
    title: str = "Learning curves",
) -> None:
    """Render the metric picker, and the learning curves of `runs` below it."""
    # Only a lone run's legend is short enough to share a line with the buttons.
    with st.container(key=f"{'comparison' if len(runs) > 1 else 'curves'}-{key}", gap=None):
        mount_chart(
            f"{key}-chart",
            build_learning_curve_data(runs, render_metric_picker(key), subject, height),
        )
    caption = "Dotted lines are training, and solid ones are validation." * (len(runs) > 1)
    register_figure(f"{key}-chart", title, caption)


def render_metric_picker(key: str) -> str:
    """Render the picker of the plotted metric, and return the selected one."""
    return render_segmented_control("Plot", list(AXES), f"{key}-plot", label_visibility="collapsed")


def build_learning_curve_data(
    runs: Mapping[str, Sequence[HistoryEntry]],
    measure: str,
    subject: str,
    height: int | str,
    epochs: float = 0,
) -> Json:
    """Return chart data for the metric `measure` of `runs`, above the learning rate schedule.

    Training curves are dotted, and validation curves are solid.
    """
    all_entries = [point for points in runs.values() for point in points]
    traces, error_floor = [], _compute_error_floor(all_entries)
    for colour, (name, points) in enumerate(runs.items()):
        traces += _create_run_traces(
            points, measure, name, None if len(runs) == 1 else colour, error_floor
        )
    # A short run has a fixed x range. That would compress the first points of a long run.
    x = {"anchor": "y2"} | ({"range": [0, epochs]} if 0 < epochs <= 10 else {})
    y = {"domain": [LEARNING_RATE_AXIS_FRACTION + 0.09, 1]} | AXES[measure]
    if all_entries:
        y |= _compute_error_ticks(all_entries, error_floor) if measure == "Error" else {}
        learning_rate_ticks = _compute_learning_rate_tick(max(point.rate for point in all_entries))
    else:
        learning_rate_ticks = {"visible": False}
        x["range"], y["domain"] = [0, max(epochs, 1)], [0, 1]
        y["range"] = [-2, 0] if measure == "Error" else [0, 1]  # A log axis takes exponents.
    return build_chart_data(
        traces,
        ("Epoch", "Error (log)" if measure == "Error" else measure),
        height=height,
        x=x,
        y=y,
        subject=f"{subject} {measure}",
        more={
            "yaxis2": LEARNING_RATE_AXIS | learning_rate_ticks,
            "annotations": [LEARNING_RATE_LABEL] if all_entries else [],
            "showlegend": True,  # Its line also keeps an empty plot clear of the buttons.
            "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        },
    )


def _compute_error_ticks(points: Sequence[HistoryEntry], error_floor: float) -> Trace:
    """Return the axis tick settings for the range of the error rates in `points`."""
    errors = [_compute_y_value(score, "Error", error_floor) for score in _collect_metrics(points)]
    if max(errors) < MIN_ERROR_RATIO * min(errors):
        return {"tickvals": None, "nticks": 4}
    return {"tickvals": ERROR_TICKS[::3] if min(errors) < SPARSE_TICKS_MAX_ERROR else ERROR_TICKS}


def _compute_learning_rate_tick(peak: float) -> Trace:
    """Return the settings for the learning rate axis, which has a single tick at `peak`."""
    return {"tickvals": [peak], "tickformat": ".1~e" if 0 < peak < 0.001 else ".2~r"}


def _create_run_traces(
    points: Sequence[HistoryEntry], measure: str, name: str, colour: int | None, floor: float
) -> list[Trace]:
    """Create one run's training, validation and learning rate traces.

    If `colour` is None, the run is the only one on its chart, and the legend names its
    splits.
    """
    is_only_run, has_validation = colour is None, any(point.validation for point in points)
    traces = []
    for split, title, dash, split_colour in SPLIT_STYLES:
        scored = [(point.epoch, score) for point in points if (score := getattr(point, split))]
        trace = create_line_trace(
            (epoch for epoch, _ in scored),
            (_compute_y_value(score, measure, floor) for _, score in scored),
            title if is_only_run else name,
            colour=split_colour if is_only_run else colour,
            line={"dash": dash, "width": 2 if split == "train" else 3},
            mode="lines" if is_only_run and len(scored) > 1 else "lines+markers",
            marker={"symbol": colour or 0, "size": 8, "maxdisplayed": 5},  # For colour blindness.
            showlegend=is_only_run or (split == "validation") == has_validation,
            legendgroup=title if is_only_run else str(colour),
            customdata=[_format_metric(score, measure) for _, score in scored],
            hovertemplate=f"{title}: %{{customdata}} at epoch %{{x:.2f}}<extra></extra>",
        )
        traces.append(trace)
    rates = create_line_trace((point.epoch for point in points), (point.rate for point in points))
    style = {"colour": "primary", "fill": "tozeroy"} if is_only_run else {"colour": colour}
    return [*traces, rates | style | {"yaxis": "y2", "line": {"width": 1.5}, "hoverinfo": "y"}]


def _format_metric(score: Metrics, measure: str) -> str:
    """Format the loss, accuracy or error of `score` for a hover label."""
    if measure == "Loss":
        return f"{score.loss:.3g}"
    return f"{score.accuracy if measure == 'Accuracy' else 1 - score.accuracy:.2%}"


def _compute_error_floor(points: Iterable[HistoryEntry]) -> float:
    """Return the y value for zero error, below all other errors. A log scale has no zero."""
    return min((max(1 - x.accuracy, 1 / x.count) for x in _collect_metrics(points)), default=1) / 2


def _collect_metrics(points: Iterable[HistoryEntry]) -> list[Metrics]:
    """Return all training and validation metrics in `points`."""
    return [score for point in points for score in (point.train, point.validation) if score]


def _compute_y_value(score: Metrics, measure: str, floor: float) -> float:
    """Return the metric `measure` of `score`, with an error rate clamped to at least `floor`."""
    if measure == "Error":
        return max(1 - score.accuracy, floor)
    return score.loss if measure == "Loss" else score.accuracy
