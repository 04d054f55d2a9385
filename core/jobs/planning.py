"""Build a job from a visitor's settings, after validating each of its runs."""

from pathlib import Path

from ..common.errors import LabError
from ..data import mnist
from ..data.dataset import Dataset
from ..data.examples import Examples
from ..data.named_datasets import NAMED_DATASETS
from ..data.training_hashes import TrainingSetHashes
from ..models.metadata import MAX_NAME_LENGTH, Head, ModelMetadata
from ..models.model import get_named_model_path, list_model_names
from ..recipes.recipe import Recipe
from ..storage.identifiers import find_unused_name
from ..storage.store import Store
from ..teaching.experiments import EXPERIMENTS
from ..training.estimate import Workload
from ..training.fine_tuning import adapt_recipe_to_base, collect_training_hashes
from ..training.head import select_model_head
from ..training.sweep import Sweep, annotate_errors, is_layer_setting
from ..training.task import split_dataset_for_run
from .job import Job, Run
from .slices import RunInputs


def require_dataset(store: Store, data: str | None) -> Dataset:
    """Return the dataset `data`, or MNIST for None. Raise LabError if it is missing."""
    if data is None:
        return mnist.load_mnist()
    if dataset := store.datasets.find_dataset(data):
        return dataset
    if data in NAMED_DATASETS:
        raise LabError(f"{data} has not been downloaded. Run: python -m core download {data}")
    raise LabError("That dataset has been deleted or has expired. Load it again.")


def plan_job(
    store: Store,
    name: str,
    recipe: Recipe,
    data: str | None = None,
    base: str | None = None,
    head: Head | None = None,
) -> Job:
    """Build a job with one run. If `head` is None, it is inferred from the dataset."""
    name = find_unused_name(name, store.runs.get_used_names())
    inputs = _resolve_inputs(store, data, base, head)
    card = store.runs.load_run(base).card if base else None
    run = _build_run(name, recipe, require_dataset(store, data), card, inputs.head)
    return Job(store, name, inputs, [run])


def plan_sweep(
    store: Store,
    name: str,
    sweep: Sweep,
    data: str | None = None,
    base: str | None = None,
    head: Head | None = None,
) -> Job:
    """Build a job with one uniquely named run for each variant of `sweep`."""
    require_dataset(store, data)
    if base and any(map(is_layer_setting, sweep.vary)):
        raise LabError("Fine-tuning keeps the model's own layers. Vary another setting.")
    used_names, variants, runs = store.runs.get_used_names(), sweep.list_variants(), []
    name, inputs = find_unused_name(name, used_names), _resolve_inputs(store, data, base, head)
    # A number after "seed 0" would be misread, so the sweep's name tells its runs apart instead.
    suffix = f" ({name})" if any(variant.name in used_names for variant in variants) else ""
    for variant in variants:
        run_data, run_base = input_ids = sweep.get_input_ids(variant, data, base)
        run_inputs = None if input_ids == (data, base) else _resolve_inputs(store, *input_ids, head)
        examples = require_dataset(store, run_data)
        card = store.runs.load_run(run_base).card if run_base else None
        with annotate_errors(variant.values):
            variant.validate_split_sizes(examples)
            recipe = variant.recipe
            if "layers" in sweep.vary:
                recipe = recipe.adapt_to_dataset(examples.shape, len(examples.classes))
            run_name = find_unused_name((variant.name + suffix)[:MAX_NAME_LENGTH], used_names)
            used_names.add(run_name)
            runs.append(_build_run(run_name, recipe, examples, card, (run_inputs or inputs).head))
            runs[-1].inputs = run_inputs
    return Job(store, name, inputs, runs, sweep)


def plan_experiment(store: Store, title: str) -> Job:
    """Build the sweep job of the predefined experiment `title`."""
    experiment = EXPERIMENTS[title]
    return plan_sweep(store, title, experiment.sweep, experiment.data, experiment.base, "new")


def plan_continuation(store: Store, run: str) -> Job:
    """Build a job that repeats the run's last phase from its weights, with the next seed."""
    model = store.runs.load_run(run)
    card, phase = model.card, model.card.last_phase
    data = store.datasets.find_phase_dataset(model, phase)
    if not data and phase.data != mnist.NAME:
        raise LabError("This run's data is gone. Load it, and choose Fine-tune under Data.")
    recipe = phase.recipe.replace(
        rate=phase.last_learning_rate, seed=(phase.recipe.seed + 1) % 2**32
    )
    if phase.outcome == "diverged":
        recipe = recipe.reduce_learning_rate()
    job = plan_job(store, card.name, recipe, data, base=run, head="extend")
    job.runs[0].earlier = tuple(card.curve)
    return job


def plan_split(
    store: Store, recipe: Recipe, data: str | None = None, base: str | None = None
) -> tuple[Examples, Examples, Examples]:
    """Return the training, validation and test examples that this run would use."""
    examples, trained_hashes = require_dataset(store, data), TrainingSetHashes()
    if base:
        model = store.runs.load_run(base)
        previous_datasets = [
            require_dataset(store, data_id)
            for data_id in store.datasets.list_training_datasets(model)
        ]
        trained_hashes = collect_training_hashes(model, examples, previous_datasets)
    return split_dataset_for_run(recipe, examples, trained_hashes)


def _build_run(
    name: str, recipe: Recipe, data: Dataset, base: ModelMetadata | None, head: Head
) -> Run:
    """Validate `recipe` against the dataset, and build a run with its time estimate."""
    shape, class_count = data.shape, len(data.classes)
    if base:
        recipe, shape, class_count = adapt_recipe_to_base(base, recipe, data, head)
    parameter_count = sum(
        plan.parameter_count for plan in recipe.check_trainable(shape, class_count)
    )
    retained_phases = base.head_phases if base and head == "extend" else ()
    has_replay = any(phase.fingerprint != data.fingerprint for phase in retained_phases)
    workload = Workload.from_recipe(recipe, data, shape, has_replay)
    return Run(name, recipe, workload, workload.estimate_seconds(), parameter_count)


def _resolve_inputs(
    store: Store, data: str | None, base: str | None, head: Head | None
) -> RunInputs:
    """Resolve the ids of the dataset and the base model to the paths that a worker reads."""
    directory = store.datasets.get_dataset_directory(data) if data else None
    if not base:
        return RunInputs(data=directory, sampling="balanced")
    is_named, model = base in list_model_names(), store.runs.load_run(base)
    earlier_ids = store.datasets.list_training_datasets(model)
    return RunInputs(
        data=directory,
        base=get_named_model_path(base) if is_named else Path(store.runs.get_model_source(base)),
        earlier=tuple(map(store.datasets.get_dataset_directory, earlier_ids)),
        head=select_model_head(model, require_dataset(store, data), head).head,
        sampling="balanced",
    )
