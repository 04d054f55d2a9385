"""Training runs on a visitor's class cards, for the Teach page."""

from dataclasses import replace
from typing import NamedTuple

from ..common.errors import LabError
from ..models.metadata import MAX_NAME_LENGTH, ModelMetadata
from ..storage.store import Store
from ..teaching.teachable import build_recipe, downscale_dataset
from ..training.transfer import DEFAULT_BASE, build_transfer_recipe
from .job import Job
from .planning import plan_job
from .scheduler import Scheduler
from .status import JobStatus


class SavedRun(NamedTuple):
    id: str
    card: ModelMetadata

    @property
    def is_transfer(self) -> bool:
        return bool(self.card.last_phase.base_name)


def start_training(store: Store, scheduler: Scheduler, *, use_transfer: bool = False) -> Job:
    """Save the visitor's labelled examples as a dataset, and submit a training job for it.

    With `use_transfer` it trains a new head on DEFAULT_BASE, and otherwise a network from scratch.
    """
    data = store.documents.load_collection().to_dataset()
    name = ", ".join(data.classes)
    name = name if len(name) <= MAX_NAME_LENGTH // 2 else f"my {len(data.classes)} classes"
    if scheduler.has_active_job(store):
        raise LabError("You already have a run going. Wait for it, or stop it under Train.")
    if use_transfer:
        base = store.runs.load_run(DEFAULT_BASE)
        store.runs.check_quota(run_count=1, size_bytes=base.network.weights.nbytes)
        recipe = build_transfer_recipe(base, data)
        job = plan_job(store, name, recipe, store.datasets.add_dataset(data), DEFAULT_BASE, "new")
    else:
        store.runs.check_quota(run_count=1)
        name, data = name + " from scratch" * data.centre_crop, downscale_dataset(data)
        job = plan_job(store, name, build_recipe(data), store.datasets.add_dataset(data))
    scheduler.submit_job(job)
    # The previous models keep serving predictions until the new one is saved.
    runs = (*(run.id for run in list_current_runs(store)), job.runs[0].id)
    store.documents.edit_collection(lambda collection: replace(collection, runs=runs))
    return job


def get_status(store: Store, scheduler: Scheduler) -> JobStatus | None:
    """Return the status of the visitor's latest job, if it trains on their collected examples."""
    status = scheduler.get_status(store)
    return (
        status if status and status.runs[0].id in store.documents.load_collection().runs else None
    )


def list_current_runs(store: Store) -> list[SavedRun]:
    """Return the newest saved run of each method on the examples that were last trained on.

    Transfer learning comes first, and then training from scratch. Either may be missing.
    """
    cards = store.runs.list_runs()
    run_ids = store.documents.load_collection().runs
    runs = [SavedRun(run_id, card) for run_id in run_ids if (card := cards.get(run_id))]
    newest_by_method = {
        run.is_transfer: run
        for run in runs
        if run.card.last_phase.fingerprint == runs[-1].card.last_phase.fingerprint
    }
    return sorted(newest_by_method.values(), key=lambda run: not run.is_transfer)
