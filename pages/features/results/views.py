"""The Results page's panels."""

from contextlib import suppress
from functools import partial

import streamlit as st

from core.common.errors import LabError
from core.common.limits import limits
from core.images.display import render_weight_images
from core.models.imports.samples import predict_samples
from core.models.memory import estimate_analysis_bytes
from core.models.metadata import ModelMetadata
from core.models.model import PRETRAINED
from core.models.tables import (
    describe_settings,
    find_differing_settings,
    list_layer_rows,
    list_phases,
)
from core.nn.layer import format_shape

from ...components import links, scores
from ...components.charts import render_learning_curves
from ...components.controls import render_lazy_tabs
from ...components.figure_export import register_architecture
from ...components.figures import render_gallery, render_table
from ...session import visitor
from ...session.embedding import is_embedded
from ...session.tasks import run_task
from ...session.text import escape_markdown
from ..draw.state import DrawState
from ..train.state import TrainState
from . import error_analysis, model_upload, predict, robustness

MAX_PHASE_TABLE_REMS = 9
LAYER_TABLE_REMS = 16


def _format_chart_height(reserved_rems: float) -> str:
    """Return a CSS expression for the viewport height minus `reserved_rems`."""
    return f"max(19rem, min(var(--screen) - {reserved_rems}rem, 90vw))"


def render_run_tabs(run: str, metadata: ModelMetadata) -> None:
    """Render the analysis tabs for one run."""
    is_imported = metadata.last_phase.is_imported
    panels = {
        "Learning": _render_import_summary if is_imported else _render_learning_tab,
        "Confusion": error_analysis.render_confusion_matrix,
        "Mistakes": error_analysis.render_misclassifications,
        "Filters": _render_filters,
        "Shift and turn": lambda run, metadata: robustness.render_panel({run: metadata}),
        "Predict": lambda run, _: predict.render_panel(run),
    }
    render_lazy_tabs(
        "look", {name: partial(panel, run, metadata) for name, panel in panels.items()}
    )
    register_architecture(metadata.name, metadata.last_phase.recipe.layers, metadata.input_shape)


def render_comparison_tabs(metadata_by_id: dict[str, ModelMetadata]) -> None:
    """Render the tabs that compare several runs."""
    panels = {
        "Curves and settings": _render_curve_comparison,
        "Shift and turn": robustness.render_panel,
    }
    render_lazy_tabs(
        "compare", {name: partial(panel, metadata_by_id) for name, panel in panels.items()}
    )


def _render_learning_tab(run: str, metadata: ModelMetadata) -> None:
    """Render a run's metrics, training phases, learning curves and settings."""
    scores.render_summary_metrics(metadata)
    known_models = visitor.list_models()
    with st.empty():
        if phase_rows := list_phases(metadata, known_models):
            render_table(phase_rows, MAX_PHASE_TABLE_REMS)
    table_rems = min(2 * len(phase_rows) + 2, MAX_PHASE_TABLE_REMS) if phase_rows else 0
    render_learning_curves(
        "run",
        {"": metadata.curve},
        run,
        height=_format_chart_height(13 + table_rems),
        title=f"Learning curves of {metadata.name}",
    )
    if is_embedded():
        return
    scores.render_run_diagnostics(metadata)
    with (
        st.expander(f"How {escape_markdown(metadata.name)} was trained"),
        st.container(key="run-settings"),
    ):
        values = describe_settings(metadata, known_models)
        render_table([{"Setting": name, "Value": value} for name, value in values.items()])
    if not (limits.shared or run in PRETRAINED or visitor.get_scheduler().list_statuses()):
        with suppress(LabError):  # The Confusion tab reports a missing dataset.
            error_analysis.start_predictions(run)  # Precompute it while the cores are idle.


def _render_import_summary(run: str, metadata: ModelMetadata) -> None:
    """Render an imported model's origin, sample predictions and layers, in place of its curves."""
    model = visitor.get_store().runs.load_run(run)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{escape_markdown(metadata.name)}** was trained elsewhere, so it has no learning "
            f"curves. It takes {format_shape(metadata.input_shape)}, and has "
            f"{len(metadata.classes):,} classes.",
            width="stretch",
        )
        train_state = TrainState.get().replace(base_model_id=run, head=None, tab="Data")
        links.render_link("Fine-tune →", train_state.replace(is_transfer=False).to_url())
        links.render_link("Draw →", DrawState(model_id=run).to_url())
    st.caption(escape_markdown(model.credit))
    function, memory_bytes = partial(predict_samples, model), estimate_analysis_bytes(model)
    samples = run_task("samples", run, function, "Predicting a few images", memory_bytes)
    model_upload.render_sample_predictions(samples)
    rows = [
        {"Layer": str(x["layer"]), "Output": str(x["output"]), "Parameters": f"{x['parameters']:,}"}
        for x in list_layer_rows(model.network.plans)
    ]
    render_table(rows, LAYER_TABLE_REMS)


def _render_curve_comparison(metadata_by_id: dict[str, ModelMetadata]) -> None:
    """Render several runs' learning curves on one chart, and the settings that differ."""
    lines = {metadata.name: metadata.curve for metadata in metadata_by_id.values()}
    render_learning_curves(
        "overlay", lines, str(list(metadata_by_id)), height=_format_chart_height(13)
    )
    st.caption("Dotted lines are training, and solid ones are validation. Drag to zoom in.")
    if is_embedded():
        return
    rows = [
        {"What differs": setting} | dict(zip(lines, values, strict=True))
        for setting, values in find_differing_settings(
            list(metadata_by_id.values()), visitor.list_models()
        ).items()
    ]
    with st.container(key="run-settings"):
        render_table(
            rows or [{"What differs": "Nothing: these have the same settings."}],
            title="The settings that differ",
        )


def _render_filters(run: str, metadata: ModelMetadata) -> None:
    """Render the first layer's weights as images."""
    images = render_weight_images(visitor.get_store().runs.load_run(run).network, 48)
    if metadata.input_shape[2] == 3:
        legend = "the colours that it shows. Grey is a weight of zero."
    elif metadata.preparation == "digit":
        legend = "ink on its orange cells, and none on its blue ones."
    else:
        legend = "light pixels on its orange cells, and dark ones on its blue cells."
    st.caption(
        "The first layer's weights, one image for each filter or neuron. "
        f"Each responds most to {legend}"
    )
    size = 8.5 if len(images) <= 24 else 5.5
    render_gallery(
        ((image, str(n)) for n, image in enumerate(images, start=1)),
        size,
        f"First-layer weights of {metadata.name}",
        f"Each responds most to {legend}",
    )
