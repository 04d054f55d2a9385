"""Stage 2: remove any comb fields from the ink, and group its components into lines."""

from collections.abc import Sequence
from typing import NamedTuple

from ...images.ink.ink_segmentation import Ink
from ..background_removal import Foreground
from ..connected_components import ConnectedComponent
from .combs import Comb, remove_combs
from .components import find_written_components
from .lines import Line, group_into_lines
from .residual_components import find_residual_lines
from .single_digit import DigitCandidate, is_unambiguous_single_digit, merge_lines


class Layout(NamedTuple):
    """The result of line detection."""

    ink: Ink  # Without the printed lines of `combs`.
    digit_candidate: DigitCandidate | None = None  # All of the writing. None for a blank image.
    lines: Sequence[Line] = ()  # From top to bottom. Empty if the writing is clearly one digit.
    residual_lines: Sequence[Line] = ()  # Other small or faint ink, which may be noise.
    combs: Sequence[Comb] = ()


def detect_lines(foreground: Foreground) -> Layout:
    """Return the lines of writing in `foreground`."""
    ink = foreground.ink
    if not ink.strokes.any():
        return Layout(ink)
    if foreground.is_single_digit:
        return Layout(ink, DigitCandidate(ConnectedComponent.from_ink(ink.strokes)))
    ink, combs = remove_combs(ink) if foreground.may_have_combs else (ink, [])
    if not (lines := group_into_lines(find_written_components(ink.strokes))):
        return Layout(ink)
    candidate = merge_lines(lines)
    if is_unambiguous_single_digit(candidate, ink):
        return Layout(ink, candidate, [], find_residual_lines(ink, [candidate.component]), combs)
    components = [component for line in lines for component in line.components]
    return Layout(ink, candidate, lines, find_residual_lines(ink, components), combs)
