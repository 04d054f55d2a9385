"""Delete the room's expired rows and recovery codes, and what derives from expired drawings."""

from contextlib import suppress

from ..common.errors import LabError
from ..common.limits import limits
from ..storage.expiry import has_expired, is_dataset_in_use, purge_dataset
from ..storage.store import Store
from . import database, derived, recovery


def delete_expired_room_data() -> None:
    for store in Store.list_presenters() if limits.shared else []:
        with suppress(OSError, LabError):
            _delete_expired_derivatives(store)
    database.delete_expired_rows()
    recovery.delete_expired_records()


def _delete_expired_derivatives(store: Store) -> None:
    """Delete expired data derived from learners' drawings from a presenter's `store`.

    Nothing else in that store expires.
    """
    derived.delete_runs(store, list(filter(has_expired, derived.find_runs(store))))
    for dataset_id in filter(has_expired, derived.find_datasets(store)):
        if not is_dataset_in_use(directory := store.datasets.get_dataset_directory(dataset_id)):
            purge_dataset(directory)
