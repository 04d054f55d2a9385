"""The stored history of a visitor's recipes that were replaced by another."""

from pathlib import Path

from pydantic import BaseModel

from ..common import documents
from .recipe import Recipe

MAX_HISTORY_LENGTH = 8


class RecipeHistory(BaseModel):
    recipes: list[Recipe] = []  # The newest first.


def load_recipes(path: Path) -> list[Recipe]:
    """Return the recipes stored at `path`, newest first."""
    return documents.read_document(RecipeHistory, path).recipes


def record_recipe(path: Path, recipe: Recipe) -> None:
    """Move or add `recipe` to the front of the history at `path`."""
    with documents.edit_document(RecipeHistory, path) as history:
        others = [other for other in history.recipes if other != recipe]
        history.recipes = [recipe, *others][:MAX_HISTORY_LENGTH]
