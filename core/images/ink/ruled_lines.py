"""Removal of the lines of ruled or squared paper, keeping the strokes that cross them."""

from collections.abc import Iterator

import numpy as np
import scipy
import skimage as ski
from PIL import Image

from ...common.arrays import Array

SEARCH_SIDE = 600
SEARCH_ANGLES = np.radians(np.arange(-12, 12.1, 0.25))
MIN_DARKNESS = 0.03


def remove_ruled_lines(darkness: Array) -> Array:
    """Remove from `darkness` the straight lines much longer or fainter than the handwriting.

    Straight handwritten strokes, such as the top of a 7, are preserved.
    """
    cleaned, lengths = darkness.copy(), list[int]()
    horizontal, vertical = list(_detect_lines(darkness)), list(_detect_lines(darkness.T))
    for view, lines in (cleaned, horizontal), (cleaned.T, vertical):
        # One or two lines could be strokes, but not five or more across a large image.
        is_grid = len(lines) > 4 and min(darkness.shape) > 200
        ink_level = np.inf if is_grid else float(darkness.max()) / 2
        # A single dark vertical line is far more often a stroke.
        may_be_dark = view is cleaned or np.count_nonzero(lengths) > 1
        lengths += [_erase_line(view, rows, ink_level, bool(may_be_dark)) for rows in lines]
    lengths = [length for length in lengths if length]
    if not lengths:
        return darkness
    ink = scipy.ndimage.uniform_filter(cleaned, 3)
    if ink.max() < MIN_DARKNESS:
        return cleaned if len(lengths) > 2 else darkness
    removed = scipy.ndimage.uniform_filter(darkness - cleaned, 3)
    is_faint = np.percentile(removed[removed >= removed.max() / 4], 80) < 0.6 * ink.max()
    components = scipy.ndimage.find_objects(ski.measure.label(ink > 0.3 * ink.max()))
    max_height = max(rows.stop - rows.start for rows, _ in components)
    is_long = max(lengths) > 2.2 * max_height
    return cleaned if bool(is_long or is_faint or len(lengths) > 5) else darkness


def _detect_lines(darkness: Array) -> Iterator[Array]:
    """Yield each near-horizontal line spanning over half the image, as its row in each column."""
    step = -(-max(darkness.shape) // SEARCH_SIDE)
    foreground = darkness > MIN_DARKNESS
    if step > 1:
        foreground = np.asarray(Image.fromarray(foreground).convert("L").reduce(step)) > 0
    if foreground.shape[1] < 20 or foreground.any(axis=0).mean() < 0.5:
        return
    # Only thin features vote, which excludes thick strokes and patches of texture.
    max_thickness = max(5, max(foreground.shape) // 40)
    foreground &= ~scipy.ndimage.grey_opening(foreground, (max_thickness + 1, 1))
    votes, angles, distances = ski.transform.hough_line(foreground, np.pi / 2 + SEARCH_ANGLES)
    min_votes = 0.5 * foreground.shape[1]
    if votes.max() <= min_votes:
        return
    columns = np.arange(darkness.shape[1])
    _, angles, distances = ski.transform.hough_line_peaks(
        votes, angles, distances, 4, 12, min_votes, 150
    )
    for angle, distance in zip(angles, distances, strict=True):
        yield ((distance + 0.5) * step - columns * np.cos(angle)) / np.sin(angle)


def _erase_line(darkness: Array, rows: Array, ink_level: float, may_be_dark: bool) -> int:
    """Subtract the line's median profile from `darkness` in place. Return the erased length."""
    height, width = darkness.shape
    radius = max(4, max(height, width) // 110)
    band = (rows.astype(int) + np.arange(-radius, radius + 1)[:, None]).clip(0, height - 1)
    indices = band, np.arange(width)
    values = darkness[indices]
    # The real line deviates from the fitted one by about a pixel.
    widened = scipy.ndimage.maximum_filter1d(values, 3, axis=0)
    segments = np.array_split(widened, 5, axis=1)
    profiles = np.array([np.median(segment, axis=1) for segment in segments])
    # Cap each segment, so that one mostly covered by a digit is not taken for a darker line.
    typical = np.median(profiles.max(axis=1))
    profiles = profiles.clip(max=1.3 * typical)
    line = profiles.T.repeat([segment.shape[1] for segment in segments], axis=1)
    spans_width = np.mean(widened.max(axis=0) > line.max() / 2) > 0.85
    is_thin = np.mean(line > line.max() / 2) * len(line) < 3 + width / 30
    if line.max() > ink_level and not (may_be_dark and spans_width and is_thin):
        return 0  # A stroke.
    remaining = (values - 1.5 * line).clip(min=0)
    # Where there is ink both above and below, a stroke crosses.
    above = np.maximum.accumulate(scipy.ndimage.maximum_filter1d(remaining, radius, axis=1))
    below = np.maximum.accumulate(scipy.ndimage.maximum_filter1d(remaining, radius, axis=1)[::-1])[
        ::-1
    ]
    # Ink that is much darker than the line is ink wherever it lies.
    darker = np.where(values > 1.6 * typical + MIN_DARKNESS, values, remaining)
    crossing: Array = np.minimum(above, below)
    darkness[indices] = np.maximum(darker, values.clip(max=crossing))
    return int(np.count_nonzero(line.max(axis=0) > MIN_DARKNESS))
