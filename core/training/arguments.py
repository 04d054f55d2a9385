"""Resolve the arguments of the Python API and the command line to recipes and datasets."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..common import machine
from ..common.downloads import ProgressCallback
from ..common.errors import LabError
from ..data.dataset import DOWNSCALED_NOTE, Dataset, check_image_size
from ..data.mnist import NAME, load_mnist
from ..data.named_datasets import NAMED_DATASETS, load_named_dataset
from ..models.metadata import Head
from ..models.model import Model
from ..nn.layer import Layer
from ..recipes.presets import PRESETS, TRANSFER_PRESET, load_recipe
from ..recipes.recipe import Recipe
from .fine_tuning import to_fine_tuning_recipe
from .head import select_model_head, validate_head
from .transfer import TRANSFER_SIDE, accepts_any_input_size, build_transfer_recipe

type RecipeSource = str | Path | Recipe | Sequence[Layer]
type DataSource = str | Path | Dataset | tuple[Any, Any] | None


def resolve_recipe(
    source: RecipeSource,
    data: Dataset,
    base: Model | None = None,
    head: Head | None = None,
    /,
    **settings: object,
) -> Recipe:
    """Return the recipe for `source`, with `settings` applied. Only presets adapt to `data`."""
    if base and source == TRANSFER_PRESET:
        return build_transfer_recipe(base, data).replace(**settings)
    if isinstance(source, list | tuple):
        recipe = Recipe.parse({"layers": source})
    elif isinstance(source, Recipe):
        recipe = source
    elif isinstance(source, str | Path):
        recipe = load_recipe(source)
    else:
        raise LabError(
            "recipe must be a preset's name, a list of layers, a JSON file or a Recipe, "
            f"got {type(source).__name__}."
        )
    if isinstance(source, str) and source in PRESETS:
        recipe = recipe.adapt_preset(data)
        if base:
            recipe = to_fine_tuning_recipe(
                recipe, base.card, select_model_head(base, data, head).head
            )
    return recipe.replace(**settings)


def resolve_dataset(
    source: DataSource,
    base: Model | None = None,
    head: Head | None = None,
    on_progress: ProgressCallback | None = None,
) -> Dataset:
    """Return the dataset for a path, a name or an (images, labels) pair, or MNIST for None."""
    validate_head(head, base)
    if source is None or isinstance(source, Dataset):
        return source or load_mnist()
    if isinstance(source, str | Path):
        return load_data_for_model(source, base, head, on_progress)
    if not isinstance(source, tuple | list) or len(source) != 2:
        raise LabError(
            "data must be a path, a name, a pair of images and labels, or None for MNIST, "
            f"got {type(source).__name__}."
        )
    from ..data.loading import load_arrays  # Its readers are slow to import.

    return _load_for_base(partial(load_arrays, *source), base, head, {})


def load_data_for_model(
    source: str | Path | dict[str, bytes],
    base: Model | None,
    head: Head | None = None,
    on_progress: ProgressCallback | None = None,
    /,
    **options: Any,
) -> Dataset:
    """Load the dataset `source` with `options`, and with defaults that suit any `base`.

    A named dataset keeps its shape, and reports its download progress to `on_progress`.
    """
    if not isinstance(source, dict) and not Path(source).exists():
        return _load_dataset_by_name(str(source), on_progress, **options)
    from ..data.loading import load_data  # Its readers are slow to import.

    return _load_for_base(partial(load_data, source), base, head, options)


def _load_for_base(
    load: Callable[..., Dataset], base: Model | None, head: Head | None, options: dict[str, Any]
) -> Dataset:
    """Call `load` with the options for `head` or, if that is None, for the inferred head.

    An inferred head gets the same dataset as a requested one, which resuming a run relies on.
    """
    if not base:
        return load(**options)
    new_options, extend_options = (_get_load_options(base, x, options) for x in ("new", "extend"))
    if head == "extend":
        return load(**extend_options)
    data = load(**new_options)
    if head or new_options == extend_options:
        return data
    # Shrinking can blur a digit beyond recognition, so then the cropped images decide.
    may_be_blurred = DOWNSCALED_NOTE in data.notes and set(data.classes) & set(base.classes)
    if select_model_head(base, data).head == "new" and not may_be_blurred:
        return data
    extending = load(**extend_options)
    return extending if select_model_head(base, extending).head == "extend" else data


def _get_load_options(base: Model, head: str, options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` with the defaults for training `head` on `base`.

    If `base` accepts any input size, small images stay as they are, to be enlarged in batches.
    To extend a handwriting model, full-size images are cropped like its training images.
    """
    height, width, channels = base.card.input_shape
    defaults: dict[str, Any]
    if accepts_any_input_size(base.card):
        side = min(height, width, TRANSFER_SIDE) if head == "new" else max(height, width)
        defaults = {"default_size": side, "colour": None if channels == 3 else False}
    else:
        defaults = {"size": height if height == width else None, "colour": channels == 3}
    options = defaults | {name: value for name, value in options.items() if value is not None}
    is_cropped = head == "extend" and base.card.preparation == "digit"
    return options | {"handwriting": True} if is_cropped else options


def _load_dataset_by_name(
    name: str,
    on_progress: ProgressCallback | None,
    size: int | None = None,
    colour: bool | None = None,
    **other_options: object,
) -> Dataset:
    """Load MNIST or a named dataset, converted to `size` and `colour` if those are given."""
    names = [NAME.lower(), *NAMED_DATASETS]
    if name not in names:
        raise LabError(
            f"There is no file or directory {name}. Give a path, or one of {', '.join(names)}."
        )
    if other_options:
        raise LabError(f"{', '.join(other_options)} cannot be used with {name}. Leave it out.")
    check_image_size(size)
    data = load_named_dataset(name, on_progress) if name in NAMED_DATASETS else load_mnist()
    height, width, channels = data.shape
    shape = size or height, size or width, channels if colour is None else 3 if colour else 1
    return data if shape == data.shape else data.conform_to(shape, ())


def resolve_core_count(requested: int | None, parameter_name: str = "cores") -> int:
    """Validate `requested`, and cap it at the machine's core count, which is the default."""
    if requested is not None and (not isinstance(requested, int) or requested < 1):
        raise LabError(f"{parameter_name} must be a whole number, 1 or more, got {requested!r}.")
    return min(requested or machine.get_core_count(), machine.get_core_count())
