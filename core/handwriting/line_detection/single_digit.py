"""Detection of writing that is a single digit, for which line recognition is skipped."""

from typing import NamedTuple

import numpy as np

from ...images.ink.ink_segmentation import Ink
from ..connected_components import ConnectedComponent, merge_components
from ..digit_scoring import CONFIDENCE_THRESHOLD, compute_digit_score
from .lines import Line

MAX_DIGIT_ASPECT = 1.7  # Width / height: a 1 with a long upstroke, or a 2 with a long tail.
MIN_PAIR_ASPECT = 0.75  # Width / height of two digits that touch.
MIN_PATTERN_DARKNESS = 0.04  # The median darkness of a patterned background.
# As fractions of the height of the writing:
MAX_STROKE_DISTANCE = 0.2  # A detached stroke joins a character within this distance.
MIN_POINT_SIZE = 0.07


class DigitCandidate(NamedTuple):
    """All of an image's writing as one component, which may be a single digit."""

    component: ConnectedComponent
    is_connected: bool = True  # Whether it is one full-height component, with no sign beside it.


def merge_lines(lines: list[Line]) -> DigitCandidate:
    """Merge the full-height components of `lines` and their detached strokes."""
    components = [component for line in lines for component in line.components]
    small_components = [component for line in lines for component in line.small_components]
    merged = merge_components(components)
    detached_strokes = [
        c
        for c in small_components
        if max(merged.compute_gaps(c)) < min(c.size, MAX_STROKE_DISTANCE * merged.size)
    ]
    may_have_sign = any(
        (c.left < merged.left or c.right > merged.right) and c.size > MIN_POINT_SIZE * merged.height
        for c in small_components
    )
    return DigitCandidate(
        merge_components([merged, *detached_strokes]), len(components) == 1 and not may_have_sign
    )


def is_one_digit(component: ConnectedComponent, threshold: float) -> bool:
    """Return whether `component` is narrow enough for a digit and scores above `threshold`."""
    return (
        component.width < MAX_DIGIT_ASPECT * component.height
        and compute_digit_score(component) > threshold
    )


def is_unambiguous_single_digit(candidate: DigitCandidate, ink: Ink) -> bool:
    """Return whether `candidate` is a single connected digit outside a patterned field.

    The caller can then skip line recognition, which makes it several times faster.
    """
    component = candidate.component
    if not candidate.is_connected or _is_patterned_field(ink):
        return False
    is_narrow = component.width < MIN_PAIR_ASPECT * component.height
    return is_narrow or is_one_digit(component, CONFIDENCE_THRESHOLD)


def _is_patterned_field(ink: Ink) -> bool:
    """Return whether `ink` is a wide, patterned field, where a faint digit has no component."""
    height, width = ink.darkness.shape
    return width > height and bool(np.median(ink.darkness[::3, ::3]) > MIN_PATTERN_DARKNESS)
