"""A visitor's saved runs, and the records of the sweeps that group them."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ..common.errors import LabError
from ..common.files import get_file_version, remove_path, write_file
from ..common.limits import limits
from ..models.imports.options import ImportOptions
from ..models.metadata import ModelMetadata
from ..models.model import PRETRAINED, SUFFIX, Model, is_onnx, list_model_names, load_model
from ..training.sweep_results import SweepRecord
from .identifiers import ID_PATTERN, find_unused_name, generate_id, validate_id
from .quotas import check_disk_quota, is_temporary

TRAINED_SUFFIX = ".trained"
_edit_lock = threading.Lock()  # Each browser tab runs on its own thread.


@dataclass(frozen=True)
class RunRepository:
    """The files under `runs/` and `sweeps/` in one visitor's `directory`."""

    directory: Path

    def list_runs(self) -> dict[str, ModelMetadata | None]:
        """Return metadata by run id, newest first, with unique names. A corrupt run has None."""
        paths = sorted(self.directory.glob(f"runs/*{SUFFIX}"), reverse=True)
        metadata_by_id = {
            x.stem: _load_metadata_cached(x, get_file_version(x))
            for x in paths
            if ID_PATTERN.fullmatch(x.stem)
        }
        return _number_duplicate_names(metadata_by_id)

    def get_used_names(self) -> set[str]:
        """Return the names of the pretrained models, and of all saved or queued runs and sweeps."""
        names = {metadata.name for metadata in self.list_runs().values() if metadata}
        names |= {record.name for record in self.list_sweeps().values()}
        for path in self.directory.glob("queue/*/job.json"):
            with suppress(OSError, ValueError, KeyError):  # The job has ended, or is corrupt.
                names |= {run["name"] for run in json.loads(path.read_bytes())["runs"]}
        return names | set(list_model_names())

    def get_model_source(self, run_id: str) -> str:
        """Return the `load_model` source for `run_id`: a pretrained model name or a file path."""
        return run_id if run_id in list_model_names() else str(self._get_run_path(run_id))

    def load_run(self, run_id: str) -> Model:
        """Load one of this visitor's runs by id, or a pretrained model by name."""
        if run_id in list_model_names():
            return load_model(run_id)
        path = self._get_run_path(run_id)
        if not path.exists():
            raise LabError("That run has been deleted or has expired. Choose another.")
        model = _load_model_cached(path, get_file_version(path))
        metadata = self.list_runs().get(run_id)
        return (
            model.copy_with_name(metadata.name)
            if metadata and metadata.name != model.card.name
            else model
        )

    def add_run(self, content: bytes, run_id: str | None = None) -> str:
        """Write a model file and return its id. Quotas are checked before training, not here."""
        run_id = run_id or generate_id()
        write_file(self._get_run_path(run_id), content)
        return run_id

    def add_trained_run(self, content: bytes, run_id: str, dataset_id: str | None = None) -> None:
        """Write a trained model with a separate marker file, which no upload can forge.

        The marker holds `dataset_id`: that of a stored dataset, or None for MNIST or a named one.
        """
        write_file(self._get_run_path(run_id).with_suffix(TRAINED_SUFFIX), dataset_id or "")
        self.add_run(content, run_id)

    def is_trained_locally(self, run_id: str) -> bool:
        return self._get_run_path(run_id).with_suffix(TRAINED_SUFFIX).exists()

    def get_training_end_time(self, run_id: str) -> float:
        """Return the timestamp at which this server stored the run. Renaming does not change it."""
        return get_file_version(self._get_run_path(run_id).with_suffix(TRAINED_SUFFIX))[0] / 1e9

    def is_trained_locally_on(self, run_id: str, dataset_id: str | None) -> bool:
        """Return whether `add_trained_run` stored the run with this `dataset_id`."""
        with suppress(FileNotFoundError):
            marker = self._get_run_path(run_id).with_suffix(TRAINED_SUFFIX).read_bytes()
            return marker == (dataset_id or "").encode()
        return False

    def upload_run(
        self, content: bytes, options: ImportOptions | None = None, name: str = ""
    ) -> str:
        """Store an uploaded model or ONNX file as a run, and return the run's id.

        `name` defaults to the model's name, and gets a numeric suffix if it is in use.
        """
        model = load_model(content, options)
        content = model.to_bytes() if is_onnx(content) else content
        self.check_quota(run_count=1, size_bytes=len(content))
        name = model.copy_with_name(name.strip() or model.card.name).card.name
        name = find_unused_name(name, self.get_used_names())
        return self.add_run(
            content if name == model.card.name else model.copy_with_name(name).to_bytes()
        )

    def rename_run(self, run_id: str, name: str) -> None:
        """Rename the run to `name`, with a number added if that name is in use."""
        model = self.load_run(run_id)
        used_names = self.get_used_names() - {model.card.name}
        name = find_unused_name(model.copy_with_name(name).card.name, used_names)
        model.copy_with_name(name).save(self._get_run_path(run_id))

    def delete_run(self, run_id: str) -> None:
        """Delete the run. If it belongs to a sweep, that sweep still counts it as finished."""
        self._remove_run_files(run_id)
        with _edit_lock, suppress(LabError):  # Deleting must also work on a full disk.
            for sweep, record in self.list_sweeps().items():
                if run_id in record.runs:
                    deleted_runs = (*record.deleted_runs, run_id)
                    self.add_sweep(sweep, record.model_copy(update={"deleted_runs": deleted_runs}))

    def list_sweeps(self) -> dict[str, SweepRecord]:
        """Return sweep records by id, newest first. Corrupt ones are omitted; their runs remain."""
        paths = sorted(self.directory.glob("sweeps/*.json"), reverse=True)
        return {
            path.stem: record
            for path in paths
            if (record := _load_sweep_cached(path, get_file_version(path)))
        }

    def add_sweep(self, sweep_id: str, record: SweepRecord) -> None:
        write_file(self._get_sweep_path(sweep_id), record.model_dump_json())

    def delete_sweep(self, sweep_id: str) -> None:
        """Delete the sweep's record and all of its runs."""
        record = self.list_sweeps().get(sweep_id)
        for run in record.runs if record else ():
            self._remove_run_files(run)
        remove_path(self._get_sweep_path(sweep_id))

    def check_quota(self, run_count: int = 0, size_bytes: int = 0) -> None:
        """Raise LabError if `run_count` more runs or `size_bytes` more would exceed a quota."""
        is_limited = run_count and is_temporary(self.directory)
        if is_limited and self._count_runs_for_quota() + run_count > limits.runs_per_visitor:
            raise LabError(
                f"You can keep {limits.runs_per_visitor} runs here. Delete some under Results."
            )
        check_disk_quota(self.directory, size_bytes)

    def _count_runs_for_quota(self) -> int:
        """Count the stored runs, with each sweep counted once."""
        sweep_by_run = {
            run: sweep for sweep, record in self.list_sweeps().items() for run in record.runs
        }
        return len({sweep_by_run.get(run, run) for run in self.list_runs()})

    def _remove_run_files(self, run_id: str) -> None:
        remove_path(self._get_run_path(run_id))
        remove_path(self._get_run_path(run_id).with_suffix(TRAINED_SUFFIX))

    def _get_sweep_path(self, sweep_id: str) -> Path:
        return self.directory / "sweeps" / f"{validate_id(sweep_id)}.json"

    def _get_run_path(self, run_id: str) -> Path:
        return self.directory / "runs" / f"{validate_id(run_id)}{SUFFIX}"


