"""Slowing everyone's playback evenly, when the server cannot train for all at full speed."""

import time

MAX_CORE_FRACTION = 0.4  # Training holds the GIL, which pages and pens need too.
MAX_SLOWDOWN = 8.0
GRACE_SECONDS = 1  # After a chunk has played, for the request for the next one to arrive.


class Pacer:
    """Tracks the fraction of a core that each player needs at full speed. Not thread-safe."""

    def __init__(self) -> None:
        self._demands: dict[str, tuple[float, float]] = {}  # The fraction, and when it expires.

    def compute_slowdown(self, player_id: str, cpu_seconds: float, play_seconds: float) -> float:
        """Record a chunk's `cpu_seconds`, and return the multiplier for its playback time."""
        now = time.monotonic()
        self._demands = {
            key: entry
            for key, entry in self._demands.items()
            if entry[1] > now and key != player_id
        }
        demand = cpu_seconds / play_seconds if play_seconds else 0
        total_demand = demand + sum(fraction for fraction, _ in self._demands.values())
        slowdown = min(max(total_demand / MAX_CORE_FRACTION, 1), MAX_SLOWDOWN)
        self._demands[player_id] = demand, now + slowdown * play_seconds + GRACE_SECONDS
        return slowdown
