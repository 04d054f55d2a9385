"""The functions that a worker executes. Arguments and results are plain, picklable values.

A slice depends only on its arguments. What a worker caches between slices only saves time.
"""

import hashlib
import time
import traceback
from functools import cache
from pathlib import Path

from ..common.errors import LabError
from ..common.files import get_file_version, remove_path
from ..data.dataset import Dataset
from ..data.mnist import load_mnist
from ..models.model import load_model
from ..training.checkpoint import Checkpoint
from ..training.estimate import Probe
from ..training.features import clear_feature_caches
from ..training.task import Task
from ..training.trainer import Trainer
from ..training.training_phase import finish_training
from ..visualization.preview import SnapshotRecorder
from .slices import RunProgress, SliceReport, SliceRequest

MISSING_DATA_MESSAGE = "This run's data has been deleted or has expired. Load it again."
OUT_OF_MEMORY_MESSAGE = "Training ran out of memory. Use a smaller network or batch size."

# The trainer of the last unfinished slice and the checkpoint of its state, by run id.
_trainer_cache: dict[str, tuple[Trainer, bytes]] = {}
# The versions of each dataset's files when their checksums last matched, by directory.
_verified_versions: dict[Path, list[tuple[int, int]]] = {}


def run_slice(request: str, checkpoint: bytes | None) -> tuple[str, bytes | None]:
    """Train for one slice. Return a SliceReport as JSON, and the checkpoint or final model."""
    try:
        report, content = _train_slice(SliceRequest.model_validate_json(request), checkpoint)
        return report.model_dump_json(), content
    except LabError as error:
        report = SliceReport(error=str(error))
    except MemoryError:
        report = SliceReport(error=OUT_OF_MEMORY_MESSAGE)
    except Exception as error:
        report = SliceReport(
            error=describe_unexpected_error(error), traceback=traceback.format_exc()
        )
    return report.model_dump_json(), None


def describe_unexpected_error(error: Exception) -> str:
    return (
        f"Training failed with an unexpected {type(error).__name__}, which is a fault in Digit Lab."
        " The details are in the log."
    )


def get_checkpoint_progress(checkpoint: Checkpoint) -> RunProgress:
    state = checkpoint.state
    return RunProgress(
        done=state.images_done / state.images_total,
        seconds=state.seconds,
        images_per_second=state.images_done / (state.step_seconds or 1),
        curve=state.curve,
    )


def _train_slice(request: SliceRequest, checkpoint: bytes | None) -> tuple[SliceReport, bytes]:
    """Train until the slice's deadline or the end of the run, and serialise the result."""
    trainer = _restore_trainer(request, checkpoint)
    if request.rate:
        trainer.set_learning_rate(request.rate)
    if request.end_as:
        trainer.stop(request.end_as)
    deadline = time.perf_counter() + request.seconds
    recorder = request.preview and SnapshotRecorder(trainer, request.preview, request.estimate)
    if recorder and not trainer.outcome:
        recorder.record_snapshot_if_due()
    for _ in trainer:
        if recorder and not trainer.outcome:
            recorder.record_snapshot_if_due()
        if time.perf_counter() >= deadline:
            break
    model = finish_training(trainer, request.name, request.cores) if trainer.outcome else None
    if recorder and model:
        # After `finish`, which re-estimates batch norm's statistics.
        recorder.record_snapshot_if_due()
    new_checkpoint = trainer.create_checkpoint()
    preview = recorder.build_preview() if recorder else None
    report = SliceReport(
        progress=get_checkpoint_progress(new_checkpoint), preview=preview, ended=bool(model)
    )
    content = (model or new_checkpoint).to_bytes()
    if not model:
        _trainer_cache[request.run] = trainer, content
    return report, content


def _restore_trainer(request: SliceRequest, checkpoint: bytes | None) -> Trainer:
    """Return the run's cached trainer or a new one, restored from `checkpoint`."""
    trainer, cached_checkpoint = _trainer_cache.pop(request.run, (None, None))
    if not (trainer and checkpoint):
        _trainer_cache.clear()  # Free the previous trainer before allocating the next.
        trainer = Trainer(_load_task(request))
    if checkpoint and checkpoint != cached_checkpoint:
        trainer.restore_checkpoint(Checkpoint.from_bytes(checkpoint))
    return trainer


def _load_task(request: SliceRequest) -> Task:
    """Load the request's datasets and base model, and build its training task."""
    inputs = request.inputs
    try:
        for path in filter(None, (inputs.data, inputs.base, *inputs.earlier)):
            path.stat()  # `exists` would report an I/O error as a missing file.
    except FileNotFoundError:
        raise LabError(MISSING_DATA_MESSAGE) from None
    data = _open_dataset(inputs.data) if inputs.data else load_mnist()
    base = load_model(inputs.base) if inputs.base else None
    previous_datasets = [_open_dataset(path) for path in inputs.earlier]
    return Task.from_recipe(
        request.recipe, data, base, previous_datasets, inputs.head, inputs.sampling
    )


def _open_dataset(directory: Path) -> Dataset:
    """Open a dataset, and verify it unless this worker has done so since its files last changed.

    The dataset itself is not cached, because Windows cannot delete a memory-mapped file.
    """
    versions = [get_file_version(path) for path in sorted(directory.glob("*"))]
    data = Dataset.open(directory, verify=versions != _verified_versions.get(directory))
    _verified_versions[directory] = versions
    return data


def clear_trainer_cache() -> None:
    """Free the per-run caches of an idle worker."""
    _trainer_cache.clear()
    clear_feature_caches()


def measure_probe(probe: str) -> tuple[float, float]:
    """Time a JSON-encoded probe. Return training and evaluation seconds per image."""
    _trainer_cache.clear()
    load_mnist()  # Preload it, since a training run usually follows.
    parsed = Probe.model_validate_json(probe)
    try:
        training, scoring = parsed.measure_timing()
    except LabError:  # The probe's smaller batch can select a kernel that exceeds the memory limit.
        training, scoring = parsed.estimate_timing()
    return training, scoring


@cache
def compute_source_hash() -> str:
    """Hash the engine's source code, since two checkouts can share a version number."""
    sources = sorted(file.read_text("utf-8") for file in Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256("".join(sources).encode()).hexdigest()


def append_file_chunk(upload_id: str, file_name: str, chunk: bytes) -> str:
    """Append `chunk` to a file being uploaded to this Dask worker. Return its directory."""
    from distributed import get_worker

    directory = Path(
        get_worker().local_directory, upload_id
    )  # Dask deletes it when the worker leaves.
    directory.mkdir(exist_ok=True)
    with (directory / file_name).open("ab") as target:
        target.write(chunk)
    return str(directory)


def delete_upload(directory: str) -> None:
    remove_path(Path(directory))
