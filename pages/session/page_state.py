"""The base class of each page's state, and its serialised form, the URL's query."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, ClassVar, Self, get_origin
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError
from pydantic.fields import FieldInfo

from core.common.errors import LabError

from .binding import bind_widget
from .context import get_context

type Query = Mapping[str, list[str]]
# A tab or a segmented control whose options only its panel knows. None is the first option.
type Selection = str | None

MAX_QUOTED_CHARACTERS = 40
MAX_LISTED_OPTIONS = 12


class PageState(BaseModel):
    """Everything that a visitor has set on one page. It is immutable: `update` replaces it.

    A field's URL parameter is its `serialization_alias`, or else its name. A field with its
    default value is omitted from the URL. So is a field with `exclude=True`, which a link resets.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
    )
    page: ClassVar[str]

    @property
    def admits_to_room(self) -> bool:
        """Whether a new visitor who opens this state joins a workshop's room."""
        return True

    @classmethod
    def get(cls) -> Self:
        """Return this page's state in the current session."""
        states = get_context().states
        if cls.page not in states:
            states[cls.page] = cls()
        state = states[cls.page]
        assert isinstance(state, cls)
        return state

    @classmethod
    def update(cls, **changes: object) -> None:
        """Validate `changes` and apply them to this page's state in the current session."""
        context, state = get_context(), cls.get()
        updated = context.states[cls.page] = state.replace(**changes)
        if context.link_errors and context.page == cls.page and updated.to_url() != state.to_url():
            context.link_errors = []

    @classmethod
    def set_field(cls, name: str, value: object) -> None:
        cls.update(**{name: value})

    @classmethod
    def clamp_field(cls, name: str, min_value: int, max_value: int) -> None:
        """Clamp the field `name` to [`min_value`, `max_value`], a range computed at render time."""
        value = getattr(cls.get(), name)
        if not min_value <= value <= max_value:
            cls.set_field(name, max(min_value, min(value, max_value)))

    @classmethod
    def bind(cls, name: str, on_change: Callable[[Any], None] | None = None) -> dict[str, Any]:
        """Return the keyword arguments that bind a widget to the field `name`.

        The widget's key is the field's URL parameter. `on_change` overrides the default callback,
        which assigns the field.
        """
        field = cls.model_fields[name]
        key, value = field.serialization_alias or name, getattr(cls.get(), name)
        return get_bounds(field) | bind_widget(
            key, value, on_change or partial(cls.set_field, name)
        )

    @classmethod
    @cache
    def get_url_fields(cls) -> dict[str, str]:
        """Map each URL parameter to the name of its field."""
        fields = cls.model_fields.items()
        return {x.serialization_alias or name: name for name, x in fields if not x.exclude}

    @classmethod
    def has_parameters_in(cls, query: Query) -> bool:
        """Return whether `query` contains any of this page's URL parameters."""
        return bool(query.keys() & cls.get_url_fields())

    @classmethod
    def from_query(cls, query: Query) -> tuple[Self, list[str]]:
        """Parse `query`. Return the state, and an error message for each invalid parameter."""
        state, errors = cls(), []
        for parameter, name in cls.get_url_fields().items():
            if not (texts := query.get(parameter)):
                continue
            field = cls.model_fields[name]
            is_list = get_origin(field.annotation) is list
            value = list(dict.fromkeys(filter(None, texts))) if is_list else texts[-1]
            try:
                state = state.replace(**{name: value})
            except ValidationError as error:
                errors.append(_format_validation_error(parameter, field, error))
        return state, errors

    def to_query(self) -> Query:
        values = self.model_dump(by_alias=True, exclude_defaults=True)
        return {parameter: _format_values(value) for parameter, value in values.items()}

    def to_url(self) -> str:
        """Return the URL that opens this state, relative to the app."""
        path = "" if self.page == "home" else self.page
        return f"{path}?{urlencode(self.to_query(), doseq=True)}".removesuffix("?")

    def replace(self, **changes: object) -> Self:
        return self.model_validate(dict(self) | changes)

    def handle_replacement(self, replacement: Self) -> None:
        """Back up unsaved state before navigation applies `replacement`. The default is a no-op."""


def build_choice_validator(options: Iterable[object]) -> PlainValidator:
    """Return a validator that accepts any of `options`, or its URL string representation."""
    options_by_text = {_format_value(option): option for option in options}

    def find_option(value: object) -> object:
        text = _format_value(value)
        if text not in options_by_text:
            with suppress(ValueError):
                text = _format_value(float(text))
        if text in options_by_text:
            return options_by_text[text]
        listed = list(options_by_text)[:MAX_LISTED_OPTIONS]
        ellipsis = ["…"] * (len(options_by_text) > len(listed))
        raise LabError(f"It must be one of: {'; '.join(listed + ellipsis)}.")

    return PlainValidator(find_option)


def get_bounds(field: FieldInfo) -> dict[str, Any]:
    """Return the `ge` and `le` of a numeric field as a widget's `min_value` and `max_value`."""
    number_type = float if field.annotation is float else int
    return {
        argument: number_type(getattr(constraint, attribute))
        for constraint in field.metadata
        for attribute, argument in (("ge", "min_value"), ("le", "max_value"))
        if hasattr(constraint, attribute)
    }


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _format_values(value: object) -> list[str]:
    """Format `value` as a list of query strings. An empty list becomes `[""]`: `?filters=`."""
    return list(map(_format_value, value if isinstance(value, list) else [value])) or [""]


def _format_validation_error(parameter: str, field: FieldInfo, error: ValidationError) -> str:
    details = error.errors()[0]
    if isinstance(cause := details.get("ctx", {}).get("error"), LabError):
        reason = str(cause)
    elif bounds := get_bounds(field):
        kind = "a number" if field.annotation is float else "a whole number"
        min_value, max_value = (_format_value(bounds[x]) for x in ("min_value", "max_value"))
        reason = f"It must be {kind} from {min_value} to {max_value}."
    else:
        reason = f"It must be {'true or false' if field.annotation is bool else 'a whole number'}."
    text = str(details["input"])
    text = text[:MAX_QUOTED_CHARACTERS] + "…" * (len(text) > MAX_QUOTED_CHARACTERS)
    return f'This link has {parameter}="{text}". {reason}'
