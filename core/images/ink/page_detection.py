"""Page detection: finding a sheet on a table, and whether the background is light or dark."""

import numpy as np
import scipy
import skimage as ski
from PIL import Image

from ...common.arrays import Array
from ..resize import convert_to_grey, shrink_array
from .digit import find_bounding_box

THUMBNAIL_SIDE = 160
MIN_PHOTO_SIDE = 100  # Anything smaller has been cropped to the writing already.
MAX_SCAN_SIDE = 400  # Up to this size, estimating illumination would dominate recognition time.
UNIFORMITY_TOLERANCE = 6  # Grey levels. A scanner's noise is about half of that.


def measure_uniform_background(image: Array) -> float | None:
    """Return a small greyscale scan's background level if it is light and uniform, else None."""
    if image.ndim > 2 or min(image.shape) < 4 or max(image.shape) > MAX_SCAN_SIDE:
        return None
    height, width = np.array(image.shape) // 4
    blocks = image[: 4 * height, : 4 * width].reshape(4, height, 4, width).swapaxes(1, 2)
    lightest = np.sort(blocks.reshape(16, -1), kind="stable")[:, height * width * 4 // 5]
    median = float(np.median(image))
    return (
        median if median > 200 and np.abs(lightest - median).max() < UNIFORMITY_TOLERANCE else None
    )


def isolate_page(image: Array) -> tuple[Array, tuple[slice, slice]]:
    """Return the page as dark writing on a light background, and its region in `image`."""
    thumbnail = shrink_array(image, THUMBNAIL_SIDE)
    grey, full_region = convert_to_grey(thumbnail), (slice(None), slice(None))
    if grey.min() == grey.max():
        return image, full_region
    sheet = _find_sheet_mask(thumbnail, grey) if min(image.shape[:2]) >= MIN_PHOTO_SIDE else None
    if sheet is None:
        return 255 - image if _is_light_on_dark(grey) else image, full_region
    scale = len(image) / len(sheet)
    rows, columns = (
        slice(int(s.start * scale), int(s.stop * scale)) for s in find_bounding_box(sheet)
    )
    return _fill_outside_sheet(image, thumbnail, sheet)[rows, columns], (rows, columns)


def crop_margins(image: Array) -> Array:
    """Remove the outer tenth of `image` on each side, where frames and tables appear."""
    return image[tuple(slice(side // 10, side - side // 10) for side in image.shape)]


def _get_border_pixels(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _find_sheet_mask(thumbnail: Array, grey: Array) -> Array | None:
    """Return the mask of a large, solid, light region with a sharp outline, or None."""
    smooth = scipy.ndimage.uniform_filter(grey, 3)
    otsu, darkest_edge = ski.filters.threshold_otsu(smooth), _get_border_pixels(smooth).min()
    for threshold in 0.8 * otsu, 0.9 * otsu, otsu, 1.1 * otsu, 1.2 * otsu:
        if darkest_edge > threshold:
            continue  # The whole border is light, as in a scan.
        light = scipy.ndimage.grey_opening(smooth > threshold, 5)
        if light.mean() < 0.05 or _get_border_pixels(light).mean() > 0.6:
            continue
        region = max(
            ski.measure.regionprops(ski.measure.label(light)), key=lambda region: region.area
        )
        is_broad = region.axis_minor_length > 0.3 * region.axis_major_length
        sheet = np.zeros(grey.shape, bool)
        sheet[region.slice] = region.image_convex
        inner = scipy.ndimage.minimum_filter(sheet, 7)
        is_solid = (
            region.area_filled > 0.93 * sheet.sum() and (grey[sheet] > threshold).mean() > 0.8
        )
        # The lit part of a page in shadow is light too, but it runs off the image.
        if inner.mean() > 0.04 and is_solid and _is_sheet_inside_image(sheet) and is_broad:
            brightness = np.median(grey[inner])
            outline = sheet & ~scipy.ndimage.minimum_filter(sheet, 3)
            sharpness = np.percentile(scipy.ndimage.morphological_gradient(smooth, 5)[outline], 10)
            # And the inside of a large 0 has nothing written on it.
            contrast = scipy.ndimage.grey_closing(grey, 15) - grey
            inside_contrast, outside_contrast = contrast[inner].max(), contrast[~sheet].max()
            is_part = outside_contrast > 0.7 * inside_contrast and _has_adjacent_shaded_region(
                thumbnail, sheet
            )
            if (
                sharpness > 0.08 * brightness
                and 1.5 * inside_contrast > 0.08 * brightness
                and not is_part
            ):
                return inner
    return None


def _is_sheet_inside_image(sheet: Array) -> bool:
    """Return whether `sheet` covers little of the border and does not span the image."""
    spans = (sheet[0].any() and sheet[-1].any()) or (sheet[:, 0].any() and sheet[:, -1].any())
    return bool(_get_border_pixels(sheet).mean() < 0.25 and not spans)


def _has_adjacent_shaded_region(thumbnail: Array, sheet: Array) -> bool:
    """Return whether pixels of the same hue adjoin `sheet`, as a shaded part of it would."""
    pixels = np.atleast_3d(thumbnail).astype(np.float32) + 1
    ring = scipy.ndimage.maximum_filter(sheet, 19) & ~scipy.ndimage.maximum_filter(sheet, 7)
    ratios = scipy.ndimage.median_filter(pixels, (3, 3, 1))[ring] / np.median(pixels[sheet], axis=0)
    has_same_hue = (np.ptp(ratios, axis=1) < 0.05) & (ratios.min(axis=1) > 0.45)
    return bool(has_same_hue.sum() > 0.08 * ring.sum())


def _fill_outside_sheet(image: Array, thumbnail: Array, sheet: Array) -> Array:
    """Replace the pixels outside `sheet` with the nearest background colour."""
    background = scipy.ndimage.grey_closing(thumbnail, (15, 15, 1)[: thumbnail.ndim])
    nearest = scipy.ndimage.distance_transform_edt(
        ~sheet, return_distances=False, return_indices=True
    )
    size = image.shape[1::-1]
    extended = scipy.ndimage.uniform_filter(
        background[tuple(nearest)], (31, 31, 1)[: thumbnail.ndim]
    )
    result = Image.fromarray(extended).resize(size, Image.Resampling.BILINEAR)
    result.paste(Image.fromarray(image), mask=Image.fromarray(sheet).resize(size))
    return np.asarray(result)


def _is_light_on_dark(grey: Array) -> bool:
    """Return whether the image `grey` has light writing on a dark background."""
    light = grey > ski.filters.threshold_otsu(grey)
    if 0.22 < light.mean() < 0.78 and _is_bold_writing(grey, light):
        return _is_mask_interior(light)
    # Otherwise the ink is the rarer grey level, far from the local background.
    background: Array | float = float(np.median(grey))
    if max(grey.shape) > 48 and np.mean(np.abs(grey - background) < 12) < 0.6:
        coarse = scipy.ndimage.median_filter(shrink_array(grey, 24), 11)
        background = np.asarray(Image.fromarray(coarse).resize(grey.shape[::-1]), float)
    # Count only narrow, sharp features, so that the lit half of a page is not taken for light ink.
    window = max(max(grey.shape) // 5, 9) | 1
    lighter = np.minimum(grey - background, grey - scipy.ndimage.grey_opening(grey, window)).clip(
        min=0
    )
    darker = np.minimum(background - grey, scipy.ndimage.grey_closing(grey, window) - grey).clip(
        min=0
    )
    edges = scipy.ndimage.morphological_gradient(grey, 3)
    bias_factor = 8 if np.median(background) > 80 else 1  # Light ink on a light page is rare.
    light_energy, dark_energy = (np.sum(crop_margins(x * edges) ** 2) for x in (lighter, darker))
    is_lighter = light_energy > bias_factor * dark_energy
    may_be_shaded = _get_border_pixels(light).mean() > 0.1
    return bool(is_lighter and not (may_be_shaded and _has_mostly_dark_lines(grey)))


def _has_mostly_dark_lines(grey: Array) -> bool:
    """Return whether most thin lines in `grey` are darker than their background.

    A median filter isolates them, since it removes thin lines and preserves shadow edges.
    """
    if min(grey.shape) < MIN_PHOTO_SIDE / 2:
        return False
    lines = crop_margins(grey - scipy.ndimage.median_filter(grey, 5).astype(float)) ** 3
    return bool(-lines[lines < 0].sum() > 4 * lines[lines > 0].sum())


def _is_mask_interior(mask: Array) -> bool:
    """Return whether `mask` covers less than half of the image's outer tenth."""
    return bool(mask.sum() - crop_margins(mask).sum() < (mask.size - crop_margins(mask).size) / 2)


def _is_bold_writing(grey: Array, light: Array) -> bool:
    """Return whether two distinct grey levels form strokes through the centre, not a shadow."""
    contrast = grey[light].mean() - grey[~light].mean()
    ink = light if _is_mask_interior(light) else ~light
    is_clear = contrast > 3 * max(grey[light].std(), grey[~light].std())
    extent = max(ink.any(axis=0).sum(), ink.any(axis=1).sum())
    is_narrow = scipy.ndimage.distance_transform_edt(ink).max() < 0.25 * extent
    return bool(is_clear and is_narrow and crop_margins(ink).mean() > ink.mean())
