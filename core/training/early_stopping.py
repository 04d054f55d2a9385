"""Early stopping: find the epoch with the lowest validation loss, and end a run that is past it."""

from collections.abc import Sequence

from ..common.errors import LabError
from ..models.metadata import HistoryEntry
from ..recipes.recipe import Recipe


def check_early_stopping(recipe: Recipe, validation_count: int) -> None:
    """Raise LabError if `recipe` enables early stopping and `validation_count` is 0."""
    if recipe.early_stopping_epochs and not validation_count:
        raise LabError(
            f"early_stopping_epochs={recipe.early_stopping_epochs} needs validation images, and "
            "this run has none. Raise validation_size, lower train_size, or set it to 0."
        )


def find_best_entry_index(history: Sequence[HistoryEntry]) -> int | None:
    """Return the index of the first end-of-epoch entry with minimum validation loss, or None."""
    losses = {
        index: entry.validation.loss
        for index, entry in enumerate(history)
        if entry.validation and is_epoch_end(entry.epoch)
    }
    return min(losses, key=losses.__getitem__, default=None)


def is_epoch_end(epoch: float) -> bool:
    return epoch > 0 and epoch.is_integer()
