"""Editing the recipe that is a field of a page's state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import streamlit as st
from pydantic import PlainSerializer, PlainValidator

from core.recipes import recipe_history
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.teaching.course import get_catalogue

from . import room_role, visitor
from .binding import bind_widget
from .notices import queue_toast
from .page_state import PageState
from .text import capture_errors

EDITED = "Your own"


def _parse_recipe_source(value: Recipe | str) -> Recipe | str:
    return Recipe.from_link(value) if isinstance(value, str) and value not in PRESETS else value


def _format_recipe_source(source: Recipe | str) -> str:
    return source if isinstance(source, str) else source.to_link()


# A recipe, or the name of a preset, whose seed depends on the visitor.
RecipeSource = Annotated[
    Recipe | str, PlainValidator(_parse_recipe_source), PlainSerializer(_format_recipe_source)
]


@dataclass(frozen=True)
class RecipeDraft:
    """Operations on the RecipeSource field `name` of `state_type`. It stores nothing itself."""

    state_type: type[PageState]
    name: str
    adapt_preset: Callable[[Recipe], Recipe] = lambda preset: preset

    @property
    def recipe(self) -> Recipe:
        """The recipe to display and train. Until it is edited, a preset is adapted to the data."""
        return self.adapt_preset(self.stored_recipe) if self.preset else self.stored_recipe

    @property
    def stored_recipe(self) -> Recipe:
        return _resolve_recipe(getattr(self.state_type.get(), self.name))

    @property
    def selected_layer_index(self) -> int:
        return dict(self.state_type.get())["selected_layer_index"]

    @property
    def preset(self) -> str | None:
        return _find_preset(self.stored_recipe)

    def replace(self, recipe: Recipe) -> None:
        self.state_type.set_field(self.name, _find_preset(recipe) or recipe)

    def update_settings(self, **settings: object) -> None:
        """Apply `settings` to the recipe, and capture any LabError under the draft's name."""
        capture_errors(self.name)(lambda: self.replace(self.recipe.replace(**settings)))()

    def start_from(self, recipe: Recipe) -> None:
        """Replace the draft with the unrelated `recipe`, and archive the current recipe."""
        self.archive_if_replaced(self.stored_recipe, recipe)
        self.replace(recipe)

    def archive_if_replaced(self, source: Recipe | str, replacement: Recipe | str) -> None:
        """Archive `source` in the recipe history if it has been edited and is being replaced."""
        recipe = _resolve_recipe(source)
        if _find_preset(recipe) or recipe == _resolve_recipe(replacement):
            return
        lesson_links = [
            step.view.settings.get(self.name) for step in get_catalogue().steps.values()
        ]
        is_archived = [recipe] == recipe_history.load_recipes(self._archive_path)[:1]
        if not is_archived and recipe.to_link() not in lesson_links:
            capture_errors(self.name)(recipe_history.record_recipe)(self._archive_path, recipe)
            queue_toast("The network that you built is kept, under “Start from”.")

    def render_preset_picker(
        self,
        extra_options: Sequence[str] = (),
        selected: str | None = None,
        on_select: Callable[[str], None] = lambda _: None,
        extra_help: str = "",
    ) -> None:
        """Render the presets and archived recipes, and then `extra_options`, which load nothing.

        `selected` is the extra option to display, if any. `on_select` gets every selection.
        """
        archived = (
            x for x in recipe_history.load_recipes(self._archive_path) if x != self.stored_recipe
        )
        recipes = {f"Earlier {n}: {len(x.layers)} layers": x for n, x in enumerate(archived, 1)}
        recipes |= _get_presets()

        def load_recipe(name: str) -> None:
            if name in recipes:
                self.start_from(recipes[name])
            on_select(name)

        help_text = (
            "An MLP connects every pixel to every neuron. A CNN slides filters over the image. "
            "A ResNet adds skip connections, and suits photos."
        )
        st.selectbox(
            "Start from",
            [*([] if self.preset else [EDITED]), *recipes, *extra_options],
            help=f"{help_text} {extra_help}",
            **bind_widget(f"{self.name}-preset", selected or self.preset or EDITED, load_recipe),
        )

    @property
    def _archive_path(self) -> Path:
        return visitor.get_store().directory / f"earlier-{self.name}.json"


def _resolve_recipe(source: Recipe | str) -> Recipe:
    return _get_presets()[source] if isinstance(source, str) else source


def _find_preset(recipe: Recipe) -> str | None:
    return next((name for name, preset in _get_presets().items() if preset == recipe), None)


def _get_presets() -> dict[str, Recipe]:
    return _seed_presets(room_role.get_seed())


@lru_cache(maxsize=512)
def _seed_presets(seed: int) -> dict[str, Recipe]:
    return {name: preset.model_copy(update={"seed": seed}) for name, preset in PRESETS.items()}
