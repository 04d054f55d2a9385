"""A job is one entry in the queue: a single run, or all the runs of a sweep."""

import time
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from ..models.metadata import HistoryEntry, Outcome
from ..recipes.recipe import Recipe
from ..storage.identifiers import ID_PATTERN, generate_id
from ..storage.store import Store
from ..training.estimate import Workload
from ..training.sweep import Sweep
from ..visualization.preview import Preview
from .slices import RunInputs, RunProgress

RunState = Literal["waiting", "running", "done", "failed", "cancelled"]
JobState = Literal["waiting", "running", "paused", "stopping", "ended"]
TRANSIENT = Field(exclude=True)  # Left out of the record on disk. Pydantic ignores it in an alias.


@dataclass(eq=False)
class Run:
    """One training run. Fields that are not TRANSIENT are keys of the journal's record."""

    name: str
    recipe: Recipe
    workload: Workload
    estimate: float  # Seconds.
    parameters: int
    id: str = field(default_factory=generate_id)  # Also the model's id, so saving is idempotent.
    state: RunState = "waiting"
    error: str = ""
    earlier: tuple[HistoryEntry, ...] = ()  # The base run's history, if this run continues one.
    inputs: RunInputs | None = None  # Replaces the job's, in an experiment that varies them.

    progress: Annotated[RunProgress, TRANSIENT] = field(default_factory=RunProgress)
    preview: Annotated[Preview | None, TRANSIENT] = None
    checkpoint: Annotated[bytes | None, TRANSIENT] = None  # Only on disk while suspended.
    save_deadline: Annotated[float, TRANSIENT] = 0
    crash_count: Annotated[int, TRANSIENT] = 0  # Worker crashes since the last successful slice.
    # The model file's content, if saving it failed.
    unsaved: Annotated[bytes | None, TRANSIENT] = None

    @property
    def active(self) -> bool:
        return self.state in {"waiting", "running"}

    @property
    def first_epoch(self) -> float:
        return self.earlier[-1].epoch if self.earlier else 0

    @property
    def curve(self) -> list[HistoryEntry]:
        """The base run's history, followed by this run's with its epochs offset."""
        return [
            *self.earlier,
            *(entry.offset_epoch(self.first_epoch) for entry in self.progress.curve),
        ]

    @property
    def seconds_left(self) -> float:
        """The remaining time, extrapolated from progress once a second has elapsed."""
        done, elapsed_seconds = self.progress.done, self.progress.seconds
        return (
            elapsed_seconds * (1 - done) / done
            if elapsed_seconds > 1 and done
            else self.estimate * (1 - done)
        )


@dataclass(eq=False)
class Job:
    """A queue entry. Fields that are not TRANSIENT are keys of the journal's record."""

    store: Store
    name: str
    inputs: RunInputs
    runs: list[Run]
    sweep: Sweep | None = None  # Its variants are the runs, in order.
    id: str = field(default_factory=generate_id)
    paused: bool = False
    rate: float | None = None  # The learning rate, if it was changed during training.
    end_as: Outcome | None = None  # The requested outcome, once a stop is requested.

    # When the job was last enqueued, on the monotonic clock.
    since: Annotated[float, TRANSIENT] = field(default_factory=time.monotonic)
    quantum_started_at: Annotated[float, TRANSIENT] = 0
    # When the job's owner was last active on any page.
    seen_at: Annotated[float, TRANSIENT] = field(default_factory=time.monotonic)
    watched_at: Annotated[float, TRANSIENT] = -float("inf")

    @property
    def stored_dataset_id(self) -> str | None:
        """The id of the stored dataset that the runs train on. None for MNIST or a named one."""
        name = self.inputs.data.name if self.inputs.data else ""
        return name if ID_PATTERN.fullmatch(name) else None

    @property
    def unfinished_runs(self) -> list[Run]:
        return [run for run in self.runs if run.active]

    @property
    def active(self) -> bool:
        return any(run.active for run in self.runs)

    @property
    def state(self) -> JobState:
        if not self.active:
            return "ended"
        if self.end_as:
            return "stopping"
        if self.paused:
            return "paused"
        return "running" if any(run.state == "running" for run in self.runs) else "waiting"

    @property
    def estimate(self) -> float:
        """The estimated duration of all runs, in seconds on one core."""
        return sum(run.estimate for run in self.runs)

    @property
    def parameters(self) -> int:
        """The parameter count of the largest network."""
        return max(run.parameters for run in self.runs)

    @property
    def seconds(self) -> float:
        """The elapsed training time of all runs."""
        return sum(run.progress.seconds for run in self.runs)

    @property
    def seconds_left(self) -> float:
        return sum(run.seconds_left for run in self.unfinished_runs)

    @property
    def done(self) -> float:
        """The completed fraction of the job, from 0 to 1."""
        return sum(run.progress.done if run.active else 1 for run in self.runs) / len(self.runs)
