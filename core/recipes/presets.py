"""The preset recipes. Those not taken from the literature were tuned on the validation set."""

from pathlib import Path

from ..common.errors import LabError
from ..common.files import read_source
from ..nn.activations import ReLU, Sigmoid
from ..nn.batch_norm import BatchNorm
from ..nn.conv import Conv
from ..nn.dense import Dense, Flatten
from ..nn.dropout import Dropout
from ..nn.layer import Layer
from ..nn.pooling import GlobalAveragePool, MaxPool
from ..nn.residual import Residual
from .augmentation import Augmentation
from .recipe import MAX_RECIPE_MB, Recipe


def _build_conv_block(filters: int, padding: int = 1) -> tuple[Conv, BatchNorm, ReLU]:
    """Return a convolution, batch norm and ReLU block."""
    return Conv(filters=filters, padding=padding), BatchNorm(), ReLU()


def _build_resnet(*widths: int, depth: int = 1) -> tuple[Layer, ...]:
    """Return a ResNet with a stage of each width, whose residual block has `depth` convolutions.

    The first two layers whiten 4×4 patches, and stay frozen. Each stage halves the image, and pools
    before batch norm, which quarters that layer's work.
    """
    layers: list[Layer] = [Conv(filters=32, size=4, stride=2, padding="same"), ReLU()]
    for width in widths:
        layers += Conv(filters=width, padding=1), MaxPool(), BatchNorm(), ReLU()
        layers.append(Residual(layers=_build_conv_block(width) * depth))
    return *layers, GlobalAveragePool(), Dense(units=10)


# fmt: off
PRESETS = {
    "quick-cnn": Recipe(
        layers=(
            Conv(filters=8, size=5), ReLU(), MaxPool(),
            Conv(filters=32, size=5), BatchNorm(), ReLU(), MaxPool(),
            Flatten(), Dense(units=128), BatchNorm(), ReLU(), Dense(units=10),
        ),
        rate=0.012, initialisation="xavier",
    ),
    "quick-mlp": Recipe(
        layers=(Flatten(), Dense(units=128), ReLU(), Dense(units=10)),
        rate=0.006, batch_size=128, epochs=5,
    ),
    "mlp-30": Recipe(
        layers=(Flatten(), Dense(units=30), Sigmoid(), Dense(units=10), Sigmoid()),
        loss="quadratic", optimiser="sgd", rate=0.1, schedule="constant", initialisation="normal",
        batch_size=10, epochs=40, train_size=60_000,
    ),
    "mlp-128-64": Recipe(
        layers=(
            Flatten(), Dense(units=128), Sigmoid(), Dense(units=64), Sigmoid(), Dense(units=10),
        ),
        optimiser="momentum", rate=0.5, weight_decay=2e-5, initialisation="xavier", epochs=30,
    ),
    "cnn-20-50": Recipe(
        layers=(
            Conv(filters=20, size=5), MaxPool(),
            Conv(filters=50, size=5), MaxPool(),
            Flatten(), Dense(units=128), ReLU(), Dense(units=64), ReLU(), Dense(units=10),
        ),
        optimiser="nesterov", rate=0.01, schedule="constant", initialisation="xavier",
        epochs=20, train_size=60_000,
    ),
    "lenet-5": Recipe(
        layers=(
            Conv(filters=6, size=5, padding=2), ReLU(), MaxPool(),
            Conv(filters=16, size=5), ReLU(), MaxPool(),
            Flatten(), Dense(units=120), ReLU(), Dense(units=84), ReLU(), Dense(units=10),
        ),
        rate=0.004, label_smoothing=0.1, epochs=15,
        augmentation=Augmentation(shift=1.5, rotation=8, scale=0.08, shear=6),
    ),
    "best-cnn": Recipe(
        layers=(
            *_build_conv_block(32, padding=0), *_build_conv_block(32, padding=0), MaxPool(),
            *_build_conv_block(64), *_build_conv_block(64), MaxPool(),
            *_build_conv_block(128), MaxPool(),
            Flatten(), Dropout(rate=0.2), Dense(units=128), BatchNorm(), ReLU(), Dense(units=10),
        ),
        rate=0.003, weight_decay=0.05, epochs=36,
        augmentation=Augmentation(shift=2, rotation=12, scale=0.12, shear=10),
    ),
    "quick-resnet": Recipe(
        layers=_build_resnet(48, 96), initialisation="whitening", frozen_layer_count=2,
        rate=0.014, momentum=0.8, weight_decay=0.05, label_smoothing=0.1,
        batch_size=128, epochs=5, augmentation=Augmentation(flip=True),
    ),
    "best-resnet": Recipe(
        layers=_build_resnet(64, 128, depth=2), initialisation="whitening", frozen_layer_count=2,
        rate=0.007, momentum=0.85, weight_decay=0.1, label_smoothing=0.1,
        batch_size=128, epochs=30, augmentation=Augmentation(crop=3, flip=True),
    ),
}
# fmt: on
TRANSFER_PRESET = "transfer"  # Its layers depend on a base model: see training/transfer.py.


def load_recipe(name_or_file: str | Path) -> Recipe:
    """Return the preset named `name_or_file`, or else parse the JSON file at that path."""
    if name_or_file in PRESETS:
        return PRESETS[str(name_or_file)]
    if not Path(name_or_file).exists():
        names = ", ".join([*PRESETS, TRANSFER_PRESET])
        raise LabError(f"There is no recipe {name_or_file}. Name a JSON file, or one of {names}.")
    return Recipe.parse(read_source(name_or_file, MAX_RECIPE_MB, "recipe"))
