"""Run the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

NAMES = [
    "exactness",
    "speed",
    "inference",
    "interpretability",
    "memory",
    "recipes",
    "resnet",
    "transfer",
    "embedding",
    "filters",
    "commands",
    "handwriting",
    "pages",
    "playground",
    "pen",
    "watching",
    "teach",
    "sweeps",
    "kills",
    "bystander",
    "host",
    "hall",
    "class_start",
    "load",
    "room",
]

names = sys.argv[1:] or NAMES
failed = [name for name in names if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"])]
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
