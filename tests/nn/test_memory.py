"""The working memory estimate, to which the limit applies, bounds the measured usage."""

import pytest

from core import nn
from core.common.limits import MB
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from tests.support.random_networks import estimate_and_measure_memory, generate_extreme_recipe

PYTHON_OVERHEAD_BYTES = MB // 2


@pytest.mark.parametrize("seed", range(40))
def test_memory_usage_does_not_exceed_estimate(seed):
    estimated, measured = estimate_and_measure_memory(*generate_extreme_recipe(seed, max_mb=30))
    assert measured <= estimated + PYTHON_OVERHEAD_BYTES


def test_memory_estimate_is_tight_for_heavily_padded_pooling():
    pool = nn.MaxPool(32, stride=26, padding="same", dilation=4)
    recipe = Recipe(layers=(nn.Conv(32), pool, nn.Flatten(), nn.Dense(10)), batch_size=32)
    estimated, measured = estimate_and_measure_memory(recipe, (28, 28, 1))
    assert 0.6 * estimated < measured <= estimated < 50 * MB


def test_best_cnn_fits_the_working_memory_of_the_smallest_host(set_limits):
    set_limits(working_memory_mb=120)
    assert PRESETS["best-cnn"].check_trainable((28, 28, 1), 10)[-1].output_shape == (10,)
