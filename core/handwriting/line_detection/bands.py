"""Deskewing of a line at the page's resolution, so that a form's printed lines follow the axes."""

from typing import NamedTuple

import numpy as np
import scipy
from PIL import Image

from ...common.arrays import Array, Shape
from ...images.ink.ink_segmentation import Ink
from ..line_network import HEIGHT, LineImage, normalise_contrast
from .lines import Line

LINE_FRACTION = 0.75  # The fraction of the band's height that the line fills.
MAX_SAMPLE_COUNT = 4000
SKEW_ANGLES = np.radians(np.linspace(-6, 6, 61))


class Band(NamedTuple):
    """A parallelogram of the page. Its pixel (x, y) is at `origin + axes @ (x, y)`."""

    origin: Array  # (2, 1)
    axes: Array  # (2, 2)
    shape: tuple[int, int]

    def convert_points(self, points: Array) -> Array:
        """Transform (2, N) `points` from page coordinates to band coordinates."""
        return np.linalg.solve(self.axes, points - self.origin)

    def sample_page(self, page: Array) -> Array:
        """Resample the band's region of `page` to `shape`."""
        return _warp_affine(page, self.axes, self.origin, self.shape)

    def warp_to_page(self, mask: Array, page_shape: Shape) -> Array:
        """Warp the band's `mask` to a mask of `page_shape`."""
        inverse = np.linalg.inv(self.axes)
        return (
            _warp_affine(mask.astype(np.uint8) * 255, inverse, -inverse @ self.origin, page_shape)
            > 127
        )

    def extract_line_image(self, darkness: Array) -> LineImage:
        """Return a line image of `darkness`, resized to HEIGHT. Its positions are band columns."""
        width = max(round(self.shape[1] * HEIGHT / self.shape[0]), 1)
        image = Image.fromarray(self.sample_page(darkness))
        pixels = np.asarray(image.resize((width, HEIGHT), Image.Resampling.BILINEAR))
        return LineImage(normalise_contrast(pixels), 0, self.shape[1] / width)


def fit_band(ink: Ink, line: Line) -> Band:
    """Fit a band to `line`, and extend it over all collinear strokes, such as empty cells."""
    points = np.hstack([component.points for component in line.all_components])
    rows, columns = np.nonzero(ink.strokes)
    page_points = np.array([columns, rows]) + 0.5
    is_collinear = np.abs(line.project_points(page_points)[1] - line.extent[1].mean()) < line.height
    samples = page_points[:, is_collinear]
    normal = _find_peak_projection_axis(samples, line.angle + np.pi / 2)
    tangent = _find_peak_projection_axis(samples, np.arctan2(normal[1], normal[0]) - np.pi / 2)

    top, bottom = np.percentile(normal @ points, [0.5, 99.5])
    height = max(bottom - top + 1, line.height / 4) / LINE_FRACTION
    is_inside = np.abs(normal @ page_points - (top + bottom) / 2) <= height / 2
    positions = tangent @ page_points[:, is_inside]
    axes = np.linalg.inv([tangent, normal])
    origin = axes @ [[positions.min() - height], [(top + bottom - height) / 2]]
    return Band(origin, axes, (max(round(height), 1), round(np.ptp(positions) + 2 * height)))


def _find_peak_projection_axis(points: Array, angle: float) -> Array:
    """Return the unit vector near `angle` along which the histogram of `points` is most peaked."""
    rng = np.random.default_rng(0)
    samples = rng.choice(points, MAX_SAMPLE_COUNT, axis=1)
    samples += rng.uniform(-0.5, 0.5, samples.shape)  # Otherwise the pixel grid itself is a peak.
    directions = np.column_stack([np.cos(angle + SKEW_ANGLES), np.sin(angle + SKEW_ANGLES)])
    projections = directions @ samples
    bins = (2 * (projections - projections.min(axis=1, keepdims=True))).astype(int)
    histograms = (
        scipy.ndimage.gaussian_filter1d(np.bincount(b) * 1.0, 1.5, mode="constant") for b in bins
    )
    return directions[np.argmax([histogram @ histogram for histogram in histograms])]


def _warp_affine(pixels: Array, matrix: Array, offset: Array, shape: Shape) -> Array:
    """Return an image of `shape` whose point p is sampled from `pixels` at matrix @ p + offset."""
    coefficients = np.hstack([matrix, offset]).ravel().tolist()
    image = Image.fromarray(pixels).transform(
        (shape[1], shape[0]), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR
    )
    return np.asarray(image)
