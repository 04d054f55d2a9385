"""mlp-30 in JAX, with an epoch compiled into one `lax.scan`: the fastest baseline at this size."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from core.data.examples import Examples
from core.nn.network import Network
from core.recipes.recipe import Recipe


def compile_epoch(recipe: Recipe, network: Network, examples: Examples) -> Callable[[], object]:
    """Return a function that runs one JIT-compiled training epoch and waits for the result."""
    initial_parameters = [
        (jnp.array(p["weight"].T), jnp.array(p["bias"])) for p in network.parameters if p
    ]
    x = jnp.array(examples.images.reshape(len(examples), -1), jnp.float32) / 255
    y = jax.nn.one_hot(examples.labels, 10)

    def compute_loss(layers: Any, a: Any, targets: Any) -> Any:
        for weight, bias in layers:
            a = jax.nn.sigmoid(a @ weight + bias)
        return 0.5 * jnp.square(a - targets).sum() / len(a)

    def train_epoch(layers: Any, x: Any, y: Any) -> Any:
        def train_step(layers: Any, batch: Any) -> Any:
            gradients = jax.grad(compute_loss)(layers, x[batch], y[batch])
            return jax.tree.map(lambda w, g: w - recipe.rate * g, layers, gradients), None

        order = jax.random.permutation(jax.random.key(0), len(x))
        return jax.lax.scan(train_step, layers, order.reshape(-1, recipe.batch_size))[0]

    compiled = jax.jit(train_epoch)
    return lambda: jax.block_until_ready(compiled(initial_parameters, x, y))
