"""Run a sweep outside the dashboard, for the command line and the Python API."""

import re
import sys
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from ..common.outputs import OutputFile
from ..common.temporary import create_temporary_directory
from ..data.dataset import Dataset
from ..data.mnist import load_mnist
from ..data.named_datasets import list_downloaded_datasets
from ..models.metadata import Head
from ..models.model import SUFFIX, Model
from ..storage.identifiers import generate_id
from ..storage.store import Store
from ..training.sweep import Sweep, Variant
from ..training.sweep_results import SweepResult, build_result_row, format_results_csv
from .dispatcher import Dispatcher
from .job import Job, Run
from .planning import plan_sweep
from .pool import Pool, open_pool

POLL_SECONDS = 0.05
PROGRESS_BAR_FORMAT = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} runs [{elapsed}<{remaining}]"


class SweepOutput:
    """A sweep's files, all checked up front. Only `force` replaces those of an earlier sweep."""

    def __init__(self, directory: Path, variants: Iterable[Variant], force: bool) -> None:
        def create_validated_output_file(name: str) -> OutputFile:
            file = OutputFile(directory / re.sub(r"[^\w.+-]+", "_", name), None, force)
            file.check()
            return file

        self._csv_file = create_validated_output_file("sweep.csv")
        self._model_files = {
            x.name: create_validated_output_file(x.name + SUFFIX) for x in variants
        }

    def save_run(self, variant: Variant, model: Model, results: list[SweepResult]) -> None:
        self._model_files[variant.name].write(model.to_bytes())
        self._csv_file.write(format_results_csv(results).encode())


def run_sweep(
    sweep: Sweep,
    data: Dataset,
    base: Model | None = None,
    *,
    head: Head | None = None,
    out: Path | None = None,
    force: bool = False,
    cluster: str = "",
    cores: int | None = None,
    progress: bool = True,
) -> Generator[dict[str, object]]:
    """Yield a result row as each run ends, and write its model and the CSV so far to `out`."""
    with create_temporary_directory() as directory:
        job = _prepare_sweep_job(Store(directory), sweep, data, base, head)
        variants, results = (
            dict(zip(job.runs, sweep.list_variants(), strict=True)),
            list[SweepResult](),
        )
        output = SweepOutput(out, variants.values(), force) if out else None
        with closing(Dispatcher(open_pool(cluster, cores))) as dispatcher:
            dispatcher.pool.require_workers()
            dispatcher.start_job(job)
            for run in _iter_ended_runs(job, dispatcher.pool, progress):
                values = variants[run].values
                if run.error:
                    yield {**values, "seed": run.recipe.seed, "error": run.error}
                    continue
                model = job.store.runs.load_run(run.id)
                results.append(SweepResult(run.id, values, model.card))
                try:
                    yield build_result_row(results[-1])  # Before saving, which can fail.
                finally:  # Also if the consumer is interrupted at this row.
                    if output:
                        output.save_run(variants[run], model, results)


def _prepare_sweep_job(
    store: Store, sweep: Sweep, data: Dataset, base: Model | None, head: Head | None
) -> Job:
    """Copy the dataset and base model into `store`, and build the sweep's job."""
    data_id = next((name for name, x in list_downloaded_datasets().items() if x is data), None)
    if not data_id and data is not load_mnist():
        data_id = generate_id()
        data.save(store.datasets.get_dataset_directory(data_id))
    base_id = store.runs.add_run(base.to_bytes()) if base else None
    return plan_sweep(store, "sweep", sweep, data_id, base_id, head)


def _iter_ended_runs(job: Job, pool: Pool, show_progress: bool) -> Generator[Run]:
    """Yield each run as it ends, and update the progress bar meanwhile."""
    pending_runs, last_problem = list(job.runs), ""
    with tqdm(
        total=len(pending_runs),
        bar_format=PROGRESS_BAR_FORMAT,
        disable=not show_progress,
        smoothing=0,
    ) as bar:
        while pending_runs:
            time.sleep(POLL_SECONDS)
            if pool.problem and pool.problem != last_problem:
                bar.write(pool.problem, sys.stderr)
            last_problem = pool.problem
            bar.update(job.done * len(job.runs) - bar.n)
            for run in [run for run in pending_runs if not run.active]:
                pending_runs.remove(run)
                bar.clear()  # Its row may be printed to the same terminal.
                yield run
