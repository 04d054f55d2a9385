"""Train each challenge's baseline model, on one core.

Usage: python -m scripts.train_pars [NAME ...]
"""

import sys

from core.models.model import SUFFIX
from core.teaching.challenges import BASELINE_DIRECTORY, CHALLENGES, ChallengeResult
from core.training.training_phase import train


def main(*names: str) -> None:
    for name in names or CHALLENGES:
        recipe = CHALLENGES[name].baseline_recipe
        assert recipe
        model = train(recipe, name=f"par for {name}")
        model.save(BASELINE_DIRECTORY / f"{name}{SUFFIX}")
        print(name, ChallengeResult.from_metadata(model.card))


if __name__ == "__main__":
    main(*sys.argv[1:])
