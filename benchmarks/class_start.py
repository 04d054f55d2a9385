"""Time 30 learners who all press Start, until the last is done, optionally beside another checkout.

The browser's protocol differs between releases, so each checkout plays the learners with its own
`benchmarks.load`, which is ended after that phase.
Usage: python -m benchmarks.class_start [DIRECTORY] [--learners N] [--rounds N]
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from .common import ROOT, print_heading

LAST_FINISH_PATTERN = re.compile(r"last finish after \[.*?([\d.]+) *\]")


def measure_last_finish(checkout: Path, learner_count: int) -> float:
    """Return the seconds from the learners' clicks until the last of them sees the scores."""
    command = [sys.executable, "-u", "-m", "benchmarks.load", "0", str(learner_count)]
    with (
        TemporaryDirectory() as directory,
        psutil.Popen(
            command,
            cwd=checkout,
            env=os.environ | {"TMPDIR": directory},
            stdout=subprocess.PIPE,
            text=True,
        ) as benchmark,
    ):
        for line in benchmark.stdout:
            if match := LAST_FINISH_PATTERN.search(line):
                processes = [benchmark, *benchmark.children(recursive=True)]
                for process in processes:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                psutil.wait_procs(processes, 5)
                return float(match[1])
    raise RuntimeError(f"benchmarks.load in {checkout} ended before the last run had finished.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, help="another checkout")
    parser.add_argument("--learners", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    print_heading(f"{options.learners} learners press Start: seconds until the last is done")
    results = {checkout: list[float]() for checkout in (ROOT, options.directory) if checkout}
    for index in range(options.rounds):
        for checkout, seconds in list(results.items())[:: (-1) ** index]:
            seconds.append(measure_last_finish(checkout, options.learners))
            print(f"{checkout}: {seconds[-1]:.1f}", flush=True)
    if options.directory:
        current, other = map(statistics.median, results.values())
        print(f"This checkout takes {current / other:.2f} times as long.")


if __name__ == "__main__":
    main()
