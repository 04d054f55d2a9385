"""Normalisation to MNIST's format: a digit is fitted into 20×20 and centred in 28×28."""

from typing import NamedTuple

import numpy as np
import scipy
import skimage as ski
from PIL import Image

from ...common.arrays import Array

SIDE, BOX_SIDE = 28, 20
SUPERSAMPLING = 3  # Strokes are measured and redrawn at three times the final size.
# Stroke widths in final pixels. Between the two limits a digit is left as it was written.
MIN_STROKE_WIDTH, TARGET_STROKE_WIDTH, MAX_STROKE_WIDTH = 1.6, 2.3, 3.8
BLOB_WIDTH = 6  # A wider shape is not a stroke, and thinning it would create a false one.


class PreprocessingSteps(NamedTuple):
    """The uint8 image after each preprocessing step, with ink high and the background 0."""

    cropped: Array
    fitted: Array
    centred: Array


def prepare_digit(ink: Array) -> PreprocessingSteps:
    """Crop, resize and centre `ink`, which is (H, W), from 0 to 1, and not blank."""
    cropped = crop_to_ink(ink / ink.max())
    fitted = _resize_longer_side(
        _normalise_stroke_width(cropped), BOX_SIDE, Image.Resampling.LANCZOS
    ).clip(0, 1)
    fitted = (fitted * (255 / fitted.max())).round().astype(np.uint8)

    centred = np.zeros((SIDE, SIDE), np.uint8)
    # MNIST's centres of mass lie at 14, not at 13.5.
    top, left = (
        int(np.clip(round(SIDE / 2 - centre), 0, SIDE - size))
        for centre, size in zip(scipy.ndimage.center_of_mass(fitted), fitted.shape, strict=True)
    )
    centred[top : top + fitted.shape[0], left : left + fitted.shape[1]] = fitted
    return PreprocessingSteps((cropped * 255).astype(np.uint8), fitted, centred)


def find_bounding_box(mask: Array) -> tuple[slice, slice]:
    """Return the row and column slices that enclose the true elements of `mask`."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def crop_to_ink(ink: Array) -> Array:
    """Crop `ink` to the bounding box of its values above 0.05."""
    return ink[find_bounding_box(ink > 0.05)]


def _normalise_stroke_width(ink: Array) -> Array:
    """Return `ink` with its stroke width normalised for downscaling to 20 pixels.

    Otherwise thin strokes would lose contrast, and thick strokes would fill loops.
    """
    margin = 2 * SUPERSAMPLING
    shrinking = max(ink.shape) > BOX_SIDE * SUPERSAMPLING
    method = Image.Resampling.BOX if shrinking else Image.Resampling.BILINEAR
    supersampled = np.pad(_resize_longer_side(ink, BOX_SIDE * SUPERSAMPLING, method), margin)
    # Threshold against the local maximum, so that faint parts of a stroke are included.
    smooth = scipy.ndimage.gaussian_filter(supersampled, 0.7)
    stroke = smooth > np.maximum(0.5 * scipy.ndimage.maximum_filter(smooth, 7), 0.15 * smooth.max())
    # A stroke's area is its width times its length, and its outline is twice that length.
    outline = ski.measure.perimeter(stroke) / 2 + 2
    width = supersampled.sum() / outline / SUPERSAMPLING
    if MIN_STROKE_WIDTH <= width <= MAX_STROKE_WIDTH or width > BLOB_WIDTH:
        return ink
    if width < MIN_STROKE_WIDTH:
        dilation = (TARGET_STROKE_WIDTH * SUPERSAMPLING - stroke.sum() / outline) / 2
        redrawn = max(dilation, 0) + 1 - scipy.ndimage.distance_transform_edt(~stroke)
    else:  # Erode the stroke, but keep a minimum width around its skeleton.
        eroded = (
            scipy.ndimage.distance_transform_edt(stroke)
            - (width - MAX_STROKE_WIDTH + 0.6) * SUPERSAMPLING / 2
        )
        skeleton = MIN_STROKE_WIDTH * SUPERSAMPLING / 2 - scipy.ndimage.distance_transform_edt(
            ~ski.morphology.skeletonize(stroke)
        )
        redrawn = np.maximum(eroded, skeleton)
    return crop_to_ink(redrawn.clip(0, 1))


def _resize_longer_side(ink: Array, side: int, method: Image.Resampling) -> Array:
    """Resize `ink` so that its longer side is `side`, keeping the aspect ratio."""
    height, width = (max(round(length * side / max(ink.shape)), 1) for length in ink.shape)
    return np.asarray(Image.fromarray(ink.astype(np.float32)).resize((width, height), method))