def _number_duplicate_names(
    metadata_by_id: dict[str, ModelMetadata | None],
) -> dict[str, ModelMetadata | None]:
    """Add a number to each name that is already in use. `metadata_by_id` is newest first.

    New runs get an unused name when they are stored, but earlier releases stored duplicates.
    """
    renamed, used_names = dict(metadata_by_id), set(PRETRAINED)
    stored_names = {metadata.name for metadata in metadata_by_id.values() if metadata}
    for run, metadata in reversed(metadata_by_id.items()):
        if metadata:
            if (name := metadata.name) in used_names:
                name = find_unused_name(name, used_names | stored_names)
                renamed[run] = metadata.model_copy(update={"name": name})
            used_names.add(name)
    return renamed


@lru_cache(maxsize=2048)
def _load_metadata_cached(path: Path, version: tuple[int, int]) -> ModelMetadata | None:
    with suppress(LabError):
        return load_model(path).card
    return None


@lru_cache(maxsize=256)
def _load_sweep_cached(path: Path, version: tuple[int, int]) -> SweepRecord | None:
    with suppress(OSError, ValueError):
        return SweepRecord.model_validate_json(path.read_bytes())
    return None


@lru_cache(maxsize=4)
def _load_model_cached(path: Path, version: tuple[int, int]) -> Model:
    return load_model(path)
