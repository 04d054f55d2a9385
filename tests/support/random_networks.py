"""Seeded random networks and datasets, for tests and benchmarks."""

import tracemalloc
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from core.common.arrays import Shape
from core.common.errors import LabError
from core.common.limits import MB, limits
from core.data.dataset import Dataset
from core.data.examples import Examples
from core.models.model import Model, load_model
from core.nn.activations import LeakyReLU, ReLU, ReLU6, Sigmoid, Tanh
from core.nn.batch_norm import BatchNorm
from core.nn.conv import Conv
from core.nn.dense import Dense, Flatten
from core.nn.dropout import Dropout
from core.nn.fast.fused_executor import FusedExecutor
from core.nn.fast.memory import estimate_training_bytes
from core.nn.fast.optimisers import OPTIMISERS
from core.nn.fast.tuning import configure_numpy
from core.nn.layer import Layer
from core.nn.losses import LOSSES, one_hot
from core.nn.network import Network
from core.nn.passes import step
from core.nn.pooling import AveragePool, GlobalAveragePool, MaxPool
from core.nn.residual import Residual
from core.nn.stack import LAYER_TYPES, infer_shapes
from core.recipes.recipe import Recipe


def choose_option[Option](rng: np.random.Generator, options: Sequence[Option]) -> Option:
    """Return a random element of `options`, without converting it to a NumPy type."""
    return options[int(rng.integers(len(options)))]


def create_noise_dataset(shape: Shape, count: int, classes: int = 10, seed: int = 0) -> Dataset:
    """Return a dataset of `count` random images with random labels, and no test set."""
    rng = np.random.default_rng(seed)
    images = rng.integers(256, size=(count, *shape), dtype=np.uint8)
    examples = Examples.from_arrays(images, rng.integers(classes, size=count))
    return Dataset(
        "noise", tuple(map(str, range(classes))), "resize_dark", 0, examples, examples[:0]
    )


def create_random_network(
    layers: Sequence[Layer], shape: Shape, rng: np.random.Generator
) -> Network:
    """Return a float64 network with random parameters, since zeros and ones could hide a bug."""
    network = Network(layers, shape, np.float64)
    network.weights[:] = rng.normal(0, 0.4, network.weights.size)
    return network


def create_untrained_model(recipe: Recipe, shape: Shape) -> Model:
    """Return an untrained model for `recipe`, with random weights and running statistics."""
    rng, model = np.random.default_rng(recipe.seed), load_model("mlp-128-64")
    network = Network(recipe.layers, shape).initialise("he", rng)
    network.weights += rng.normal(0, 0.02, network.weights.size)
    for statistics in network.statistics:
        for values in statistics.values():
            values += rng.uniform(0, 0.5, values.shape)
    metadata = {
        "input_shape": shape,
        "classes": model.card.classes[: network.plans[-1].output_shape[0]],
        "preparation": "resize_dark",
        "stages": (model.card.last_phase.model_copy(update={"recipe": recipe}),),
    }
    return replace(model, card=model.card.model_copy(update=metadata), network=network)


