"""A run's error curves, as SVG coordinates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...models.metadata import HistoryEntry, Metrics

WIDTH, HEIGHT = 400, 200
ERROR_TICKS = [digit * 10.0**power for power in range(-7, 1) for digit in (1, 2, 5)]
MAX_TICKS = 9


class Chart(NamedTuple):
    lines: dict[str, str]  # The points of "train" and "validation".
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]

    @classmethod
    def from_history(cls, history: Sequence[HistoryEntry]) -> Chart:
        """Build a chart of the error rates in `history`, on a log scale like the Train page's."""
        if not history:  # An imported model.
            return cls({}, [], [])
        errors = {
            split: [
                (x.epoch, _compute_error_rate(score))
                for x in history
                if (score := getattr(x, split))
            ]
            for split in ("train", "validation")
        }
        min_error = min(error for line in errors.values() for _, error in line)
        floor = max(tick for tick in ERROR_TICKS if tick < min_error)
        last_epoch = history[-1].epoch or 1
        ticks = [tick for tick in reversed(ERROR_TICKS) if floor <= tick <= 1]

        def compute_x(epoch: float) -> float:
            return round(WIDTH * epoch / last_epoch, 1)

        def compute_y(error: float) -> float:
            return round(HEIGHT * math.log(error) / math.log(floor), 1)

        return cls(
            {
                split: " ".join(f"{compute_x(a)},{compute_y(b)}" for a, b in line)
                for split, line in errors.items()
            },
            [(compute_x(last_epoch * n / 4), f"{last_epoch * n / 4:.4g}") for n in range(5)],
            [
                (compute_y(tick), f"{100 * tick:g}%")
                for tick in ticks[:: 3 if ticks[MAX_TICKS:] else 1]
            ],
        )


def _compute_error_rate(score: Metrics) -> float:
    """Return the error rate of `score`, clamped to at least 0.5 errors for a log scale."""
    return max(1 - score.accuracy, 0.5 / min(score.count, 10**6))
