"""A visitor's datasets, one directory each."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from ..common.errors import LabError
from ..common.files import get_file_version, remove_path
from ..data import mnist
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.generated_datasets import (
    GENERATED_DATASETS,
    get_generated_dataset_directory,
    load_generated_dataset,
)
from ..data.named_datasets import (
    NAMED_DATASETS,
    find_downloaded_dataset,
    get_named_dataset_directory,
    list_downloaded_datasets,
)
from ..models.metadata import TrainingPhase
from ..models.model import Model
from ..models.provenance import find_original_dataset, get_test_examples, is_trained_on
from .identifiers import ID_PATTERN, find_unused_name, generate_id, validate_id
from .quotas import DELETED_SUFFIX, check_disk_quota
from .shared_datasets import list_shared_directories


@dataclass(frozen=True)
class DatasetRepository:
    """The files under `data/` in one visitor's `directory`."""

    directory: Path

    def list_datasets(self, *, include_deleted: bool = False) -> dict[str, Dataset]:
        """Return the readable datasets by id, newest first."""
        data_ids = self._list_dataset_ids(include_deleted)
        return {
            name: data
            for name in data_ids
            if (data := _open_dataset(self.get_dataset_directory(name)))
        }

    def list_shared_datasets(self) -> dict[str, Dataset]:
        """Return the readable datasets that a presenter shares with every visitor, by id."""
        return {key: data for key in list_shared_directories() if (data := self.find_dataset(key))}

    def list_dataset_names(self) -> dict[str | None, str]:
        """Return a unique name for each dataset that can be selected, by id. None is MNIST."""
        names: dict[str | None, str] = {None: mnist.NAME}
        names |= {key: source.title for key, source in NAMED_DATASETS.items()}
        names |= {key: source.title for key, source in GENERATED_DATASETS.items()}
        # Shared ones come first, so that they have the name that their challenge states.
        for key, data in (self.list_shared_datasets() | self.list_datasets()).items():
            names[key] = find_unused_name(data.name, set(names.values()))
        return names

    def is_owned(self, dataset_id: str) -> bool:
        """Return whether the dataset is in this visitor's directory."""
        return self.get_dataset_directory(dataset_id).is_relative_to(self.directory)

    def find_dataset(self, dataset_id: str) -> Dataset | None:
        """Open the dataset, or return None if it is missing, deleted or corrupt."""
        if dataset_id in NAMED_DATASETS:
            return find_downloaded_dataset(dataset_id)
        if dataset_id in GENERATED_DATASETS:
            return load_generated_dataset(dataset_id)
        directory = self.get_dataset_directory(dataset_id)
        data = None if directory.with_suffix(DELETED_SUFFIX).exists() else _open_dataset(directory)
        return data if directory.is_relative_to(self.directory) else data and _omit_file_names(data)

    def list_corrupt_datasets(self) -> list[str]:
        return [name for name in self._list_dataset_ids() if not self.find_dataset(name)]

    def get_dataset_directory(self, dataset_id: str) -> Path:
        """Return the dataset's directory. It may be a presenter's, or that of a named dataset."""
        if dataset_id in NAMED_DATASETS:
            return get_named_dataset_directory(dataset_id)
        if dataset_id in GENERATED_DATASETS:
            return get_generated_dataset_directory(dataset_id)
        directory = self.directory / "data" / validate_id(dataset_id)
        if directory.exists():
            return directory
        return list_shared_directories().get(dataset_id, directory)

    def add_dataset(self, dataset: Dataset) -> str:
        """Store `dataset` and return its id, or return the id of an equal stored dataset."""
        stored = self.list_datasets() | list_downloaded_datasets()
        if duplicate_id := next(
            (name for name, other in stored.items() if other.equals(dataset)), None
        ):
            return duplicate_id
        check_disk_quota(self.directory, dataset.pool.images.nbytes + dataset.test.images.nbytes)
        data_id, used_names = generate_id(), {other.name for other in stored.values()}
        replace(dataset, name=find_unused_name(dataset.name, used_names)).save(
            self.get_dataset_directory(data_id)
        )
        return data_id

    def delete_dataset(self, dataset_id: str) -> None:
        """Mark the dataset as deleted, which can be undone until `delete_stale_files` runs."""
        if dataset_id in NAMED_DATASETS or dataset_id in GENERATED_DATASETS:
            raise LabError(f"{dataset_id} is shared by all visitors, and cannot be deleted.")
        if dataset_id in list_shared_directories():
            raise LabError(
                "A challenge uses this dataset, so it cannot be deleted. The presenter must first "
                "delete that challenge, under Room → Challenge."
            )
        with suppress(FileNotFoundError):
            self.get_dataset_directory(dataset_id).with_suffix(DELETED_SUFFIX).touch()

    def restore_dataset(self, dataset_id: str) -> None:
        """Undo `delete_dataset`. Raise LabError if the files have already been purged."""
        remove_path(self.get_dataset_directory(dataset_id).with_suffix(DELETED_SUFFIX))
        if not self.find_dataset(dataset_id):
            raise LabError("That dataset has been removed for good. Load it again.")

    def find_phase_dataset(self, model: Model, phase: TrainingPhase) -> str | None:
        """Return the id of the stored dataset that `phase` of `model` trained on, or None.

        A downloaded dataset also matches if `phase` trained on a re-encoded copy of it.
        """
        stored = self.list_shared_datasets() | self.list_datasets() | list_downloaded_datasets()
        stored |= {
            key: load_generated_dataset(key)
            for key, source in GENERATED_DATASETS.items()
            if source.title == phase.data
        }
        original = name if (name := find_original_dataset(phase)) in stored else None
        matches = {k: data for k, data in stored.items() if is_trained_on(model, phase, data)}
        # The same images can be stored at several sizes.
        return max(
            matches, key=lambda k: matches[k].shape == model.card.input_shape, default=original
        )

    def list_training_datasets(self, model: Model) -> list[str]:
        """Return the ids of the stored datasets that any phase of `model` trained on."""
        dataset_ids = (self.find_phase_dataset(model, phase) for phase in model.card.stages)
        return list(dict.fromkeys(filter(None, dataset_ids)))

    def load_test_examples(self, model: Model) -> Examples:
        """Return the test examples of the dataset that `model` last trained on."""
        dataset_id = self.find_phase_dataset(model, model.card.last_phase)
        return get_test_examples(model, self.find_dataset(dataset_id) if dataset_id else None)

    def _list_dataset_ids(self, include_deleted: bool = False) -> list[str]:
        directories = sorted(self.directory.glob("data/*/"), reverse=True)
        included = (
            x for x in directories if include_deleted or not x.with_suffix(DELETED_SUFFIX).exists()
        )
        return [directory.name for directory in included if ID_PATTERN.fullmatch(directory.name)]


def clear_dataset_cache() -> None:
    """Unmap cached datasets. A mapped file occupies disk space, and Windows cannot delete it."""
    _open_dataset_cached.cache_clear()
    _omit_file_names.cache_clear()


@lru_cache(maxsize=64)
def _omit_file_names(data: Dataset) -> Dataset:
    """Return `data` without the loader's report, which names its owner's files."""
    return replace(data, skipped=(), notes=())


def _open_dataset(directory: Path) -> Dataset | None:
    versions = tuple(map(get_file_version, sorted(directory.glob("*"))))
    with suppress(LabError):
        return _open_dataset_cached(directory, versions)
    return None


@lru_cache(maxsize=64)
def _open_dataset_cached(directory: Path, versions: object) -> Dataset | None:
    """Return None if the dataset is corrupt. An I/O error may be transient, so it is not cached."""
    try:
        return Dataset.open(directory)
    except LabError as error:
        if isinstance(error.__cause__, OSError):
            raise
        return None
