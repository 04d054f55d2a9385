"""Classification of the gaps between characters as spaces."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import skimage as ski

from ...common.arrays import Array
from ..line_detection.combs import Comb
from .characters import DecodedLine

TYPICAL_GAP = 0.3  # In line heights, like all gaps here.
MIN_SPACE_RATIO = 1.5  # Of a line's spaces to its other gaps. Below it, they are ambiguous.


def insert_spaces(lines: Sequence[DecodedLine], combs: Sequence[Comb]) -> list[DecodedLine]:
    """Set `follows_space` after each gap that is clearly wider than the page's other gaps.

    In one of `combs`, a space is an empty cell.
    """
    gaps = [_measure_gaps(line) for line in lines]
    threshold = _compute_space_threshold(np.concatenate([[TYPICAL_GAP], *gaps]).clip(0, 2))
    return [_flag_spaces(*pair, threshold, combs) for pair in zip(lines, gaps, strict=True)]


def _measure_gaps(line: DecodedLine) -> Array:
    """Return the gaps between the characters of `line`."""
    if len(line.characters) < 2:
        return np.empty(0)
    starts, ends = np.transpose([line.geometry.compute_span(c.component) for c in line.characters])
    return starts[1:] - ends[:-1]


def _flag_spaces(
    line: DecodedLine, gaps: Array, threshold: float, combs: Sequence[Comb]
) -> DecodedLine:
    """Set `follows_space` and `has_ambiguous_gap` on the characters of `line`."""
    is_space = gaps > threshold
    min_space, max_gap = gaps[is_space].min(initial=np.inf), gaps[~is_space].max(initial=0)
    is_ambiguous = (gaps < MIN_SPACE_RATIO * max_gap) & (MIN_SPACE_RATIO * gaps > min_space)
    characters = line.characters[:1]
    for index, (previous, character) in enumerate(pairwise(line.characters)):
        counts = (comb.count_empty_cells(previous.component, character.component) for comb in combs)
        cell_counts = [count for count in counts if count is not None]
        characters.append(
            character._replace(
                follows_space=any(cell_counts) if cell_counts else bool(is_space[index]),
                has_ambiguous_gap=not cell_counts and bool(is_ambiguous[index]),
            )
        )
    return line._replace(characters=characters)


def _compute_space_threshold(gaps: Array) -> float:
    """Return the minimum gap width that counts as a space, estimated from the page's `gaps`."""
    if len(gaps) > 20:  # Enough to show a bimodal distribution.
        is_wide = gaps > ski.filters.threshold_otsu(gaps.clip(max=1.2))
        if is_wide.any():
            narrow, wide = np.median(gaps[~is_wide]), np.median(gaps[is_wide])
            if wide > max(3 * narrow, 2 * TYPICAL_GAP):
                return float(narrow + min(wide, 1.2)) / 2
    return float(0.45 + 1.4 * min(np.percentile(gaps, 35), 1))
