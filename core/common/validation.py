"""Messages for pydantic's validation errors, which state the requirement and the value."""

import re
import reprlib
from typing import TYPE_CHECKING

from pydantic import ValidationError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

# By pydantic's error type. The fields come from the error's context.
REQUIREMENTS = {
    "greater_than": "greater than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
    "literal_error": "{expected}",
    "union_tag_invalid": "of one of the kinds {expected_tags}",
    "union_tag_not_found": "an object with a {discriminator}",
    "too_short": "a list of length {min_length} or more",
    "too_long": "a list of length {max_length} or less",
    "string_too_short": "text of length {min_length} or more",
    "string_too_long": "text of length {max_length} or less",
    "string_pattern_mismatch": "text of the form {pattern}",
    "finite_number": "a finite number",
}
# For any other error, by the first word of its type, such as "int" in "int_parsing".
TYPE_REQUIREMENTS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "json": "valid JSON",
    **dict.fromkeys(["list", "tuple", "set"], "a list"),
    **dict.fromkeys(["dict", "model"], "an object"),
}
# The last item of an error's location, if it names a member of a union and not a field.
UNION_MEMBER = re.compile(r"int|float|str|bool|.*[-\[].*")
_value_formatter = reprlib.Repr(maxlevel=1, maxstring=60)


def describe_invalid_value(error: ValidationError, field: str | None = None) -> str:
    """Describe the first invalid value of `field`, or of any: "It must be at least 1, got 0."."""
    first, *others = (x for x in error.errors() if field is None or x["loc"][:1] == (field,))
    if first["type"] == "missing":
        return "It is missing."
    if first["type"] == "value_error":  # From one of our own validators.
        return f"{str(first['ctx']['error'])[:300].removesuffix('.')}."
    location, alternatives = first["loc"], [first]
    if location and UNION_MEMBER.fullmatch(str(location[-1])):
        alternatives += [details for details in others if details["loc"][:-1] == location[:-1]]
    requirement = " or ".join(dict.fromkeys(map(_format_requirement, alternatives)))
    return f"It must be {requirement}, got {_value_formatter.repr(first['input'])}."


def _format_requirement(details: ErrorDetails) -> str:
    if template := REQUIREMENTS.get(details["type"]):
        context = details.get("ctx", {}).items()
        return template.format_map({key: str(value).removesuffix(".0") for key, value in context})
    return TYPE_REQUIREMENTS.get(details["type"].partition("_")[0], "of another type")
