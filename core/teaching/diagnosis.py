"""Diagnose a finished run in plain language, only where its metrics give evidence."""

import math
from typing import NamedTuple

from ..models.metadata import ClassMetrics, HistoryEntry, Metrics, ModelMetadata, TrainingPhase
from ..nn.dropout import Dropout
from ..nn.stack import infer_shapes, iter_layers, iter_plans
from ..recipes.augmentation import Augmentation
from ..recipes.recipe import Recipe

MIN_HISTORY_LENGTH = 6  # A shorter curve shows no trend.
MAX_DEAD_FRACTION = 0.5  # A few dead units are usual, and harmless.


class Finding(NamedTuple):
    title: str
    advice: str


def diagnose_run(metadata: ModelMetadata) -> list[Finding]:
    """Diagnose the training problems of the run in `metadata`, and return the findings.

    Findings never conflict on the learning rate, or suggest a technique that is already in use.
    """
    phase = metadata.last_phase
    if phase.outcome == "diverged":
        advice = (
            "The numbers blew up, so the run stopped and kept its last finite model. "
            f"The learning rate is probably too high: try {phase.last_learning_rate / 10:g}."
        )
        return [Finding("Diverged", advice)]
    if _has_symmetric_units(metadata):
        advice = (
            "Every weight started at zero, so all units of a layer compute the same output and get "
            "the same gradient. They stay copies of each other, whatever the learning rate, and a "
            "ReLU at zero passes no gradient at all. Random weights break that symmetry: set "
            "Initialisation to He."
        )
        return [Finding("Zero initialisation", advice)]
    if len(phase.curve) < MIN_HISTORY_LENGTH:
        return []
    findings = []
    train = _average_metrics([entry.train for entry in phase.curve[-3:]])
    chance_accuracy = 1 / len(metadata.classes)
    is_dead = phase.dead_share > MAX_DEAD_FRACTION
    # Units die, and the loss climbs, when steps overshoot.
    has_loss_risen = any(x.train.loss > 1.3 * phase.curve[0].train.loss for x in phase.curve)
    has_overshot = is_dead or has_loss_risen or phase.last_learning_rate >= 1
    if train.accuracy < chance_accuracy + 0.1 * (1 - chance_accuracy):
        advice = (
            f"It is right {train.accuracy:.0%} of the time, and guessing gives "
            f"{chance_accuracy:.0%}. "
            f"Try a learning rate ten times {'lower' if has_overshot else 'higher'}."
        )
        findings.append(Finding("Not learning", advice))
    elif (validation := phase.validation) and _is_overfitting(train, validation):
        advice = (
            f"It gets {train.accuracy:.1%} of its training images right, but only "
            f"{validation.accuracy:.1%} of new ones. Try {_suggest_regularisation(phase.recipe)}."
        )
        findings.append(Finding("Overfitting", advice))
    elif _is_history_improving(phase.curve):
        remedy = (
            "Train further." if has_overshot else "Train further, or try a higher learning rate."
        )
        findings.append(
            Finding("Still improving", f"The loss was still falling at the end. {remedy}")
        )
    if is_dead:
        advice = (
            f"In one layer, {phase.dead_share:.0%} of the ReLU units never fire, so they cannot "
            "learn. Try a lower learning rate, or make that layer a leaky ReLU."
        )
        findings.insert(0, Finding("Dead ReLUs", advice))
    return findings


def format_run_notes(metadata: ModelMetadata) -> list[str]:
    """Return the run's score notes and findings, as lines for a terminal."""
    findings = (f"{title}. {advice}" for title, advice in diagnose_run(metadata))
    return [*list_score_notes(metadata.last_phase), *findings]


def list_score_notes(phase: TrainingPhase) -> list[str]:
    """Return the phase's notes and, for unbalanced classes, the baseline and per-class recall."""
    if not (test := phase.unbalanced_test):
        return list(phase.notes)
    recalls = ", ".join(f"{x.name}: {format_recall(x)}" for x in test.classes if x.count)
    return [*phase.notes, f"{describe_majority_baseline(test)} Recall of {recalls}."]


