"""The Playground's settings, and their encoding as URL query parameters."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from ...common.errors import LabError
from ...common.limits import limits
from ...common.validation import describe_invalid_value
from ...nn.settings import Settings
from .points import GENERATORS, INPUTS

# More than these would not fit on one screen.
MAX_LAYERS, MAX_UNITS, MAX_POINTS = 6, 8, 400
LIST_FIELDS = {"inputs", "layers", "own"}  # In a URL, their items are joined by "-".

Units = Annotated[int, Field(ge=1, le=MAX_UNITS)]
CustomPoint = Annotated[str, Field(pattern="^[ob][0-9]{4}$")]


class Setup(Settings):
    data: str = "circles"
    noise: float = Field(default=0.1, ge=0, le=1)
    points: int = Field(default=200, ge=10, le=MAX_POINTS)
    own: tuple[CustomPoint, ...] = Field(default=(), max_length=limits.playground_points)
    inputs: tuple[str, ...] = Field(default=("x1", "x2"), min_length=1)
    layers: tuple[Units, ...] = Field(default=(5, 3), max_length=MAX_LAYERS)
    activation: Literal["tanh", "relu", "sigmoid", "none"] = "tanh"
    optimiser: Literal["sgd", "momentum", "adam"] = "sgd"
    rate: float = Field(default=0.1, gt=0, le=100)
    batch: Annotated[int, Field(ge=1, le=MAX_POINTS)] | Literal["all"] = 20
    penalty: Literal["none", "l1", "l2"] = "none"
    strength: float = Field(default=0.01, ge=0, le=10)
    seed: int = Field(default=0, ge=0, le=999_999)

    @field_validator("data")
    @classmethod
    def _validate_dataset_name(cls, name: str) -> str:
        if name not in GENERATORS:
            raise ValueError(f"It must be one of {', '.join(GENERATORS)}, got {name[:40]!r}")
        return name

    @field_validator("inputs")
    @classmethod
    def _validate_input_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not set(names) <= INPUTS.keys():
            raise ValueError(f"They must be among {', '.join(INPUTS)}")
        return tuple(name for name in INPUTS if name in names)

    @classmethod
    def from_query_params(cls, query: Mapping[str, str]) -> Self:
        """Parse `query`. An omitted setting has its default, and layers=0 means no hidden layer."""
        values: dict[str, Any] = {name: query[name] for name in cls.model_fields if name in query}
        for name in LIST_FIELDS & values.keys():
            values[name] = [] if values[name] in {"0", ""} else values[name].split("-")
        try:
            return cls(**values)
        except ValidationError as error:
            setting, reason = error.errors()[0]["loc"][0], describe_invalid_value(error)
            raise LabError(f'The "{setting}" in this link cannot be used. {reason}') from None

    def to_query_params(self) -> dict[str, str]:
        """Encode the settings that differ from their defaults as query parameters."""
        return {
            name: "-".join(map(str, value)) or "0"
            if name in LIST_FIELDS
            else str(value).removesuffix(".0")
            for name, value in self.model_dump(exclude_defaults=True).items()
        }


_NEURON = {"data": "blobs", "noise": 1, "layers": (), "batch": "all", "seed": 3}
# Preset setups. tests/teaching/test_playground.py checks that each shows what it says.
EXAMPLES: dict[str, dict[str, Any]] = {
    "A ring round a disc": {},
    "One neuron": _NEURON | {"rate": 1},
    "Too large a rate": _NEURON | {"rate": 30},
    "Far too large a rate": {"data": "slope", "layers": (), "batch": "all", "rate": 1},
    "One neuron fails at XOR": {"data": "xor", "layers": (), "batch": "all", "rate": 1},
    "A hidden layer solves XOR": {"data": "xor", "layers": (4,)},
    "No activation, no bend": {"activation": "none", "rate": 0.03},
    "Better inputs": {"inputs": ("x1x1", "x2x2"), "layers": ()},
    "Spirals": {
        "data": "spirals",
        "noise": 0.05,
        "layers": (8, 8, 6),
        "optimiser": "adam",
        "rate": 0.01,
    },
    "Overfitting": {
        "data": "blobs",
        "noise": 1,
        "points": 40,
        "layers": (8, 8, 8),
        "optimiser": "adam",
        "rate": 0.01,
    },
}
