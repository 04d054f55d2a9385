"""The experiments of lessons 11 to 16. Their settings were chosen on validation images."""

from typing import Any

from ...common.arrays import Array
from ...data.generated_datasets import SPLIT_SIZES, load_generated_dataset
from ...nn import (
    BatchNorm,
    Conv,
    Dense,
    Flatten,
    GlobalAveragePool,
    MaxPool,
    ReLU,
    Residual,
    Sigmoid,
)
from ...nn.layer import Layer
from ...recipes.presets import PRESETS
from ...recipes.recipe import Recipe
from ...training.sweep import BASE_SETTING, DATASET_SETTING, Sweep
from .experiment import Experiment, build_layer_sweep, build_mlp_recipe, build_sweep

# Scoring all 20,000 held-out images would take longer than most of these runs.
_HELD_OUT_SIZES: dict[str, Any] = {"validation_size": SPLIT_SIZES[1], "test_size": SPLIT_SIZES[2]}


def _build_blocks(*layers: Layer) -> tuple[Layer, ...]:
    """Return `layers`, with batch norm and ReLU after each."""
    return tuple(x for layer in layers for x in (layer, BatchNorm(), ReLU()))


def _build_pooled_cnn(*layers: Layer) -> tuple[Layer, ...]:
    return *layers, GlobalAveragePool(), Dense(units=10)


def _build_mlp(*hidden_layers: Layer) -> tuple[Layer, ...]:
    return Flatten(), *hidden_layers, Dense(units=10)


def _build_network_sweep(networks: dict[str, tuple[Layer, ...]], **settings: Any) -> Sweep:
    recipe = Recipe(layers=next(iter(networks.values())), **_HELD_OUT_SIZES, **settings)
    return build_layer_sweep(recipe, networks)


def _build_convolution_sweep() -> Sweep:
    stem = *_build_blocks(Conv(filters=32, size=5, stride=2)), MaxPool()
    depthwise = Conv(filters=32, padding=1, groups=32)
    blocks = {
        "standard": _build_blocks(Conv(filters=32, padding=1)),
        "depthwise + 1×1": _build_blocks(depthwise, Conv(filters=32, size=1)),
        "depthwise only": _build_blocks(depthwise),
    }
    networks = {name: _build_pooled_cnn(*stem, *block * 2) for name, block in blocks.items()}
    return _build_network_sweep(networks, **_SMALL_CNN_SETTINGS)


def _build_batch_norm_sweep(activation: Layer, learning_rate: float) -> Sweep:
    networks = {
        "plain": _build_mlp(*(Dense(units=64), activation) * 6),
        "batch norm": _build_mlp(*(Dense(units=64), BatchNorm(), activation) * 6),
    }
    return _build_network_sweep(networks, optimiser="sgd", rate=learning_rate, train_size=20_000)


def _list_first_examples(name: str) -> list[tuple[Array, str]]:
    """Return (image, class name) pairs for four training images of the generated dataset `name`."""
    data = load_generated_dataset(name)
    examples = zip(data.pool.images[2:6], data.pool.labels[2:6], strict=True)
    return [(image, data.classes[label]) for image, label in examples]


_SMALL_CNN_SETTINGS: dict[str, Any] = {"train_size": SPLIT_SIZES[0], "rate": 0.02, "batch_size": 32}
_DENSE_BLOCK = _build_blocks(Dense(units=32))
_DEPTH_SETTINGS: dict[str, Any] = {"train_size": 20_000, "rate": 0.01}
_SMALL_DATA_RECIPE = build_mlp_recipe(128, train_size=500, epochs=60, rate=0.005, **_HELD_OUT_SIZES)
# After global pooling, Grad-CAM is exactly each position's contribution to the logit.
_SHORTCUT_RECIPE = Recipe(
    layers=_build_pooled_cnn(
        *_build_blocks(
            Conv(filters=16, size=5, stride=2, padding=2),
            Conv(filters=32, stride=2, padding=1),
            Conv(filters=32, padding=1),
        )
    ),
    **_SMALL_CNN_SETTINGS,
    **_HELD_OUT_SIZES,
)
_TRANSFER_RECIPE = Recipe(
    layers=PRESETS["best-cnn"].layers,
    frozen_layer_count=18,  # Up to Flatten.
    rate=0.01,
    batch_size=25,
    epochs=15,
    train_size=50,
    validation_size=500,
    test_size=200,
)

