"""`train`: a progress bar, and then one line of JSON with the scores."""

import json
import os
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from ...common.downloads import display_download_progress
from ...common.errors import LabError
from ...common.outputs import OutputFile
from ...data.assembly import mix_with_mnist
from ...data.dataset import Dataset
from ...data.mnist import load_mnist
from ...data.splits import resplit_as_format_2
from ...models.metadata import Head
from ...models.model import Model, load_model
from ...models.tables import summarise_training
from ...recipes.presets import TRANSFER_PRESET
from ...recipes.recipe import Recipe
from ...teaching.diagnosis import format_run_notes
from ...training.arguments import load_data_for_model, resolve_core_count, resolve_recipe
from ...training.checkpoint import RunOrigin
from ...training.checkpoint_file import CheckpointFile
from ...training.head import select_model_head, validate_head
from ...training.progress_bar import iter_with_progress_bar
from ...training.task import Task
from ...training.trainer import Trainer
from ...training.training_phase import finish_training
from ...training.transfer import apply_transfer_defaults
from ..model_argument import load_model_argument, read_import_options

DATA_OPTIONS = "size", "colour", "handwriting", "labels", "test", "transpose", "skip_unused"
# Ctrl+C, a termination request, and a closed terminal. Windows has no SIGHUP.
STOP_SIGNALS = [x for x in signal.Signals if x.name in {"SIGINT", "SIGTERM", "SIGHUP"}]


def run(options: Namespace) -> int:
    """Train a model, print its metrics and save it.

    Return exit status 1 if training diverged or the model was saved to a fallback path.
    """
    out, cores = options.out, resolve_core_count(options.cores, "--cores")
    if options.resume and not out:
        raise LabError("--resume needs the --out FILE of the run to continue.")
    if out and not out.parent.is_dir():
        raise LabError(f"Cannot save to {out}: there is no directory {out.parent}.")
    output = OutputFile(out, "train", options.force) if out else None
    if output and not options.resume:
        output.check()
    origin = CheckpointFile(out).read_origin() if options.resume else None
    trainer = Trainer(_build_task(options, origin), cores)
    checkpoint = _open_checkpoint(output, trainer, options.resume) if output else None
    _run_training(trainer, checkpoint)

    model = finish_training(trainer, out.stem if out else os.path.basename(options.recipe))
    for remark in format_run_notes(model.card):
        print(remark, file=sys.stderr)
    print(json.dumps(summarise_training(model.card)), flush=True)  # Before saving, which can fail.
    outcome = model.card.last_phase.outcome
    if output:
        _save_model(model, output)
    if checkpoint and outcome == "stopped":
        print("To go on from here, give the same command with --resume.", file=sys.stderr)
    elif checkpoint:
        checkpoint.delete()
    return int(outcome == "diverged" or bool(output and output.path != out))


def _build_task(options: Namespace, origin: RunOrigin | None) -> Task:
    """Build the training task. A resumed run reuses the head, sampling and split of `origin`."""
    recipe, data, base, head = load_inputs(options, origin.head if origin else None)
    sampling = origin.sampling if origin else "balanced"
    task = Task.from_recipe(recipe, data, base, head=head, sampling=sampling)
    if origin and RunOrigin.from_task(task).data != origin.data:
        return Task.from_recipe(
            recipe, resplit_as_format_2(data), base, head=head, sampling=sampling
        )
    return task


def _open_checkpoint(output: OutputFile, trainer: Trainer, resume: bool) -> CheckpointFile:
    """Resume `trainer` from the output's checkpoint, or else back up any existing one."""
    checkpoint = CheckpointFile(output.path)
    note = checkpoint.restore_trainer(trainer) if resume else checkpoint.move_to_backup()
    if resume:
        if _contains_stopped_model(output.path, trainer):
            output.record_ownership(is_finished=False)
        output.check()
    if note:
        print(note, file=sys.stderr)
    return checkpoint


def _contains_stopped_model(path: Path, trainer: Trainer) -> bool:
    """Return whether `path` contains the model that was saved when `trainer`'s run stopped.

    The run may have been stopped in another directory.
    """
    try:
        model = load_model(path)
    except LabError:
        return False
    return model.card.last_phase.outcome == "stopped" and trainer.has_final_weights(model.network)


def _save_model(model: Model, output: OutputFile) -> None:
    """Save `model` to `output`.

    A diverged model never overwrites a file, and a stopped model never overwrites a finished one.
    """
    path, outcome = output.path, model.card.last_phase.outcome
    if outcome == "diverged" and path.exists():
        print(f"The run diverged, so {path} was left as it was.", file=sys.stderr)
    elif outcome == "stopped" and output.is_reserved_for_finished_result():
        stopped_output = OutputFile(path.with_stem(f"{path.stem}.stopped"), "train")
        with suppress(LabError):  # `write` then chooses an unused path.
            stopped_output.check(is_finished=False)
        stopped_path = stopped_output.write(model.to_bytes(), is_finished=False)
        print(f"{path} keeps its finished model. This one is in {stopped_path}.", file=sys.stderr)
    else:
        output.write(model.to_bytes(), is_finished=outcome == "finished")


def _run_training(trainer: Trainer, checkpoint: CheckpointFile | None) -> None:
    """Run `trainer`. A signal stops it between steps, preserving its model and checkpoint."""
    received_signals: list[int] = []
    previous_handlers = {x: signal.getsignal(x) for x in STOP_SIGNALS}
    for number, handler in previous_handlers.items():
        if handler != signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(number, lambda number, _: received_signals.append(number))
    for _ in iter_with_progress_bar(trainer):
        is_last = bool(received_signals)
        if checkpoint:
            checkpoint.save(trainer, only_if_due=not is_last)
        if is_last:
            break
    for number, handler in previous_handlers.items():
        signal.signal(number, handler)


def load_inputs(
    options: Namespace, resumed_head: Head | None = None
) -> tuple[Recipe, Dataset, Model | None, Head | None]:
    """Return the recipe, dataset, base model and head that `options` specify."""
    start_from, head = apply_transfer_defaults(options.recipe, options.start_from, options.head)
    base = load_model_argument(start_from, options) if start_from else None
    if not base:
        read_import_options(options).require_no_options()
    validate_head(head, base)
    head = head or resumed_head
    data = load_data(options, base, head)
    if base:
        decision = select_model_head(base, data, head)
        head = decision.head
        if not resumed_head and options.recipe != TRANSFER_PRESET:
            print(decision.describe("--head {}"), file=sys.stderr)
    overrides = {name: getattr(options, name) for name in ("seed", "epochs")}
    settings = {name: value for name, value in overrides.items() if value is not None}
    return resolve_recipe(options.recipe, data, base, head, **settings), data, base, head


def load_data(options: Namespace, base: Model | None = None, head: Head | None = None) -> Dataset:
    """Load the dataset that `options` specify, which is MNIST without --data."""
    load_options = {name: getattr(options, name) for name in DATA_OPTIONS}
    load_options = {name: value for name, value in load_options.items() if value is not None}
    if not options.data:
        if load_options or options.with_mnist:
            raise LabError("The options for your own data need --data PATH.")
        return load_mnist()
    with display_download_progress(str(options.data)) as on_progress:
        data = load_data_for_model(options.data, base, head, on_progress, **load_options)
    for line in (*(f"Skipped {file}: {reason}" for file, reason in data.skipped), *data.notes):
        print(line, file=sys.stderr)
    return mix_with_mnist(data) if options.with_mnist else data
