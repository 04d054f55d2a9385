"""Assignment of a line's components to the characters of its best path."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ..connected_components import ConnectedComponent, merge_components
from ..digit_scoring import CONFIDENCE_THRESHOLD
from ..line_detection.lines import Line
from ..line_detection.single_digit import MAX_STROKE_DISTANCE, MIN_POINT_SIZE
from ..line_network import ALPHABET, OTHER
from ..line_recognition import VIEWS, Scan
from .best_path import BestPath, decode_scans

SMALL_SIGNS = ".,-"
MIN_ROTATION_ANGLE = np.radians(12)  # In a steeper line, the digits may be rotated with it.
# As fractions of the line's height:
MIN_UNRECOGNIZED_HEIGHT = 0.5  # A taller unassigned component is reported as other writing.
MAX_SIGN_HEIGHT, MAX_SIGN_DISTANCE = 0.6, 1
FAINT_DIGIT_RADIUS = 0.4  # Half the width of the region that is extracted for a faint digit.


class Character(NamedTuple):
    """One character's ink, with the line network's result for it."""

    component: ConnectedComponent
    label: str = ""  # Empty if the model alone classifies the component.
    probabilities: Array | None = None  # For each class of ALPHABET.
    follows_space: bool = False
    has_ambiguous_gap: bool = False  # The gap before it may or may not be a space.
    is_clipped: bool = False  # Whether part of it may lie outside the image.

    @property
    def confidence(self) -> float:
        """The line network's probability for `label`, or 0 if there is none."""
        if self.probabilities is None:
            return 0
        return float(self.probabilities[ALPHABET.index(self.label)])


class DecodedLine(NamedTuple):
    """A line with its characters, in reading order."""

    geometry: Line
    characters: list[Character]
    scan: Scan | None = None  # The scan that the best path is from.

    @classmethod
    def from_component(cls, component: ConnectedComponent) -> DecodedLine:
        """Create a line whose only character is `component`, with no label."""
        return cls(Line([component]), [Character(component)])

    @property
    def digit_count(self) -> int:
        """The number of digits whose confidence exceeds CONFIDENCE_THRESHOLD."""
        return sum(
            c.label.isdigit() and c.confidence > CONFIDENCE_THRESHOLD for c in self.characters
        )


def decode_line(line: Line, scans: Sequence[Scan], darkness: Array) -> DecodedLine:
    """Decode the `scans` of `line`, and assign connected components to each character."""
    path = decode_scans(scans)
    characters = _segment_characters(line, path, darkness)
    if abs(line.angle) > MIN_ROTATION_ANGLE:
        rotation = np.degrees(VIEWS[path.scan_index].rotation_fraction * line.angle)
        characters = [
            c._replace(component=replace(c.component, rotation=rotation)) for c in characters
        ]
    return DecodedLine(line, characters, scans[path.scan_index])


def _segment_characters(line: Line, path: BestPath, darkness: Array) -> list[Character]:
    """Assign the components of `line` to the characters of `path`, in reading order.

    A distinct component that `path` skips becomes a character with low confidence.
    """
    components = line.all_components
    spans = np.array([line.compute_span(component) for component in components])
    path = _remove_spurious_signs(path, line, spans)
    centres, labels = path.centres / line.height, [ALPHABET[n] for n in path.classes]
    matches = [
        _match_component(*pair, components, spans) for pair in zip(centres, labels, strict=True)
    ]
    parts: list[list[ConnectedComponent]] = [[] for _ in labels]  # Of each character.
    for index in {match for match in matches if match is not None}:
        owners = [n for n, match in enumerate(matches) if match == index]
        slices = _split_component(components[index], line, centres[owners])
        for owner, part in zip(owners, slices, strict=True):
            parts[owner] += part

    positioned = []
    for index in sorted(set(range(len(components))) - set(matches)):
        component = components[index]
        if (nearest := _find_parent_character_index(component, parts, line.height)) is not None:
            parts[nearest].append(component)
        elif label := _classify_unassigned_component(
            component, line, all(spans[index, 1] < centres)
        ):
            probabilities = np.eye(len(ALPHABET))[ALPHABET.index(label)] / 2
            positioned.append((spans[index].mean(), Character(component, label, probabilities)))
    for label, centre, probabilities, inks in zip(
        labels, centres, path.probabilities, parts, strict=True
    ):
        ink = merge_components(inks) if inks else _extract_faint_component(line, centre, darkness)
        if ink:
            positioned.append((centre, Character(ink, label, probabilities)))
    return [character for _, character in sorted(positioned, key=lambda pair: pair[0])]


