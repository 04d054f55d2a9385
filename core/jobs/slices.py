"""The JSON messages between the server and a worker: a slice request and its report."""

from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import PlainSerializer

from ..models.metadata import Head, HistoryEntry, Outcome, Sampling
from ..nn.layer import Settings
from ..recipes.recipe import Recipe
from ..visualization.preview import Preview

# Every system reads forward slashes. A Windows server's `str` would mangle a Linux worker's path.
type PortablePath = Annotated[Path, PlainSerializer(PurePath.as_posix, when_used="json")]


class RunInputs(Settings):
    """The files that a run reads, and how it uses them. They are constant during the run."""

    data: PortablePath | None = None  # None is MNIST.
    base: PortablePath | None = None  # A model to train further.
    earlier: tuple[PortablePath, ...] = ()  # The visitor's data that this model has learned from.
    # A job of format 2 has neither, and always trained with these defaults.
    head: Head = "extend"
    sampling: Sampling = "uniform"

    def map_paths(self, transform: Callable[[Path], Path]) -> RunInputs:
        """Return a copy with `transform` applied to each path."""
        data, base = (transform(path) if path else None for path in (self.data, self.base))
        earlier = tuple(map(transform, self.earlier))
        return self.model_copy(update={"data": data, "base": base, "earlier": earlier})


class SliceRequest(Settings):
    """A request to train for `seconds`. The run's checkpoint is sent separately."""

    run: str  # The run's id.
    name: str
    recipe: Recipe
    inputs: RunInputs
    seconds: float
    rate: float | None = None  # The learning rate, if it was changed during training.
    preview: Preview | None = None  # Set only while the run is watched.
    estimate: float = 1  # The whole run's duration, in seconds.
    cores: int = 1  # For the final scores.
    end_as: Outcome | None = None  # Set to make the model at once, with no more training.


class RunProgress(Settings):
    done: float = 0  # The completed fraction of the run.
    seconds: float = 0
    images_per_second: float = 0
    curve: tuple[HistoryEntry, ...] = ()


class SliceReport(Settings):
    """A slice's result. The new checkpoint, or the final model file, is sent separately."""

    progress: RunProgress = RunProgress()
    preview: Preview | None = None
    ended: bool = False
    error: str = ""  # A user-facing message.
    traceback: str = ""  # Logged for an internal error.