def describe_majority_baseline(test: Metrics) -> str:
    majority = max(test.classes, key=lambda score: score.count)
    verdict = "" if test.accuracy > test.majority_baseline else ", and this model does no better"
    return (
        f"The classes are unbalanced: always predicting “{majority.name}” scores "
        f"{test.majority_baseline:.1%} on the test set (the majority baseline){verdict}."
    )


def format_recall(score: ClassMetrics) -> str:
    if score.recall is None:
        return "no test image"
    return f"{score.recall:.0%} ({score.correct_count:,} of {score.count:,})"


def compute_confidence_interval(metrics: Metrics) -> tuple[float, float]:
    """Return the 95% Wilson score interval of the accuracy."""
    z, p, n = 1.959964, metrics.accuracy, metrics.count
    centre, spread = p + z * z / (2 * n), z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    return max((centre - spread) / (1 + z * z / n), 0), min((centre + spread) / (1 + z * z / n), 1)


def _has_symmetric_units(metadata: ModelMetadata) -> bool:
    """Return whether hidden layers were zero-initialised and accuracy is nearer chance than 1.

    A zero-initialised head alone does train, as in transfer learning, because each output has a
    distinct target.
    """
    recipe, history = metadata.stages[0].recipe, metadata.last_phase.curve
    if recipe.initialisation != "zeros" or not history:
        return False
    plans = iter_plans(infer_shapes(metadata.last_phase.recipe.layers, metadata.input_shape))
    has_hidden_layer = sum(bool(plan.mac_count) and not plan.branches for plan in plans) > 1
    accuracy = _average_metrics([entry.train for entry in history[-3:]]).accuracy
    return has_hidden_layer and accuracy < (1 + 1 / len(metadata.classes)) / 2


def _suggest_regularisation(recipe: Recipe) -> str:
    """Return the regularisation techniques that `recipe` does not use yet."""
    in_use = {
        "augmentation": recipe.augmentation != Augmentation(),
        "dropout": any(
            isinstance(layer, Dropout) and layer.rate for layer in iter_layers(recipe.layers)
        ),
    }
    unused = [remedy for remedy, used in in_use.items() if not used]
    *remedies, last = "more data", *(unused or ["a smaller network"])
    return f"{', '.join(remedies)} or {last}"


def _average_metrics(scores: list[Metrics]) -> Metrics:
    """Average loss and accuracy, weighted by each entry's example count."""
    count = sum(score.count for score in scores)
    return Metrics(
        loss=sum(score.loss * score.count for score in scores) / count,
        accuracy=min(sum(score.accuracy * score.count for score in scores) / count, 1),
        count=count,
    )


def _is_overfitting(train: Metrics, validation: Metrics) -> bool:
    """Return whether `train` accuracy significantly exceeds `validation` accuracy.

    The difference must exceed both 4 percentage points and the sampling error.
    """
    gap = train.accuracy - validation.accuracy
    return (
        gap > 0.04
        and compute_confidence_interval(train)[0] > compute_confidence_interval(validation)[1]
    )


def _is_history_improving(history: tuple[HistoryEntry, ...]) -> bool:
    """Return whether accuracy increased and loss decreased over the last fifth of `history`.

    A marginal increase in accuracy does not count.
    """
    scores = [entry.validation or entry.train for entry in history]
    if history[-1].validation and scores[-1].count != scores[-2].count:
        del scores[-1]  # It scores the whole validation set, and the others score one sample.
    window = max(len(scores) // 5, 2)
    before = _average_metrics(scores[-2 * window : -window])
    after = _average_metrics(scores[-window:])
    has_rate_decayed = history[-1].rate < max(entry.rate for entry in history) / 20
    gain, loss_drop = after.accuracy - before.accuracy, 1 - after.loss / (before.loss or 1)
    return (gain > 0.02 and loss_drop > 0) or (
        gain > 0.005 and loss_drop > 0.05 and not has_rate_decayed
    )
