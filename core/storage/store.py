"""Locate a visitor's directory, and the repositories within it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, with_config

from ..common.limits import limits
from . import sign_ins
from .datasets import DatasetRepository
from .documents import DocumentRepository
from .quotas import PRESENTER_FILE, is_temporary
from .runs import RunRepository

RETENTION_FILE = "homework.keep"  # Exempts the course progress beside it from expiry.


@with_config(serialize_by_alias=True)
@dataclass(frozen=True)
class Store:
    """One visitor's storage directory. It also identifies the visitor."""

    directory: Annotated[Path, Field(alias="folder")]  # The alias is the key in a job's record.

    @classmethod
    def from_token(cls, token: str) -> Store:
        """Return the store of the browser's current visitor. Its name does not reveal `token`."""
        if not limits.shared:
            return cls.get_local()
        return cls.from_name(sign_ins.list_visitor_ids(token)[-1])

    @classmethod
    def from_name(cls, name: str) -> Store:
        return cls(limits.data_dir / "visitors" / name)

    @classmethod
    def get_local(cls) -> Store:
        """Return the single-user server's store."""
        return cls(limits.data_dir / "mine")

    @classmethod
    def list_presenters(cls) -> list[Store]:
        return [cls(path.parent) for path in limits.data_dir.glob(f"visitors/*/{PRESENTER_FILE}")]

    @property
    def is_temporary(self) -> bool:
        """Whether this store is subject to expiry and storage quotas."""
        return is_temporary(self.directory)

    @property
    def is_progress_retained(self) -> bool:
        """Whether the visitor is in the current class, so that their progress does not expire."""
        return (self.directory / RETENTION_FILE).exists()

    @property
    def runs(self) -> RunRepository:
        return RunRepository(self.directory)

    @property
    def datasets(self) -> DatasetRepository:
        return DatasetRepository(self.directory)

    @property
    def documents(self) -> DocumentRepository:
        return DocumentRepository(self.directory)
