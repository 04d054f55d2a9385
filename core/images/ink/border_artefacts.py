"""Detection of dark regions that are not writing: the table, the page's edge, and objects."""

from typing import Any

import numpy as np
import scipy
import skimage as ski

from ...common.arrays import Array

THUMBNAIL_SIDE = 300
MIN_DARKNESS = 0.04
MIN_WRITING_HEIGHT = 8  # In thumbnail pixels.
MIN_BORDER_CONTACT = 0.6  # The fraction of a page edge's length that is on the image border.


def find_artefact_mask(darkness: Array) -> Array:
    """Return the mask of the border artefacts and solid objects in `darkness`."""
    step = -(-max(darkness.shape) // THUMBNAIL_SIDE)
    thumbnail = (
        scipy.ndimage.uniform_filter(darkness, step)[::step, ::step] if step > 1 else darkness
    )
    mask = _find_border_artefacts(thumbnail)
    if step > 1:  # A smaller image has been cropped to the writing.
        mask |= _find_solid_objects(thumbnail * ~mask)
    return mask.repeat(step, axis=0).repeat(step, axis=1)[: darkness.shape[0], : darkness.shape[1]]


def _find_solid_objects(thumbnail: Array) -> Array:
    """Return a mask of solid shapes, such as a pen or shadow, thicker than the text height."""
    foreground = thumbnail > max(0.12 * thumbnail.max(), MIN_DARKNESS)
    depth = scipy.ndimage.distance_transform_cdt(np.pad(foreground, 1))[1:-1, 1:-1]
    if 2 * depth.max() < MIN_WRITING_HEIGHT:
        return np.zeros(thumbnail.shape, bool)
    regions = [
        r
        for r in ski.measure.regionprops(ski.measure.label(foreground), depth)
        if len(r.image) >= MIN_WRITING_HEIGHT
    ]
    solid = [r for r in regions if 4 * r.intensity_max > r.axis_minor_length]
    heights = [len(r.image) for r in regions if all(r is not other for other in solid)]
    writing_height = np.median(heights) if len(heights) > 1 else np.inf
    return _build_region_mask(
        [r for r in solid if 2 * r.intensity_max > 0.7 * writing_height], thumbnail
    )


def _find_border_artefacts(thumbnail: Array) -> Array:
    """Return a mask of dark border regions, if the interior has smaller writing.

    The condition excludes tightly cropped images, whose writing touches the border.
    """
    rows, columns = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in thumbnail.shape)
    border_distance = np.minimum.outer(rows, columns)  # To the nearest border.
    border_max, empty_mask = thumbnail[border_distance <= 2].max(), np.zeros(thumbnail.shape, bool)
    if border_max < MIN_DARKNESS:
        return empty_mask
    candidates = []
    # Ruled lines can connect an artefact to the writing, so try the highest threshold first.
    for threshold in 0.6 * border_max, 0.3 * border_max, max(0.12 * border_max, MIN_DARKNESS):
        components = ski.measure.label(thumbnail > threshold)
        is_on_border = np.zeros(components.max() + 1, bool)
        is_on_border[components[border_distance <= 2]] = True
        regions = ski.measure.regionprops(components * is_on_border[components])
        candidates += [region for region in regions if _is_border_artefact(region, border_distance)]
    if not candidates:
        return empty_mask
    inside = scipy.ndimage.uniform_filter(thumbnail * ~_build_region_mask(candidates, thumbnail), 2)
    writing = scipy.ndimage.find_objects(
        ski.measure.label(inside > max(0.3 * inside.max(), MIN_DARKNESS))
    )
    writing_rows = max(
        (writing_rows for writing_rows, _ in writing),
        key=lambda s: s.stop - s.start,
        default=slice(0, 0),
    )
    if not 0.02 < (writing_rows.stop - writing_rows.start) / len(thumbnail) < 0.8:
        return empty_mask
    return _build_region_mask(
        [
            region
            for region in candidates
            if not _is_aligned_with_writing(region.slice[0], writing_rows)
        ],
        thumbnail,
    )


def _is_border_artefact(region: Any, border_distance: Array) -> bool:
    """Return whether `region` lies along the border and is thin (an edge) or solid (a shadow)."""
    size, depths = max(region.image.shape), border_distance[region.slice][region.image]
    follows_border = np.sum(depths == depths.min()) > MIN_BORDER_CONTACT * size
    side = max(border_distance.shape)
    max_depth = min(max(0.16 * size, 0.07 * side), 0.14 * side, 0.2 * min(border_distance.shape))
    if np.percentile(depths, 95) < max_depth:
        return bool(follows_border or size > side / 2)
    thickness = 2 * scipy.ndimage.distance_transform_cdt(np.pad(region.image, 1)).max()
    return bool(
        follows_border
        and thickness > min(region.image.shape) / 2
        and 2 * region.area < border_distance.size
    )


def _build_region_mask(regions: list[Any], image: Array) -> Array:
    """Return the dilated union of `regions`, as a mask shaped like `image`."""
    mask = np.zeros(image.shape, bool)
    for region in regions:
        mask[region.slice] |= region.image
    return np.asarray(scipy.ndimage.maximum_filter(mask, 5))


def _is_aligned_with_writing(rows: slice, writing: slice) -> bool:
    """Return whether `rows` has about the same vertical extent as `writing`, as a digit 1 has."""
    offset = max(abs(rows.start - writing.start), abs(rows.stop - writing.stop))
    return bool(offset < 0.3 * (writing.stop - writing.start))
