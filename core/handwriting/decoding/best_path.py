"""CTC best-path decoding, and selection of the path that fits all views of a line."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...nn.ctc import BLANK, CTC, LabelSequences
from ..line_recognition import Scan

MAX_RELATIVE_LOSS = 7  # Losses are clipped to this, so that one bad scan cannot dominate.


class BestPath(NamedTuple):
    """The characters of a line, as the line network locates and classifies them."""

    scan_index: int  # The index of the scan that the path is from.
    classes: Array
    centres: Array  # Along the line, in page pixels.
    probabilities: Array  # (characters, classes): that exactly this class is at each centre.


def decode_scans(scans: Sequence[Scan]) -> BestPath:
    """Select the greedy decoding with the lowest CTC loss over all `scans`."""
    paths = [_decode_best_path(scan) for scan in scans]
    best = 0
    if len({tuple(classes) for classes, _ in paths}) > 1:
        labels = np.full((max(len(classes) for classes, _ in paths), len(paths)), BLANK)
        for column, (classes, _) in zip(labels.T, paths, strict=True):
            column[: len(classes)] = classes
        repeated = (scan.logits[..., None].repeat(len(paths), axis=2) for scan in scans)
        losses = np.array([CTC().value(z, LabelSequences(labels)) for z in repeated])
        losses = np.minimum(losses - losses.min(axis=1, keepdims=True), MAX_RELATIVE_LOSS)
        best = int(losses.sum(axis=0).argmin())
    classes, centres = paths[best]
    probabilities = np.mean(
        [_compute_character_probabilities(scan, centres) for scan in scans], axis=0
    )
    return BestPath(best, classes, centres, probabilities)


def _decode_best_path(scan: Scan) -> tuple[Array, Array]:
    """Return the classes of the collapsed best path of `scan`, and their positions."""
    path = scan.logits.argmax(axis=1)
    starts = np.flatnonzero(np.diff(path, prepend=-1))
    centres = np.add.reduceat(scan.image.positions, starts) / np.diff(starts, append=len(path))
    is_character = path[starts] != BLANK
    return path[starts][is_character], centres[is_character]


def _compute_character_probabilities(scan: Scan, centres: Array) -> Array:
    """Return (characters, classes) probabilities for the segment around each of `centres`.

    For each class, this sums the CTC paths that emit only it: blanks, a run of the class, blanks.
    A weakly detected character between two others therefore lowers their probabilities.
    """
    step_probabilities = scan.probabilities
    borders = np.searchsorted(scan.image.positions, (centres[1:] + centres[:-1]) / 2)
    starts, ends = np.append(0, borders), np.append(borders, len(step_probabilities))
    # A segment that has ended reads this extra step, which is certainly blank.
    step_probabilities = np.vstack([step_probabilities, np.eye(step_probabilities.shape[1])[BLANK]])
    before, during, after = np.ones((len(starts), 1)), *np.zeros((2, len(starts), 1))
    for step in range((ends - starts).max()):
        current = step_probabilities[np.where(starts + step < ends, starts + step, -1)]
        blank = current[:, [BLANK]]
        before, during, after = (
            before * blank,
            (before + during) * current,
            (during + after) * blank,
        )
    totals = np.broadcast_to(during + after, (len(starts), step_probabilities.shape[1])).copy()
    totals[:, BLANK] = before[:, 0]
    return totals[: len(centres)]