EXPERIMENTS = {
    "Mixing channels": Experiment(
        "One CNN has two standard 3×3 convolutions in its middle. Can cheaper layers replace them?",
        _build_convolution_sweep(),
        "Depthwise and 1×1 convolutions together come close, with about a fifth of the parameters. "
        "Depthwise ones alone never combine channels, and make about three times the mistakes.",
    ),
    "Batch norm with sigmoids": Experiment(
        "Six hidden layers of sigmoids hardly learn. Does batch norm before each one help?",
        _build_batch_norm_sweep(Sigmoid(), 0.3),
        "The plain network is no better than guessing. With batch norm, it passes 90%.",
    ),
    "Batch norm with ReLU": Experiment(
        "Six hidden layers of ReLU already learn well. What does batch norm add?",
        _build_batch_norm_sweep(ReLU(), 0.1),
        "Under one point, which is within luck. At a learning rate that suits the plain network, "
        "there is little to gain.",
    ),
    "Batch norm at a high rate": Experiment(
        "Six hidden layers of ReLU take steps twenty times as large. Which network survives?",
        _build_batch_norm_sweep(ReLU(), 2),
        "The plain network is wrecked, and the one with batch norm does better than before.",
    ),
    "Batch norm and batch size": Experiment(
        "Batch norm takes its mean and variance from the batch. How small can that be?",
        build_sweep(
            Recipe(
                layers=_build_mlp(*_build_blocks(Dense(units=64)) * 3),
                rate=0.002,
                train_size=3000,
                **_HELD_OUT_SIZES,
            ),
            "batch_size",
            2,
            8,
            32,
        ),
        "Eight images are enough here. With two, nearly every value becomes −1 or 1, and the "
        "network gets most digits wrong.",
    ),
    "Deeper and deeper": Experiment(
        "An MLP has 2, 8 or 24 hidden layers, each with batch norm and ReLU. Is deeper better?",
        _build_network_sweep(
            {f"{depth} hidden": _build_mlp(*_DENSE_BLOCK * depth) for depth in (2, 8, 24)},
            **_DEPTH_SETTINGS,
        ),
        "The deepest is by far the worst, also under Training accuracy. So it does not overfit: "
        "it is hard to train.",
    ),
    "Skip connections": Experiment(
        "Two MLPs have the same 24 hidden layers. In one, each after the first adds its input to "
        "its output. Does that matter?",
        _build_network_sweep(
            {
                "plain": _build_mlp(*_DENSE_BLOCK * 24),
                "residual": _build_mlp(*_DENSE_BLOCK, *[Residual(layers=_DENSE_BLOCK)] * 23),
            },
            **_DEPTH_SETTINGS,
        ),
        "With skip connections and not one parameter more, the deep network passes 90%.",
    ),
    "How far to rotate": Experiment(
        "An MLP has 500 digits, each rotated at random by up to 0°, 15° or 180°. Is more better?",
        build_sweep(_SMALL_DATA_RECIPE, "rotation", 0, 15, 180),
        "Small rotations gain about two points. Large ones are worse than none: they show digits "
        "as nobody writes them.",
    ),
    "Mirrored digits": Experiment(
        "Mirroring is the usual data augmentation for photos. Does it help with 500 digits?",
        build_sweep(_SMALL_DATA_RECIPE, "augmentation", off={}, mirrored={"flip": True}),
        "It costs about two points. A mirrored cat is a cat, but a mirrored 3 is no digit.",
    ),
    "Weight decay": Experiment(
        "An MLP has 500 digits, and each step shrinks its weights a little. How much is best?",
        build_sweep(
            _SMALL_DATA_RECIPE.replace(optimiser="momentum", rate=0.1),
            "weight_decay",
            **{"none": 0, "a little": 0.01, "a lot": 0.3},
        ),
        "A little hardly moves the accuracy, but lowers the validation loss. Too much, and the "
        "network cannot even fit its training images.",
    ),
    "A shortcut in the data": Experiment(
        "One CNN learns the same digits twice. The second time, every 9 has a mark in its corner. "
        "What does validation say?",
        build_sweep(_SHORTCUT_RECIPE, DATASET_SETTING, clean=None, marked="marked-digits"),
        "The marked runs score higher, because their validation images have the marks too.",
        build_examples=lambda: _list_first_examples("marked-digits"),
    ),
    "Pretrained against random": Experiment(
        "A CNN with frozen convolutions learns ten new symbols from 50 images. Does it help if it "
        "has learned digits before?",
        build_sweep(_TRANSFER_RECIPE, BASE_SETTING, random=None, pretrained="best-cnn"),
        "Filters that were learned on digits serve for other symbols too, and remove about two "
        "thirds of the mistakes.",
        data="new-symbols",
        build_examples=lambda: _list_first_examples("new-symbols"),
    ),
    "How much to freeze": Experiment(
        "best-cnn learns ten new symbols from 50 images. Freeze nothing, its convolutions (18 "
        "layers), or all but the head (23)?",
        build_sweep(
            _TRANSFER_RECIPE,
            "frozen_layer_count",
            **{"nothing": 0, "convolutions": 18, "all but the head": 23},
        ),
        "Freezing the convolutions is best here. The last hidden layer is specialised for digits, "
        "and 50 images are too few to retrain everything.",
        data="new-symbols",
        base="best-cnn",
    ),
}
