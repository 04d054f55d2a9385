"""The experiments of lessons 1 to 10."""

from typing import Any

from ...common.arrays import Array
from ...data.mnist import load_mnist
from ...nn import Conv, Dense, Dropout, Flatten, MaxPool, ReLU, Shuffle
from ...recipes.recipe import Recipe
from ...training.sweep import Sweep
from .experiment import Experiment, build_layer_sweep, build_mlp_recipe, build_sweep


def _build_shuffle_sweep(recipe: Recipe) -> Sweep:
    """Build a sweep that compares `recipe` with and without shuffled pixels."""
    layers = {"in order": recipe.layers, "shuffled": (Shuffle(), *recipe.layers)}
    return build_layer_sweep(recipe, layers)


def _build_shuffle_examples() -> list[tuple[Array, str]]:
    """Return (image, caption) pairs for two digits, each followed by its shuffled version."""
    digits, examples = load_mnist().pool[:2], []
    for image, label in zip(digits.images, digits.labels, strict=True):
        examples += [(image, f"A {label}"), (Shuffle().forward(image), "shuffled")]
    return examples


# fmt: off
_CNN = (
    Conv(filters=8, size=5), ReLU(), MaxPool(), Conv(filters=16, size=5), ReLU(), MaxPool(),
    Flatten(), Dense(units=64), ReLU(), Dense(units=10),
)
_WITH_DROPOUT = Flatten(), Dropout(), Dense(units=256), ReLU(), Dropout(), Dense(units=10)
# fmt: on
_SAME_SIZE_MLP = build_mlp_recipe(26, rate=0.005)
_PLAIN_SGD: dict[str, Any] = {"optimiser": "sgd", "schedule": "constant", "epochs": 3}
OVERFITTING_RECIPE = build_mlp_recipe(256, train_size=500, epochs=150)
_AUGMENTATION = {"shift": 2, "rotation": 12, "scale": 0.1, "shear": 8}

EXPERIMENTS = {
    "MLP against CNN": Experiment(
        "Two networks of about 20,600 parameters see every digit once, in the same way. Does it "
        "help to know that pixels have neighbours?",
        build_layer_sweep(_SAME_SIZE_MLP, {"MLP": _SAME_SIZE_MLP.layers, "CNN": _CNN}),
        "With as many parameters, the CNN makes less than half as many mistakes: one small filter "
        "finds a stroke wherever it lies.",
    ),
    "Shuffled pixels, MLP": Experiment(
        "Every image's pixels are moved about in the same random way. Does an MLP mind?",
        _build_shuffle_sweep(_SAME_SIZE_MLP),
        "It does just as well. A sum is the same in any order, so an MLP never knows which pixels "
        "are neighbours.",
        build_examples=_build_shuffle_examples,
    ),
    "Shuffled pixels, CNN": Experiment(
        "Every image's pixels are moved about in the same random way. Does a CNN mind?",
        _build_shuffle_sweep(_SAME_SIZE_MLP.replace(layers=_CNN)),
        "It makes over three times as many mistakes. Its windows are useful only where "
        "neighbouring pixels belong together.",
        build_examples=_build_shuffle_examples,
    ),
    "Rate too low and too high": Experiment(
        "One network takes steps of five sizes, from tiny to huge. Which get there?",
        build_sweep(
            build_mlp_recipe(128, batch_size=128, **_PLAIN_SGD),
            "rate",
            0.0003,
            0.003,
            0.03,
            0.3,
            10,
        ),
        "Tiny steps crawl in the right direction, and huge ones overshoot and wreck the weights. "
        "Between them, the same network passes 94%.",
    ),
    "Sigmoid against ReLU": Experiment(
        "Four hidden layers, the same in all but their activation. Which learns sooner?",
        build_sweep(
            build_mlp_recipe(64, depth=4, rate=0.1, **_PLAIN_SGD), "activation", "sigmoid", "relu"
        ),
        "A sigmoid's slope is at most ¼, so the gradient fades at every layer on its way back. "
        "ReLU passes it on whole. The Backpropagation page shows this under Through many layers.",
    ),
    "Overfitting and augmentation": Experiment(
        "With only 500 images, a network can learn them by heart. Does bending them help?",
        build_sweep(OVERFITTING_RECIPE, "augmentation", off={}, on=_AUGMENTATION),
        "The plain runs are perfect on their own images and poor on new ones. Data augmentation "
        "never shows the same image twice, and closes much of that gap.",
    ),
    "Overfitting and dropout": Experiment(
        "With only 500 images, does it help to hide half of the numbers at every step?",
        build_sweep(OVERFITTING_RECIPE.replace(layers=_WITH_DROPOUT), "dropout", 0, 0.5),
        "Dropout makes the training images harder to memorise, and new ones go a little better. "
        "It helps less than data augmentation, which knows how digits vary.",
    ),
}
