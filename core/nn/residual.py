"""The residual block, whose skip connection gives the gradient a short path to early layers."""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, GetCoreSchemaHandler, GetPydanticSchema, model_validator

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.limits import limits
from .layer import Arrays, Layer, format_shape

BRANCHES = "layers", "shortcut"


def _get_layer_schema(_: object, handler: GetCoreSchemaHandler) -> Any:
    from .stack import AnyLayer  # It includes Residual, so that module imports this one.

    return handler.generate_schema(AnyLayer)


NestedLayer = Annotated[Layer, GetPydanticSchema(_get_layer_schema)]


class Residual(Layer):
    """y = layers(x) + shortcut(x). An empty `shortcut` is the identity.

    The block's parameters are those of its layers, with names such as "layers.0.weight".

    >>> from core import nn
    >>> Residual([nn.ReLU()]).forward(np.array([-2, 0, 3]))
    array([-2,  0,  6])
    >>> Residual([nn.Conv(8, 3, 2, 1)], [nn.Conv(8, 1, 2)]).output_shape((32, 32, 3))
    (16, 16, 8)
    """

    kind: Literal["residual"] = "residual"
    layers: tuple[NestedLayer, ...] = Field(min_length=1)
    shortcut: tuple[NestedLayer, ...] = ()

    def forward(self, x: Array, **arguments: Array) -> Array:
        y, skipped = (self._run_forward(branch, x, arguments)[-1] for branch in BRANCHES)
        return y + skipped

    def backward(self, dy: Array, x: Array, **arguments: Array) -> tuple[Array, ...]:
        dx, *d_layers = self._run_backward("layers", dy, x, arguments)
        dx_skipped, *d_shortcut = self._run_backward("shortcut", dy, x, arguments)
        return dx + dx_skipped, *d_layers, *d_shortcut

    def _run_forward(self, branch: str, x: Array, arguments: Arrays) -> list[Array]:
        """Return `x` and the output of each layer of `branch`."""
        values = [x]
        for prefix, layer in self.iter_branch(branch):
            values.append(layer.forward(values[-1], **select_arrays(arguments, prefix)))
        return values

    def _run_backward(self, branch: str, dy: Array, x: Array, arguments: Arrays) -> list[Array]:
        """Return dx through `branch`, and then the gradient of each of its parameters."""
        values, dy = self._run_forward(branch, x, arguments), dy.copy()
        gradients: list[Array] = []
        for index, (prefix, layer) in reversed(list(enumerate(self.iter_branch(branch)))):
            result = layer.backward(dy, values[index], **select_arrays(arguments, prefix))
            dy, *d_parameters = result if isinstance(result, tuple) else (result,)
            gradients = d_parameters + gradients
        return [dy, *gradients]

    def get_training_arguments(
        self, x: Array, parameters: Arrays, statistics: Arrays, rng: np.random.Generator
    ) -> Arrays:
        """Return the keyword arguments of all nested layers, for one training batch.

        This runs each branch, since batch norm and dropout inside it depend on their own inputs.
        """
        arguments: Arrays = {}
        for branch in BRANCHES:
            y = x
            for prefix, layer in self.iter_branch(branch):
                layer_arguments = layer.get_training_arguments(
                    y, select_arrays(parameters, prefix), select_arrays(statistics, prefix), rng
                )
                y = layer.forward(y, **layer_arguments)
                arguments |= {prefix + name: array for name, array in layer_arguments.items()}
        return arguments

    def iter_branch(self, branch: str) -> Iterator[tuple[str, Layer]]:
        """Yield each layer of `branch`, with the prefix of its parameters' names."""
        for index, layer in enumerate(getattr(self, branch)):
            yield f"{branch}.{index}.", layer

    def initial_parameters(self, shape: Shape, rng: np.random.Generator) -> Arrays:
        return self._merge_layer_values(
            shape, lambda layer, size: layer.initial_parameters(size, rng)
        )

    def initial_statistics(self, shape: Shape) -> Arrays:
        return self._merge_layer_values(shape, lambda layer, size: layer.initial_statistics(size))

    def parameter_shapes(self, shape: Shape) -> dict[str, Shape]:
        return self._merge_layer_values(shape, lambda layer, size: layer.parameter_shapes(size))

    def count_macs(self, shape: Shape) -> int:
        counts = self._merge_layer_values(shape, lambda layer, size: {"": layer.count_macs(size)})
        return sum(counts.values())

    def output_shape(self, shape: Shape) -> Shape:
        main, skipped = (self._infer_branch_shapes(branch, shape)[-1] for branch in BRANCHES)
        if main != skipped:
            raise LabError(
                f"Its layers give {format_shape(main)} and its shortcut gives "
                f'{format_shape(skipped)}, which cannot be added. Use "same" padding, or a '
                "shortcut that gives the same shape, such as a 1×1 convolution."
            )
        return main

    def _infer_branch_shapes(self, branch: str, shape: Shape) -> list[Shape]:
        """Return `shape` and the output shape of each layer of `branch`."""
        shapes = [shape]
        for number, layer in enumerate(getattr(self, branch), start=1):
            try:
                shapes.append(layer.output_shape(shapes[-1]))
            except LabError as error:
                raise LabError(f"In its {branch}, see layer {number} ({layer}). {error}") from None
        return shapes

    def _merge_layer_values[Value](
        self, shape: Shape, get_values: Callable[[Layer, Shape], Mapping[str, Value]]
    ) -> dict[str, Value]:
        """Merge `get_values(layer, input_shape)` of every layer, under prefixed names."""
        return {
            prefix + name: value
            for branch in BRANCHES
            for (prefix, layer), input_shape in zip(
                self.iter_branch(branch), self._infer_branch_shapes(branch, shape), strict=False
            )
            for name, value in get_values(layer, input_shape).items()
        }

    @model_validator(mode="before")
    @classmethod
    def _check_depth(cls, settings: Any) -> Any:
        """Reject `settings` that exceed the nesting limit, before nested layers are validated."""
        nested = get_nested_layers(settings)
        for _ in range(limits.residual_depth):
            nested = [layer for block in nested for layer in get_nested_layers(block)]
        if nested:
            raise LabError(
                f"Residual blocks may be nested {limits.residual_depth} deep. Put them one after "
                "another, or raise DIGIT_LAB_RESIDUAL_DEPTH"
            )
        return settings


def get_nested_layers(layer: object) -> list[Any]:
    """Return the layers of both branches of `layer`, which may also be unvalidated JSON."""
    settings = vars(layer) if isinstance(layer, Residual) else layer
    branches = [settings.get(name) for name in BRANCHES] if isinstance(settings, dict) else []
    return [nested for branch in branches if isinstance(branch, list | tuple) for nested in branch]


def select_arrays(arrays: Arrays, prefix: str) -> Arrays:
    """Return the `arrays` whose names start with `prefix`, with `prefix` removed from the keys."""
    return {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}
