"""The checkpoint file that `train` writes next to its output file."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from ..common.errors import LabError
from ..common.files import (
    find_unused_path,
    move_file,
    read_source,
    remove_path,
    write_file,
)
from ..models.capacity import get_max_file_mb
from .checkpoint import MODELS_PER_CHECKPOINT, Checkpoint, RunOrigin, compute_save_deadline
from .trainer import Trainer

log = logging.getLogger(__name__)


class CheckpointFile:
    def __init__(self, output_path: Path) -> None:
        self.path = output_path.with_name(f"{output_path.name}.checkpoint")
        self._save_deadline = compute_save_deadline(time.monotonic())

    def read_origin(self) -> RunOrigin | None:
        """Return the checkpoint's `RunOrigin`, or None if the file is missing or unreadable.

        An unreadable file is reported later, by `restore_trainer`.
        """
        with suppress(LabError):
            return self._read_checkpoint().state.origin
        return None

    def restore_trainer(self, trainer: Trainer) -> str:
        """Restore `trainer` from the file, if it exists. Return a message for the user."""
        if not self.path.exists():
            return f"There is no checkpoint {self.path}, so this starts from the beginning."
        try:
            trainer.restore_checkpoint(self._read_checkpoint())
        except LabError as error:
            advice = "Leave out --resume to start again."
            raise LabError(f"Cannot resume from {self.path}. {error} {advice}") from None
        return f"Resuming at epoch {trainer.epoch:.2f}."

    def move_to_backup(self) -> str:
        """Rename any existing checkpoint to a backup path, and return a message for the user.

        This prevents a run without --resume from overwriting it.
        """
        if not self.path.exists():
            return ""
        backup_path = find_unused_path(self.path.with_name(f"{self.path.name}.old"))
        try:
            move_file(self.path, backup_path)
        except OSError as error:
            raise LabError(f"Cannot rename {self.path}: {error.strerror}. Move it away.") from None
        return f"Starting again. The earlier checkpoint is kept as {backup_path}."

    def save(self, trainer: Trainer, only_if_due: bool = False) -> None:
        """Write the trainer's checkpoint atomically. A failure is logged, not raised."""
        started = time.monotonic()
        if only_if_due and started < self._save_deadline:
            return
        try:
            write_file(self.path, trainer.create_checkpoint().to_bytes())
        except LabError as error:  # Training can still finish without checkpoints.
            log.warning("%s: %s", self.path, error)
        self._save_deadline = compute_save_deadline(started)

    def delete(self) -> None:
        remove_path(self.path)

    def _read_checkpoint(self) -> Checkpoint:
        max_size_mb = MODELS_PER_CHECKPOINT * get_max_file_mb()
        return Checkpoint.from_bytes(read_source(self.path, max_size_mb, "checkpoint"))
