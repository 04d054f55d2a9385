"""The networks that learners copy from tutorials."""

from collections.abc import Iterable
from itertools import chain

from core.common.arrays import Shape
from core.nn import (
    AveragePool,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Flatten,
    GlobalAveragePool,
    MaxPool,
    ReLU,
    Residual,
    Tanh,
)
from core.nn.layer import Layer
from core.recipes.recipe import Recipe

GREY, COLOUR = (28, 28, 1), (32, 32, 3)


def build_adam_recipe(
    blocks: Iterable[Iterable[Layer]], *hidden: int, batch_size: int = 64
) -> Recipe:
    """Return an Adam recipe of `blocks`, followed by dense layers of `hidden` units."""
    head = chain.from_iterable((Dense(units=units), ReLU()) for units in hidden)
    layers = (*chain.from_iterable(blocks), Flatten(), *head, Dense(units=10))
    return Recipe(layers=layers, optimiser="adam", rate=0.001, batch_size=batch_size)


def build_pooled_blocks(*filters: int, padding: int = 1) -> list[list[Layer]]:
    """Return one Conv, ReLU and MaxPool block for each count in `filters`."""
    return [[Conv(filters=count, size=3, padding=padding), ReLU(), MaxPool()] for count in filters]


def build_batch_norm_block(filters: int, stride: int = 1) -> list[Layer]:
    """Return a Conv, BatchNorm and ReLU block."""
    return [Conv(filters=filters, size=3, stride=stride, padding=1), BatchNorm(), ReLU()]


def build_resnet_recipe(*widths: int) -> Recipe:
    """Return a ResNet with one basic block of each width. Each stage halves the image."""
    layers: list[Layer] = [*build_batch_norm_block(widths[0]), MaxPool()]
    for index, width in enumerate(widths):
        stride = 2 if index else 1
        branch = *build_batch_norm_block(width, stride), *build_batch_norm_block(width)[:2]
        shortcut = (Conv(filters=width, size=1, stride=2), BatchNorm()) if index else ()
        layers += Residual(layers=branch, shortcut=shortcut), ReLU()
    return Recipe(layers=(*layers, GlobalAveragePool(), Dense(units=10)), rate=0.001)


LENET = (
    Conv(filters=6, size=5, padding=2), Tanh(), AveragePool(),
    Conv(filters=16, size=5), Tanh(), AveragePool(),
    Flatten(), Dense(units=120), Tanh(), Dense(units=84), Tanh(), Dense(units=10),
)  # fmt: skip

TUTORIALS: dict[str, tuple[Recipe, Shape]] = {
    "3×3 of 4, 8": (build_adam_recipe(build_pooled_blocks(4, 8), batch_size=32), GREY),
    "3×3 of 16, 32": (build_adam_recipe(build_pooled_blocks(16, 32), 128), GREY),
    "3×3 of 16, 32, one at a time": (
        build_adam_recipe(build_pooled_blocks(16, 32), batch_size=1),
        GREY,
    ),
    "3×3 of 32, 64": (
        build_adam_recipe(
            [*build_pooled_blocks(32, 64, padding=0), [Dropout(rate=0.5)]], batch_size=128
        ),
        GREY,
    ),
    "3×3 of 16, 32, 64 in colour": (build_adam_recipe(build_pooled_blocks(16, 32, 64), 64), COLOUR),
    "batch norm 16, 32": (
        build_adam_recipe([*build_batch_norm_block(n), MaxPool()] for n in (16, 32)),
        GREY,
    ),
    "strided 16, 32, 64": (
        build_adam_recipe(build_batch_norm_block(n, stride=2) for n in (16, 32, 64)),
        GREY,
    ),
    "strided 32, 64 in colour": (
        build_adam_recipe([build_batch_norm_block(n, stride=2) for n in (32, 64)], 64),
        COLOUR,
    ),
    "ResNet 16, 32": (build_resnet_recipe(16, 32), GREY),
    "ResNet 16, 32, 64 in colour": (build_resnet_recipe(16, 32, 64), COLOUR),
    "LeNet with tanh": (Recipe(layers=LENET, optimiser="adam", rate=0.001, batch_size=64), GREY),
    "wide MLP": (build_adam_recipe([], 512, 512), GREY),
    "deep MLP": (build_adam_recipe([], 256, 128, 128, 64, 64, 32, batch_size=32), GREY),
}
