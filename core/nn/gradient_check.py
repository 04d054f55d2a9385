"""Gradient checking: compare a backward pass with central finite differences."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from .dense import Dense
from .layer import Arrays, Layer
from .network import Network

STEP_SIZE = 1e-6  # Small relative to curvature, large relative to float64 rounding.
TOLERANCE = 1e-5
MAX_CHECKED_ELEMENTS = 500  # For each array. A larger one is sampled.
BATCH_SIZE = 3


class GradientCheck(NamedTuple):
    """The result of a passed check: the largest absolute error of each gradient."""

    layer: Layer
    errors: dict[str, float]

    def __repr__(self) -> str:
        return f"{self.layer!r}: backward is right for {', '.join(self.errors)}."


def check_gradients(layer: Layer, shape: Shape | None = None, seed: int = 0) -> GradientCheck:
    """Compare `backward` with finite differences of `forward`. Raise LabError if they differ.

    `shape` is that of one example: by default a small image, or a vector for Dense.

    >>> class Square(Layer):
    ...     def forward(self, x):
    ...         return x**2
    ...     def backward(self, dy, x):
    ...         return dy * x
    >>> check_gradients(Square(), (4,))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    core.common.errors.LabError: Square.backward is wrong. The gradient of x is off in 12 of...
    >>> check_gradients(Dense(3))
    Dense(units=3): backward is right for x, weight, bias.
    """
    rng = np.random.default_rng(seed)
    shape = shape or ((6,) if isinstance(layer, Dense) else (8, 7, 2))
    network = Network([layer], shape, np.float64).initialise("normal", rng)
    # Parameters that start at exactly 0 or 1 would hide a factor that backward has left out.
    network.weights += rng.uniform(0.1, 0.3, network.weights.shape)
    (parameters,), (statistics,) = network.parameters, network.statistics
    x = rng.normal(size=(*shape, BATCH_SIZE))
    arguments = layer.get_training_arguments(x, parameters, statistics, rng)

    y = layer.forward(make_read_only_view(x), **arguments)
    dy = rng.normal(size=y.shape)  # So the loss is Σ dy · y.
    gradients = validate_gradients(
        layer, layer.backward(dy.copy(), make_read_only_view(x), **arguments), x, parameters
    )
    errors, mismatches = {}, []
    for (name, values), gradient in zip([("x", x), *parameters.items()], gradients, strict=True):
        indices = np.sort(rng.permutation(values.size)[:MAX_CHECKED_ELEMENTS])
        numerical = _compute_numerical_gradient(
            lambda: np.sum(dy * layer.forward(x, **arguments)), values, indices
        )
        analytic = gradient.ravel()[indices]
        errors[name] = float(np.abs(analytic - numerical).max())
        if not np.allclose(analytic, numerical, TOLERANCE, TOLERANCE):
            mismatches.append(_describe_mismatch(name, values, indices, analytic, numerical))
    if mismatches:
        raise LabError(f"{type(layer).__name__}.backward is wrong. {' '.join(mismatches)}")
    return GradientCheck(layer, errors)


def validate_gradients(layer: Layer, result: Any, x: Array, parameters: Arrays) -> list[Array]:
    """Return the `result` of `backward` as a list. Raise LabError for a wrong count or shape."""
    gradients = result if isinstance(result, tuple) else (result,)
    inputs = [("x", x), *parameters.items()]
    method = f"{type(layer).__name__}.backward"
    if result is None or len(gradients) != len(inputs):
        names = ", ".join(name for name, _ in inputs)
        raise LabError(f"{method} must return a gradient for each of these, in order: {names}.")
    for (name, values), gradient in zip(inputs, gradients, strict=True):
        if np.shape(gradient) != values.shape and not np.size(gradient) == values.size == 1:
            raise LabError(
                f"{method} returns a gradient of shape {np.shape(gradient)} for {name}, "
                f"whose shape is {values.shape}. They must be the same."
            )
    return [np.asarray(gradient) for gradient in gradients]


def make_read_only_view(x: Array) -> Array:
    """Return a read-only view of `x`: a layer's input must be intact for the backward pass."""
    view = x.view()
    view.flags.writeable = False
    return view


def _compute_numerical_gradient(loss: Callable[[], float], values: Array, indices: Array) -> Array:
    """Estimate the gradient of `loss` at the flat `indices` of `values`, by central differences."""
    derivatives = []
    for index in indices:
        original = values.flat[index]
        values.flat[index] = original + STEP_SIZE
        upper_loss = loss()
        values.flat[index] = original - STEP_SIZE
        derivatives.append((upper_loss - loss()) / (2 * STEP_SIZE))
        values.flat[index] = original
    return np.array(derivatives)


def _describe_mismatch(
    name: str, values: Array, indices: Array, analytic: Array, numerical: Array
) -> str:
    """Describe the largest difference between the `analytic` and `numerical` gradients."""
    is_mismatch = ~np.isclose(analytic, numerical, TOLERANCE, TOLERANCE)
    worst_index = int(np.argmax(np.abs(analytic - numerical)))
    index = ", ".join(map(str, np.unravel_index(indices[worst_index], values.shape)))
    text = (
        f"The gradient of {name} is off in {is_mismatch.sum()} of {len(indices)} places. At "
        f"{name}[{index}] = {values.flat[indices[worst_index]]:.4g} it gives "
        f"{analytic[worst_index]:.4g}, "
        f"but a nudge measures {numerical[worst_index]:.4g}."
    )
    if numerical[worst_index] and np.allclose(
        analytic, numerical * analytic[worst_index] / numerical[worst_index]
    ):
        text += (
            f" Every value is {analytic[worst_index] / numerical[worst_index]:.4g} "
            f"times the right one."
        )
    return text
