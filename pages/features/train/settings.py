"""A recipe's settings: the three that every run needs, and the rest in named groups."""

from typing import Any, get_args

import streamlit as st

from core.recipes.recipe import MAX_RECIPE_MB, Recipe

from ...components.controls import render_number_field
from ...components.files import render_download_button, render_uploader
from ...session.binding import bind_widget
from . import base_model
from .state import TRAINING_DRAFT, TrainState, get_dataset

# Each setting's label and help text.
LABELS_AND_HELP = {
    "rate": (
        "Learning rate",
        "The step size at the schedule's peak. Too low crawls, and too high overshoots.",
    ),
    "batch_size": ("Batch size", "How many images are averaged for one step."),
    "epochs": ("Epochs", "How many times it sees every training image."),
    "loss": ("Loss", "Cross-entropy punishes confident mistakes. Quadratic is the squared miss."),
    "optimiser": (
        "Optimiser",
        (
            "SGD follows the gradient. Momentum and Nesterov build up speed. RMSProp sizes each"
            " weight's step by its recent gradients, and Adam does both."
        ),
    ),
    "schedule": (
        "Schedule",
        (
            "How the learning rate changes. One cycle rises and then falls to zero. Step drops "
            "tenfold at a half and at three quarters."
        ),
    ),
    "initialisation": (
        "Initialisation",
        (
            "The spread of the first, random weights. He suits ReLU, Xavier suits sigmoid and tanh,"
            " and normal is a spread of 1. Zeros shows why they must be random. Whitening starts"
            " the first convolution from the images' statistics, which saves epochs on photos."
        ),
    ),
    "momentum": ("Momentum", "How much of the last step carries into the next. SGD ignores it."),
    "weight_decay": ("Weight decay", "Pulls the weights towards zero, against overfitting."),
    "label_smoothing": (
        "Label smoothing",
        "Aims a little below certainty, against overconfidence.",
    ),
    "train_size": (
        "Training size",
        "Images to learn from. More than usual are taken from validation.",
    ),
    "validation_size": (
        "Validation size",
        "Images that check progress and are never learned from.",
    ),
    "test_size": ("Test size", "Images for the final score."),
    "seed": ("Seed", "Fixes every random choice, so that a run can be repeated."),
    "shift": ("Shift, pixels", "Moves each image by up to this much, each time."),
    "rotation": ("Rotate, degrees", "Turns each image by up to this much."),
    "scale": (
        "Scale, fraction",
        "Stretches or shrinks each image by up to this fraction.",
    ),
    "shear": ("Shear, degrees", "Slants each image by up to this much."),
    "crop": (
        "Random crop, pixels",
        "Moves each image by up to this many whole pixels, which keeps a photo sharp.",
    ),
    "flip": (
        "Horizontal flip",
        "Mirrors half of the images left to right. It suits photos, but not writing.",
    ),
    "early_stopping_epochs": (
        "Early stopping",
        (
            "Stops after this many epochs without a lower validation loss, and keeps the best "
            "epoch's weights. 0 turns it off."
        ),
    ),
    "frozen_layer_count": ("Frozen layers", base_model.FROZEN_LAYERS_HELP),
}
SIZES = ["train_size", "validation_size", "test_size"]
INPUT_STEPS = {"rate": 0.001, "weight_decay": 0.001}
GROUPS = {
    "Optimisation": ["optimiser", "schedule"],
    "Regularisation": ["train_size", "weight_decay", "label_smoothing", "early_stopping_epochs"],
}
ADVANCED = {
    "Data augmentation": ["shift", "rotation", "scale", "shear", "crop", "flip"],
    "Loss and first weights": ["loss", "initialisation", "momentum", "seed", "frozen_layer_count"],
    "Scoring": ["validation_size", "test_size"],
}


def render_basic_settings() -> None:
    """Render the learning rate, batch size and epochs."""
    _render_setting_row(["rate", "batch_size", "epochs"])


def render_panel() -> None:
    """Render the setting groups, and the recipe's download and upload controls."""
    for title, names in GROUPS.items():
        _render_setting_group(title, names)
    with st.expander("Advanced"):
        for title, names in ADVANCED.items():
            _render_setting_group(title, names)
    with st.expander("Recipe file"):
        recipe = base_model.get_recipe().model_dump_json(indent=2)
        render_download_button("Download recipe", lambda: recipe, "recipe.json", "download-recipe")
        render_uploader(
            "Open a recipe",
            "recipe-file",
            lambda files: Recipe.parse(files[0].read()),
            _load_uploaded_recipe,
            error_scope=TRAINING_DRAFT.name,
            max_file_mb=MAX_RECIPE_MB,
        )


def _load_uploaded_recipe(recipe: Recipe) -> None:
    TRAINING_DRAFT.start_from(recipe)
    TrainState.update(is_transfer=False)


def _render_setting_group(title: str, names: list[str]) -> None:
    with st.container(gap="xsmall"):
        st.markdown(f"**{title}**")
        _render_setting_row(names)


def _render_setting_row(names: list[str]) -> None:
    """Render the settings `names` in a row."""
    recipe = base_model.get_recipe()
    with st.container(key=f"fields-{names[0]}"):
        for name in names:
            # With a base model, the frozen layers are set beside it.
            if name != "frozen_layer_count" or not base_model.get_base_model_id():
                _render_setting(recipe, name)


def _render_setting(recipe: Recipe, name: str) -> None:
    """Render the widget for the recipe or augmentation field `name`."""
    owner = recipe if name in Recipe.model_fields else recipe.augmentation
    value, (label, help_text) = getattr(owner, name), LABELS_AND_HELP[name]

    def set_value(new: object) -> None:
        augmentation_change = {
            "augmentation": dict(base_model.get_recipe().augmentation) | {name: new}
        }
        base_model.update_settings(**({name: new} if owner is recipe else augmentation_change))

    widget: dict[str, Any] = {"help": help_text}
    if name in SIZES:
        splits = get_dataset().get_splits(*(getattr(recipe, n) for n in SIZES))
        widget["placeholder"] = f"{len(splits[SIZES.index(name)]):,}"
    if isinstance(value, bool):
        st.toggle(label, **widget, **bind_widget(f"setting-{name}", value, set_value))
    elif isinstance(value, str):
        options = get_args(Recipe.model_fields[name].annotation)
        st.selectbox(
            label,
            options,
            format_func=_format_option,
            **widget,
            **bind_widget(f"setting-{name}", value, set_value),
        )
    else:
        render_number_field(
            label,
            owner,
            name,
            set_value,
            step=INPUT_STEPS.get(name),
            key=f"setting-{name}",
            **widget,
        )


def _format_option(option: str) -> str:
    return {"sgd": "SGD", "rmsprop": "RMSProp"}.get(option, option.replace("_", " ").capitalize())
