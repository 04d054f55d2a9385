"""Resampling of a line from the page to a deskewed image of the line network's height."""

from typing import Literal, NamedTuple

import numpy as np
import scipy
from PIL import Image

from ...common.arrays import Array
from ..connected_components import ConnectedComponent, merge_components
from ..line_detection.lines import MAX_LINE_MARGIN, Line
from ..line_network import HEIGHT, LineImage, normalise_contrast


class View(NamedTuple):
    """The parameters of one rendering of a line."""

    layer: Literal["darkness", "strokes"]  # The field of `Ink` to sample.
    height: float  # Of the writing, in pixels of the line image.
    stretch: float  # The horizontal scale, relative to the vertical one.
    rotation_fraction: float  # The digits' assumed rotation, as a fraction of the line's angle.


def extract_line_image(
    page: Array, line: Line, others: list[ConnectedComponent], view: View
) -> LineImage:
    """Resample `line` from `page` as `view` specifies, with the components `others` erased."""
    scale_y, rotation = line.height / view.height, view.rotation_fraction * line.angle
    scale_x, margin = scale_y / view.stretch, (MAX_LINE_MARGIN + 0.8) * line.height
    start = line.extent[0, 0] - margin
    width = int((line.extent[0, 1] + margin - start) / scale_x) + 1
    # The line image's pixel (x, y) is at `origin + axes @ (x, y)` on the page.
    y_axis = np.array([-np.sin(rotation), np.cos(rotation)]) / np.cos(line.angle - rotation)
    origin = line.axes.T @ (start, line.extent[1].mean()) - y_axis * scale_y * HEIGHT / 2
    axes = np.column_stack([line.axes[0] * scale_x, y_axis * scale_y])

    corners = origin[:, None] + axes @ [[0, width, 0, width], [0, 0, HEIGHT, HEIGHT]]
    (left, top), (right, bottom) = corners.min(1).clip(0).astype(int), corners.max(1).astype(int)
    patch = _erase_components(
        ConnectedComponent(top, left, page[top : bottom + 1, left : right + 1].copy()), others
    )
    # Downsample by averaging first, or thin strokes would fall between the samples.
    factor = max(int(scale_y / 1.5), 1)
    mapping = (np.column_stack([axes / 2, origin - (left, top)]) / factor).ravel().tolist()
    image = Image.fromarray(patch).reduce(factor)
    supersampled = image.transform(
        (2 * width, 2 * HEIGHT), Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR
    )
    pixels = np.asarray(supersampled.reduce(2))
    columns = np.flatnonzero(pixels.any(axis=0)).tolist()
    first, last = (max(columns[0] - 8, 0), columns[-1] + 8) if columns else (0, width)
    return LineImage(normalise_contrast(pixels[:, first:last]), start + first * scale_x, scale_x)


def _erase_components(patch: ConnectedComponent, others: list[ConnectedComponent]) -> Array:
    """Return the ink of `patch` with `others`, and a margin around them, set to zero."""
    if overlapping := [other for other in others if patch.overlaps(other)]:
        blank = ConnectedComponent(patch.top, patch.left, 0 * patch.ink)
        merged = merge_components([blank, *overlapping])
        mask = merged.ink[patch.top - merged.top :, patch.left - merged.left :] > 0
        return patch.ink * ~scipy.ndimage.maximum_filter(mask[: patch.height, : patch.width], 5)
    return patch.ink
