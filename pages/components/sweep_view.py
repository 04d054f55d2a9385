"""A sweep's results so far, as Train and Results both show them."""

import re
from collections.abc import Mapping, Sequence

import streamlit as st

from core.teaching.course.page_values import ExperimentValues
from core.teaching.experiments import EXPERIMENTS
from core.training.sweep import (
    SettingValue,
    Sweep,
    describe_settings,
    format_setting_value,
    to_standard_name,
)
from core.training.sweep_results import (
    METRICS,
    CombinationResult,
    SweepRecord,
    SweepResult,
    compute_axis_positions,
    format_results_csv,
    group_by_combination,
    is_logarithmic,
)

from ..session import lesson
from ..session.text import make_file_name
from .charts import Trace, escape_label, render_chart, render_learning_curves
from .controls import render_segmented_control
from .figure_export import register_figure
from .figures import render_table
from .files import render_download_button

type Cells = Mapping[tuple[SettingValue, ...], CombinationResult]
FORMATS = {"accuracy": ".2%", "loss": ".3g", "time": ".1f"}
MAX_CURVES = 6
HEIGHT = "clamp(17rem, var(--screen) - 23rem, 36rem)"  # The table stays in sight below.
# Zoomed in any further, a difference that is only luck would look large to a beginner.
EXPERIMENTS_SCALE = {"autorangeoptions": {"include": [0.9, 1]}}


def format_setting_label(name: str) -> str:
    """Convert a setting's name, such as "layer1.size", to its label, "Layer 1 kernel size"."""
    label = re.sub(r"layer(\d+)\.", r"layer \1 ", to_standard_name(name))
    return label.replace("_", " ").capitalize()


def render_results(record: SweepRecord, results: Sequence[SweepResult], key: str) -> None:
    """Render the plot and the table of a sweep's results so far."""
    sweep = record.sweep
    measure = render_segmented_control(
        "Compare by", list(METRICS), "measure", label_visibility="collapsed"
    )
    all_cells, number_format = group_by_combination(results, measure), FORMATS[measure.split()[-1]]
    scored_cells = {values: cell for values, cell in all_cells.items() if cell.scores}
    title = f"{measure}, seconds" if measure.endswith("time") else measure
    render_plot = _render_line_plot if len(sweep.vary) == 1 else _render_heatmap
    render_plot(key, sweep, scored_cells, title, number_format)
    settings = " and ".join(format_setting_label(name).lower() for name in sweep.vary)
    register_figure(key, f"{measure} by {settings}")
    with st.container():
        if len(scored_cells) < len(all_cells):
            st.info(
                "A run with no validation images is plotted only under Training accuracy or time."
            )
        if record.count_finished_runs(results) == len(record.runs):
            for name, experiment in EXPERIMENTS.items():
                if experiment.sweep == sweep:
                    lesson.report_values(ExperimentValues(name))
                    st.success(experiment.takeaway, icon=":material/science:")
        if all_cells:
            render_table(_build_rows(sweep, all_cells, title, number_format), title="Sweep results")


def render_sweep_curves(record: SweepRecord, results: Sequence[SweepResult], key: str) -> None:
    """Render the curves of each combination's first seed, for up to MAX_CURVES combinations."""
    first_histories = {
        describe_settings(result.values): list(result.card.last_phase.curve)
        for result in reversed(results)
    }
    if first_histories and len(record.sweep.combinations) <= MAX_CURVES:
        render_learning_curves(key, dict(reversed(first_histories.items())), record.name)
        st.caption("One seed of each. Dotted lines are training, and solid ones are validation.")


def render_csv_download(record: SweepRecord, results: Sequence[SweepResult]) -> None:
    """Render the button that downloads `results` as CSV."""
    name = make_file_name(record.name, ".csv")
    render_download_button(
        "Download CSV", lambda: format_results_csv(results), name, "download-sweep"
    )


