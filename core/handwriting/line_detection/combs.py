"""Comb fields: the line network locates the ticks, and their pixels are removed from the ink.

The later stages and the digit model then receive only handwriting.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy
import skimage as ski

from ...common.arrays import Array
from ...images.ink.ink_segmentation import Ink
from ...nn.ctc import BLANK
from ..connected_components import ConnectedComponent
from ..line_network import HEIGHT, compute_line_logits
from .bands import Band, fit_band
from .components import MIN_DIGIT_HEIGHT, find_components
from .lines import Line, group_into_lines
from .single_digit import MAX_DIGIT_ASPECT

MIN_TICK_COUNT = 3
MIN_TICK_PROMINENCE = 0.25
TICK_THRESHOLD, CONFIDENT_TICK_THRESHOLD = 0.35, 0.6
# Distances from a predicted tick, in pixels of the line image:
LOCATION_ERROR, MAX_TICK_RADIUS, SEARCH_RADIUS = 1.5, 2.5, 4.5


class Comb(NamedTuple):
    """A comb field: the region of the page that it covers, and its ticks."""

    band: Band
    ticks: Array  # The band's column of each tick, in ascending order.

    def count_empty_cells(
        self, first: ConnectedComponent, second: ConnectedComponent
    ) -> int | None:
        """Count the cells between two components. Return None unless both are inside the comb."""
        columns, rows = self.band.convert_points(np.column_stack([first.centre, second.centre]))
        cell_width = np.percentile(np.diff(self.ticks), 75)
        is_inside = (self.ticks[0] - cell_width < columns) & (columns < self.ticks[-1] + cell_width)
        if not np.all(is_inside & (rows > 0) & (rows < self.band.shape[0])):
            return None
        between = self.ticks[(columns[0] < self.ticks) & (self.ticks < columns[1])]
        # The gap between two separate boxes is narrower than a cell.
        return sum(right - left > 0.6 * cell_width for left, right in pairwise(between))


def remove_combs(ink: Ink) -> tuple[Ink, list[Comb]]:
    """Return `ink` without the printed lines of its comb fields, and those fields."""
    lines = group_into_lines(find_components(ink.strokes))
    bands = [fit_band(ink, line) for line in lines if _is_comb_field_candidate(line)]
    images = [band.extract_line_image(ink.darkness) for band in bands]
    outputs = compute_line_logits([image.pixels for image in images], for_combs=True)
    combs = []
    for band, image, logits in zip(bands, images, outputs, strict=True):
        ticks, probabilities = _locate_ticks(image.positions, logits[:, -1])
        if np.sum(probabilities > CONFIDENT_TICK_THRESHOLD) < MIN_TICK_COUNT:
            continue
        comb = Comb(band, ticks)
        is_print, has_horizontal_line = _segment_printed_pixels(ink, comb)
        # Identical bars with no line to join them and no character between them are 1s.
        positions = image.positions[logits[:, :-1].argmax(axis=1) != BLANK]
        if bool(has_horizontal_line or np.any((ticks[0] < positions) & (positions < ticks[-1]))):
            combs.append(comb)
            masks = is_print, np.ones_like(is_print)
            ink = ink.erase_comb(*(band.warp_to_page(mask, ink.strokes.shape) for mask in masks))
    return ink, combs


def _is_comb_field_candidate(line: Line) -> bool:
    """Return whether `line` is tall enough, and wide or fragmented enough, to be a comb field.

    This excludes a single digit, and noise, whose line image would be very long.
    """
    is_wide = np.ptp(line.extent[0]) > MAX_DIGIT_ASPECT * line.height
    has_several_components = len(line.all_components) >= MIN_TICK_COUNT
    return line.height >= MIN_DIGIT_HEIGHT and bool(is_wide or has_several_components)


def _locate_ticks(positions: Array, logits: Array) -> tuple[Array, Array]:
    """Return the centre and the maximum of each peak in the line network's tick output."""
    probabilities = scipy.special.expit(logits)
    padded = np.pad(probabilities, 1)
    peaks = np.flatnonzero(ski.morphology.h_maxima(padded, MIN_TICK_PROMINENCE))
    peaks = peaks[(padded[peaks] >= TICK_THRESHOLD) & (np.diff(peaks, prepend=-1) > 1)]
    neighbours = peaks[:, None] + [-1, 0, 1]
    weights = padded[neighbours]
    centres = (weights * np.pad(positions, 1)[neighbours]).sum(axis=1) / weights.sum(axis=1)
    return centres, weights[:, 1]


def _segment_printed_pixels(ink: Ink, comb: Comb) -> tuple[Array, bool]:
    """Return the band's mask of printed pixels, and whether those include a horizontal line.

    Pixels that a digit overlaps are not in the mask.
    """
    ndimage, scale = scipy.ndimage, comb.band.shape[0] / HEIGHT
    darkness = comb.band.sample_page(ink.darkness)  # Unlike the strokes, it still has whole lines.
    darkness = darkness - np.percentile(darkness, 40)
    distances = np.abs(np.arange(darkness.shape[1]) + 0.5 - comb.ticks[:, None]) / scale
    windows = distances < max(LOCATION_ERROR, 1 / scale)
    profiles = np.array([darkness[:, window].max(axis=1, initial=0) for window in windows])
    profile = np.percentile(profiles, 30, axis=0)  # Digits touch only some ticks in each row.
    is_inked = (darkness > max(0.35 * profile.max(), 0.02)) | (
        comb.band.sample_page(ink.strokes) > 0.3
    )

    is_near_tick = distances.min(axis=0) < SEARCH_RADIUS
    cell_width = int(np.percentile(np.diff(comb.ticks), 75))
    thickened = ndimage.maximum_filter1d(is_inked, 3, axis=0)
    is_line = ndimage.grey_opening(thickened, (1, 2 * cell_width))

    is_tick_row = profile > 0.35 * profile.max()
    coverage = ndimage.maximum_filter1d(is_inked, 3, axis=1)[is_tick_row].sum(axis=0)
    is_tick_column = is_near_tick & (coverage > 0.85 * is_tick_row.sum())
    is_print = is_line | np.outer(ndimage.maximum_filter1d(is_tick_row, 3), is_tick_column)

    # What remains is handwriting if it extends away from the print.
    margin = 2 * max(round(scale), 1) + 1
    is_background = ndimage.maximum_filter(is_print | is_tick_column, margin)
    is_background |= distances.min(axis=0) < MAX_TICK_RADIUS
    labels = ski.measure.label(is_inked & ~is_print)
    is_writing = np.isin(labels, labels[~is_background]) & (labels > 0)
    is_overlap = is_inked & ndimage.maximum_filter(is_writing, margin)
    is_writing = ndimage.binary_propagation(is_writing, mask=is_overlap)
    return is_background & ~is_writing, bool(is_line.any())
