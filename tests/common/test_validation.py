from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, ValidationError

from core.common.validation import describe_invalid_value


class Example(BaseModel):
    rate: float = Field(default=1, gt=0, le=100, allow_inf_nan=False)
    count: int = Field(default=1, ge=1)
    batch: Annotated[int, Field(ge=1)] | Literal["all"] = 1
    sizes: tuple[int, ...] = Field(default=(), max_length=2)


@pytest.mark.parametrize(
    "values, expected",
    [
        ({"rate": 0}, "greater than 0, got 0"),
        ({"rate": 101, "count": 0}, "at most 100, got 101"),
        ({"rate": "0,1"}, "a number, got '0,1'"),
        ({"rate": "inf"}, "a finite number, got 'inf'"),
        ({"count": 1.5}, "a whole number, got 1.5"),
        ({"batch": "some"}, "a whole number or 'all', got 'some'"),
        ({"sizes": [1, 2, 3]}, "a list of length 2 or less, got [1, 2, 3]"),
        ({"sizes": ["x", None]}, "a whole number, got 'x'"),
    ],
)
def test_message_states_requirement_and_value(values, expected):
    with pytest.raises(ValidationError) as raised:
        Example(**values)
    assert describe_invalid_value(raised.value) == f"It must be {expected}."


def test_long_value_is_abbreviated():
    with pytest.raises(ValidationError) as raised:
        Example(count="x" * 10_000)
    assert len(describe_invalid_value(raised.value)) < 120
