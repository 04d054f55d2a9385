"""A sweep is a recipe, one or two settings to vary, and a number of seeds, as plain data."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from ..common.errors import LabError
from ..common.limits import limits
from ..data.dataset import Dataset
from ..nn.activations import Activation
from ..nn.dropout import Dropout
from ..nn.layer import Settings
from ..nn.residual import BRANCHES
from ..nn.settings import suggest_name
from ..nn.stack import LAYER_TYPES, iter_layers, require_built_in_layers
from ..nn.window import WindowLayer
from ..recipes.augmentation import Augmentation
from ..recipes.presets import PRESETS
from ..recipes.recipe import Recipe

SettingValue = int | float | str
ACTIVATIONS = (
    *(kind for kind, layer in LAYER_TYPES.items() if issubclass(layer, Activation)),
    "none",
)
MAX_VARIED_SETTINGS = 2  # As many as a heat map can show.
SPLIT_SIZES = "train_size", "validation_size", "test_size"
# An experiment can also vary these, which are not part of a recipe. Its `named` has their ids.
DATASET_SETTING, BASE_SETTING = "dataset", "starting_weights"


class Variant(NamedTuple):
    """One run of a sweep."""

    values: dict[str, SettingValue]
    recipe: Recipe

    @property
    def name(self) -> str:
        return describe_settings(self.values | {"seed": self.recipe.seed})

    def validate_split_sizes(self, data: Dataset) -> None:
        """Raise LabError if a split size in `self.values` exceeds the images in `data`."""
        for setting, image_count in count_images(self.recipe, data).items():
            if self.values.get(setting, image_count) != image_count:
                raise LabError(
                    f"{data.name} has only {image_count:,} images for {setting}. "
                    f"Use values of at most {image_count}."
                )


class Sweep(Settings):
    recipe: Recipe
    vary: dict[str, tuple[SettingValue, ...]]
    seeds: int = 1
    # Values that are too long to show, such as a list of layers, are referred to by a key of this.
    named: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def from_user_input(
        cls, recipe: Recipe, vary: Mapping[str, Iterable[SettingValue]], seeds: int
    ) -> Sweep:
        """Validate and build a sweep. A setting's values are a list or comma-separated text."""
        require_built_in_layers(recipe.layers, "swept")
        if not 1 <= len(vary) <= MAX_VARIED_SETTINGS:
            raise LabError(f"Choose one or two settings to vary, got {len(vary)}.")
        if not isinstance(seeds, int) or seeds < 1:
            raise LabError(f"A sweep needs a whole number of seeds, 1 or more, got {seeds!r}.")
        raw_values = {name: _split_values(raw) for name, raw in vary.items()}
        values = {
            name: tuple(dict.fromkeys(_parse_value(part) for part in items if str(part).strip()))
            for name, items in raw_values.items()
        }
        known_settings = get_sweepable_settings(recipe)
        if len(set(map(to_stored_key, values))) < len(values):
            raise LabError(f"{' and '.join(values)} are the same setting. Vary it once.")
        for name in values:
            if to_stored_key(name) not in known_settings:
                valid_names = list(map(to_standard_name, known_settings))
                raise LabError(
                    f"There is no setting {name[:80]}.{suggest_name(name[:80], valid_names)} "
                    f"Vary one of {', '.join(valid_names)}."
                )
            if not values[name]:
                raise LabError(f"Give some values for {name}, with commas between them.")
        if "seed" in values and seeds > 1:
            raise LabError("Either vary the seed or ask for several seeds, and not both.")
        run_count = seeds * math.prod(map(len, values.values()))
        if run_count > limits.sweep_runs:
            raise LabError(
                f"This sweep has {run_count:,} runs, and the limit is {limits.sweep_runs}. "
                "Use fewer values or seeds."
            )
        return cls(recipe=recipe, vary=values, seeds=seeds)

    @property
    def combinations(self) -> list[tuple[SettingValue, ...]]:
        return list(itertools.product(*self.vary.values()))

    def list_variants(self) -> list[Variant]:
        """Return all variants in seed-major order, so that each combination has an early result."""
        base_variants = []
        for combination in self.combinations:
            values = dict(zip(self.vary, combination, strict=True))
            with annotate_errors(values):
                base_variants.append(Variant(values, self._build_recipe(values)))
        return [
            Variant(values, recipe.replace(seed=(recipe.seed + n) % 2**32))
            for n in range(self.seeds)
            for values, recipe in base_variants
        ]

    def get_input_ids(
        self, variant: Variant, data: str | None, base: str | None
    ) -> tuple[str | None, str | None]:
        """Return the dataset and base model ids of `variant`, by default `data` and `base`."""
        ids = {name: self.named.get(str(value)) for name, value in variant.values.items()}
        return ids.get(DATASET_SETTING, data), ids.get(BASE_SETTING, base)

    def _build_recipe(self, values: dict[str, SettingValue]) -> Recipe:
        """Return the sweep's recipe with `values` applied."""
        settings = self.recipe.model_dump()
        # One layer's setting is applied last, so that it overrides one for all layers.
        names = [name for name in values if name not in {DATASET_SETTING, BASE_SETTING}]
        for name in sorted(names, key=lambda name: ("." in name, name != "layers")):
            _apply_setting(
                settings, to_stored_key(name), self.named.get(str(values[name]), values[name])
            )
        settings["layers"] = list(settings["layers"])
        for layers in _iter_layer_lists(settings["layers"]):
            layers[:] = [layer for layer in layers if layer["kind"] != "none"]
        return Recipe.parse(settings)


