"""The Train page's state."""

import json
import re
from contextlib import suppress
from functools import partial
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainSerializer

from core.common.errors import LabError
from core.data.dataset import Dataset
from core.jobs.planning import require_dataset
from core.models.metadata import Head
from core.recipes.presets import PRESETS, TRANSFER_PRESET
from core.recipes.recipe import Recipe
from core.teaching.challenges import Challenge
from core.teaching.experiments import EXPERIMENTS
from core.training.transfer import apply_transfer_defaults
from core.workshop.challenge_catalogue import find_challenge

from ...session import visitor
from ...session.draft import RecipeDraft, RecipeSource
from ...session.feature_state import FeatureSelectionState
from ...session.page_state import Query, Selection, build_choice_validator

NO_SETTING = "nothing"
MAX_VALUES_CHARACTERS = 300
EXPERIMENTS_PARAMETER = "Experiments"  # A URL's `setup` for the Sweep tab with an experiment.
BASE_SETTINGS = "frozen_layer_count", "rate"  # In `transfer`, these depend on the base model.
FIRST_EXPERIMENT = next(iter(EXPERIMENTS))


def _parse_setting(text: str) -> str:
    """Convert a URL's spelling of a setting, such as "Layer 1 size", to its name."""
    return re.sub(r"layer (\d+) ", r"layer\1.", text.lower()).replace(" ", "_")


def _format_setting(name: str) -> str:
    return re.sub(r"layer(\d+)\.", r"layer \1 ", name).replace("_", " ").capitalize()


SettingName = Annotated[str, BeforeValidator(_parse_setting), PlainSerializer(_format_setting)]


def _parse_recipe_overrides(value: object) -> dict[str, object]:
    """Validate recipe settings other than the layers, given as a dict or as a URL's JSON."""
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    if value == {}:  # Every update of the state validates it again.
        return {}
    if not isinstance(value, dict) or "layers" in value:
        raise LabError("It must be a JSON object of recipe settings, without layers.")
    recipe = Recipe.parse(dict(PRESETS["quick-mlp"]) | Recipe.to_stored_keys(value))
    return recipe.model_dump(include=set(Recipe.to_stored_keys(value)))


RecipeChanges = Annotated[
    dict[str, object],
    BeforeValidator(_parse_recipe_overrides),
    PlainSerializer(partial(json.dumps, separators=(",", ":"))),
]


