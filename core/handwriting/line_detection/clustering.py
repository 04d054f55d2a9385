"""Agglomerative clustering of full-height components, with one cluster for each line.

The best aligned pairs are linked first, and two clusters never merge if one is above the other.
A descender, a raised digit or an offset column therefore cannot join two lines.
"""

from collections.abc import Iterator

import numpy as np

from ...common.arrays import Array
from ..connected_components import ConnectedComponent

type Cluster = list[ConnectedComponent]

# As fractions of the height of the shorter component of a pair:
MIN_VERTICAL_OVERLAP = 0.3  # Of a pair in one line, at any distance.
MAX_NEIGHBOUR_GAPS = 0.25, 0.7  # Vertical and horizontal. A closer pair need not overlap.
# Of two components, one above the other, in median heights. A lower stack is one broken digit.
MIN_STACK_HEIGHT = 1.4


def cluster_components(components: list[ConnectedComponent]) -> list[Cluster]:
    """Cluster `components` by single linkage, without merging vertically stacked clusters."""
    components = sorted(components, key=lambda component: component.centre[0])
    boxes = np.array([[(c.top, c.left), (c.bottom, c.right)] for c in components])
    ids, visited = np.arange(len(components)), set[tuple[np.int64, np.int64]]()
    for _, first, second in sorted(_iter_links(boxes)):
        if ids[first] != ids[second] and (id_pair := (ids[first], ids[second])) not in visited:
            visited.add(id_pair)
            if not _are_stacked(boxes[ids == ids[first]], boxes[ids == ids[second]]):
                ids[ids == ids[second]] = ids[first]
    return [[components[n] for n in np.flatnonzero(ids == id_)] for id_ in np.unique(ids)]


def _iter_links(boxes: Array) -> Iterator[tuple[float, int, int]]:
    """Yield (cost, index, index) for each pair of `boxes` that may be in one line."""
    for first, box in enumerate(boxes):
        others = boxes[:first]
        (gap_y, gap_x), (min_height, _) = _compare_boxes(box, others)
        gap_y, gap_x = gap_y / min_height, gap_x / min_height
        are_neighbours = (gap_y < MAX_NEIGHBOUR_GAPS[0]) & (gap_x < MAX_NEIGHBOUR_GAPS[1])
        # Tops are compared, because a descender moves the bottom.
        costs = np.abs(others[:, 0, 0] - box[0, 0]) / min_height + gap_x.clip(min=0) / 4
        for second in np.flatnonzero(are_neighbours | (-gap_y > MIN_VERTICAL_OVERLAP)).tolist():
            yield float(costs[second]), second, first


def _are_stacked(first: Array, second: Array) -> bool:
    """Return whether any of the boxes `first` is a line above or below one of `second`."""
    (gap_y, gap_x), (min_height, min_width) = _compare_boxes(first[:, None], second)
    is_same_column = gap_x < 0.15 * min_height - min_width / 2
    heights = [np.ptp(boxes[..., 0], axis=1) for boxes in (first, second)]
    is_tall = np.add.outer(*heights) + gap_y >= MIN_STACK_HEIGHT * max(map(np.median, heights))
    return bool(np.any(is_same_column & (gap_y > -min_height / 2) & is_tall))


def _compare_boxes(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the gaps, negative for an overlap, and the lesser sizes of pairs of boxes.

    Args:
        first: (…, 2, 2), where a box is [[top, left], [bottom, right]].
        second: Broadcastable with `first`.

    Returns:
        Two arrays of (2, …), each with the vertical and then the horizontal values.
    """
    gaps = np.maximum(first, second)[..., 0, :] - np.minimum(first, second)[..., 1, :]
    min_sizes = np.minimum(np.ptp(first, axis=-2), np.ptp(second, axis=-2))
    return np.moveaxis(gaps, -1, 0), np.moveaxis(min_sizes, -1, 0)
