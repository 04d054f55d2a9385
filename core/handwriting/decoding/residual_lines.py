"""Classification of the ink outside the characters as digits, other writing or noise."""

from ...common.arrays import Shape
from ..connected_components import ConnectedComponent, merge_components
from ..line_detection.components import MIN_DIGIT_HEIGHT
from ..line_detection.residual_components import is_adjacent
from .characters import SMALL_SIGNS, DecodedLine


def classify_residual_lines(
    residual_lines: list[DecodedLine], detected: list[ConnectedComponent], shape: Shape
) -> tuple[list[DecodedLine], list[ConnectedComponent]]:
    """Return the `residual_lines` that are numbers, and the regions of those that are not.

    Ink that overlaps the `detected` characters is ignored. `shape` is the image's.
    """
    numbers, regions, clipped_regions, fragment_count = [], [], [], 0
    for line in residual_lines:
        components = [c for c in line.geometry.components if not any(map(c.overlaps, detected))]
        if not components:
            continue
        merged = merge_components(components)
        if merged.touches_edge(shape):
            clipped_regions.append(merged)
            fragment_count += sum(c.is_curved and c.touches_edge(shape) for c in components)
        elif components == line.geometry.components and _is_numeric_line(line, merged, detected):
            numbers.append(line)
        else:
            regions.append(merged)
    # One fragment at an edge is usually background. Several are a clipped line of writing.
    return numbers, regions + clipped_regions if fragment_count > 1 else regions


def _is_numeric_line(
    line: DecodedLine, merged: ConnectedComponent, detected: list[ConnectedComponent]
) -> bool:
    """Return whether `line` consists mostly of high-confidence digits.

    It needs at least two such digits, or one that is adjacent to `detected`.
    """
    is_beside = any(is_adjacent(component, merged) for component in detected)
    character_count = sum(character.label not in SMALL_SIGNS for character in line.characters)
    min_digit_count = max(1 if is_beside else 2, character_count / 2)
    return merged.height >= MIN_DIGIT_HEIGHT and line.digit_count >= min_digit_count


def insert_line(lines: list[DecodedLine], new_line: DecodedLine) -> list[DecodedLine]:
    """Return `lines` with `new_line` merged into a collinear one, or else as a separate line."""
    merged = merge_components(new_line.geometry.components)
    nearest = min(lines, key=lambda line: line.geometry.compute_offset(merged))
    if nearest.geometry.compute_offset(merged) < 0.5:
        characters = sorted(
            nearest.characters + new_line.characters,
            key=lambda character: sum(nearest.geometry.compute_span(character.component)),
        )
        new_line = nearest._replace(characters=characters)
        lines = [line for line in lines if line is not nearest]
    return sorted([*lines, new_line], key=lambda line: line.geometry.centre_y)
