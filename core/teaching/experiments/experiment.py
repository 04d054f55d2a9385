"""The type of an experiment, and builders for its sweep."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...common.arrays import Array
from ...nn import Dense, Flatten, ReLU
from ...nn.layer import Layer
from ...recipes.recipe import Recipe
from ...training.sweep import SettingValue, Sweep

SEED_COUNT = 3


class Experiment(NamedTuple):
    question: str
    sweep: Sweep
    takeaway: str
    data: str | None = None  # A dataset's id. None is MNIST.
    base: str | None = None  # The name of a model that gets a new head.
    build_examples: Callable[[], list[tuple[Array, str]]] | None = None  # (image, caption) pairs.


def build_sweep(recipe: Recipe, setting: str, *values: SettingValue, **named: Any) -> Sweep:
    """Build a sweep of `setting` over `values` and the keys of `named`."""
    return Sweep(recipe=recipe, vary={setting: (*values, *named)}, seeds=SEED_COUNT, named=named)


def build_layer_sweep(recipe: Recipe, networks: Mapping[str, Sequence[Layer]]) -> Sweep:
    """Build a sweep that replaces the layers of `recipe` with each of `networks`."""
    # As JSON, so that the sweep equals its stored record.
    named = {name: [x.model_dump(mode="json") for x in layers] for name, layers in networks.items()}
    return build_sweep(recipe, "layers", **named)


def build_mlp_recipe(units: int, depth: int = 1, **settings: Any) -> Recipe:
    layers = Flatten(), *(Dense(units=units), ReLU()) * depth, Dense(units=10)
    return Recipe(layers=layers, **settings)
