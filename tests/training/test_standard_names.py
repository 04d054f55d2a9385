"""`learning_rate` and `kernel_size` are accepted wherever `rate` and a window's `size` are."""

import pytest

from core import LabError, nn
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from core.training.sweep import Sweep

RECIPE = PRESETS["quick-cnn"]


def test_standard_names_and_stored_keys_produce_same_recipe_and_link():
    layers = [{"kind": "conv", "kernel_size": 5}, {"kind": "max_pool", "kernel_size": 3}]
    recipe = Recipe.parse({"layers": layers, "learning_rate": 0.5})
    expected = Recipe(layers=(nn.Conv(size=5), nn.MaxPool(3)), rate=0.5)
    assert recipe == expected and recipe.to_link() == expected.to_link()
    assert (recipe.learning_rate, recipe.layers[0].kernel_size) == (0.5, 5)
    assert nn.Conv(8, kernel_size=5) == nn.Conv(8, 5)
    assert RECIPE.replace(learning_rate=0.5) == RECIPE.replace(rate=0.5)


def test_sweep_varies_settings_by_standard_name():
    sweep = Sweep.from_user_input(RECIPE, {"learning_rate": "0.5", "layer1.kernel_size": "3"}, 1)
    (variant,) = sweep.list_variants()
    assert (variant.recipe.rate, variant.recipe.layers[0].size) == (0.5, 3)


@pytest.mark.parametrize(
    "create, message",
    [
        (lambda: RECIPE.replace(lr=0.1), "Did you mean learning_rate"),
        (lambda: RECIPE.replace(optimizer="sgd"), "Did you mean optimiser"),
        (lambda: RECIPE.replace(rate=0.1, learning_rate=0.2), "given twice"),
        (lambda: nn.Conv(8, kernel=3), "Did you mean kernel_size"),
        (lambda: nn.Conv(8, 5, kernel_size=3), "given twice"),
        (lambda: nn.Dropout(learning_rate=0.1), "no setting learning_rate"),
        (lambda: Sweep.from_user_input(RECIPE, {"lr": "1"}, 1), "Did you mean learning_rate"),
        (
            lambda: Sweep.from_user_input(RECIPE, {"rate": "1", "learning_rate": "2"}, 1),
            "same setting",
        ),
    ],
)
def test_unknown_or_duplicate_name_is_rejected_with_suggestion(create, message):
    with pytest.raises(LabError, match=message):
        create()
