"""Selection between the decoded characters and a single digit that consists of all of them."""

import math

from ..connected_components import ConnectedComponent
from ..line_detection.single_digit import DigitCandidate, is_one_digit
from .characters import SMALL_SIGNS, Character

MAX_DIGIT_PARTS = 3  # Into which the line network may have split one digit.
MIN_CONFIDENCE = 0.5


def select_single_digit(
    candidate: DigitCandidate, characters: list[Character]
) -> ConnectedComponent | None:
    """Return the ink of the image's only digit, or None if it has several `characters`.

    The model alone classifies such a digit: without context, a slash may be a 1 and a ring a 0.
    """
    if len(characters) == 1:
        return characters[0].component
    is_single = not characters or _is_oversegmented(candidate, characters)
    return candidate.component if is_single else None


def _is_oversegmented(candidate: DigitCandidate, parts: list[Character]) -> bool:
    """Return whether the digit score of `candidate` exceeds the joint confidence of its `parts`."""
    merged = candidate.component
    has_sign = any(c.label in SMALL_SIGNS and c.confidence >= MIN_CONFIDENCE for c in parts)
    are_within = all(merged.left < c.component.centre[0] < merged.right for c in parts)
    if len(parts) > MAX_DIGIT_PARTS or has_sign or not are_within:
        return False
    joint_confidence = math.prod(c.confidence for c in parts)
    return is_one_digit(merged, max(joint_confidence, MIN_CONFIDENCE))
