"""What a user states about an imported network, since its file does not."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.errors import LabError
from .class_names import ClassNames, read_class_names

type ChannelValues = float | Sequence[float]


class Scaling(NamedTuple):
    """The network's input is (pixel − mean) / std, for pixels from 0 to 1."""

    description: str
    mean: tuple[float, ...]
    std: tuple[float, ...]


SCALINGS = {
    "0..1": Scaling("From 0 to 1", (0,), (1,)),
    "0..255": Scaling("From 0 to 255", (0,), (1 / 255,)),
    "-1..1": Scaling("From −1 to 1", (0.5,), (0.5,)),
    "mnist": Scaling("MNIST's mean and standard deviation", (0.1307,), (0.3081,)),
    "imagenet": Scaling(
        "ImageNet's mean and standard deviation", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    ),
}


class ImportOptions(NamedTuple):
    """An option that is None is taken from the file, or inferred."""

    scaling: Scaling | None = None
    class_names: tuple[str, ...] | None = None
    input_size: int | None = None  # The side of the image, for a network that takes any size.
    handwriting: bool | None = None  # Whether images are cropped and centred like MNIST's.

    @classmethod
    def from_user_input(
        cls,
        scaling: str | None = None,
        mean: ChannelValues | None = None,
        std: ChannelValues | None = None,
        class_names: ClassNames | None = None,
        input_size: int | None = None,
        handwriting: bool | None = None,
    ) -> ImportOptions:
        """Validate the options of `core.load`. A str in `class_names` may be read as a path."""
        if handwriting not in (None, True, False):
            raise LabError(f"handwriting must be True or False, got {handwriting!r}.")
        return cls(
            _resolve_scaling(scaling, mean, std),
            None if class_names is None else read_class_names(class_names),
            None if input_size is None else _validate_input_size(input_size),
            handwriting,
        )

    def require_no_options(self) -> None:
        """Raise LabError if any import option is set. Called for models that need no import."""
        if given := [name for name, value in self._asdict().items() if value is not None]:
            raise LabError(
                f"{given[0]} is an option for importing an ONNX file, and none is imported here. "
                "Leave it out."
            )


def get_channel_statistics(scaling: Scaling, channel_count: int) -> tuple[Array, Array]:
    """Return the mean and std of `scaling` for each channel."""
    if not {len(scaling.mean), len(scaling.std)} <= {1, channel_count}:
        raise LabError(
            f"The network's input has {channel_count} channel{'s' * (channel_count > 1)}, so mean "
            f"and std cannot be {scaling.mean} and {scaling.std}. Choose another scaling."
        )
    return np.resize(scaling.mean, channel_count), np.resize(scaling.std, channel_count)


def _resolve_scaling(
    name: str | None, mean: ChannelValues | None, std: ChannelValues | None
) -> Scaling | None:
    if mean is None and std is None:
        if name is not None and name not in list(SCALINGS):
            raise LabError(f"scaling must be one of {', '.join(SCALINGS)}, got {name!r}.")
        return None if name is None else SCALINGS[name]
    if name is not None:
        raise LabError("Give either scaling, or mean and std, which apply to pixels from 0 to 1.")
    means = _validate_channel_values("mean", 0 if mean is None else mean)
    stds = _validate_channel_values("std", 1 if std is None else std)
    if min(stds) < 1e-6:
        raise LabError(f"std must be positive, got {std!r}.")
    return Scaling(f"Mean {means} and standard deviation {stds}", means, stds)


def _validate_channel_values(name: str, values: ChannelValues) -> tuple[float, ...]:
    try:
        array = np.asarray(values, float).ravel()
    except TypeError, ValueError:
        array = np.empty(0)
    if len(array) not in {1, 3} or not (abs(array) < 1e6).all():
        raise LabError(f"{name} must be a number, or one for each of 3 channels, got {values!r}.")
    return tuple(array.tolist())


def _validate_input_size(size: int) -> int:
    if not isinstance(size, int | np.integer) or size < 4:
        raise LabError(f"input_size must be an integer, 4 or more, got {size!r}.")
    return operator.index(size)
