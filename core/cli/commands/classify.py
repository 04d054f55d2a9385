"""`classify`: one JSON line for each image. An error in one file does not affect the others."""

import glob
import json
import os
import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache, partial

from ...common import machine
from ...common.errors import LabError
from ...models.imports.options import ImportOptions
from ...models.model import Model, load_model
from ..model_argument import load_model_argument, read_import_options

type FileResult = dict[str, object]
BATCH_FILES = 64
BATCHES_PER_PROCESS = 3  # A process takes a second to start, so it must have this much to do.


def run(options: Namespace) -> int:
    """Classify each file and print its result. Return 1 if any file failed."""
    files, status = [file for x in options.images for file in _expand_wildcards(x)], 0
    batches = [files[start : start + BATCH_FILES] for start in range(0, len(files), BATCH_FILES)]
    cores = min(machine.get_core_count(), len(batches) // BATCHES_PER_PROCESS)
    for result in _classify_batches(options, batches, cores):
        status |= "error" in result
        print(json.dumps(result))
    return status


def _classify_batches(
    options: Namespace, batches: list[list[str]], cores: int
) -> Iterator[FileResult]:
    """Load the model in this process, reporting any download, and classify `batches`."""
    model = load_model_argument(options.model, options)
    if cores > 1:
        del model
        classify = partial(_classify_in_worker, options.model, read_import_options(options))
        yield from _classify_in_processes(classify, batches, cores)
    else:
        for batch in batches:
            yield from _classify_files(model, batch)


def _expand_wildcards(argument: str) -> list[str]:
    """Expand `*` and `?`, which Windows shells do not, unless `argument` is an existing path."""
    if os.path.exists(argument):
        return [argument]
    return sorted(glob.glob(argument.replace("[", "[[]"))) or [argument]


def _classify_in_processes(
    classify: Callable[[list[str]], list[FileResult]], batches: list[list[str]], cores: int
) -> Iterator[FileResult]:
    """Classify in a process pool. After a crash, retry the first pending batch file by file."""
    ignore_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    while batches:
        pool = ProcessPoolExecutor(cores, initializer=ignore_ctrl_c)
        try:
            for results in pool.map(classify, batches):
                yield from results
                batches = batches[1:]
        except BrokenProcessPool:
            files, *batches = batches
            if cores == len(files) == 1:
                yield {"file": files[0], "error": "The process that was reading this file died."}
            else:
                yield from _classify_in_processes(classify, [[file] for file in files], cores=1)
        finally:
            pool.shutdown(cancel_futures=True)


_load_worker_model = cache(load_model)


def _classify_in_worker(source: str, options: ImportOptions, files: list[str]) -> list[FileResult]:
    return _classify_files(_load_worker_model(source, options), files)


def _classify_files(model: Model, files: list[str]) -> list[FileResult]:
    """Return a JSON-serialisable result or error for each of `files`."""
    from ...handwriting.reader import recognize_files  # A parent of workers never needs it.

    return [
        {"file": file, "error": str(reading)}
        if isinstance(reading, LabError)
        else {
            "file": file,
            "rows": reading.rows,
            "labels": reading.labels,
            "confidences": [round(confidence, 4) for confidence in reading.confidences],
            "sure": reading.sure,
            "unread": len(reading.unread),
        }
        for file, reading in zip(files, recognize_files(files, model), strict=True)
    ]