class TrainState(FeatureSelectionState):
    page = "train"

    tab: Selection = Field(default=None, serialization_alias="setup")

    recipe: RecipeSource = "quick-cnn"
    selected_layer_index: int = Field(default=0, exclude=True)
    # These IDs mean nothing outside the visitor's store, and their objects may have been deleted.
    dataset_id: str | None = Field(default=None, serialization_alias="data")  # None is MNIST.
    base_model_id: str | None = Field(default=None, serialization_alias="base")  # To fine-tune.
    # None infers the head from the dataset.
    head: Annotated[Head, build_choice_validator(("extend", "new"))] | None = None
    # The preset `transfer` depends on the base model and the data, so only edits to it are stored.
    # It replaces `recipe` in the URL.
    is_transfer: bool = Field(default=False, exclude=True)
    transfer_changes: RecipeChanges = Field(default={}, serialization_alias="changes")
    challenge: str | None = None  # It may have been deleted.

    first_setting: SettingName = Field(default="rate", serialization_alias="vary")
    second_setting: SettingName = Field(default=NO_SETTING, serialization_alias="vary-too")
    # The values as typed, by URL parameter: "vary-" or "vary-too-", and then a setting's name.
    sweep_values: dict[str, str] = Field(default={}, exclude=True)
    # The server's limit sets its range.
    seed_count: int = Field(default=3, serialization_alias="seeds")
    # None is a custom sweep.
    experiment: Annotated[str, build_choice_validator(EXPERIMENTS)] | None = None

    plot: Selection = Field(default=None, serialization_alias="live-plot")
    measure: Selection = None

    @property
    def values_parameters(self) -> tuple[str, str]:
        """The names of the query parameters for the values of the two swept settings."""
        return f"vary-{self.first_setting}", f"vary-too-{self.second_setting}"

    @classmethod
    def from_query(cls, query: Query) -> tuple[Self, list[str]]:
        is_transfer = query.get("recipe", [])[-1:] == [TRANSFER_PRESET]
        ignored = "recipe" if is_transfer else "changes"
        state, errors = super().from_query({**query, ignored: []})
        state = state.enable_transfer() if is_transfer else state
        if challenge := find_challenge(state.challenge):
            state = state.replace(dataset_id=state.dataset_id or challenge.dataset.id)
        elif state.challenge:
            state = state.replace(challenge=None)
            errors.append("The challenge in this link does not exist. Choose one under Challenges.")
        parameters = query.keys() & state.values_parameters
        values = {name: query[name][-1][:MAX_VALUES_CHARACTERS] for name in parameters}
        if state.tab == EXPERIMENTS_PARAMETER:
            state = state.replace(tab="Sweep", experiment=state.experiment or FIRST_EXPERIMENT)
        elif state.tab == "Sweep":
            state = state.replace(experiment=None)
        return state.replace(sweep_values=values), errors

    def to_query(self) -> Query:
        parameters = [name for name in self.values_parameters if name in self.sweep_values]
        query = {**super().to_query(), **{name: [self.sweep_values[name]] for name in parameters}}
        if self.is_transfer:
            query["recipe"] = [TRANSFER_PRESET]
        if self.tab == "Sweep" and self.experiment:
            query["setup"] = [EXPERIMENTS_PARAMETER]
        return query

    def enable_transfer(self) -> Self:
        """Return a copy with the preset `transfer`, and its base model and head unless set."""
        base, head = apply_transfer_defaults(TRANSFER_PRESET, self.base_model_id, self.head)
        return self.replace(is_transfer=True, base_model_id=base, head=head)

    def replace(self, **changes: object) -> Self:
        """Apply `changes`, and drop the transfer settings that belong to the previous base."""
        base = changes.get("base_model_id", self.base_model_id)
        if self.is_transfer and not (base and changes.get("is_transfer", True)):
            changes |= {"is_transfer": False, "transfer_changes": {}}
        elif self.is_transfer and base != self.base_model_id:
            retained = self.transfer_changes.items()
            changes["transfer_changes"] = {k: v for k, v in retained if k not in BASE_SETTINGS}
        return super().replace(**changes)

    def handle_replacement(self, replacement: Self) -> None:
        """Archive the edited recipe if `replacement` overwrites it."""
        TRAINING_DRAFT.archive_if_replaced(self.recipe, replacement.recipe)


def get_dataset_id() -> str | None:
    """Return the ID of the selected dataset, or None for MNIST or if it no longer exists."""
    dataset_id = TrainState.get().dataset_id
    return (
        dataset_id if dataset_id and visitor.get_store().datasets.find_dataset(dataset_id) else None
    )


def get_dataset() -> Dataset:
    return require_dataset(visitor.get_store(), get_dataset_id())


def _adapt_preset(preset: Recipe) -> Recipe:
    return preset.adapt_preset(get_dataset())


TRAINING_DRAFT = RecipeDraft(TrainState, "recipe", _adapt_preset)


def build_challenge_url(challenge: Challenge, seed: int) -> str:
    """Return the URL of `challenge` on Train, with a recipe that is within its rules.

    That is the visitor's draft if it is eligible, and otherwise the starter recipe with `seed`.
    """
    state = TrainState.get()
    is_eligible = (
        get_dataset_id() == challenge.dataset.id
        and not state.base_model_id
        and not challenge.find_recipe_violation(TRAINING_DRAFT.recipe)
    )
    recipe = state.recipe if is_eligible else challenge.starter_recipe.replace(seed=seed)
    return TrainState(challenge=challenge.name, recipe=recipe).to_url()
