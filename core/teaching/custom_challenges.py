"""Build a challenge from a presenter's dataset, goal and limits."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ..common.errors import LabError
from ..common.limits import limits
from ..data.dataset import Dataset
from ..nn.dense import Dense, Flatten
from ..nn.pooling import AveragePool
from ..recipes.presets import PRESETS
from ..recipes.recipe import Recipe
from .challenges import Challenge, ChallengeDataset


class ChallengeSettings(NamedTuple):
    """What a presenter chooses. A limit of None is no limit."""

    title: str
    dataset_id: str | None = None  # None is MNIST.
    target: float | None = None  # An accuracy from 0 to 1. None ranks by accuracy.
    max_parameters: int | None = None
    max_train_size: int | None = None
    max_epochs: int | None = None


def build_challenge(settings: ChallengeSettings, data: Dataset) -> Challenge:
    """Return a challenge on `data` with a new name. Raise LabError if no run could enter it."""
    settings = settings._replace(title=" ".join(settings.title.split()))
    dataset = ChallengeDataset.from_dataset(settings.dataset_id, data)
    _validate_settings(settings, dataset)
    starter_recipe = PRESETS["quick-mlp"].adapt_preset(data)
    starter_recipe = starter_recipe.replace(
        train_size=settings.max_train_size,
        epochs=min(starter_recipe.epochs, settings.max_epochs or starter_recipe.epochs),
    )
    challenge = Challenge(
        name=f"custom-{secrets.token_hex(4)}",
        goal=_describe_goal(settings, dataset),
        hint="",
        starter_recipe=starter_recipe,
        dataset=dataset,
        title=settings.title,
        target=settings.target,
        max_parameters=settings.max_parameters,
        max_train_size=settings.max_train_size,
        max_epochs=settings.max_epochs,
    )
    for recipe in _iter_smaller_recipes(starter_recipe, dataset):
        with suppress(LabError):
            recipe.check_trainable(dataset.shape, dataset.class_count)
            if not challenge.find_recipe_violation(recipe):
                return replace(challenge, starter_recipe=recipe)
    raise LabError(
        f"Max parameters is {settings.max_parameters}, which is too few for a Dense layer with "
        f"{dataset.class_count} classes. Raise it."
    )


def _validate_settings(settings: ChallengeSettings, dataset: ChallengeDataset) -> None:
    if not 0 < len(settings.title) <= limits.challenge_title_characters:
        raise LabError(
            f"Title must have 1 to {limits.challenge_title_characters} characters, "
            f"got {len(settings.title)}."
        )
    if settings.target is not None and not 0 < settings.target <= 1:
        raise LabError(
            f"Target accuracy must be above 0% and at most 100%, got {100 * settings.target:g}%."
        )
    for label, value in (
        ("Max parameters", settings.max_parameters),
        ("Max training images", settings.max_train_size),
        ("Max epochs", settings.max_epochs),
    ):
        if value is not None and value < 1:
            raise LabError(f"{label} must be empty or at least 1, got {value}.")
    if (settings.max_train_size or 0) > dataset.train_size:
        raise LabError(
            f"Max training images must be at most the {dataset.train_size:,} of {dataset.name}, "
            f"got {settings.max_train_size:,}."
        )
    if not (dataset.validation_size and dataset.test_size):
        raise LabError(
            f"A challenge needs validation and test images, and {dataset.name} has "
            f"{dataset.validation_size} and {dataset.test_size}. Load more images."
        )


def _describe_goal(settings: ChallengeSettings, dataset: ChallengeDataset) -> str:
    """Return one plain-text sentence with the goal, the dataset and the limits."""
    goal = (
        f"Reach {100 * settings.target:g}% on {dataset.name} with as few parameters as you can"
        if settings.target
        else f"Get the best accuracy that you can on {dataset.name}"
    )
    maxima = {
        "parameter": settings.max_parameters,
        "training image": settings.max_train_size,
        "epoch": settings.max_epochs,
    }
    phrases = [f"{x:,} {noun}{'s' * (x > 1)}" for noun, x in maxima.items() if x]
    if not phrases:
        return f"{goal}."
    listed = " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
    return f"{goal}, using at most {listed}."


def _iter_smaller_recipes(recipe: Recipe, dataset: ChallengeDataset) -> Iterator[Recipe]:
    """Yield `recipe`, and then linear classifiers on images that are pooled more each time."""
    yield recipe
    height, width, _ = dataset.shape
    layers = (Flatten(), Dense(units=dataset.class_count))
    yield recipe.replace(layers=layers)
    pooling: tuple[AveragePool, ...] = ()
    while min(height, width) > 1:
        height, width, pooling = height // 2, width // 2, (*pooling, AveragePool())
        yield recipe.replace(layers=pooling + layers)
