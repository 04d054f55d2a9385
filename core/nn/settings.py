"""Validated, immutable settings, with the positional arguments that `Conv(8, 5)` needs."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ..common.errors import LabError
from ..common.validation import describe_invalid_value


class Settings(BaseModel):
    """Immutable, validated, plain data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    # The standard name of each field that files and links store under a shorter key.
    standard_names: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _accept_standard_names(cls, values: Any) -> Any:
        """Convert the standard setting names in `values` to stored keys before validation."""
        return cls.to_stored_keys(values)

    @classmethod
    def to_stored_keys(cls, values: Any) -> Any:
        """Return `values` with each standard name replaced by its stored key."""
        for key, name in cls.standard_names.items():
            if isinstance(values, dict) and name in values and name not in cls.model_fields:
                if key in values:
                    raise LabError(f"{name} is given twice, as {key} too. Give it once.")
                values = {key if each == name else each: value for each, value in values.items()}
        return values

    @classmethod
    def list_names(cls) -> list[str]:
        """Return the standard name of each setting."""
        return [cls.standard_names.get(key, key) for key in cls.model_fields if key != "kind"]


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence with the nearest of `valid_names`, such as learning_rate for lr, or ""."""
    valid_names = list(valid_names)
    by_initials = [x for x in valid_names if "".join(word[0] for word in x.split("_")) == name]
    matches = by_initials or get_close_matches(name.lower(), valid_names, n=1)
    return f" Did you mean {matches[0]}?" if matches else ""


class LayerSettings(Settings):
    """Settings that accept positional arguments, and whose repr is the constructor call."""

    # A custom layer may hold any type of setting, and constants that have no annotation.
    model_config = ConfigDict(
        arbitrary_types_allowed=True, ignored_types=(int, float, str, tuple, np.ndarray)
    )
    title: ClassVar[str]  # The display name, for pages and messages.
    kind: str = "own"  # The type tag in a recipe's JSON.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.title = vars(cls).get("title", cls.__name__)

    def __init__(self, *values: Any, **settings: Any) -> None:
        name, names = type(self).__name__, self._get_setting_names()
        usage = f"{name} takes {', '.join(self.list_names()) or 'no settings'}."
        if len(values) > len(names) or settings.keys() & names[: len(values)]:
            raise LabError(f"A setting is given twice, or there are too many. {usage}")
        try:
            super().__init__(**dict(zip(names, values, strict=False)), **settings)
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"]:
                raise LabError(describe_invalid_value(error)) from None
            setting = problem["loc"][0]
            if problem["type"] == "extra_forbidden":
                suggestion = suggest_name(str(setting), self.list_names())
                raise LabError(f"There is no setting {setting}.{suggestion} {usage}") from None
            reason = describe_invalid_value(error)
            raise LabError(f"{name}'s {setting} cannot be used. {reason}") from None

    # Tells pydantic to read JSON without this method, so that its errors can number the layer.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def __setattr__(self, name: str, value: object) -> None:
        raise LabError(
            f"A layer never changes, so {type(self).__name__} cannot set self.{name}. Declare a "
            f"setting in the class, as `{name}: float = 1`. There is no need to keep values for "
            "backward, which is given all that forward was."
        )

    def __str__(self) -> str:
        return self.title

    def __repr__(self) -> str:
        fields = type(self).model_fields
        arguments = [
            f"{name}={getattr(self, name)!r}"
            for name in self._get_setting_names()
            if not np.array_equal(getattr(self, name), fields[name].default)
            or name in {"filters", "units"}
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    @classmethod
    def _get_setting_names(cls) -> list[str]:
        return [name for name in cls.model_fields if name != "kind"]
