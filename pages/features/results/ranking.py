"""The table of runs, ranked on validation. Only runs on the same data are ranked together."""

from collections import defaultdict
from collections.abc import Callable
from html import escape

import streamlit as st

from core.models.metadata import ModelMetadata
from core.models.model import PRETRAINED
from core.models.phases import describe_base, format_epoch, get_dataset_key, label_datasets
from core.training.sweep_results import get_validation_accuracy

from ...components.scores import OUTCOMES
from ...session import visitor
from ...session.inline_components import mount_inline_component
from ...session.text import format_duration


def render_ranking(
    metadata_by_id: dict[str, ModelMetadata],
    selected_ids: list[str],
    on_select: Callable[[list[str]], None],
    sweep_sizes: dict[str, int],
) -> None:
    """Render the runs by validation accuracy. A row selects a run, and its checkbox compares it."""
    known_models, groups = visitor.list_models(), defaultdict(list)
    dataset_labels = label_datasets(known_models.values())
    for run, metadata in metadata_by_id.items():
        owner = "Pretrained" if run in PRETRAINED else "Yours"
        groups[owner, get_dataset_key(metadata.last_phase)].append(run)
    body = ""
    for (owner, dataset_key), runs in groups.items():
        title = f"{owner}, on {dataset_labels[dataset_key]}"
        body += f'<tr><th colspan="2">{escape(title)}</th><th>Validation</th></tr>'
        for run in sorted(runs, key=lambda run: -get_validation_accuracy(metadata_by_id[run])):
            metadata = metadata_by_id[run]
            details = [f"{metadata.parameters:,} parameters", format_duration(metadata.seconds)]
            if run in sweep_sizes:
                details = [f"The best of a sweep of {sweep_sizes[run]}"]
            elif metadata.last_phase.is_imported:
                details[1] = "Imported"
            elif run not in PRETRAINED:
                details += _describe_training(metadata, known_models)
            body += _format_row(run, metadata, run in selected_ids, details)
    st.html(f'<div class="ranking"><table>{body}</table></div>')
    with st.container(key="ranking-clicks"):
        mount_inline_component(
            "features/results/ranking", selected_ids, "ranking", picked=on_select
        )


def _describe_training(
    metadata: ModelMetadata, known_models: dict[str, ModelMetadata]
) -> list[str]:
    """Return text labels for the run's base model, if it has several phases, and its outcome."""
    outcome = OUTCOMES[metadata.last_phase.outcome].split()[0]
    if metadata.last_phase.outcome != "finished":
        outcome += f" at epoch {format_epoch(metadata.epochs)}"
    if best_epoch := metadata.last_phase.best_epoch:
        outcome += f", keeping epoch {best_epoch}"
    if len(metadata.stages) == 1:
        return [outcome]
    return [f"From {describe_base(metadata, len(metadata.stages) - 1, known_models)}", outcome]


def _format_row(
    run: str, metadata: ModelMetadata, is_selected: bool, detail_texts: list[str]
) -> str:
    """Return the HTML table row of `run`."""
    name, phase, details = metadata.name, metadata.last_phase, escape(" · ".join(detail_texts))
    score = (
        f"{phase.validation.accuracy:.2%}"
        if phase.validation
        else "<small>no validation set</small>"
    )
    return (
        f'<tr data-run="{run}" class="{"chosen" if is_selected else ""}">'
        f'<td class="tick"><button role="checkbox" aria-checked="{str(is_selected).lower()}"'
        f' title="Compare" aria-label="Compare {escape(name)}"></button></td>'
        f"<td><button><b>{escape(name)}</b></button> <small>{details}</small></td>"
        f"<td>{score}</td></tr>"
    )
