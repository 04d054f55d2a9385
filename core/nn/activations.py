"""Element-wise activation functions. Without them, stacked linear layers would collapse into one.

Each backward pass multiplies the gradient by the function's derivative, by the chain rule.
"""

from typing import Literal

import numpy as np
from pydantic import Field

from ..common.arrays import Array, Shape
from .layer import Layer


class Activation(Layer):
    def output_shape(self, shape: Shape) -> Shape:
        return shape


class ReLU(Activation):
    """Rectified linear unit: a = max(z, 0).

    >>> ReLU().forward(np.array([-2, 0, 3]))
    array([0, 0, 3])
    """

    kind: Literal["relu"] = "relu"

    def forward(self, z: Array) -> Array:
        return np.maximum(z, 0)

    def backward(self, da: Array, z: Array) -> Array:
        return da * (z > 0)


class ReLU6(Activation):
    """ReLU with an upper bound of 6, as in MobileNet: a = min(max(z, 0), 6).

    >>> ReLU6().forward(np.array([-2, 3, 8]))
    array([0, 3, 6])
    """

    kind: Literal["relu6"] = "relu6"

    def forward(self, z: Array) -> Array:
        return np.clip(z, 0, 6)

    def backward(self, da: Array, z: Array) -> Array:
        return da * ((z > 0) & (z < 6))


class LeakyReLU(Activation):
    """ReLU with a small `slope` for negative inputs, so that the gradient is never zero.

    >>> LeakyReLU(0.1).forward(np.array([-2, 0, 3]))
    array([-0.2,  0. ,  3. ])
    """

    title = "Leaky ReLU"
    kind: Literal["leaky_relu"] = "leaky_relu"
    slope: float = Field(default=0.01, ge=0, le=1)

    def forward(self, z: Array) -> Array:
        return np.where(z > 0, z, self.slope * z)

    def backward(self, da: Array, z: Array) -> Array:
        return np.where(z > 0, da, self.slope * da)


class Sigmoid(Activation):
    """The logistic function σ, which maps every input to the range 0 to 1.

    >>> Sigmoid().forward(np.array([-2, 0, 3])).round(2)
    array([0.12, 0.5 , 0.95])
    """

    kind: Literal["sigmoid"] = "sigmoid"

    def forward(self, z: Array) -> Array:
        return 1 / (1 + np.exp(-z))

    def backward(self, da: Array, z: Array) -> Array:
        a = self.forward(z)
        return da * a * (1 - a)  # σ′(z) = a (1 − a)


class Tanh(Activation):
    """The hyperbolic tangent, which maps every input to the range −1 to 1.

    >>> Tanh().forward(np.array([-2, 0, 3])).round(2)
    array([-0.96,  0.  ,  1.  ])
    """

    kind: Literal["tanh"] = "tanh"

    def forward(self, z: Array) -> Array:
        return np.tanh(z)

    def backward(self, da: Array, z: Array) -> Array:
        return da * (1 - np.tanh(z) ** 2)
