"""A simulated workshop participant, without a browser."""

import re
import time

import numpy as np

from .visitor import Visitor

COUNT_PATTERNS = {"votes": r"(\d+) of \d+ have voted", "wall-score": r"of (\d+) read right"}


class Participant(Visitor):
    """A visitor with a deterministic token and random generator, who follows the presenter."""

    def __init__(self, url: str, number: int) -> None:
        super().__init__(url, f"{number:032x}")
        self.number, self.rng = number, np.random.default_rng(number)

    def wait_random_duration(self, min_seconds: float, max_seconds: float) -> None:
        """Wait for a random duration in the given range, while processing server events."""
        deadline = time.perf_counter() + self.rng.uniform(min_seconds, max_seconds)
        self.wait_until(lambda: time.perf_counter() > deadline)

    def apply_next_navigation_command(self) -> float:
        """Wait for a navigation command and open its page. Return its delay in seconds."""
        self.wait_until(lambda: self.components.get("call"))
        command = self.components["call"]
        delay_seconds = time.time() - command["at"]
        self.call_handler("followed", command["at"])
        self.open_page(command["address"])
        return delay_seconds

    def read_count(self, key: str) -> int:
        """Return the count that the component `key` displays, or 0 if it displays none."""
        count_match = re.search(COUNT_PATTERNS[key], self.components[key]["markup"])
        return int(count_match[1]) if count_match else 0
