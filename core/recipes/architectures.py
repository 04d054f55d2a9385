"""Four published ImageNet classifiers as lists of layers, in torchvision's variants."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..nn import (
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Flatten,
    GlobalAveragePool,
    Layer,
    MaxPool,
    ReLU,
    ReLU6,
    Residual,
)

IMAGENET_SHAPE, IMAGENET_CLASS_COUNT = (224, 224, 3), 1000


class Stage(NamedTuple):
    """Consecutive blocks with one output shape."""

    filters: int
    block_count: int
    first_stride: int = 1
    expansion: int = 1  # The factor by which an inverted residual block widens its input.


VGG_STAGES = Stage(64, 2), Stage(128, 2), Stage(256, 3), Stage(512, 3), Stage(512, 3)
RESNET_STAGES = Stage(64, 2), Stage(128, 2, 2), Stage(256, 2, 2), Stage(512, 2, 2)
MOBILENET_STAGES = (
    Stage(16, 1),
    Stage(24, 2, 2, 6),
    Stage(32, 3, 2, 6),
    Stage(64, 4, 2, 6),
    Stage(96, 3, 1, 6),
    Stage(160, 3, 2, 6),
    Stage(320, 1, 1, 6),
)


def _create_conv(filters: int, size: int, stride: int = 1, groups: int = 1) -> Conv:
    return Conv(filters=filters, size=size, stride=stride, padding=size // 2, groups=groups)


def _create_normalised_conv(
    filters: int, size: int, stride: int = 1, groups: int = 1
) -> tuple[Layer, ...]:
    return _create_conv(filters, size, stride, groups), BatchNorm()


def _iter_alexnet_layers() -> Iterator[Layer]:
    pool, dropout = MaxPool(size=3, stride=2), Dropout(rate=0.5)
    yield from (Conv(filters=64, size=11, stride=4, padding=2), ReLU(), pool)
    yield from (_create_conv(192, 5), ReLU(), pool)
    for filters in 384, 256, 256:
        yield from (_create_conv(filters, 3), ReLU())
    yield from (pool, Flatten(), *(dropout, Dense(units=4096), ReLU()) * 2)


def _iter_vgg_layers() -> Iterator[Layer]:
    for stage in VGG_STAGES:
        yield from (*(_create_conv(stage.filters, 3), ReLU()) * stage.block_count, MaxPool())
    yield from (Flatten(), *(Dense(units=4096), ReLU(), Dropout(rate=0.5)) * 2)


def _iter_resnet_layers() -> Iterator[Layer]:
    """Yield blocks of two 3×3 convolutions, with a 1×1 shortcut where they downsample."""
    yield from (*_create_normalised_conv(64, 7, 2), ReLU(), MaxPool(size=3, stride=2, padding=1))
    for filters, block_count, first_stride, _ in RESNET_STAGES:
        for stride in first_stride, *[1] * (block_count - 1):
            first, second = (_create_normalised_conv(filters, 3, x) for x in (stride, 1))
            shortcut = _create_normalised_conv(filters, 1, stride) if stride > 1 else ()
            yield from (Residual(layers=(*first, ReLU(), *second), shortcut=shortcut), ReLU())
    yield GlobalAveragePool()


def _iter_mobilenet_layers() -> Iterator[Layer]:
    """Yield inverted residual blocks: expand by 1×1, filter each channel, and project by 1×1."""
    channels = 32
    yield from (*_create_normalised_conv(channels, 3, 2), ReLU6())
    for filters, block_count, first_stride, expansion in MOBILENET_STAGES:
        for index in range(block_count):
            width, stride = channels * expansion, 1 if index else first_stride
            layers = (*_create_normalised_conv(width, 1), ReLU6()) if expansion > 1 else ()
            layers += (*_create_normalised_conv(width, 3, stride, groups=width), ReLU6())
            layers += _create_normalised_conv(filters, 1)
            # A stage's first block changes the shape, so it has no skip connection.
            yield from [Residual(layers=layers)] if index else layers
            channels = filters
    yield from (*_create_normalised_conv(1280, 1), ReLU6(), GlobalAveragePool())


class Architecture(NamedTuple):
    title: str
    description: str
    iter_hidden_layers: Callable[[], Iterator[Layer]]

    def build_layers(self, class_count: int = IMAGENET_CLASS_COUNT) -> tuple[Layer, ...]:
        return *self.iter_hidden_layers(), Dense(units=class_count)


ARCHITECTURES = {
    "alexnet": Architecture(
        "AlexNet",
        "This is torchvision's single-GPU variant: 64 filters in the first layer where the 2012 "
        "paper has 96, no groups and no local response normalisation.",
        _iter_alexnet_layers,
    ),
    "vgg-16": Architecture(
        "VGG-16",
        "Every kernel is 3×3. Two in a row have the receptive field of a 5×5, with fewer weights.",
        _iter_vgg_layers,
    ),
    "resnet-18": Architecture(
        "ResNet-18",
        "Each block adds its input to its output. Global average pooling replaces the large "
        "dense layers.",
        _iter_resnet_layers,
    ),
    "mobilenet-v2": Architecture(
        "MobileNetV2",
        "Depthwise convolutions filter each channel alone, and 1×1 convolutions mix the channels.",
        _iter_mobilenet_layers,
    ),
}
