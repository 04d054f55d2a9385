"""Values that are worth trying first for each setting of a sweep."""

from collections.abc import Sequence
from typing import get_args

from ..data.dataset import Dataset
from ..nn import Conv, Dense, Residual
from ..recipes.recipe import Recipe
from .sweep import ACTIVATIONS, SPLIT_SIZES, SettingValue, count_images, get_sweepable_settings

# By the setting's last word. The others are counts, which are halved and doubled.
DEFAULT_VALUES: dict[str, Sequence[SettingValue]] = {
    "activation": ACTIVATIONS,
    "layers": ("quick-mlp", "quick-cnn", "lenet-5"),
    "label_smoothing": (0, 0.1, 0.2),
    "momentum": (0, 0.5, 0.9, 0.99),
    "weight_decay": (0, 0.001, 0.01, 0.1),
    "train_size": (100, 1000, 10_000),
    "validation_size": (100, 1000, 10_000),
    "test_size": (100, 1000, 10_000),
    "shift": (0, 1, 2, 4),
    "rotation": (0, 10, 20, 40),
    "scale": (0, 0.1, 0.2),
    "shear": (0, 10, 20),
    "flip": (0, 1),
    "crop": (0, 1, 2, 4),
    "early_stopping_epochs": (0, 2, 5),
    "dropout": (0, 0.25, 0.5),
    "rate": (0, 0.25, 0.5),  # A dropout layer's.
    "slope": (0.01, 0.1, 0.3),
    "size": (2, 3, 5),
    "stride": (1, 2),
    "padding": (0, 1),
    "dilation": (1, 2),
}
LEARNING_RATE_FACTORS = 0.01, 0.1, 1, 10, 100
MIN_VALUE_COUNT = 3


def suggest_values(recipe: Recipe, setting: str, data: Dataset) -> Sequence[SettingValue]:
    """Return default sweep values for `setting`, with split sizes capped by the size of `data`."""
    values = _get_default_values(recipe, setting)
    if setting in SPLIT_SIZES:
        max_size = count_images(recipe.replace(**{setting: None}), data)[setting]
    elif setting == "batch_size":
        max_size = count_images(recipe, data)["train_size"]
    else:
        return values
    fitting = [value for value in values if int(value) <= max_size]
    if len(fitting) >= MIN_VALUE_COUNT:
        return fitting
    return sorted({max_size // 2**n for n in range(MIN_VALUE_COUNT)} - {0})


def _get_default_values(recipe: Recipe, setting: str) -> Sequence[SettingValue]:
    if setting == "rate":
        return [float(f"{recipe.rate * factor:.2g}") for factor in LEARNING_RATE_FACTORS]
    if setting == "frozen_layer_count":  # Each count that ends just before a layer with weights.
        types = Conv | Dense | Residual
        counts = [index for index, x in enumerate(recipe.layers) if isinstance(x, types)][1:]
        return [0, *counts[-MIN_VALUE_COUNT:]]
    if defaults := DEFAULT_VALUES.get(setting.split(".")[-1]):
        return defaults
    current = get_sweepable_settings(recipe).get(setting)
    if isinstance(current, int):
        return sorted({max(current // 2, 1), current, 2 * current, 4 * current})
    return get_args(Recipe.model_fields[setting].annotation) if isinstance(current, str) else ()