def _remove_spurious_signs(path: BestPath, line: Line, spans: Array) -> BestPath:
    """Remove low-confidence non-digit symbols from `path`, caused by gaps or stroke ends.

    Such a symbol is retained only if it matches a short component and is near another character.
    """
    components, is_valid = line.all_components, np.ones(len(path.classes), bool)
    for n, (index, centre) in enumerate(zip(path.classes, path.centres, strict=True)):
        if ALPHABET[index] in SMALL_SIGNS and path.probabilities[n, index] < CONFIDENCE_THRESHOLD:
            match = _match_component(centre / line.height, ALPHABET[index], components, spans)
            is_near = np.sum(np.abs(path.centres - centre) < MAX_SIGN_DISTANCE * line.height) > 1
            is_short = (
                match is not None and components[match].height < MAX_SIGN_HEIGHT * line.height
            )
            is_valid[n] = is_near and is_short
    return BestPath(path.scan_index, *(values[is_valid] for values in path[1:]))


def _match_component(
    centre: float, label: str, components: list[ConnectedComponent], spans: Array
) -> int | None:
    """Return the index of the component at `centre` that matches `label`, or None.

    A small sign matches the shortest component, and any other label the tallest, best aligned one.
    """
    starts, ends = spans.clip(centre - MAX_STROKE_DISTANCE, centre + MAX_STROKE_DISTANCE).T
    overlaps = ends - starts
    candidates = np.flatnonzero(overlaps > 0).tolist()
    if label in SMALL_SIGNS:
        return min(candidates, key=lambda index: components[index].height, default=None)
    overlaps /= np.clip(spans[:, 1] - spans[:, 0], 0.01, 2 * MAX_STROKE_DISTANCE)
    return max(candidates, key=lambda n: overlaps[n] * components[n].height, default=None)


def _split_component(
    component: ConnectedComponent, line: Line, centres: Array
) -> list[list[ConnectedComponent]]:
    """Split touching characters midway between their `centres`."""
    if len(centres) == 1:
        return [[component]]
    positions = line.project_points(component.points)[0] / line.height
    owners = np.full(component.ink.shape, -1)
    owners[component.ink > 0] = np.searchsorted((centres[1:] + centres[:-1]) / 2, positions)
    inks = (component.ink * (owners == n) for n in range(len(centres)))
    return [
        [ConnectedComponent.from_ink(ink, component.top, component.left)] if ink.any() else []
        for ink in inks
    ]


def _find_parent_character_index(
    component: ConnectedComponent, parts: list[list[ConnectedComponent]], height: float
) -> int | None:
    """Return the index of the character that the detached `component` belongs to, or None."""
    distances = [max(p[0].compute_gaps(component)) / height if p else np.inf for p in parts]
    return (
        int(np.argmin(distances)) if min(distances, default=np.inf) <= MAX_STROKE_DISTANCE else None
    )


def _classify_unassigned_component(
    component: ConnectedComponent, line: Line, is_first: bool
) -> str:
    """Return a label for an unassigned `component`, or "" for noise or a printed line."""
    if component.height > MIN_UNRECOGNIZED_HEIGHT * line.height:
        return "" if component.is_straight else OTHER
    y = (line.project_points(component.points)[1].mean() - line.extent[1, 0]) / line.height
    width, is_bold = component.width / line.height, component.ink.max() == 1
    is_point = 0.75 < y < 1.1 and MIN_POINT_SIZE < width < 2 * component.height / line.height
    # The line network detects points only after a digit.
    return "." if is_bold and is_point and is_first else ""


def _extract_faint_component(
    line: Line, centre: float, darkness: Array
) -> ConnectedComponent | None:
    """Extract ink at `centre` that was too faint to be a component. Return None at an edge."""
    x, y = line.axes.T @ (centre * line.height, line.extent[1].mean())
    top, left = max(int(y - line.height / 2), 0), int(x - FAINT_DIGIT_RADIUS * line.height)
    right = int(x + FAINT_DIGIT_RADIUS * line.height)
    ink = darkness[top : int(y + line.height / 2), left:right]
    if left < 0 or right > darkness.shape[1] or not ink.any():
        return None
    return ConnectedComponent.from_ink(ink / ink.max() * (ink > ink.max() / 3), top, left)
