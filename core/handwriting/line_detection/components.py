"""Connected-component labelling, and filters for noise and printed frames."""

from collections.abc import Sequence

import numpy as np
import scipy
import skimage as ski

from ...common.arrays import Array
from ...common.limits import limits
from ..connected_components import ConnectedComponent, create_digit_limit_error

SMALL_HEIGHT_RATIO = 0.45  # A shorter component is a point, a dash or a detached stroke.
MIN_DIGIT_HEIGHT = 8  # Pixels.


def find_components(ink: Array) -> list[ConnectedComponent]:
    """Return the connected components of `ink`, including printed ones."""
    is_inked = ink > 0
    labels = ski.measure.label(is_inked)
    areas = np.bincount(labels[is_inked])[1:]
    # Noise in a photo can form thousands of components far too small to be writing.
    indices = np.flatnonzero(areas > areas.max(initial=0) / 400)
    if len(indices) > 4 * limits.digits_per_picture:
        raise create_digit_limit_error()
    boxes = scipy.ndimage.find_objects(labels)
    return [
        ConnectedComponent(
            boxes[n][0].start, boxes[n][1].start, ink[boxes[n]] * (labels[boxes[n]] == n + 1)
        )
        for n in indices
    ]


def find_written_components(ink: Array) -> list[ConnectedComponent]:
    """Return the connected components of `ink`, without noise, frames and printed lines."""
    components = find_components(ink)
    min_height = SMALL_HEIGHT_RATIO * estimate_digit_height(components)
    if sum(component.height > min_height for component in components) > limits.digits_per_picture:
        raise create_digit_limit_error()
    components = [c for c in components if not _is_enclosing_frame(c, components)]
    # A straight line that is far longer than the writing is printed, or is the page's edge.
    others = [component for component in components if not component.is_straight]
    max_length = 2 * estimate_digit_height(others) if len(others) > 1 else np.inf
    return [c for c in components if not (c.is_straight and c.size > max_length)]


def estimate_digit_height(components: Sequence[ConnectedComponent]) -> float:
    """Return the typical size of the largest writing in `components`, or 0 if there are none.

    A median that is weighted by area ignores noise, but favours digits with descenders. It
    therefore only selects the components for a second median, which is weighted by size.
    """
    if not components:
        return 0
    sizes = np.array([max(c.height, min(c.width, 1.3 * c.height)) for c in components])
    sizes = sizes[sizes > _compute_weighted_median(sizes, sizes**2) / 3]
    return _compute_weighted_median(sizes, sizes)


def _compute_weighted_median(values: Array, weights: Array) -> float:
    """Return the lowest of `values` at which half of `weights` is reached."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _is_enclosing_frame(frame: ConnectedComponent, components: list[ConnectedComponent]) -> bool:
    """Return whether `frame` is a box around one of `components` large enough to be writing."""
    if frame.size < 20 or min(frame.height, frame.width) < frame.size / 20:
        return False
    if not any(
        frame.top < other.top and other.bottom < frame.bottom
        and frame.left < other.left and other.right < frame.right
        and other.height > frame.height / 8
        for other in components
    ):  # fmt: skip
        return False
    rows, columns = np.nonzero(frame.ink)
    offsets = np.abs([2 * rows / frame.height - 1, 2 * columns / frame.width - 1])
    side_fraction = np.mean(offsets.max(axis=0) > 0.8)
    corner_fraction = np.mean(offsets.min(axis=0) > 0.8)
    return bool(side_fraction > 0.93 and corner_fraction > 0.05)
