"""Measure a server's CPU time and memory per learner, and estimate the capacity for an audience.

Usage: python -m benchmarks.hall [LEARNERS, 300 by default]
"""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from core.common.limits import MB
from tests.support import driving

from .common import print_heading
from .load import time_training
from .visitor import Visitor

SAMPLE_SIZE = 20
PAGES = "filters", "shapes", "train", "results"
ACTION_GAP_SECONDS = 5  # The interval between an active learner's actions.
SERVER_LOAD = 0.7  # The target utilisation of one core. Above it, requests queue.
MAX_WAIT_SECONDS = 60  # For the last run, when all press Start.


def measure_cpu_seconds(processes: list[psutil.Process], function: Callable[[], object]) -> float:
    """Return the CPU seconds that `processes` use while `function` runs."""
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    function()
    return float(sum(sum(process.cpu_times()[:2]) for process in processes) - before)


def main(learner_count: int = 300) -> None:
    print_heading(f"A hall of {learner_count}")
    with (
        TemporaryDirectory() as directory,
        driving.run_server(Path(directory), workers=1) as (url, child),
    ):
        server, first_visitor = psutil.Process(child.pid), Visitor(url)
        for page in (*PAGES, "train"):
            first_visitor.open_page(page)
        time_training(first_visitor)
        workers = server.children()
        server_mb = server.memory_full_info().uss / MB
        visitors = [Visitor(url) for _ in range(SAMPLE_SIZE)]
        navigation_seconds = measure_cpu_seconds(
            [server], lambda: [v.open_page(x) for v in visitors for x in PAGES]
        )
        visitor_mb = max(server.memory_full_info().uss / MB - server_mb, 0) / SAMPLE_SIZE
        monitoring_seconds = measure_cpu_seconds([server], lambda: time_training(first_visitor))
        run_seconds = measure_cpu_seconds(workers, lambda: time_training(first_visitor))
        worker_mb = max(worker.memory_full_info().uss for worker in workers) / MB
        for visitor in (first_visitor, *visitors):
            visitor.disconnect()

    page_seconds = navigation_seconds / SAMPLE_SIZE / len(PAGES)
    cores = math.ceil(learner_count * run_seconds / MAX_WAIT_SECONDS)
    load_per_learner = max(page_seconds / ACTION_GAP_SECONDS, monitoring_seconds / MAX_WAIT_SECONDS)
    replicas = math.ceil(learner_count * load_per_learner / SERVER_LOAD)
    print("| Cost | Measured |\n|---|---|")
    print(f"| A page, on the server | {1000 * page_seconds:.0f} ms |")
    print(
        f"| A watched `quick-cnn` run | {run_seconds:.1f} s on a worker, "
        f"{monitoring_seconds:.2f} s on the server |"
    )
    print(f"| Memory | {server_mb:.0f} MB a server, {visitor_mb:.1f} MB a visitor,", end=" ")
    print(f"{worker_mb:.0f} MB a worker |\n")
    servers_gb = (replicas * server_mb + learner_count * visitor_mb) / 1024
    print(f"Replicas, a core each: {replicas}, with {servers_gb:.1f} GB in all")
    print(f"Workers, a core each: {cores}, with {cores * worker_mb / 1024:.1f} GB in all")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
