"""Published models: links through which anyone can use one run of one visitor.

A publication's id is a key and a secret. The key is a hash of the store and the run, and names the
record in `published/`. The secret is random, so a withdrawn link never works again.
"""

import hashlib
import re
import secrets
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ..common.errors import LabError
from ..common.files import remove_path, write_file
from ..common.limits import limits
from ..models.model import Model
from .expiry import has_expired
from .identifiers import validate_id
from .store import Store

KEY_LENGTH = 16
SECRET_BYTES = 12
PUBLICATION_ID_PATTERN = re.compile(f"[0-9a-f]{{{KEY_LENGTH + 2 * SECRET_BYTES}}}")
UNAVAILABLE_MESSAGE = (
    "This model is not published. Its owner has withdrawn or deleted it, it has expired, or the "
    "link is incomplete."
)


class Publication(BaseModel):
    id: str
    store_name: str
    run_id: str

    @property
    def store(self) -> Store:
        return Store.from_name(self.store_name)

    @property
    def is_run_available(self) -> bool:
        """Whether the run exists and is unexpired. An expired run's file lasts a while longer."""
        is_expired = self.store.is_temporary and has_expired(self.run_id)
        return not is_expired and Path(self.store.runs.get_model_source(self.run_id)).exists()


def publish_run(store: Store, run_id: str) -> str:
    """Publish the run `run_id` of `store` unless it is published, and return the publication id."""
    if not limits.shared:
        raise LabError("A model can be published only on a shared server.")
    if publication_id := find_publication_id(store, validate_id(run_id)):
        return publication_id
    store.runs.load_run(run_id)  # It raises LabError if the run is missing or corrupt.
    key = _compute_key(store, run_id)
    publication_id = key + secrets.token_hex(SECRET_BYTES)
    publication = Publication(id=publication_id, store_name=store.directory.name, run_id=run_id)
    write_file(_get_record_path(key), publication.model_dump_json())
    return publication_id


def withdraw_run(store: Store, run_id: str) -> None:
    """End the publication of the run `run_id` of `store`, if it has one."""
    remove_path(_get_record_path(_compute_key(store, run_id)))


def find_publication_id(store: Store, run_id: str) -> str | None:
    publication = _read_record(_get_record_path(_compute_key(store, run_id)))
    return publication.id if publication else None


def find_publication(publication_id: str) -> Publication | None:
    """Return the publication, or None if the id is unknown or its run is unavailable."""
    if not (limits.shared and PUBLICATION_ID_PATTERN.fullmatch(publication_id)):
        return None
    publication = _read_record(_get_record_path(publication_id[:KEY_LENGTH]))
    if publication and secrets.compare_digest(publication.id, publication_id):
        return publication if publication.is_run_available else None
    return None


def load_published_model(publication_id: str) -> Model:
    """Load the published model. The error never names its owner's files."""
    if publication := find_publication(publication_id):
        with suppress(LabError):
            return publication.store.runs.load_run(publication.run_id)
    raise LabError(UNAVAILABLE_MESSAGE)


def delete_stale_publications() -> None:
    """Delete the records whose runs have been deleted or have expired."""
    for path in list(limits.data_dir.glob("published/*.json")) if limits.shared else []:
        if (publication := _read_record(path)) and not publication.is_run_available:
            remove_path(path)


def _compute_key(store: Store, run_id: str) -> str:
    return hashlib.sha256(f"{store.directory.name}/{run_id}".encode()).hexdigest()[:KEY_LENGTH]


def _get_record_path(key: str) -> Path:
    return limits.data_dir / "published" / f"{key}.json"


def _read_record(path: Path) -> Publication | None:
    with suppress(OSError, ValidationError):
        return Publication.model_validate_json(path.read_bytes())
    return None
