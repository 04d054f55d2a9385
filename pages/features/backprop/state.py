"""The Backprop page's state."""

import re
from itertools import groupby, product
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainSerializer

from core import nn

from ...session.page_state import PageState, Query, Selection, build_choice_validator
from .steps import STEPS

MAX_UPDATES = 1000
# In the order of the tiny network's flat array of weights.
WEIGHTS = [
    f"{layer} {neuron}: {what}"
    for layer, before in (("Hidden", "input"), ("Output", "hidden"))
    for neuron, what in [
        *((n, f"weight from {before} {m}") for n, m in product((1, 2), (1, 2))),
        *((n, "bias") for n in (1, 2)),
    ]
]
PERTURBATIONS = 2, 1, 0.5, 0.1, 0.01, 0.001, 0.0001
DIGIT_LEARNING_RATES = 0.001, 0.003, 0.01, 0.03, 0.1
POOLS = {layer.title: layer for layer in (nn.MaxPool(), nn.AveragePool())}
ACTIVATIONS = {layer.title: layer for layer in (nn.Sigmoid(), nn.Tanh(), nn.ReLU())}


def _parse_updates(value: str | tuple[float, ...]) -> tuple[float, ...]:
    """Decode run-length text such as "20x2.0_1x0.5", and truncate it to MAX_UPDATES."""
    if not isinstance(value, str):
        return value[:MAX_UPDATES]
    learning_rates: list[float] = []
    for count, learning_rate in re.findall(r"([0-9]{1,4})x(10\.0|[0-9]\.[0-9])", value):
        learning_rates += [float(learning_rate)] * min(
            int(count), MAX_UPDATES - len(learning_rates)
        )
    return tuple(learning_rates)


def _format_updates(learning_rates: tuple[float, ...]) -> str:
    """Encode `learning_rates` as run-length text, such as "20x2.0_1x0.5"."""
    return "_".join(
        f"{len(list(run))}x{learning_rate:.1f}" for learning_rate, run in groupby(learning_rates)
    )


class BackpropState(PageState):
    page = "backprop"

    tab: Selection = Field(None, serialization_alias="part")

    step_number: int = Field(1, ge=1, le=len(STEPS), serialization_alias="step")
    learning_rate: float = Field(2.0, ge=0.1, le=10, serialization_alias="update-rate")
    # The learning rate of each update so far, from which the weights are recomputed.
    updates: Annotated[
        tuple[float, ...], BeforeValidator(_parse_updates), PlainSerializer(_format_updates)
    ] = Field((), serialization_alias="trained")

    weight: Annotated[str, build_choice_validator(WEIGHTS)] = WEIGHTS[0]
    nudge: Annotated[float, build_choice_validator(PERTURBATIONS)] = 0.5

    digit_number: int = Field(1, serialization_alias="misread")  # The model sets its range.
    digit_learning_rate: Annotated[float, build_choice_validator(DIGIT_LEARNING_RATES)] = Field(
        0.01, serialization_alias="digit-rate"
    )

    activation: Annotated[str, build_choice_validator(ACTIVATIONS)] = Field(
        "Sigmoid", serialization_alias="between"
    )
    depth: int = Field(6, ge=2, le=10)

    pool: Annotated[str, build_choice_validator(POOLS)] = nn.MaxPool.title
    # A weight of the kernel or the bias, and a cell of the feature map, both numbered row by row.
    parameter_number: int = Field(1, serialization_alias="parameter")
    cell_number: int = Field(6, serialization_alias="cell")

    @classmethod
    def from_query(cls, query: Query) -> tuple[Self, list[str]]:
        # Links from version 0.1 name the tab in `lesson`. A course step's name is in lower case.
        tabs = [name for name in query.get("lesson", []) if not name.islower()]
        return super().from_query({"part": tabs, **query})
