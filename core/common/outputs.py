"""The overwrite policy for every file that a command writes at a path that the user names.

Without `force`, a command replaces only a file that it wrote at that path and that is unchanged
since, and never a finished result with an unfinished one. The evidence is a record in the cache
directory. A missing record can only cause a refusal.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from .errors import LabError
from .files import find_unused_path, write_file
from .limits import limits


class WriteRecord(BaseModel):
    command: str
    digest: str
    is_finished: bool


class OutputFile:
    """One output path. Call `check` before the work starts, and `write` with its result.

    Args:
        path: The file to write. Missing parent directories are created.
        command: The writer's name, such as "train". None never replaces an existing file.
        force: Whether to replace any regular file.
    """

    def __init__(self, path: Path, command: str | None, force: bool = False) -> None:
        self.path, self._command, self._force = path, command, force
        self._replaceable_digest: str | None = None

    def check(self, is_finished: bool = True) -> None:
        """Raise LabError unless the path is writable and the policy allows replacing its file."""
        if not (digest := self._compute_digest()) or self._force:
            return
        record = self._load_record()
        if not self._command:
            reason = "already exists"
        elif not record or record.command != self._command:
            reason = f"was not written by the {self._command} command"
        elif record.digest != digest:
            reason = f"was edited after the {self._command} command wrote it"
        elif not is_finished and self.is_reserved_for_finished_result():
            reason = "holds a finished model, which this one is not"
        else:
            self._replaceable_digest = digest
            return
        raise LabError(
            f"{self.path} {reason}, and saving would overwrite it. "
            "Choose another path, or pass --force (force=True in Python)."
        )

    def is_reserved_for_finished_result(self) -> bool:
        """Return whether the file has a finished result, which only a finished result replaces."""
        record = None if self._force else self._load_record()
        return bool(record and record.is_finished and record.digest == self._compute_digest())

    def record_ownership(self, is_finished: bool = True) -> None:
        """Record the existing file as this command's, after the caller has verified its content."""
        self._replaceable_digest = digest = self._compute_digest()
        if digest and self._command:
            record = WriteRecord(command=self._command, digest=digest, is_finished=is_finished)
            with suppress(LabError):
                write_file(self._get_record_path(), record.model_dump_json())

    def write(self, content: bytes, is_finished: bool = True) -> Path:
        """Write `content` atomically, and return the path that was used.

        A file that `check` did not approve, such as one created or edited since, is preserved.
        In that case, `content` is written to an unused path in the same directory.
        """
        if not self._force and self._compute_digest() not in {None, self._replaceable_digest}:
            occupied_path, self.path = self.path, find_unused_path(self.path)
            print(f"Kept the existing {occupied_path}. Saving to {self.path}.", file=sys.stderr)
        write_file(self.path.resolve(), content)
        self.record_ownership(is_finished)
        return self.path

    def _compute_digest(self) -> str | None:
        """Return the file's SHA-256, or None if it is missing or empty.

        Raise LabError if the path is not a regular file in a writable directory.
        """
        path = self.path.resolve()
        directory = next(filter(os.path.exists, path.parents), path.parent)
        is_special = os.path.exists(path) and not path.is_file()
        if is_special or not (directory.is_dir() and os.access(directory, os.W_OK)):
            raise LabError(f"Cannot save to {self.path}. Name a file in a writable directory.")
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                return digest if file.tell() else None
        except FileNotFoundError:
            return None
        except OSError as error:
            raise LabError(f"Cannot save to {self.path}: {error.strerror}.") from None

    def _load_record(self) -> WriteRecord | None:
        with suppress(OSError, ValidationError):
            return WriteRecord.model_validate_json(self._get_record_path().read_bytes())
        return None

    def _get_record_path(self) -> Path:
        name = hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()
        return limits.cache_dir / "outputs" / f"{name}.json"
