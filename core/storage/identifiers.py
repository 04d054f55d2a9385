"""Ids and unique names of stored runs, sweeps and datasets."""

import re
import secrets
import time
from collections.abc import Mapping

from ..common.errors import LabError

ID_PATTERN = re.compile(r"\d{13}-[0-9a-f]{8}")


def generate_id() -> str:
    """Return a unique id that starts with the current time in milliseconds."""
    return f"{time.time_ns() // 10**6:013}-{secrets.token_hex(4)}"


def validate_id(item_id: str) -> str:
    """Return `item_id`, or raise LabError if it is malformed."""
    if not ID_PATTERN.fullmatch(item_id):
        raise LabError("There is no such run or dataset. Choose one from the list.")
    return item_id


def remove_item_ids(query_params: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Return the `query_params` that name no run or dataset, which only its owner could open."""
    return {name: x for name, x in query_params.items() if not any(map(ID_PATTERN.search, x))}


def find_unused_name(name: str, used_names: set[str]) -> str:
    """Return `name`, with a number appended if it is in `used_names`."""
    numbered = (f"{name[:70]} {n}" for n in range(2, len(used_names) + 3))
    return (
        name
        if name not in used_names
        else next(other for other in numbered if other not in used_names)
    )
