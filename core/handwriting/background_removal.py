"""Stage 1: separate the ink from the background.

The image processing is in `core.images.ink`, which datasets also use. This module adds the cases
in which only a digit's shape can show which grey level is the ink.
"""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..images.ink.ink_segmentation import MAX_DIGIT_SIDE, Ink, segment_ink
from ..images.resize import convert_to_grey
from .connected_components import ConnectedComponent
from .digit_scoring import CONFIDENCE_THRESHOLD, compute_digit_score

MIN_CROP_HEIGHT, MAX_CROP_HEIGHT = 12, 200  # Pixels.


class Drawing(NamedTuple):
    """Rasterised pen input, which has no background."""

    ink: Array  # (H, W), from 0 to 1.
    is_single_digit: bool = False


class Foreground(NamedTuple):
    """The result of background removal."""

    ink: Ink
    is_single_digit: bool = False  # Whether all of the ink is known to be one digit.
    may_have_combs: bool = False


def remove_background(source: Array | Drawing) -> Foreground:
    """Separate the foreground ink from the background of `source`, a uint8 image or a drawing."""
    if isinstance(source, Drawing):
        return Foreground(Ink.from_drawing(source.ink), source.is_single_digit)
    if source.shape[0] == source.shape[1] <= MAX_DIGIT_SIDE:
        return Foreground(_segment_dataset_image(source), is_single_digit=True)
    if digit := _find_full_frame_digit(source):
        return Foreground(Ink.from_drawing(digit.ink), is_single_digit=True)
    return Foreground(segment_ink(source), may_have_combs=True)


def _segment_dataset_image(image: Array) -> Ink:
    """Segment a small square `image`. If about half is dark, select the polarity by digit score."""
    ink = segment_ink(image)
    if not 0.35 < np.mean(image < image.min() + np.ptp(image) / 2) < 0.75:
        return ink
    candidates = ink, segment_ink(image, inverted=True)
    return max(
        (candidate for candidate in candidates if candidate.strokes.any()),
        key=lambda candidate: compute_digit_score(ConnectedComponent.from_ink(candidate.strokes)),
        default=ink,
    )


def _find_full_frame_digit(image: Array) -> ConnectedComponent | None:
    """Return a bold digit that touches all four edges of `image`, or None."""
    height, width = image.shape[:2]
    if not MIN_CROP_HEIGHT <= height <= MAX_CROP_HEIGHT or not 0.3 * height < width < 1.3 * height:
        return None
    grey = convert_to_grey(image).astype(np.float32)
    lightness = (grey - grey.min()) / max(float(np.ptp(grey)), 1)
    candidates = [
        ConnectedComponent(0, 0, (2 * ink - 0.5).clip(0, 1))
        for ink in (1 - lightness, lightness)
        if _is_full_frame_foreground(ink > 0.5)
    ]
    if not candidates:
        return None
    best = max(candidates, key=compute_digit_score)
    return best if compute_digit_score(best) > CONFIDENCE_THRESHOLD else None


def _is_full_frame_foreground(mask: Array) -> bool:
    """Return whether `mask` touches all four image edges but is too sparse there for background."""
    edges = mask[0], mask[-1], mask[:, 0], mask[:, -1]
    return all(edge.any() for edge in edges) and bool(np.concatenate(edges).mean() <= 0.7)