def generate_cnn_recipe(seed: int) -> tuple[Recipe, Shape]:
    """Return a recipe and input shape: 2 or 3 downsampling blocks of 1 or 2 convolutions each."""
    rng = np.random.default_rng(seed)
    shape = choose_option(rng, [(28, 28, 1), (32, 32, 3)])
    filters, normalise = choose_option(rng, [8, 16, 24, 32]), rng.random() < 0.5
    layers: list[Layer] = []
    for _ in range(choose_option(rng, [2, 2, 3])):
        pooling = choose_option(rng, [MaxPool(), MaxPool(), AveragePool(), None])
        depth = choose_option(rng, [1, 2])
        for position in range(1, depth + 1):
            side = infer_shapes(layers, shape)[-1].output_shape[0] if layers else shape[0]
            size = choose_option(rng, [3, 3, 3, 5])
            padding = size // 2 if side < 10 or rng.random() < 0.6 else 0
            stride = 2 if pooling is None and position == depth else 1
            layers.append(Conv(filters=filters, size=size, padding=padding, stride=stride))
            layers += [BatchNorm(), ReLU()] if normalise else [ReLU()]
        layers += [pooling] if pooling else []
        filters = min(2 * filters, 64)
    layers += [Flatten(), Dense(units=choose_option(rng, [64, 128])), ReLU(), Dense(units=10)]
    settings = {
        "layers": layers,
        "optimiser": choose_option(rng, ["adam", "nesterov"]),
        "rate": 0.001,
        "batch_size": choose_option(rng, [16, 32, 64, 128, 256]),
    }
    recipe = Recipe.parse(settings)
    while (
        estimate_training_bytes(infer_shapes(layers, shape), recipe.batch_size)
        > limits.working_memory_mb * MB
    ):
        recipe = recipe.replace(batch_size=recipe.batch_size // 2)
    return recipe, shape


def generate_edge_case_layers(seed: int) -> tuple[list[Layer], Shape]:
    """Return the layers and input shape of a small network with edge-case settings.

    For one seed in three, it has residual blocks and grouped convolutions.
    """
    if seed % 3 == 1:
        return generate_residual_layers(seed)
    rng = np.random.default_rng(seed)
    shape = (
        choose_option(rng, range(7, 15)),
        choose_option(rng, range(7, 15)),
        choose_option(rng, [1, 3]),
    )
    activations = [ReLU(), LeakyReLU(slope=0.2), Sigmoid(), Tanh(), BatchNorm()]
    layers: list[Layer] = []
    while len(layers) < 5:
        kind = (
            choose_option(rng, ["conv", "conv", "max_pool", "average_pool"]) if layers else "conv"
        )
        settings: dict[str, object] = {
            "size": choose_option(rng, [1, 2, 3, 3, 4, (2, 3), (3, 1)]),
            "stride": choose_option(rng, [1, 1, 2, 3]),
            "padding": choose_option(rng, [0, 1, 2, "same"]),
            "dilation": choose_option(rng, [1, 1, 1, 2]),
        }
        settings |= {"filters": choose_option(rng, [2, 5, 12])} if kind == "conv" else {}
        candidate = [*layers, LAYER_TYPES[kind].model_validate(settings)]
        candidate += [choose_option(rng, activations)] if rng.random() < 0.7 else []
        with suppress(LabError):
            infer_shapes(candidate, shape)
            layers = candidate
    return [
        *layers,
        Flatten(),
        Dense(units=7),
        choose_option(rng, activations),
        Dense(units=4),
    ], shape


def generate_residual_layers(seed: int) -> tuple[list[Layer], Shape]:
    """Return the layers and input shape of a small network with residual and grouped layers."""
    rng = np.random.default_rng(seed)
    height, width = rng.integers(6, 12, 2).tolist()
    shape = height, width, choose_option(rng, [1, 3, 4])
    layers: list[Layer] = [Conv(filters=4, padding=1), BatchNorm(), ReLU6()][: seed % 4]
    for _ in range(2):
        channels = infer_shapes(layers, shape)[-1].output_shape[2] if layers else shape[2]
        stride, filters = choose_option(rng, [(1, channels), (1, channels), (1, 6), (2, 4)])
        layers.append(_generate_block(rng, channels, filters, stride, depth=1))
        layers += choose_option(rng, [[], [ReLU()], [ReLU6()], [MaxPool(size=3, padding=1)]])
    dense_block = Residual(layers=(Dense(units=7), choose_option(rng, [BatchNorm(), Tanh()])))
    flatten = choose_option(rng, [GlobalAveragePool(), GlobalAveragePool(), Flatten()])
    return [*layers, flatten, Dense(units=7), dense_block, Dense(units=4)], shape


def _generate_block(
    rng: np.random.Generator, channels: int, filters: int, stride: int, depth: int
) -> Residual:
    """Return a residual block from `channels` to `filters`, with up to `depth` levels inside it."""

    def generate_elementwise_layers() -> list[Layer]:
        activation = choose_option(rng, [ReLU(), ReLU6(), ReLU6(), Tanh(), LeakyReLU(slope=0.2)])
        return [layer for layer in (BatchNorm(), activation) if rng.random() < 0.6]

    width = choose_option(rng, [channels, 4, 6])
    layers = generate_elementwise_layers() if rng.random() < 0.3 else []
    layers += [Conv(filters=width, size=1), *generate_elementwise_layers()] * (width != channels)
    sizes: list[int | tuple[int, int]] = [1, 3, 3, 3, 5, (2, 3)]
    size = choose_option(rng, sizes)
    grouped = Conv(
        filters=(grouped_filters := width * choose_option(rng, [1, 1, 1, 2])),
        size=size,
        stride=stride,
        padding=size // 2 if isinstance(size, int) and rng.random() < 0.5 else "same",
        groups=choose_option(rng, [1, width, width, 2 - width % 2]),
    )
    if grouped.padding == "same" and rng.random() < 0.3:
        grouped = grouped.model_copy(update={"dilation": 2})
    layers += [grouped, *generate_elementwise_layers()]
    layers += [MaxPool(size=3, stride=1, padding=1)] if rng.random() < 0.2 else []
    if depth and rng.random() < 0.3:
        layers.append(_generate_block(rng, grouped_filters, grouped_filters, 1, depth - 1))
    if grouped_filters != filters:
        layers += [Conv(filters=filters, size=1), *generate_elementwise_layers()]
    shortcut: list[Layer] = []
    if stride > 1 or filters != channels:
        shortcut = [Conv(filters=filters, size=1, stride=stride), *generate_elementwise_layers()]
    return Residual(layers=tuple(layers), shortcut=tuple(shortcut))


def generate_extreme_recipe(seed: int, max_mb: int = 100) -> tuple[Recipe, Shape]:
    """Return a recipe and input shape with settings from the full ranges that a link allows."""
    rng = np.random.default_rng(seed)
    elementwise_layers = [ReLU(), ReLU6(), LeakyReLU(), Sigmoid(), Tanh(), BatchNorm(), Dropout()]
    while True:
        shape = choose_option(rng, [(28, 28, 1), (32, 32, 3), (64, 64, 3), (8, 8, 1)])
        layers: list[Layer] = []
        for _ in range(choose_option(rng, [0, 1, 2, 2, 3])):
            kind = choose_option(rng, ["conv", "conv", "max_pool", "average_pool"])
            settings: dict[str, object] = {
                "size": choose_option(rng, [1, 2, 3, 3, 5, 9, 32, 64, (1, 20), (20, 1)]),
                "stride": choose_option(rng, [1, 1, 2, 3, 7, 26]),
                "padding": choose_option(rng, [0, 0, 1, 10, 64, "same", "same"]),
                "dilation": choose_option(rng, [1, 1, 1, 4, 8]),
            }
            settings |= (
                {"filters": choose_option(rng, [1, 8, 32, 200, 1024])} if kind == "conv" else {}
            )
            layers.append(LAYER_TYPES[kind].model_validate(settings))
            layers += [
                choose_option(rng, elementwise_layers) for _ in range(choose_option(rng, [0, 1, 2]))
            ]
        if seed % 2:
            channels, stride = choose_option(rng, [4, 32, 200]), choose_option(rng, [1, 2])
            block = _generate_block(rng, channels, channels, stride, depth=1)
            layers += [Conv(filters=channels, size=1), block]
        layers += [
            choose_option(rng, [Flatten(), Flatten(), GlobalAveragePool()]),
            Dense(units=choose_option(rng, [10, 100, 5000])),
            choose_option(rng, elementwise_layers),
        ]
        recipe = Recipe(
            layers=(*layers, Dense(units=10)),
            optimiser=choose_option(rng, list(OPTIMISERS)),
            weight_decay=choose_option(rng, [0, 0.01]),
            batch_size=choose_option(rng, [1, 16, 64, 256, 4096]),
        )
        with suppress(LabError):
            plans = recipe.check_trainable(shape, 10)
            is_fast = sum(p.mac_count for p in plans) * recipe.batch_size < 50e6 * max_mb
            if is_fast and estimate_training_bytes(plans, recipe.batch_size) < max_mb * MB:
                return recipe, shape


def estimate_and_measure_memory(recipe: Recipe, shape: Shape) -> tuple[int, int]:
    """Return the estimated training memory and the measured peak of three steps, in bytes."""
    rng = np.random.default_rng(0)
    tracemalloc.start()
    network = Network(recipe.layers, shape).initialise("he", rng)
    executor, loss = FusedExecutor(network, rng), LOSSES[recipe.loss]
    optimiser = OPTIMISERS[recipe.optimiser](network.weights, weight_decay=recipe.weight_decay)
    with configure_numpy():
        # An epoch's last batch is smaller, which reallocates every buffer.
        for count in recipe.batch_size, max(recipe.batch_size - 1, 1), recipe.batch_size:
            x = rng.random((*shape, count), np.float32)
            step(executor, loss, optimiser, x, one_hot(rng.integers(10, size=count), 10), 1e-6)
            del x
    _, measured = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return estimate_training_bytes(network.plans, recipe.batch_size), measured