def get_sweepable_settings(recipe: Recipe) -> dict[str, SettingValue | None]:
    """Return each setting that can be varied, with its value. Layers are numbered from 1."""
    settings = recipe.model_dump(exclude={"layers", "augmentation"}) | dict(recipe.augmentation)
    for layer in iter_layers(recipe.layers):
        if layer.kind in ACTIVATIONS:
            settings["activation"] = layer.kind
        elif isinstance(layer, Dropout):
            settings["dropout"] = layer.rate
    by_layer: dict[str, SettingValue | None] = {}
    for number, layer in enumerate(recipe.model_dump()["layers"], start=1):
        if (kind := layer.pop("kind")) in ACTIVATIONS:
            layer["activation"] = kind
        elif kind == "residual":
            continue
        by_layer |= {f"layer{number}.{name}": value for name, value in layer.items()}
    return settings | {"layers": None} | by_layer


def to_standard_name(setting: str) -> str:
    """Convert a stored key, such as "layer1.size", to its standard name, "layer1.kernel_size"."""
    layer, dot, key = setting.rpartition(".")
    return layer + dot + (WindowLayer if dot else Recipe).standard_names.get(key, key)


def to_stored_key(setting: str) -> str:
    """Convert a standard name, such as "learning_rate", to its stored key, "rate"."""
    layer, dot, name = setting.rpartition(".")
    names = (WindowLayer if dot else Recipe).standard_names
    return layer + dot + next((key for key in names if names[key] == name), name)


def count_images(recipe: Recipe, data: Dataset) -> dict[str, int]:
    """Return the effective image count of each of SPLIT_SIZES, for `recipe` and `data`."""
    return dict(zip(SPLIT_SIZES, map(len, data.get_splits(*recipe.sizes)), strict=True))


def is_layer_setting(setting: str) -> bool:
    return setting.startswith("layer") or setting in {"activation", "dropout"}


def describe_settings(values: Mapping[str, SettingValue]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {format_setting_value(value)}" for name, value in values.items()
    )


def format_setting_value(value: SettingValue) -> str:
    """Format `value` without scientific notation: 0.00006 rather than 6e-05."""
    return np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value)


@contextmanager
def annotate_errors(values: Mapping[str, SettingValue]) -> Iterator[None]:
    """Prefix any LabError raised in the block with the combination `values`."""
    try:
        yield
    except LabError as error:
        raise LabError(f"With {describe_settings(values)[:200]}: {error}") from None


def _split_values(raw: object) -> Iterable[object]:
    """Return `raw` if it is a collection, or else its text split at commas."""
    if isinstance(raw, str) or not isinstance(raw, Iterable):
        # No list has an item such as 001, so that comma is a decimal or thousands separator.
        if match := re.search(r"(?<![\d.])\d+,0\d+", str(raw)):
            raise LabError(
                f'Commas separate values, got "{match[0][:40]}". Write decimals with a point, '
                "as in 0.001, and thousands without a comma, as in 1000."
            )
        return str(raw).split(",")
    return raw


def _parse_value(value: object) -> SettingValue:
    """Parse `value` as an int, a finite float or a bool (0 or 1), or else return its text."""
    text = str(value).strip()
    if text.lower() in {"false", "true"}:
        return int(text.lower() == "true")
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() else number


def _iter_layer_lists(layers: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Yield the serialised `layers`, and then each branch in them, as lists to edit in place."""
    yield layers
    for layer in layers:
        for branch in layer.keys() & BRANCHES:
            layer[branch] = list(layer[branch])
            yield from _iter_layer_lists(layer[branch])


def _apply_setting(settings: dict[str, Any], name: str, value: Any) -> None:
    """Set `name` to `value` in `settings`, which is a recipe as a dictionary."""
    layers = settings["layers"] = list(settings["layers"])
    if name == "layers" and isinstance(value, SettingValue):
        if value not in PRESETS:
            raise LabError(f"Name the preset whose layers to use: {', '.join(PRESETS)}.")
        settings["layers"] = PRESETS[str(value)].model_dump()["layers"]
    elif name.endswith("activation") and value not in ACTIVATIONS:
        raise LabError(f"The activations are {', '.join(ACTIVATIONS)}.")
    elif name == "activation":
        for nested in _iter_layer_lists(layers):
            nested[:] = [
                {"kind": value} if x["kind"] in set(ACTIVATIONS) - {value} else x for x in nested
            ]
    elif name == "dropout":
        for nested in _iter_layer_lists(layers):
            nested[:] = [x | {"rate": value} if x["kind"] == name else x for x in nested]
    elif "." in name:
        number, field = name.removeprefix("layer").split(".")
        if int(number) > len(layers):
            raise LabError(f"There is no layer {number}. The network has {len(layers)} layers.")
        layer = layers[int(number) - 1]
        if field != "activation":
            layer[field] = value
        elif layer["kind"] != value:
            layer.clear()
            layer["kind"] = value
    elif name in Augmentation.model_fields:
        settings["augmentation"][name] = value
    else:
        settings[name] = value
