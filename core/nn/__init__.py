"""The reference neural network implementation. `fast/` has the optimised equivalent.

>>> from core import nn
>>> layers = [nn.Conv(8, 5), nn.ReLU(), nn.MaxPool(), nn.Flatten(), nn.Dense(10)]
>>> nn.Network(layers, (28, 28, 1))
Network(28×28×1 → Conv 5×5×8 → ReLU → Max pool 2×2 → Flatten → Dense 10; 11,738 parameters)

A batch keeps its N examples on the last axis, as the columns of a matrix do: vectors are (F, N)
and images are (H, W, C, N). A `shape` is that of one example, without the N.
A name that starts with d is a gradient: `dx` is ∂loss/∂x, and has the shape of `x`.
"""

from .activations import LeakyReLU, ReLU, ReLU6, Sigmoid, Tanh
from .batch_norm import BatchNorm
from .conv import Conv
from .dense import Dense, Flatten
from .dropout import Dropout
from .gradient_check import check_gradients
from .layer import Layer
from .losses import CrossEntropy, Quadratic, one_hot
from .network import Network
from .normalise import Normalise
from .optimisers import SGD, Adam, Momentum, Nesterov
from .passes import Passes, step, trace
from .pooling import AveragePool, GlobalAveragePool, MaxPool
from .residual import Residual
from .shuffle import Shuffle

__all__ = [
    "SGD",
    "Adam",
    "AveragePool",
    "BatchNorm",
    "Conv",
    "CrossEntropy",
    "Dense",
    "Dropout",
    "Flatten",
    "GlobalAveragePool",
    "Layer",
    "LeakyReLU",
    "MaxPool",
    "Momentum",
    "Nesterov",
    "Network",
    "Normalise",
    "Passes",
    "Quadratic",
    "ReLU",
    "ReLU6",
    "Residual",
    "Shuffle",
    "Sigmoid",
    "Tanh",
    "check_gradients",
    "one_hot",
    "step",
    "trace",
]
