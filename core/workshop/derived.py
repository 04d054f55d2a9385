"""Datasets and runs in a presenter's store that derive from the learners' drawings."""

from ..storage.store import Store
from . import wall


def find_datasets(store: Store) -> list[str]:
    """Return the ids of datasets built from the room's drawings, including soft-deleted ones."""
    datasets = store.datasets.list_datasets(include_deleted=True)
    return [
        data_id for data_id, data in datasets.items() if data.name.startswith(wall.DATASET_NAME)
    ]


def find_runs(store: Store) -> list[str]:
    """Return the ids of runs that this server trained on the room's drawings, in any phase."""
    return [
        run
        for run, metadata in store.runs.list_runs().items()
        if metadata
        and store.runs.is_trained_locally(run)
        and any(phase.data.startswith(wall.DATASET_NAME) for phase in metadata.stages)
    ]


def delete_runs(store: Store, runs: list[str]) -> None:
    """Delete `runs`, and the record of each sweep that has no other run."""
    remaining_runs = store.runs.list_runs().keys() - set(runs)
    for sweep, record in store.runs.list_sweeps().items():
        if set(record.runs) & set(runs) and remaining_runs.isdisjoint(record.runs):
            store.runs.delete_sweep(sweep)
    for run in runs:
        store.runs.delete_run(run)