def _render_line_plot(
    key: str, sweep: Sweep, scored_cells: Cells, title: str, number_format: str
) -> None:
    """Plot the mean, range and per-seed scores against the one varied setting."""
    ((name, values),) = sweep.vary.items()
    # The axis is laid out for all values from the start, so it is fixed as results arrive.
    positions = compute_axis_positions(values)
    is_numeric = not any(isinstance(value, str) for value in values)
    cells_by_position = {positions[x]: scored_cells[x,] for x in positions if (x,) in scored_cells}
    means: Trace = {
        "x": list(cells_by_position),
        "y": [cell.mean for cell in cells_by_position.values()],
        "error_y": {
            "array": [max(cell.scores) - cell.mean for cell in cells_by_position.values()],
            "arrayminus": [cell.mean - min(cell.scores) for cell in cells_by_position.values()],
            "color": "rgba(128,128,150,0.8)",
        },
        "mode": "lines+markers" if is_numeric else "markers",
        "marker": {"size": 13},
        "name": "Mean and range",
        "hovertemplate": f"%{{y:{number_format}}}<extra></extra>",
    }
    seeds = means | {
        "x": [x for x, cell in cells_by_position.items() for _ in cell.scores],
        "y": [score for cell in cells_by_position.values() for score in cell.scores],
        "error_y": None,
        "mode": "markers",
        "marker": {"size": 7, "symbol": "diamond"},
        "colour": 1,
        "name": "One seed",
    }
    low, high = min(positions.values()), max(positions.values())
    margin = (high - low) / (len(positions) + 4) or 1
    x = _create_ticks(positions) | {"range": [low - margin, high + margin]}
    axis = format_setting_label(name) + (", on a log scale" if is_logarithmic(values) else "")
    y: Trace = {"tickformat": ".2~%"} if number_format.endswith("%") else {"rangemode": "tozero"}
    if number_format.endswith("%") and any(
        experiment.sweep == sweep for experiment in EXPERIMENTS.values()
    ):
        y |= EXPERIMENTS_SCALE
    if not cells_by_position:
        y["range"] = [0, 1]  # An empty axis would run from -100% to 400%.
    render_chart(
        key, [means, seeds], (axis, title), height=HEIGHT, x=x, y=y, subject=f"{sweep.vary}{title}"
    )


def _render_heatmap(
    key: str, sweep: Sweep, scored_cells: Cells, title: str, number_format: str
) -> None:
    """Plot the mean score for each combination of the two varied settings."""
    (x_setting, columns), (y_setting, rows) = sweep.vary.items()
    grid = [[scored_cells.get((column, row)) for column in columns] for row in rows]
    heatmap = {
        "type": "heatmap",
        "z": [[cell and cell.mean for cell in row] for row in grid],
        "text": [
            [_format_cell(cell, number_format) if cell else "" for cell in row] for row in grid
        ],
        "texttemplate": "%{text}",
        "hovertemplate": f"{title}: %{{text}}<extra></extra>",
        "showscale": False,
        "xgap": 3,
        "ygap": 3,
    }
    x, y = (
        _create_ticks({value: n for n, value in enumerate(values)})
        | {"range": [-0.5, len(values) - 0.5], "showgrid": False, "fixedrange": True}
        for values in (columns, rows)
    )
    titles = format_setting_label(x_setting), format_setting_label(y_setting)
    render_chart(key, [heatmap], titles, height=HEIGHT, x=x, y=y, subject=str(sweep.vary))


def _format_cell(cell: CombinationResult, number_format: str) -> str:
    return format(cell.mean, number_format) + ("<br>diverged" if cell.diverged_count else "")


def _create_ticks(positions: Mapping[SettingValue, float]) -> Trace:
    """Return Plotly's tick settings for values at the given axis `positions`."""
    texts = [escape_label(format_setting_value(value)) for value in positions]
    return {"tickvals": list(positions.values()), "ticktext": texts, "zeroline": False}


def _build_rows(sweep: Sweep, all_cells: Cells, title: str, style: str) -> list[dict[str, str]]:
    """Return a row for each combination that has a run, with or without a score."""
    rows = []
    for values in filter(all_cells.__contains__, sweep.combinations):
        cell = all_cells[values]
        row = {
            format_setting_label(name): format_setting_value(x)
            for name, x in zip(sweep.vary, values, strict=True)
        }
        if "train_size" in sweep.vary:  # A large training set takes images from validation.
            phase = cell.phases[0]
            validation_count = phase.validation.count if phase.validation else 0
            row["Training / validation images"] = f"{phase.train_images:,} / {validation_count:,}"
        row[title] = format(cell.mean, style) if cell.scores else "–"
        has_range = len(cell.scores) > 1
        row["Range"] = (
            f"{min(cell.scores):{style}} to {max(cell.scores):{style}}" if has_range else "–"
        )
        diverged_note = f", {cell.diverged_count} diverged" if cell.diverged_count else ""
        row["Seeds"] = f"{len(cell.phases)}{diverged_note}"
        rows.append(row)
    return rows
