"""A sweep's finished runs, aggregated over seeds."""

import csv
import io
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from operator import not_
from typing import NamedTuple

from pydantic import Field

from ..models.metadata import HistoryEntry, ModelMetadata, TrainingPhase
from ..models.tables import summarise_training
from ..nn.layer import Settings
from .sweep import SettingValue, Sweep

# The metrics by which runs can be compared. Test scores are reserved for the final report.
METRICS: dict[str, Callable[[TrainingPhase], float | None]] = {
    "Validation accuracy": lambda phase: phase.validation.accuracy if phase.validation else None,
    "Validation loss": lambda phase: phase.validation.loss if phase.validation else None,
    "Training accuracy": lambda phase: _get_saved_weights_entry(phase).train.accuracy,
    "Training time": lambda phase: phase.train_seconds,
}
LOG_AXIS_RATIO = 8  # Three doublings, as from 4 filters to 32.


class SweepResult(NamedTuple):
    run: str  # The run's id.
    values: dict[str, SettingValue]
    card: ModelMetadata


class CombinationResult(NamedTuple):
    """One combination's scores, one for each seed that has the metric."""

    scores: list[float]
    phases: list[TrainingPhase]  # The last phase of each seed's run.

    @property
    def diverged_count(self) -> int:
        return sum(phase.outcome == "diverged" for phase in self.phases)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)


class SweepRecord(Settings):
    """Which of a visitor's runs belong to a sweep. Some may not have finished."""

    name: str
    sweep: Sweep
    runs: dict[str, dict[str, SettingValue]]  # By id, each one's varied settings.
    # Ids of runs that finished, and were deleted afterwards.
    deleted_runs: tuple[str, ...] = Field(default=(), exclude_if=not_)

    def count_finished_runs(self, results: Sequence[SweepResult]) -> int:
        """Count the runs that finished, whether they are in `results` or have been deleted."""
        return len({*self.deleted_runs, *(result.run for result in results)})

    def describe_outcome(self, results: Sequence[SweepResult]) -> str:
        """Describe how the sweep ended, and how many of its runs have been deleted since."""
        finished_count, run_count = self.count_finished_runs(results), len(self.runs)
        outcome = (
            "Finished" if finished_count == run_count else f"Stopped after {finished_count} of"
        )
        deleted_count = finished_count - len(results)
        return f"{outcome} {run_count} runs" + f", {deleted_count} deleted" * bool(deleted_count)

    def list_results(self, metadata_by_id: Mapping[str, ModelMetadata | None]) -> list[SweepResult]:
        """Return a result for each of the sweep's runs that is in `metadata_by_id`."""
        return [
            SweepResult(run, x, card)
            for run, x in self.runs.items()
            if (card := metadata_by_id.get(run))
        ]


def _get_saved_weights_entry(phase: TrainingPhase) -> HistoryEntry:
    """Return the history entry of `phase` that corresponds to the model's saved weights."""
    return next((x for x in phase.curve if x.epoch == phase.best_epoch), phase.curve[-1])


def get_validation_accuracy(card: ModelMetadata) -> float:
    """Return the run's validation accuracy, for ranking, or -1 if it has none."""
    return card.last_phase.validation.accuracy if card.last_phase.validation else -1


def group_by_combination(
    results: Sequence[SweepResult], metric: str
) -> dict[tuple[SettingValue, ...], CombinationResult]:
    """Group `results` by their varied values, and extract `metric` from each seed's run."""
    phases: dict[tuple[SettingValue, ...], list[TrainingPhase]] = {}
    for result in results:
        phases.setdefault(tuple(result.values.values()), []).append(result.card.last_phase)
    return {
        values: CombinationResult(
            [score for score in map(METRICS[metric], group) if score is not None], group
        )
        for values, group in phases.items()
    }


def is_logarithmic(values: Sequence[SettingValue]) -> bool:
    """Return whether `values` increase geometrically, as required for a logarithmic axis."""
    numbers = [value for value in values if not isinstance(value, str) and value > 0]
    if len(numbers) < len(values) or max(numbers) < LOG_AXIS_RATIO * min(numbers):
        return False
    return statistics.median(numbers) < 0.4 * max(numbers)


def compute_axis_positions(values: Sequence[SettingValue]) -> dict[SettingValue, float]:
    """Return each value's position on a linear, logarithmic or categorical axis."""
    numbers = sorted(value for value in values if not isinstance(value, str))
    if len(numbers) < len(values):
        return {value: index for index, value in enumerate(values)}
    return {x: math.log(x) if is_logarithmic(values) else x for x in numbers}


def build_result_row(result: SweepResult) -> dict[str, object]:
    """Return a run's varied settings, seed and summary as one flat dictionary."""
    return {
        **result.values,
        "seed": result.card.last_phase.recipe.seed,
        **summarise_training(result.card),
    }


def format_results_csv(results: Sequence[SweepResult]) -> str:
    """Format `results` as CSV.

    Formula injection is not possible, because class names occur only inside braces.
    """
    file, rows = io.StringIO(), [build_result_row(result) for result in results]
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()
