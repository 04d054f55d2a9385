"""Train a preset that ships with the project, and save it among the assets.

The two handwriting models have scripts of their own, in `scripts/handwriting`.
"""

import argparse

import core
from core.data.mnist import ASSETS
from core.models.model import SUFFIX
from core.recipes.presets import PRESETS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PRESETS)
    parser.add_argument("--data", help="a name or path; default: cifar-10 for a ResNet, else mnist")
    parser.add_argument("--cores", type=int, default=1)
    options = parser.parse_args()
    name = options.name
    data = options.data or ("cifar-10" if name.endswith("resnet") else "mnist")
    model = core.train(PRESETS[name], data, cores=options.cores).copy_with_name(name)
    model.save(ASSETS / "models" / f"{name}{SUFFIX}")
    phase = model.card.last_phase
    print(f"{name}: {phase.outcome} in {phase.train_seconds:.0f} s")
    print(f"validation {phase.validation}\ntest {phase.test}")


if __name__ == "__main__":
    main()
