"""The Python API: train a model, load one, and recognise an image with it."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .common.downloads import display_download_progress
from .common.errors import LabError
from .common.files import Source
from .data.dataset import Dataset
from .data.mnist import load_mnist
from .handwriting import reader
from .handwriting.page import get_segmentation_style, load_working_image
from .models.imports.class_names import ClassNames
from .models.imports.options import ChannelValues, ImportOptions
from .models.imports.report import load_with_report
from .models.metadata import Head
from .models.model import PRETRAINED, Model, list_model_names, load_model
from .recipes.presets import TRANSFER_PRESET
from .teaching.diagnosis import format_run_notes
from .training import training_phase
from .training.arguments import (
    DataSource,
    RecipeSource,
    resolve_core_count,
    resolve_dataset,
    resolve_recipe,
)
from .training.head import select_model_head
from .training.progress_bar import iter_with_progress_bar
from .training.sweep import SettingValue, Sweep
from .training.transfer import apply_transfer_defaults

if TYPE_CHECKING:
    import pandas as pd


def train(
    recipe: RecipeSource,
    data: DataSource = None,
    *,
    start_from: Source | Model | None = None,
    head: Head | None = None,
    cores: int | None = None,
    progress: bool = True,
    **settings: object,
) -> Model:
    """Train a network, and return it as a model with its scores.

    The recipe is a preset's name, a list of layers, a JSON file or a `Recipe`, and any settings
    replace its own. The data is a name, a path or `(images, labels)`, and by default MNIST.
    `start_from` is a model to fine-tune. Its `head` is "extend" to keep its classes, or "new" to
    replace them, and by default the data decides. Without `progress`, nothing is printed.

    >>> from core import nn
    >>> model = train([nn.Flatten(), nn.Dense(10)], epochs=2, train_size=5000, progress=False)
    >>> model.card.last_phase.test.accuracy > 0.8
    True
    """
    dataset, base, head = _load_inputs(recipe, data, start_from, head, progress)
    name = Path(recipe).stem if isinstance(recipe, str | Path) else "my model"
    recipe = resolve_recipe(recipe, dataset, base, head, **settings)
    watch = iter_with_progress_bar if progress else iter
    model = training_phase.train(
        recipe, dataset, resolve_core_count(cores), name, base=base, head=head, wrap_steps=watch
    )
    for remark in (*dataset.notes, *format_run_notes(model.card)) if progress else ():
        print(remark, file=sys.stderr)
    return model


def sweep(
    recipe: RecipeSource,
    vary: Mapping[str, Iterable[SettingValue]],
    seeds: int = 1,
    data: DataSource = None,
    *,
    start_from: Source | Model | None = None,
    head: Head | None = None,
    out: str | Path | None = None,
    force: bool = False,
    cluster: str = "",
    cores: int | None = None,
    progress: bool = True,
    **settings: object,
) -> pd.DataFrame:
    """Train once for each value of one or two settings and each seed. Return a row per run.

    `out` is a directory for the models, in which only `force` overwrites a file. `cluster` is the
    address of a Dask scheduler. The rest is as for `train`. An interrupted sweep returns the runs
    that have finished.

    >>> table = sweep("quick-mlp", {"rate": [1e-6, 0.01]}, train_size=500, cores=1, progress=False)
    >>> table.set_index("rate").validation_accuracy.idxmax().item()
    0.01
    """
    import pandas as pd  # These two are slow to import.

    from .jobs.sweep_runner import run_sweep

    dataset, base, head = _load_inputs(recipe, data, start_from, head, progress)
    plan = Sweep.from_user_input(
        resolve_recipe(recipe, dataset, base, head, **settings), vary, seeds
    )
    cores = cores if cores is None else resolve_core_count(cores)
    rows = run_sweep(
        plan,
        dataset,
        base,
        head=head,
        out=Path(out) if out else None,
        force=force,
        cluster=cluster,
        cores=cores,
        progress=progress,
    )
    finished: list[dict[str, Any]] = []
    with suppress(KeyboardInterrupt), closing(rows):
        finished.extend(rows)
    order = {values: index for index, values in enumerate(plan.combinations)}
    finished.sort(key=lambda row: (order[tuple(row[name] for name in plan.vary)], row["seed"]))
    return pd.DataFrame(finished)


def _load_inputs(
    recipe: RecipeSource,
    data: DataSource,
    start_from: Source | Model | None,
    head: Head | None,
    progress: bool,
) -> tuple[Dataset, Model | None, Head | None]:
    """Load the dataset and any base model, and select the head mode for fine-tuning."""
    start_from, head = apply_transfer_defaults(recipe, start_from, head)
    base = None if start_from is None else load(start_from, progress=progress)
    with display_download_progress(data if isinstance(data, str) else "") as on_progress:
        dataset = resolve_dataset(data, base, head, on_progress if progress else None)
    if not base:
        return dataset, None, None
    decision = select_model_head(base, dataset, head)
    if progress and recipe != TRANSFER_PRESET:
        print(decision.describe("head={!r}"), file=sys.stderr)
    return dataset, base, decision.head


def load(
    name_or_path: Source | Model,
    *,
    scaling: str | None = None,
    mean: ChannelValues | None = None,
    std: ChannelValues | None = None,
    class_names: ClassNames | None = None,
    input_size: int | None = None,
    handwriting: bool | None = None,
    progress: bool = True,
) -> Model:
    """Load a model file, an ONNX file, a directory of timm's weights, or a pretrained model.

    mobilenet-v2 and resnet-18 are downloaded on first use. The options are for imported networks.

    Args:
        scaling: The input that the network expects: "0..1", "0..255", "-1..1", "mnist" or
            "imagenet". Or give `mean` and `std`, for pixels from 0 to 1.
        class_names: A list in the order of the outputs, or a text or JSON file.
        input_size: The image's side, for a network that takes any size.
        handwriting: Whether images are cropped and centred like MNIST's. By default it is inferred.
        progress: Whether to print a download's progress, and an import's sample predictions.

    >>> load("mlp-128-64")
    Model(mlp-128-64: 28×28×1 → 10 classes, 109,386 parameters, 98.35% on its test set)
    """
    if not isinstance(name_or_path, Source | Model):
        raise LabError(f"A model is a file's path, or one of {', '.join(list_model_names())}.")
    options = ImportOptions.from_user_input(
        scaling, mean, std, class_names, input_size, handwriting
    )
    if isinstance(name_or_path, Model):
        options.require_no_options()
        return name_or_path
    return (load_with_report if progress else load_model)(name_or_path, options)


def load_dataset(name_or_path: str | Path, *, progress: bool = True) -> Dataset:
    """Load the images at a path or, if there is no such path, mnist, fashion-mnist or cifar-10.

    The last two are downloaded on first use, with a progress bar unless `progress` is false.

    >>> load_dataset("mnist") is mnist()
    True
    """
    if not isinstance(name_or_path, str | Path):
        raise LabError(f"name_or_path must be a name or a path, got {type(name_or_path).__name__}.")
    with display_download_progress(str(name_or_path)) as on_progress:
        return resolve_dataset(name_or_path, on_progress=on_progress if progress else None)


def mnist() -> Dataset:
    """Load MNIST. Its `train`, `validation` and `test` each have `images` and `labels`.

    >>> mnist()
    Dataset(MNIST: 10 classes at 28×28×1; 50,000 to train, 10,000 to validate, 10,000 to test)
    >>> mnist().test.labels[:5].tolist()
    [7, 2, 1, 0, 4]
    """
    return load_mnist()


def read(picture: Source | ArrayLike, model: Source | Model | None = None) -> reader.Reading:
    """Locate and recognise the writing in `picture`, which is an image file or an array.

    >>> read(mnist().test.images[0]).rows
    ['7']
    """
    model = load(PRETRAINED[0] if model is None else model)
    return reader.recognize_image(load_working_image(picture, get_segmentation_style(model)), model)
