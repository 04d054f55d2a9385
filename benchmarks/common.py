"""Shared benchmark utilities: timing, memory sampling and a description of the machine."""

import os
import platform
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from core.common.limits import MB, reload_limits

ROOT = Path(__file__).parents[1]


def print_heading(title: str) -> None:
    """Print `title` with the CPU model, the NumPy version and the BLAS kernel."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    kernels = {pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"}
    print(f"\n## {title}\n{next(names, platform.processor())}; NumPy {np.__version__}; ", end="")
    print(f"BLAS kernel {', '.join(map(str, kernels))}\n", flush=True)


def use_data_directory(directory: str) -> Path:
    """Make `directory` this process's data directory, and return it."""
    os.environ["DIGIT_LAB_DATA_DIR"] = directory
    reload_limits()
    return Path(directory)


def measure_seconds(function: Callable[[], object]) -> float:
    """Call `function` and return its wall time in seconds."""
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def measure_interleaved(*functions: Callable[[], float], rounds: int = 5) -> list[float]:
    """Return each function's median result over `rounds` rounds, after one warm-up round.

    The calls are interleaved, so that changes in machine load affect all functions equally.
    """
    results = [[function() for function in functions] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*results[1:], strict=True)]


def measure_process_tree_mb(pid: int) -> float:
    """Return the memory of process `pid` and its children in MB, counting shared pages once."""
    total = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.uss)
    return total / MB


@contextmanager
def sample_memory(
    pid: int,
    interval_seconds: float = 0.1,
    measure_mb: Callable[[int], float] = measure_process_tree_mb,
) -> Iterator[list[float]]:
    """Yield a list to which a thread appends the memory of `pid` every `interval_seconds`."""
    samples, done = [measure_mb(pid)], threading.Event()

    def collect_samples() -> None:
        while not done.wait(interval_seconds):
            samples.append(measure_mb(pid))

    thread = threading.Thread(target=collect_samples)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def measure_command(command: list[str]) -> tuple[str, float, float]:
    """Run `command`. Return its output, wall time and peak RSS in MB, including its children."""
    started, peak = time.perf_counter(), 0
    with psutil.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        output: list[str] = []
        reader = threading.Thread(target=lambda: output.append(process.stdout.read()))
        reader.start()
        while reader.is_alive():
            with suppress(psutil.Error):
                peak = max(
                    peak,
                    sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]),
                )
            reader.join(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return output[0], time.perf_counter() - started, peak / MB
