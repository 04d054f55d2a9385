"""Train `quick-resnet` on CIFAR-10 beside a plain CNN in PyTorch, each on one core.

Usage: python -m benchmarks.resnet [DATA]

DATA is a path to CIFAR-10, which is otherwise downloaded. Both train on the same images. Our time
includes validation, and PyTorch's is that of its steps alone.
"""

import sys

import numpy as np
import torch

import core
from core import nn
from core.data.dataset import Dataset
from core.recipes.recipe import Recipe

from . import peer
from .common import measure_seconds, print_heading


def build_conv_block(filters: int) -> tuple[nn.Layer, ...]:
    return nn.Conv(filters=filters, padding=1), nn.BatchNorm(), nn.ReLU()


# fmt: off
BASELINE = Recipe(
    layers=(
        *build_conv_block(32), nn.MaxPool(), *build_conv_block(64), nn.MaxPool(),
        *build_conv_block(64), *build_conv_block(128), nn.MaxPool(), *build_conv_block(128),
        nn.GlobalAveragePool(), nn.Dense(units=10),
    ),
    rate=0.008, batch_size=128, epochs=4,
)
# fmt: on


def train_baseline(data: Dataset) -> tuple[float, float]:
    """Train BASELINE in PyTorch. Return its test accuracy and its duration in seconds."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = nn.Network(BASELINE.layers, data.shape).initialise()
    trainer = peer.TorchTrainer(BASELINE, network, data.train)
    seconds = measure_seconds(trainer.train_epochs)
    outputs = peer.predict_batches(trainer.module, peer.convert_to_tensor(data.test.images), 128)
    return float(np.mean(outputs.argmax(dim=1).numpy() == data.test.labels)), seconds


def compare_with_baseline(data: Dataset) -> None:
    """Train the baseline between two seeds of the preset, so speed drift affects both equally."""

    def train_preset(seed: int) -> float:
        phase = core.train("quick-resnet", data, seed=seed, cores=1, progress=False).card.last_phase
        accuracy = phase.test.accuracy if phase.test else np.nan
        print(f"quick-resnet, seed {seed}: {accuracy:.2%} in {phase.train_seconds:.0f} s")
        return phase.train_seconds

    first_seconds = train_preset(0)
    accuracy, torch_seconds = train_baseline(data)
    print(f"PyTorch's baseline: {accuracy:.2%} in {torch_seconds:.0f} s")
    print(f"Ours takes {(first_seconds + train_preset(1)) / 2 / torch_seconds:.0%} of its time.")


if __name__ == "__main__":
    print_heading("CIFAR-10")
    compare_with_baseline(core.load_dataset(sys.argv[1] if sys.argv[1:] else "cifar-10"))
