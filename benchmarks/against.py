"""Compare speed with another checkout: `python -m benchmarks.against DIRECTORY [WORKLOAD...]`.

Both run through the `train` command, which every version has, in interleaved rounds.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from tests.support.random_networks import generate_cnn_recipe

from .common import ROOT, measure_interleaved, print_heading

MAX_SLOWDOWN = 0.05
ROUNDS = 7
CLASSIFIED_IMAGE_COUNT = 10_000
MNIST_SHAPE = 28, 28, 1


def build_workloads() -> dict[str, tuple[Recipe, int]]:
    """Return each workload's recipe and core count, by name. Each takes about a second."""

    def shorten_recipe(recipe: Recipe, image_count: int, epochs: int = 1) -> Recipe:
        """Return a copy of `recipe` that trains on `image_count` images for `epochs` epochs."""
        return recipe.replace(
            train_size=image_count, epochs=epochs, validation_size=0, test_size=100
        )

    cnn, quick = (
        shorten_recipe(PRESETS["cnn-20-50"], 12_800),
        shorten_recipe(PRESETS["quick-cnn"], 25_600),
    )
    random_recipes = {seed: generate_cnn_recipe(seed) for seed in range(100, 110)}
    return {
        "cnn-20-50": (cnn, 1),
        "cnn-20-50-cores": (cnn, 2),
        "quick-cnn": (quick, 1),
        "quick-cnn-cores": (quick, 2),
        "mlp-30": (shorten_recipe(PRESETS["mlp-30"], 50_000, 2), 1),
        "mlp-128-64": (shorten_recipe(PRESETS["mlp-128-64"], 50_000, 2), 1),
        "classify": (shorten_recipe(cnn, 16).replace(validation_size=CLASSIFIED_IMAGE_COUNT), 1),
    } | {
        f"random-{seed}": (shorten_recipe(recipe, 3072), 1)
        for seed, (recipe, shape) in random_recipes.items()
        if shape == MNIST_SHAPE
    }


def measure_throughput(checkout: Path, recipe: Path, cores: int) -> float:
    """Run `train` on the `recipe` file in `checkout`, and return the images per second."""
    command = [sys.executable, "-m", "core", "train", str(recipe), "--cores", str(cores)]
    result = json.loads(subprocess.check_output(command, cwd=checkout, stderr=subprocess.DEVNULL))
    if recipe.stem == "classify":  # Nearly all of that run's time goes into its validation score.
        return CLASSIFIED_IMAGE_COUNT / result["train_seconds"]
    return result["images_per_second"]


def main(other: str, *names: str) -> None:
    print_heading(f"Images per second, beside {other}")
    slower = []
    for name, (recipe, cores) in build_workloads().items():
        if names and name not in names:
            continue
        with TemporaryDirectory() as directory:
            file = Path(directory, f"{name}.json")
            file.write_text(recipe.model_dump_json(exclude_defaults=True))
            runs = (partial(measure_throughput, path, file, cores) for path in (ROOT, Path(other)))
            current_speed, other_speed = measure_interleaved(*runs, rounds=ROUNDS)
        print(
            f"{name:18} here {current_speed:9,.0f}   there {other_speed:9,.0f}   "
            f"{current_speed / other_speed:5.2f}×",
            flush=True,
        )
        slower += [name] if current_speed < (1 - MAX_SLOWDOWN) * other_speed else []
    sys.exit(f"More than {MAX_SLOWDOWN:.0%} slower: {', '.join(slower)}" if slower else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
