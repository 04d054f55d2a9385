"""The learning rate of each step: the recipe's or the user's, scaled by the schedule."""

from ..nn.schedules import SCHEDULES
from ..recipes.recipe import Recipe


class LearningRateScheduler:
    def __init__(self, recipe: Recipe, step_count: int) -> None:
        self._recipe, self._step_count = recipe, step_count
        self.changes: list[tuple[float, float]] = []  # (epoch, new base rate)

    @property
    def base_rate(self) -> float:
        return self.changes[-1][1] if self.changes else self._recipe.rate

    def set_base_rate(self, learning_rate: float, epoch: float) -> None:
        """Override the recipe's learning rate from `epoch` on. Raise LabError if it is invalid."""
        learning_rate = self._recipe.replace(rate=learning_rate).rate
        # Record only real changes, and drop any that no step has used.
        self.changes = [change for change in self.changes if change[0] < epoch]
        if learning_rate != self.base_rate:
            self.changes.append((epoch, learning_rate))

    def compute_learning_rate(self, step_index: int) -> float:
        """Return the learning rate of step `step_index`, counted from 0."""
        # The middle of each step, so that neither the first nor the last has a rate of zero.
        progress = min(step_index + 0.5, self._step_count) / self._step_count
        return self.base_rate * SCHEDULES[self._recipe.schedule](progress)
