"""Set up a presenter's store, and import the work that they prepared before the workshop."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from ..common import documents
from ..common.files import write_atomically
from ..models.model import SUFFIX
from ..storage.documents import COLLECTION_FILE
from ..storage.quotas import PRESENTER_FILE
from ..storage.runs import TRAINED_SUFFIX
from ..storage.store import Store

COPIED_PATTERNS = f"runs/*{TRAINED_SUFFIX}", f"runs/*{SUFFIX}", "sweeps/*.json", COLLECTION_FILE


class PresenterRecord(BaseModel):
    is_presenter: bool = False
    # Paths relative to the local store. Each is imported once, so a deleted copy stays deleted.
    imported_paths: set[str] = set()


def mark_as_presenter(store: Store) -> None:
    """Exempt `store` from expiry and from storage quotas."""
    with documents.edit_document(PresenterRecord, store.directory / PRESENTER_FILE) as record:
        record.is_presenter = True


def import_local_store(store: Store) -> None:
    """Copy the single-user server's datasets, runs, sweeps and `Collection` into `store`.

    No file in `store` is overwritten, and the local store is not modified.
    """
    local_store, record_path = Store.get_local(), store.directory / PRESENTER_FILE
    datasets = {
        local_store.datasets.get_dataset_directory(key): data
        for key, data in local_store.datasets.list_datasets().items()
    }
    files = [path for pattern in COPIED_PATTERNS for path in local_store.directory.glob(pattern)]
    imported_paths = documents.read_document(PresenterRecord, record_path).imported_paths
    for source in *reversed(datasets), *files:
        relative_path = source.relative_to(local_store.directory).as_posix()
        if relative_path in imported_paths:
            continue
        if source in datasets:
            store.datasets.add_dataset(datasets[source])
        else:
            _copy_file_if_missing(source, store.directory / relative_path)
        with documents.edit_document(PresenterRecord, record_path) as record:
            record.imported_paths.add(relative_path)


def _copy_file_if_missing(source: Path, destination: Path) -> None:
    if not destination.exists():
        with write_atomically(destination) as temporary_path:
            shutil.copyfile(source, temporary_path)
