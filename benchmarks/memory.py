"""Compare each recipe's estimated training memory with its measured peak."""

import statistics
import sys

from core.common.limits import MB
from tests.support.random_networks import (
    estimate_and_measure_memory,
    generate_cnn_recipe,
    generate_extreme_recipe,
)

from .common import print_heading

SEEDS = range(300)
MIN_BYTES = 4 * MB  # Below this, Python object overhead dominates.

if __name__ == "__main__":
    print_heading("Working memory: measured over estimated")
    max_ratio = 0.0
    for generate_recipe, seeds in (
        (generate_cnn_recipe, SEEDS[:30]),
        (generate_extreme_recipe, SEEDS),
    ):
        sizes = {seed: estimate_and_measure_memory(*generate_recipe(seed)) for seed in seeds}
        ratios = {seed: b / a for seed, (a, b) in sizes.items() if max(a, b) > MIN_BYTES}
        max_seed = max(ratios, key=ratios.__getitem__)
        print(
            f"{generate_recipe.__name__:15} {len(ratios)} recipes: median "
            f"{statistics.median(ratios.values()):.2f}, from {min(ratios.values()):.2f} to "
            f"{ratios[max_seed]:.2f} (seed {max_seed})"
        )
        max_ratio = max(max_ratio, ratios[max_seed])
    sys.exit("A recipe's measured memory exceeds its estimate." if max_ratio > 1 else 0)
