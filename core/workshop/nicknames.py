"""Generate random nicknames, and sanitise the names and titles that people enter."""

import random
import unicodedata
from collections.abc import Collection
from itertools import count, product

from ..common.errors import LabError
from ..common.limits import limits

# fmt: off
ADJECTIVES = (
    "Amber", "Bold", "Brave", "Bright", "Calm", "Clever", "Cosmic", "Curious", "Daring", "Eager",
    "Gentle", "Golden", "Happy", "Jolly", "Keen", "Kind", "Lucky", "Merry", "Nimble", "Plucky",
    "Quick", "Silver", "Sunny", "Swift", "Wise",
)
ANIMALS = (
    "Alpaca", "Badger", "Crane", "Dolphin", "Falcon", "Finch", "Fox", "Gecko", "Hare", "Heron",
    "Ibis", "Koala", "Lark", "Lemur", "Lynx", "Marten", "Moose", "Orca", "Otter", "Owl",
    "Panda", "Puffin", "Quokka", "Raven", "Robin", "Seal", "Swan", "Tiger", "Wombat", "Wren",
)
# fmt: on
JOINERS = "\u200c\u200d"  # Invisible, but part of Persian's spelling and of many emoji.


def generate_nickname(used_names: Collection[str]) -> str:
    """Return a random nickname that is not in `used_names`, which are case-folded."""
    names = [" ".join(pair) for pair in product(ADJECTIVES, ANIMALS)]
    random.shuffle(names)
    numbered = (f"{name} {n}" if n > 1 else name for n in count(1) for name in names)
    return next(name for name in numbered if name.casefold() not in used_names)


def sanitise_nickname(raw_name: str) -> str:
    return sanitise_name(raw_name, "nickname", limits.nickname_characters)


def sanitise_name(raw_name: str, field_name: str, max_length: int) -> str:
    """Collapse whitespace, and remove control characters, which could reverse a row's text."""
    normalised = " ".join(unicodedata.normalize("NFC", raw_name).split())
    if len(normalised) > max_length:
        raise LabError(f"A {field_name} can have {max_length} characters. Shorten it.")
    characters = (
        x for x in normalised if unicodedata.category(x) not in {"Cc", "Cf", "Cs"} or x in JOINERS
    )
    if not (name := "".join(characters).strip(f" {JOINERS}")):
        raise LabError(f"A {field_name} cannot be empty. Type at least one letter.")
    return name
