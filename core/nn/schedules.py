"""Learning rate schedules: each maps the run's progress, from 0 to 1, to a multiplier."""

import math
from collections.abc import Callable
from typing import Literal

ScheduleName = Literal["constant", "one_cycle", "step", "cosine"]
WARM_UP_FRACTION = 0.15

SCHEDULES: dict[ScheduleName, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "one_cycle": lambda done: min(done / WARM_UP_FRACTION, (1 - done) / (1 - WARM_UP_FRACTION)),
    "step": lambda done: 1.0 if done < 0.5 else 0.1 if done < 0.75 else 0.01,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}
