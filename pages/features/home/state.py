"""The Home page's state."""

from typing import Annotated

from pydantic import Field

from core.data.mnist import DIGITS
from core.nn.activations import ReLU, Sigmoid, Tanh

from ...session.feature_state import FeatureSelectionState
from ...session.page_state import Selection, build_choice_validator

DIGIT_OPTIONS = ["All", *DIGITS]
ACTIVATIONS = {layer.title: layer for layer in (Sigmoid(), ReLU(), Tanh())}

Input = Annotated[float, Field(ge=-1, le=1)]
Weight = Annotated[float, Field(ge=-3, le=3)]


class HomeState(FeatureSelectionState):
    page = "home"

    topic: Selection = None

    digit: Annotated[str, build_choice_validator(DIGIT_OPTIONS)] = "All"
    sheet_index: int = Field(0, exclude=True)
    selected_cell: tuple[int, int] = Field((0, 0), exclude=True)

    x1: Input = 0.8
    x2: Input = 0.3
    w1: Weight = 2.0
    w2: Weight = -1.5
    b: Weight = -0.5
    activation: Annotated[str, build_choice_validator(ACTIVATIONS)] = Field(
        "Sigmoid", serialization_alias="curve"
    )
