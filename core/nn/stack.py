"""The built-in layer types, their serialisation, and shape inference for a list of layers."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import Field, GetPydanticSchema, PlainSerializer, WrapValidator

from ..common.arrays import Shape
from ..common.errors import LabError
from .activations import LeakyReLU, ReLU, ReLU6, Sigmoid, Tanh
from .batch_norm import BatchNorm
from .conv import Conv
from .dense import Dense, Flatten
from .dropout import Dropout
from .layer import Layer
from .normalise import Normalise
from .pooling import AveragePool, GlobalAveragePool, MaxPool
from .residual import Residual, get_nested_layers
from .shuffle import Shuffle
from .window import WindowLayer

BuiltIn = (
    Conv | MaxPool | AveragePool | GlobalAveragePool | Flatten | Dense | Residual
    | ReLU | ReLU6 | LeakyReLU | Sigmoid | Tanh | BatchNorm | Dropout | Shuffle | Normalise
)  # fmt: skip
LAYER_TYPES: dict[str, type[BuiltIn]] = {
    layer.model_fields["kind"].default: layer for layer in get_args(BuiltIn)
}


def is_built_in(layer: Layer) -> bool:
    """Return whether the exact type of `layer` is built in. A subclass may override its passes."""
    return type(layer) is LAYER_TYPES.get(layer.kind)


def iter_layers(layers: Iterable[Layer]) -> Iterator[Layer]:
    """Yield every layer, depth first: a residual block, then its layers, then its shortcut."""
    for layer in layers:
        yield layer
        if type(layer) is Residual:
            yield from iter_layers(get_nested_layers(layer))


def count_layers(layers: Iterable[object]) -> int:
    """Count `layers` and all the layers nested in them. They may also be unvalidated JSON."""
    count, level = 0, list(layers)
    while level:
        count += len(level)
        level = [nested for layer in level for nested in get_nested_layers(layer)]
    return count


def map_layers(layers: Iterable[Layer], transform: Callable[[Layer], Layer]) -> list[Layer]:
    """Apply `transform` to each of `layers` recursively, preserving the residual blocks."""
    return [
        Residual(
            layers=tuple(map_layers(x.layers, transform)),
            shortcut=tuple(map_layers(x.shortcut, transform)),
        )
        if type(x) is Residual
        else transform(x)
        for x in layers
    ]


def require_built_in_layers(layers: Sequence[Layer], action: str) -> None:
    """Raise LabError for a custom layer, since files and links store data and never code."""
    for number, layer in enumerate(layers, start=1):
        if custom := next((x for x in iter_layers([layer]) if not is_built_in(x)), None):
            verb = "is" if custom is layer else "holds"
            raise LabError(
                f"Layer {number} ({type(custom).__name__}) {verb} your own code, so this network "
                f"cannot be {action}. To keep what it has learned, use "
                'np.savez("weights.npz", **model.network.tensors()).'
            )


def _validate_layer(value: object, parse: Callable[[object], Layer]) -> Layer:
    """Return `value` if it is a layer, and otherwise parse it as a built-in layer."""
    if isinstance(value, type):
        raise LabError(f"{value.__name__} is a class. Call it: {value.__name__}()")
    return value if isinstance(value, Layer) else parse(value)


def _serialise_layer(layer: Layer, info: Any) -> dict[str, Any]:
    """Serialise `layer`. A custom one gets its full class name, so it never loads as its parent."""
    if not is_built_in(layer):
        return {"kind": f"{type(layer).__module__}.{type(layer).__qualname__}", "repr": repr(layer)}
    settings = layer.model_dump(mode=info.mode, exclude_defaults=info.exclude_defaults)
    return settings | {"kind": layer.kind}


# As a setting: any layer from Python, and from JSON only one that is built in.
AnyLayer = Annotated[
    Layer,
    GetPydanticSchema(lambda _, schema: schema(Annotated[BuiltIn, Field(discriminator="kind")])),
    WrapValidator(_validate_layer),
    PlainSerializer(_serialise_layer),
]


class LayerPlan(NamedTuple):
    """The inferred shapes and costs of one layer."""

    layer: Layer
    input_shape: Shape
    output_shape: Shape
    parameter_shapes: dict[str, Shape]
    parameter_count: int
    mac_count: int
    receptive_field: Shape  # The rows and columns of the input that affect one output.
    branches: tuple[list[LayerPlan], ...] = ()  # Of a residual block: its layers and its shortcut.


def iter_plans(plans: Iterable[LayerPlan]) -> Iterator[LayerPlan]:
    """Yield every plan in the order of `iter_layers`. A block's counts include its layers'."""
    for plan in plans:
        yield plan
        for branch in plan.branches:
            yield from iter_plans(branch)


def infer_shapes(layers: Sequence[Layer], input_shape: Shape) -> list[LayerPlan]:
    """Infer each layer's shapes and costs. Raise LabError for a layer that rejects its input."""
    return _infer_plans(layers, input_shape, _ReceptiveField((1, 1), 1, input_shape[:2]))[0]


class _ReceptiveField(NamedTuple):
    size: Shape
    stride: int  # The distance in the input between the fields of two adjacent outputs.
    image_size: Shape


def _infer_plans(
    layers: Sequence[Layer], shape: Shape, field: _ReceptiveField
) -> tuple[list[LayerPlan], _ReceptiveField]:
    """Return the plans of `layers` and the last receptive field, given that of their input."""
    plans = []
    for number, layer in enumerate(layers, start=1):
        if not isinstance(layer, Layer):
            raise LabError(f"Layer {number} is {layer!r}. Give a layer, such as nn.ReLU().")
        try:
            output_shape = layer.output_shape(shape)
        except LabError as error:
            raise LabError(f"Layer {number} ({layer}) does not fit. {error}") from None
        branches: tuple[list[LayerPlan], ...] = ()
        if isinstance(layer, WindowLayer):
            axes = zip(field.size, layer.get_axes(shape), strict=True)
            size = tuple(side + (axis.span - 1) * field.stride for side, axis in axes)
            field = field._replace(size=size, stride=field.stride * layer.stride)
        elif isinstance(layer, Dense | GlobalAveragePool):
            field = field._replace(size=field.image_size)
        elif type(layer) is Residual:
            main_plans, main = _infer_plans(layer.layers, shape, field)
            shortcut_plans, skipped = _infer_plans(layer.shortcut, shape, field)
            branches = main_plans, shortcut_plans
            size = tuple(map(max, zip(main.size, skipped.size, strict=False)))
            field = field._replace(size=size, stride=max(main.stride, skipped.stride))
        parameter_shapes = layer.parameter_shapes(shape)
        counts = sum(map(math.prod, parameter_shapes.values())), layer.count_macs(shape)
        plans.append(
            LayerPlan(layer, shape, output_shape, parameter_shapes, *counts, field.size, branches)
        )
        shape = output_shape
    return plans, field


def find_insertion_index(layer: Layer, layers: Sequence[Layer], requested_index: int) -> int:
    """Return the valid index for `layer` in `layers` that is nearest to `requested_index`.

    A spatial layer must precede the first flattening layer, and Dense must come after it.
    """
    is_flattening = (isinstance(other, Flatten | GlobalAveragePool) for other in layers)
    flatten_index = next((index for index, found in enumerate(is_flattening) if found), None)
    if flatten_index is not None and isinstance(layer, WindowLayer | Shuffle | GlobalAveragePool):
        return min(requested_index, flatten_index)
    if flatten_index is not None and isinstance(layer, Dense):
        return max(requested_index, flatten_index + 1)
    return requested_index
