"""The Draw page's controls for the models and preprocessing."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import streamlit as st

from core.data.dataset import MAX_SIDE
from core.models.metadata import ModelMetadata
from core.models.model import PRETRAINED, Model
from core.models.pretrained import HUB_MODELS
from core.models.provenance import has_digit_classes
from core.training.sweep_results import SweepRecord, get_validation_accuracy

from ...components.downloads import ensure_resource_downloaded
from ...components.model_picker import render_model_picker
from ...session import lesson, visitor
from ...session.embedding import is_embedded
from ...session.text import escape_markdown
from .state import DrawState

PEN_SOURCES, IMAGE_SOURCES, DATASET = ["One digit", "Numbers"], ["Photo", "Camera"], "Dataset"


class RecognitionSettings(NamedTuple):
    models: list[Model]  # The main model, and optionally a second for comparison.
    prepare: bool


def list_sources(metadata: ModelMetadata | None = None) -> list[str]:
    """Return a model's input sources, with its default first. None is the selected model."""
    metadata = metadata or _find_selected_metadata()
    if not (_is_photo_model(metadata) if metadata else is_photo_model_selected()):
        return [*PEN_SOURCES, *IMAGE_SOURCES, DATASET]
    # A small colour model may have learned from drawings.
    accepts_pen = metadata is not None and max(metadata.input_shape) <= MAX_SIDE
    return [DATASET, *IMAGE_SOURCES, *PEN_SOURCES[:accepts_pen]]


def render_settings() -> RecognitionSettings | None:
    """Render the model pickers and the input options. Return None if the model is unavailable."""
    metadata_by_id, store = visitor.list_models(), visitor.get_store()
    is_photo_model = is_photo_model_selected()
    default_run = (
        None
        if lesson.get_current_step() or is_photo_model or is_embedded()
        else find_default_run(metadata_by_id, store.runs.list_sweeps().values())
    )
    render_picker = partial(
        render_model_picker,
        state_type=DrawState,
        metadata_by_id=metadata_by_id,
        include_hub_models=True,
    )
    compare_key = "compare-photos" if is_photo_model else f"compare-{default_run}"
    with st.container(key="readers", horizontal=True, wrap=False, gap="xsmall"):
        metadata = metadata_by_id.get(DrawState.get().model_id or PRETRAINED[0])
        main_run = render_picker(
            "Model",
            "reader",
            field_name="model_id",
            default_id=PRETRAINED[0],
            help=_describe_training_data(metadata) if metadata else None,
        )
        runs = [main_run]
        if st.session_state.setdefault(compare_key, bool(default_run)):
            if DrawState.get().second_model_id == runs[0]:
                DrawState.update(second_model_id=None)
            defaults = [default_run or "mlp-128-64", PRETRAINED[0]]
            defaults = [*HUB_MODELS] if is_photo_model else defaults
            second_run = render_picker(
                "Beside it",
                "second-reader",
                field_name="second_model_id",
                default_id=next(run for run in defaults if run != runs[0]),
                excluded_id=runs[0],
            )
            runs.append(second_run)
    if not is_embedded():
        with st.container(horizontal=True):
            st.toggle("Compare", key=compare_key, persist_state="session")
            if not is_photo_model:
                help_text = "Crops, scales and centres your ink. Otherwise it is only shrunk."
                st.toggle("Preprocess", help=help_text, **DrawState.bind("prepare"))
    if not ensure_resource_downloaded(runs[0], fallback_note="The other models work without it."):
        return None
    runs[1:] = filter(ensure_resource_downloaded, runs[1:])
    models = [store.runs.load_run(run) for run in runs]
    if credit_lines := dict.fromkeys(model.credit for model in models if model.credit):
        st.caption(escape_markdown(" ".join(credit_lines)))
    return RecognitionSettings(models, prepare=is_photo_model or DrawState.get().prepare)


def is_digit_model_selected() -> bool:
    """Return whether the selected model classifies the digits 0 to 9, like the default model."""
    metadata = _find_selected_metadata()
    return has_digit_classes(metadata) if metadata else DrawState.get().model_id not in HUB_MODELS


def is_photo_model_selected() -> bool:
    """Return whether the selected model classifies whole colour images."""
    if metadata := _find_selected_metadata():
        return _is_photo_model(metadata)
    return DrawState.get().model_id in HUB_MODELS


def find_default_run(
    metadata_by_id: dict[str, ModelMetadata], sweeps: Iterable[SweepRecord]
) -> str | None:
    """Return the visitor's newest run that reads handwritten digits and has not diverged.

    If that run belongs to a sweep, return the sweep's best run on validation instead.
    """
    candidates = {
        run: metadata
        for run, metadata in metadata_by_id.items()
        if run not in PRETRAINED
        and metadata.last_phase.outcome != "diverged"
        and has_digit_classes(metadata)
    }
    newest_run = next(iter(candidates), None)
    for record in sweeps:
        if newest_run in record.runs:
            return max(
                record.list_results(candidates),
                key=lambda result: get_validation_accuracy(result.card),
            ).run
    return newest_run


def _is_photo_model(metadata: ModelMetadata) -> bool:
    return metadata.preparation != "digit" and metadata.input_shape[2] == 3


def _find_selected_metadata() -> ModelMetadata | None:
    """Return the selected model's metadata.

    Return None for the default model, a missing one, or one that needs a download.
    """
    run = DrawState.get().model_id
    return visitor.list_models().get(run) if run else None


def _describe_training_data(metadata: ModelMetadata) -> str:
    """Return a sentence that names the model's training datasets and any label smoothing."""
    if metadata.last_phase.is_imported:  # Its credit says where it comes from.
        return f"It knows {len(metadata.classes):,} classes."
    names = list(dict.fromkeys(phase.data for phase in metadata.stages))
    if names[-1].startswith(f"{names[0]} and "):  # The mix's name includes the first dataset.
        del names[0]
    sources = " and then ".join(names)
    smoothing = metadata.last_phase.recipe.label_smoothing
    max_target = 1 - smoothing + smoothing / len(metadata.classes)
    smoothing_note = (
        f", and taught to aim at {max_target:.0%} rather than certainty" if smoothing else ""
    )
    return f"Trained on {escape_markdown(sources)}{smoothing_note}."
