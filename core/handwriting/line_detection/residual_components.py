"""Detection of ink that is too small or faint for the main lines, but may still be writing."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy
import skimage as ski
from PIL import Image

from ...common.arrays import Array
from ...images.ink.ink_segmentation import Ink
from ..connected_components import ConnectedComponent
from .components import MIN_DIGIT_HEIGHT
from .lines import MAX_LINE_MARGIN, Line

NOISY_THRESHOLD, SMOOTH_THRESHOLD = 0.03, 0.012  # Of darkness, by the type of background.
MIN_DARKNESS = 0.07  # A small component that is fainter than this is noise.
MIN_HEIGHT = 5  # Pixels. No character can be drawn in fewer.
LARGE_IMAGE_SIDE = 400  # A larger image is searched at half resolution.
MAX_HEIGHT_RATIO = 1.6  # To the main writing. Taller is a fold, a frame or an object.
MIN_ELONGATION, MAX_SLANT = 2.5, np.radians(40)  # Of a stroke that may be a 1.
MAX_COMPONENT_COUNT, MAX_LINE_COUNT = 200, 12  # A texture can have any number.


def find_residual_lines(ink: Ink, detected: Sequence[ConnectedComponent]) -> list[Line]:
    """Return the largest groups of writing in `ink` that touch none of `detected`.

    Fragments of ruled lines and page edges are straight, so a group needs a curve or a likely 1.
    """
    candidates = sorted(
        _find_writing_candidates(ink, detected), key=lambda component: -component.height
    )
    groups = _group_adjacent_components(candidates[:MAX_COMPONENT_COUNT]) if candidates else []
    lines = [
        Line(g)
        for g in groups
        if any(c.is_curved or _is_isolated_vertical_stroke(c, ink) for c in g)
    ]
    return lines[:MAX_LINE_COUNT]


def is_adjacent(component: ConnectedComponent, other: ConnectedComponent) -> bool:
    """Return whether `other` could be the neighbouring character in the line of `component`."""
    gap_y, gap_x = component.compute_gaps(other)
    is_aligned = -gap_y > component.height / 2
    return is_aligned and -other.width / 2 < gap_x < MAX_LINE_MARGIN * component.height


def _find_writing_candidates(
    ink: Ink, detected: Sequence[ConnectedComponent]
) -> Iterator[ConnectedComponent]:
    """Yield each residual component that may be writing, normalised to full contrast.

    To exclude noise, a component must have nearly the darkness or the size of the detected writing.
    On a smooth background, the faintest and the tallest components also qualify.
    """
    is_smooth = np.mean(ink.darkness[::4, ::4] > SMOOTH_THRESHOLD) < 0.25
    threshold = SMOOTH_THRESHOLD if is_smooth else NOISY_THRESHOLD
    writing_height = max(component.height for component in detected)
    writing_darkness = max(ink.denoised[component.box].max() for component in detected)
    for patch in _find_isolated_components(ink.denoised, detected, threshold, writing_height / 3):
        darkness = np.percentile(patch.ink[patch.ink > 0], 85)
        normalised = (patch.ink / darkness).clip(max=1) * (patch.ink > 0.3 * darkness)
        component = ConnectedComponent.from_ink(normalised, patch.top, patch.left)
        is_dark = patch.ink.max() > writing_darkness / 2
        is_large = component.height > max(writing_height / 3, MIN_DIGIT_HEIGHT - 1)
        is_distinct = is_dark or (is_large and darkness > MIN_DARKNESS)
        is_tall = component.height > MAX_HEIGHT_RATIO * writing_height
        # Fragments of ruled lines remain along the edges, and are fainter than the pen.
        is_ruling = component.touches_edge(ink.strokes.shape) and not is_dark
        is_salient = is_smooth or (is_distinct and not is_tall)
        if is_salient and component.height >= MIN_HEIGHT and not is_ruling:
            yield component


def _find_isolated_components(
    darkness: Array,
    detected: Sequence[ConnectedComponent],
    threshold: float,
    min_faint_height: float,
) -> Iterator[ConnectedComponent]:
    """Yield components above `threshold` that are not noise and touch none of `detected`."""
    step = 2 if max(darkness.shape) > LARGE_IMAGE_SIDE else 1
    coarse = np.asarray(Image.fromarray(darkness).reduce(step)) if step > 1 else darkness
    is_foreground = coarse > threshold
    labels = ski.measure.label(is_foreground)
    is_isolated = np.bincount(labels[is_foreground], minlength=1) >= MIN_HEIGHT // step
    for component in detected:
        x, y = (component.points // step).astype(int)
        is_isolated[labels[y, x]] = False
    boxes = scipy.ndimage.find_objects(labels) if is_isolated.any() else []
    for label in np.flatnonzero(is_isolated):
        rows, columns = box = boxes[label - 1]
        top, left = step * rows.start, step * columns.start
        ink = darkness[top : step * rows.stop, left : step * columns.stop]
        if len(ink) >= MIN_HEIGHT and (len(ink) > min_faint_height or ink.max() > MIN_DARKNESS):
            mask = (labels[box] == label).repeat(step, axis=0).repeat(step, axis=1)
            yield ConnectedComponent(top, left, ink * mask[: ink.shape[0], : ink.shape[1]])


def _group_adjacent_components(
    components: list[ConnectedComponent],
) -> list[list[ConnectedComponent]]:
    """Group adjacent `components` from left to right, and return the largest groups first."""
    components = sorted(components, key=lambda component: component.left)
    adjacency = np.array([[is_adjacent(a, b) for a in components] for b in components])
    count, group_ids = scipy.sparse.csgraph.connected_components(adjacency & adjacency.T)
    groups = ([components[n] for n in np.flatnonzero(group_ids == id_)] for id_ in range(count))
    return sorted(groups, key=lambda group: -sum(component.height for component in group))


def _is_isolated_vertical_stroke(component: ConnectedComponent, ink: Ink) -> bool:
    """Return whether `component` is a near-vertical stroke that is not part of a longer one."""
    variances, axes = np.linalg.eigh(np.cov(component.points))
    is_elongated = variances[1] > MIN_ELONGATION**2 * variances[0]
    is_upright = abs(axes[1, 1]) >= np.cos(MAX_SLANT)
    if not (is_elongated and is_upright) or component.touches_edge(ink.strokes.shape):
        return False
    # A fragment of ruling continues above or below, in the layer that still has the ruling.
    rows, _ = component.box
    profile = ink.darkness[:, max(component.left - 1, 0) : component.right + 1].max(axis=1)
    above = profile[max(component.top - component.height, 0) : component.top]
    below = profile[component.bottom : component.bottom + component.height]
    threshold = (np.median(ink.darkness[rows]) + np.median(profile[rows])) / 2
    return bool(max(np.median(above), np.median(below)) < threshold)
