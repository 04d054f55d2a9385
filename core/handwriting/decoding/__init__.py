"""Stage 4: convert each line's logits to characters, each with its ink, and insert spaces."""

from typing import NamedTuple

from ...common.arrays import Shape
from ...common.limits import limits
from ..connected_components import ConnectedComponent, create_digit_limit_error
from ..line_recognition import ScannedLayout
from .characters import Character, DecodedLine, decode_line
from .residual_lines import classify_residual_lines, insert_line
from .single_digit import select_single_digit
from .spaces import insert_spaces


class Transcript(NamedTuple):
    """The result of decoding."""

    lines: list[DecodedLine]  # From top to bottom.
    unrecognized_regions: tuple[ConnectedComponent, ...] = ()  # Writing that is in no line.

    @property
    def characters(self) -> list[Character]:
        return [character for line in self.lines for character in line.characters]


def decode_lines(scanned_layout: ScannedLayout) -> Transcript:
    """Return the characters of `scanned_layout`, and the regions of any other writing."""
    layout, scans = scanned_layout
    if not layout.digit_candidate:
        return Transcript([])
    shape = layout.ink.strokes.shape
    decoded = {line: decode_line(line, scans[line], layout.ink.darkness) for line in scans}
    lines = [decoded[line] for line in layout.lines if decoded[line].characters]
    edge_lines = [line for line in lines if _is_unreadable_clipped_line(line, shape)]
    if len(edge_lines) == len(lines):
        edge_lines = []
    lines = [line for line in lines if not any(line is other for other in edge_lines)]
    characters = Transcript(lines).characters
    if len(characters) > limits.digits_per_picture:
        raise create_digit_limit_error()
    digit = select_single_digit(layout.digit_candidate, characters)
    detected = [digit] if digit else [character.component for character in characters]
    residual_lines = [decoded[line] for line in layout.residual_lines] + edge_lines
    numbers, regions = classify_residual_lines(residual_lines, detected, shape)
    # With a residual number, the image has several digits, so the characters are not merged.
    if digit and not (numbers and characters):
        lines = [DecodedLine.from_component(digit)]
    for number in numbers:
        lines = insert_line(lines, number)
    lines = [_flag_clipped_characters(line, shape) for line in insert_spaces(lines, layout.combs)]
    return Transcript(lines, tuple(regions))


def _is_unreadable_clipped_line(line: DecodedLine, shape: Shape) -> bool:
    """Return whether `line` has no confident digit, and all its characters touch an edge."""
    return not line.digit_count and all(c.component.touches_edge(shape) for c in line.characters)


def _flag_clipped_characters(line: DecodedLine, shape: Shape) -> DecodedLine:
    """Set `is_clipped` on characters at an edge, unless the image is a tight crop of `line`."""
    components = [character.component for character in line.characters]
    min_margin = 2 * max(c.height for c in components)
    left, right = min(c.left for c in components), max(c.right for c in components)

    def is_clipped(component: ConnectedComponent) -> bool:
        return (
            (component.top == 0 and shape[0] - component.bottom > min_margin)
            or (component.bottom == shape[0] and component.top > min_margin)
            or (component.left == 0 and shape[1] - right > min_margin)
            or (component.right == shape[1] and left > min_margin)
        )

    return line._replace(
        characters=[c._replace(is_clipped=is_clipped(c.component)) for c in line.characters]
    )
