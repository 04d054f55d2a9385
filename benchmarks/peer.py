"""An optimised PyTorch CPU baseline: channels last, a fused optimiser, and data in memory."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from core.common.arrays import Array
from core.data.examples import Examples
from core.models.exports.pytorch import generate_pytorch_definition
from core.nn.network import Network
from core.nn.optimisers import (
    ADAM_EPSILON,
    ADAM_SQUARES_DECAY,
    RMSPROP_EPSILON,
    RMSPROP_SQUARES_DECAY,
)
from core.nn.schedules import SCHEDULES
from core.recipes.recipe import Recipe


def build_torch_module(network: Network) -> nn.Sequential:
    """Build `network` in PyTorch with the same weights, using the exported script's definition."""
    namespace: dict[str, Any] = {"torch": torch, "nn": nn}
    exec(generate_pytorch_definition(network.plans), namespace)
    module = namespace["network"]
    module.to(torch.tensor(network.weights).dtype).load_state_dict(
        {name: torch.tensor(a) for name, a in network.tensors().items()}
    )
    return module.to(memory_format=torch.channels_last)


def optimise_for_inference(module: nn.Module) -> nn.Module:
    """Fold batch norm into the layers of `module` before it, and run activations in place."""
    for child in module.children():
        optimise_for_inference(child)
    if isinstance(module, nn.Sequential):
        for index in reversed(range(1, len(module))):
            match module[index - 1], module[index]:
                case nn.Conv2d() as conv, nn.BatchNorm2d() as norm:
                    module[index - 1] = nn.utils.fuse_conv_bn_eval(conv, norm)
                    del module[index]
                case nn.Linear() as linear, nn.BatchNorm1d() as vector_norm:
                    module[index - 1] = nn.utils.fuse_linear_bn_eval(linear, vector_norm)
                    del module[index]
        for _, layer in pairwise(module):  # The first layer's input may be a skip connection's too.
            if isinstance(layer, nn.ReLU | nn.ReLU6):
                layer.inplace = True
    return module.to(memory_format=torch.channels_last)


def convert_to_tensor(images: Array) -> torch.Tensor:
    """Convert uint8 (N, H, W, C) `images` to a float (N, C, H, W) tensor from 0 to 1."""
    return torch.tensor(images.astype(np.float32) / 255).permute(0, 3, 1, 2)


def compute_loss(recipe: Recipe, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return `recipe`'s mean loss, scaled as the engine scales it."""
    smoothing, class_count = recipe.label_smoothing, outputs.shape[1]
    if recipe.loss == "cross_entropy":
        return nn.functional.cross_entropy(outputs, labels, label_smoothing=smoothing)
    targets = nn.functional.one_hot(labels, class_count).to(outputs.dtype)
    if smoothing:
        targets = targets * (1 - smoothing) + smoothing / class_count
    return nn.functional.mse_loss(outputs, targets) * (class_count / 2)


class TorchTrainer:
    """Trains a PyTorch copy of a network with a recipe's settings."""

    def __init__(self, recipe: Recipe, network: Network, examples: Examples) -> None:
        self.recipe, self.module = recipe, build_torch_module(network)
        self.x, self.labels = (
            convert_to_tensor(examples.images),
            torch.tensor(examples.labels).long(),
        )
        self.x = self.x.to(next(self.module.parameters()).dtype)
        options: dict[str, Any] = {"lr": recipe.rate, "weight_decay": recipe.weight_decay}
        self.optimiser: torch.optim.Optimizer
        if recipe.optimiser == "adam":
            options |= {"betas": (recipe.momentum, ADAM_SQUARES_DECAY), "eps": ADAM_EPSILON}
            self.optimiser = torch.optim.AdamW(self.module.parameters(), fused=True, **options)
        elif recipe.optimiser == "rmsprop":
            options |= {"alpha": RMSPROP_SQUARES_DECAY, "eps": RMSPROP_EPSILON}
            self.optimiser = torch.optim.RMSprop(self.module.parameters(), **options)
        else:
            options["momentum"] = 0 if recipe.optimiser == "sgd" else recipe.momentum
            options["nesterov"] = recipe.optimiser == "nesterov"
            self.optimiser = torch.optim.SGD(self.module.parameters(), fused=True, **options)

    def train_step(
        self, x: torch.Tensor, labels: torch.Tensor, learning_rate: float
    ) -> torch.Tensor:
        """Update the weights on one batch, and return the outputs from before the update."""
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.zero_grad()
        outputs = self.module(x)
        compute_loss(self.recipe, outputs, labels).backward()
        self.optimiser.step()
        return outputs

    def train_epochs(self) -> None:
        """Train for the recipe's epochs, with shuffling and its learning rate schedule."""
        recipe, x = self.recipe, self.x.permute(0, 2, 3, 1)
        orders = (torch.randperm(len(x)) for _ in range(recipe.epochs))
        batches = [batch for order in orders for batch in order.split(recipe.batch_size)]
        for step, batch in enumerate(batches):
            learning_rate = recipe.rate * SCHEDULES[recipe.schedule]((step + 0.5) / len(batches))
            self.train_step(
                x.index_select(0, batch).permute(0, 3, 1, 2), self.labels[batch], learning_rate
            )


def predict_batches(module: nn.Module, x: torch.Tensor, batch_size: int) -> torch.Tensor:
    """Return `module`'s outputs for `x` in inference mode, computed in batches."""
    if module.training:  # Switching modes visits every layer, which is slow beside one image.
        module.eval()
    with torch.inference_mode():
        return torch.cat([module(batch) for batch in x.split(batch_size)])
