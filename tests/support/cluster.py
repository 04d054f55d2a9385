"""A real Dask scheduler and workers that listen only on loopback, for tests and benchmarks."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Self

from tests.support.driving import ROOT, find_free_port

HOST = "127.0.0.1"
LOOPBACK_ONLY = "--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"


class LoopbackCluster:
    """A context manager that runs Dask processes on loopback and kills them on exit."""

    def __init__(self, directory: Path) -> None:
        self.directory, self._port = directory, find_free_port()
        self.address = f"tcp://{HOST}:{self._port}"
        self._processes: list[subprocess.Popen[bytes]] = []
        directory.mkdir(exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def start_scheduler(self) -> None:
        self.scheduler = self._start_process("scheduler", "--port", str(self._port))

    def start_worker(self, code: Path = ROOT, memory_limit: str = "") -> subprocess.Popen[bytes]:
        """Start a worker that imports `core` from the directory `code`. The scheduler has no copy.

        With a `memory_limit`, such as "512MiB", it runs under a nanny that enforces the limit.
        """
        worker_directory = self.directory / f"worker-{len(self._processes)}"
        nanny_option = f"--memory-limit={memory_limit}" if memory_limit else "--no-nanny"
        options = "--nthreads=1", nanny_option, f"--local-directory={worker_directory}"
        return self._start_process("worker", self.address, *options, PYTHONPATH=str(code))

    def _start_process(self, *arguments: str, **environment: str) -> subprocess.Popen[bytes]:
        """Start a `dask` subcommand with extra `environment` variables, and log its output."""
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_ONLY]
        with (self.directory / "log").open("ab") as log:
            process = subprocess.Popen(
                command, cwd=self.directory, env=os.environ | environment, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process
