"""A visitor's single-file documents: their class cards, and the settings for their next run."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from ..common.documents import edit_document, read_document
from ..common.errors import LabError
from ..common.files import get_file_version, move_file, write_file
from ..data.collection import Collection
from ..models.metadata import Head
from ..recipes.recipe import Recipe
from .identifiers import generate_id
from .quotas import check_disk_quota

COLLECTION_FILE = "drawings.npz"
SETUP_FILE = "setup.json"
_edit_lock = threading.RLock()  # Each browser tab runs on its own thread.


class Setup(BaseModel):
    """The settings for a visitor's next run."""

    recipe: Recipe | None = None
    data: str | None = None
    base: str | None = None  # The model to fine-tune.
    head: Head | None = None
    is_transfer: bool | None = None
    transfer_changes: dict[str, object] | None = None  # Settings that differ from `transfer`.
    challenge: str | None = None
    network: Recipe | None = None  # The network on the Shapes page.


@dataclass(frozen=True)
class DocumentRepository:
    """The collection file and the setup file in one visitor's `directory`."""

    directory: Path

    def load_collection(self) -> Collection:
        """Load the `Collection`. A corrupt file is quarantined for `list_corrupt_collections`."""
        path = self.directory / COLLECTION_FILE
        with _edit_lock:
            try:
                version = get_file_version(path)
                return _load_collection_cached(path, version) if path.exists() else Collection()
            except LabError:
                move_file(path, self.directory / f"drawings-damaged-{generate_id()}.npz")
                return Collection()

    def get_collection_version(self) -> object:
        return get_file_version(self.directory / COLLECTION_FILE)

    def list_corrupt_collections(self) -> list[Path]:
        return sorted(self.directory.glob("drawings-damaged-*.npz"))

    def edit_collection(self, edit: Callable[[Collection], Collection]) -> Collection:
        """Apply `edit` to the stored collection under a lock. Return what the edit removed."""
        with _edit_lock:
            after = edit(before := self.load_collection())
            content = after.to_bytes()
            if len(after) > len(before):
                stored_bytes = get_file_version(self.directory / COLLECTION_FILE)[1]
                check_disk_quota(self.directory, max(len(content) - stored_bytes, 0))
            write_file(self.directory / COLLECTION_FILE, content)
            _load_collection_cached.cache_clear()  # Two quick edits can have one file version.
            return before.find_removed_contents(after)

    def load_setup(self) -> Setup:
        return read_document(Setup, self.directory / SETUP_FILE)

    def update_setup(self, changes: dict[str, object]) -> None:
        """Apply `changes` to the stored setup, preserving other tabs' changes to other fields."""
        with edit_document(Setup, self.directory / SETUP_FILE) as setup:
            for name, value in changes.items():
                setattr(setup, name, value)


@lru_cache(maxsize=2)  # A rerun loads it several times, and its photos can take tens of megabytes.
def _load_collection_cached(path: Path, version: tuple[int, int]) -> Collection:
    return Collection.from_bytes(path.read_bytes())
