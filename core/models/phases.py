"""Describing each training phase of a model: its base, dataset, epochs and learning rates."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ..data import mnist
from .metadata import ModelMetadata, TrainingPhase
from .pretrained import HUB_MODELS

RANDOM_WEIGHTS = "random weights"
UNKNOWN = "unknown"  # A setting of an imported model's training.


def get_dataset_key(phase: TrainingPhase) -> str:
    """Return a key that is equal for phases on the same dataset, whatever its name.

    Format 1 has no fingerprint, so there the name and the image count identify the dataset.
    """
    if phase.data == mnist.NAME:
        return mnist.NAME
    return phase.fingerprint or f"{phase.train_images} images of {phase.data}"


def label_datasets(cards: Iterable[ModelMetadata]) -> dict[str, str]:
    """Map the dataset key of each phase to its name, with a suffix if two datasets share it."""
    phases = {get_dataset_key(phase): phase for card in cards for phase in card.stages}
    name_counts = Counter(phase.data for phase in phases.values())
    labels = {}
    for key, phase in phases.items():
        suffix = f"#{key[:6]}" if phase.fingerprint else f"{phase.train_images:,} images"
        labels[key] = phase.data + (f" ({suffix})" if name_counts[phase.data] > 1 else "")
    return labels


def find_base(
    card: ModelMetadata, phase_index: int, known_cards: Mapping[str, ModelMetadata]
) -> str | None:
    """Return the key in `known_cards` of the model that phase `phase_index` started from.

    Of several copies of that model, return the last in `known_cards`. A network that is downloaded
    on demand is found by its name.
    """
    earlier_phases = card.stages[:phase_index]
    runs = reversed(list(known_cards))
    name = card.stages[phase_index].base_name
    is_hub_model = name in HUB_MODELS and earlier_phases[-1].credit == HUB_MODELS[name].credit
    matches = (run for run in runs if known_cards[run].stages == earlier_phases)
    return name if is_hub_model else next(matches, None)


def describe_base(
    card: ModelMetadata, phase_index: int, known_cards: Mapping[str, ModelMetadata]
) -> str:
    """Return the name of the base model of phase `phase_index`.

    For a model in `known_cards`, return its current name.
    """
    if phase_index == 0:
        return "imported weights" if card.stages[0].is_imported else RANDOM_WEIGHTS
    if run := find_base(card, phase_index, known_cards):
        return known_cards[run].name if run in known_cards else run
    if base_name := card.stages[phase_index].base_name:
        return f"{base_name} (not stored here)"
    return f"phase {phase_index}"  # Formats 1 and 2 do not record the name.


def describe_epochs(phase: TrainingPhase) -> str:
    """Format the epoch count of `phase`, plus the planned count and reason if it stopped early."""
    epochs = format_epoch(phase.epochs)
    remarks = [] if phase.outcome == "finished" else [phase.outcome.replace("_", " ")]
    if phase.best_epoch:
        remarks.append(f"early stopping kept epoch {phase.best_epoch}")
    return f"{epochs} of {phase.recipe.epochs} ({', '.join(remarks)})" if remarks else epochs


def describe_learning_rate(phase: TrainingPhase, start_epoch: float) -> str:
    """Format the initial learning rate of `phase` and each later change.

    `start_epoch` is the total epoch count of the earlier phases.
    """
    changes = (f"{r} at epoch {format_epoch(start_epoch + e)}" for e, r in phase.rate_changes)
    return " → ".join([str(phase.recipe.rate), *changes])


def format_epoch(epoch: float) -> str:
    return f"{epoch:.2g}" if epoch < 0.1 else f"{round(epoch, 2):g}"
