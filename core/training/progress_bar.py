"""A progress bar for a terminal or a notebook."""

from collections.abc import Iterator
from typing import Never

from tqdm import tqdm

from ..models.metadata import Metrics
from .trainer import Trainer, TrainingProgress


def iter_with_progress_bar(trainer: Trainer) -> Iterator[TrainingProgress]:
    """Yield the trainer's progress while updating a tqdm bar, and then finalise it."""
    with tqdm(
        total=trainer.images_total, initial=trainer.images_done, unit=" images", unit_scale=True
    ) as bar:
        for progress in trainer:
            bar.update(progress.images_done - bar.n)
            _set_validation_postfix(
                bar, progress.history_entry.validation if progress.history_entry else None
            )
            yield progress
        _set_validation_postfix(bar, trainer.finalise())


def _set_validation_postfix(bar: tqdm[Never], metrics: Metrics | None) -> None:
    if metrics:
        bar.set_postfix_str(f"validation {metrics.accuracy:.1%}", False)
