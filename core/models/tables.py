"""Tabular views of models: their history, their layers, and their settings side by side."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..nn.layer import Layer, format_shape
from ..nn.residual import BRANCHES, Residual
from ..nn.stack import LayerPlan
from . import phases
from .metadata import ModelMetadata

if TYPE_CHECKING:
    import pandas as pd

type Row = dict[str, object]

METRIC_COLUMNS = {
    f"{split}_{metric}": (split, metric)
    for split in ("train", "validation")
    for metric in ("loss", "accuracy")
}
KNOWN_IMPORT_SETTINGS = {"started_from", "data", "layers"}


def to_data_frame(rows: Sequence[Row]) -> pd.DataFrame:
    import pandas as pd  # It is slow to import, and a worker never needs it.

    return pd.DataFrame(rows)


def list_history_rows(card: ModelMetadata) -> list[Row]:
    """Return a row for each history entry, with its epoch, learning rate and metrics."""
    return [
        {"epoch": entry.epoch, "rate": entry.rate}
        | {
            column: getattr(getattr(entry, split), metric, None)
            for column, (split, metric) in METRIC_COLUMNS.items()
        }
        for entry in card.curve
    ]


def list_layer_rows(plans: Sequence[LayerPlan], prefix: str = "") -> list[Row]:
    """Return a row for each layer, with its output shape, costs and receptive field.

    A residual block's layers come before the row of its addition, so each column sums to the total.
    """
    rows: list[Row] = []
    for plan in plans:
        for name, branch in zip(BRANCHES, plan.branches, strict=False):
            rows += list_layer_rows(branch, f"{prefix}{plan.layer} {name}: ")
        rows.append(
            {
                "layer": f"{prefix}{plan.layer}{' sum' if plan.branches else ''}",
                "output": format_shape(plan.output_shape),
                "parameters": 0 if plan.branches else plan.parameter_count,
                "multiplications": 0 if plan.branches else plan.mac_count,
                "receptive_field": format_shape(plan.receptive_field),
            }
        )
    return rows


def summarise_training(card: ModelMetadata) -> dict[str, object]:
    """Return the last phase's results, under the keys that the command line prints."""
    phase = card.last_phase
    scores: dict[str, object] = {
        "parameters": card.parameters,
        "train_images": phase.train_images,
        "train_seconds": round(phase.train_seconds, 3),
        "images_per_second": round(phase.images_per_second),
        "validation_accuracy": phase.validation and phase.validation.accuracy,
        "test_accuracy": phase.test and phase.test.accuracy,
        "outcome": phase.outcome,
    }
    if phase.best_epoch:
        scores |= {"epochs_run": round(phase.curve[-1].epoch, 2), "best_epoch": phase.best_epoch}
    if test := phase.unbalanced_test:
        scores |= {"majority_baseline": test.majority_baseline, "test_recall": test.recall}
    if len(card.stages) > 1:
        scores["head"] = phase.head
        scores["test_accuracy_before"] = phase.test_before and phase.test_before.accuracy
        scores["original_test_accuracy"] = [s.accuracy for s in phase.original_test or ()] or None
    return scores


def format_history_csv(card: ModelMetadata) -> str:
    """Format the history as CSV. It has only numbers, so no cell needs formula escaping."""
    file, rows = io.StringIO(), list_history_rows(card)
    writer = csv.DictWriter(file, ["epoch", "rate", *METRIC_COLUMNS])
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def describe_settings(
    card: ModelMetadata, known_cards: Mapping[str, ModelMetadata]
) -> dict[str, str]:
    """Return the effective value of each setting in `card`, per phase where the phases differ.

    `known_cards` is the metadata of the available models. It is used to name the base model and
    to distinguish datasets that have the same name.
    """
    by_phase = _describe_phases(card, known_cards)
    merged = {}
    for name in by_phase[0]:
        values = [phase[name] for phase in by_phase]
        is_constant = name != "epochs" and len(set(values)) == 1
        merged[name] = values[0] if is_constant else ", then ".join(values)
    if len(by_phase) > 1:
        merged["epochs"] = f"{phases.format_epoch(card.epochs)} in all: {merged['epochs']}"
    return merged | {"started from": by_phase[-1]["started from"]}


def find_differing_settings(
    cards: Sequence[ModelMetadata], known_cards: Mapping[str, ModelMetadata]
) -> dict[str, list[str]]:
    """Return each setting that is not the same in all `cards`, with every card's value.

    `known_cards` is as for `describe_settings`, and includes `cards`.
    """
    columns = [describe_settings(card, known_cards) for card in cards]
    rows = {name: [column[name] for column in columns] for name in columns[0]}
    return {name: values for name, values in rows.items() if len(set(values)) > 1}


def list_phases(
    card: ModelMetadata, known_cards: Mapping[str, ModelMetadata]
) -> list[dict[str, str]]:
    """Return a row for each phase of `card`, or no rows for one phase that matches its recipe."""
    phase = card.last_phase
    is_as_planned = phase.outcome == "finished" and not (phase.rate_changes or phase.best_epoch)
    if len(card.stages) == 1 and is_as_planned:
        return []
    return [
        {
            "Phase": str(index + 1),
            "Started from": values["started from"],
            "Dataset": values["data"],
            "Epochs": values["epochs"],
            "Learning rate": values["rate"],
            "Validation": f"{score.accuracy:.2%}"
            if (score := card.stages[index].validation)
            else "–",
        }
        for index, values in enumerate(_describe_phases(card, known_cards))
    ]


def _describe_phases(
    card: ModelMetadata, known_cards: Mapping[str, ModelMetadata]
) -> list[dict[str, str]]:
    """Return each phase's recipe as text, with actual values replacing the planned ones."""
    dataset_labels = phases.label_datasets([card, *known_cards.values()])
    described, start_epoch = [], 0.0
    for index, phase in enumerate(card.stages):
        augmentation = (
            name if value is True else f"{name} {value:g}"
            for name, value in phase.recipe.augmentation
            if value
        )
        head = ", with a new head" if phase.head == "new" else ""
        values = {
            "started_from": phases.describe_base(card, index, known_cards) + head,
            "data": dataset_labels[phases.get_dataset_key(phase)],
            **phase.recipe.model_dump(),
            "layers": " → ".join(map(_describe_layer, phase.recipe.layers)),
            "augmentation": ", ".join(augmentation) or "none",
            "rate": phases.describe_learning_rate(phase, start_epoch),
            "epochs": phases.describe_epochs(phase),
            "sampling": phase.sampling,
            "train_size": f"{phase.train_images:,}",
            "validation_size": f"{phase.validation.count if phase.validation else 0:,}",
            "test_size": f"{phase.test.count if phase.test else 0:,}",
        }
        if phase.is_imported:
            values |= dict.fromkeys(values.keys() - KNOWN_IMPORT_SETTINGS, phases.UNKNOWN)
        described.append({name.replace("_", " "): str(value) for name, value in values.items()})
        start_epoch += phase.epochs
    return described


def _describe_layer(layer: Layer) -> str:
    """Return the name of `layer`, followed by its other non-default settings."""
    if isinstance(layer, Residual):
        main, skipped = (
            " → ".join(map(_describe_layer, x)) for x in (layer.layers, layer.shortcut)
        )
        return f"{layer} ({main}) + ({skipped or 'identity'})"
    overrides = layer.model_dump(
        exclude_defaults=True, exclude={"size", "filters", "units", "rate", "groups"}
    )
    return " ".join([str(layer), *(f"{name} {value}" for name, value in overrides.items())])
