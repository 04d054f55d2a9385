"""Connected components of ink, which all four stages pass on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.limits import limits
from ..images.ink.digit import find_bounding_box, prepare_digit

EDGE_MARGIN = 2  # In pixels. A component that is this close to an edge may be clipped by it.


@dataclass(frozen=True, eq=False)
class ConnectedComponent:
    """A patch of ink, with the position of its bounding box on the page."""

    top: int
    left: int
    ink: Array
    rotation: float = 0  # Degrees, clockwise, if it is in a steep line.

    @classmethod
    def from_ink(cls, ink: Array, top: int = 0, left: int = 0) -> ConnectedComponent:
        """Crop `ink`, whose origin is at (`top`, `left`), to its nonzero pixels."""
        rows, columns = find_bounding_box(ink > 0)
        return cls(top + rows.start, left + columns.start, ink[rows, columns].copy())

    @property
    def height(self) -> int:
        return int(self.ink.shape[0])

    @property
    def width(self) -> int:
        return int(self.ink.shape[1])

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def size(self) -> int:
        return max(self.height, self.width)

    @property
    def box(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def is_straight(self) -> bool:
        """Whether the component is a thin horizontal or vertical line."""
        return min(self.height, self.width) < 0.15 * self.size

    @cached_property
    def is_curved(self) -> bool:
        """Whether the component fills under 75% of its covariance ellipse (lines fill more)."""
        points = self.points
        if self.is_straight or points.shape[1] < 2:
            return False
        ellipse_area = 4 * np.pi * np.sqrt(abs(np.linalg.det(np.cov(points))))
        return bool(points.shape[1] < 0.75 * ellipse_area)

    @property
    def centre(self) -> Array:
        """The (x, y) of the centre of the bounding box."""
        return np.array([self.left + self.right, self.top + self.bottom]) / 2

    @property
    def points(self) -> Array:
        """The (x, y) of the middle of each inked pixel, as (2, N)."""
        rows, columns = np.nonzero(self.ink)
        return np.array([columns + self.left, rows + self.top]) + 0.5

    @property
    def upright_ink(self) -> Array:
        """The ink, rotated to undo `rotation`."""
        if not self.rotation:
            return self.ink
        image = Image.fromarray(np.pad(self.ink, 1))
        return np.asarray(image.rotate(self.rotation, Image.Resampling.BILINEAR, expand=True))

    @cached_property
    def digit_image(self) -> Array:
        """The ink, cropped and centred as MNIST's digits were."""
        return prepare_digit(self.upright_ink).centred

    def touches_edge(self, shape: Shape) -> bool:
        """Return whether the component is within EDGE_MARGIN of an edge of an image of `shape`."""
        margin = min(self.top, self.left, shape[0] - self.bottom, shape[1] - self.right)
        return margin <= EDGE_MARGIN

    def overlaps(self, other: ConnectedComponent) -> bool:
        """Return whether the bounding box intersects that of `other`."""
        return max(self.compute_gaps(other)) < 0

    def compute_gaps(self, other: ConnectedComponent) -> tuple[int, int]:
        """Return the (vertical, horizontal) gaps to `other`'s box, negative where they overlap."""
        vertical_gap = max(self.top, other.top) - min(self.bottom, other.bottom)
        return vertical_gap, max(self.left, other.left) - min(self.right, other.right)


def merge_components(components: Sequence[ConnectedComponent]) -> ConnectedComponent:
    """Merge `components` into one, taking the maximum ink where they overlap."""
    top, left = min(c.top for c in components), min(c.left for c in components)
    shape = max(c.bottom for c in components) - top, max(c.right for c in components) - left
    ink = np.zeros(shape, np.float32)
    for component in components:
        region = ink[component.top - top :, component.left - left :]
        region = region[: component.height, : component.width]
        np.maximum(region, component.ink, out=region)
    return ConnectedComponent(top, left, ink)


def create_digit_limit_error() -> LabError:
    """Return the error for an image that exceeds `limits.digits_per_picture`."""
    return LabError(
        f"This image has more than {limits.digits_per_picture:,} marks, which is the limit. "
        "Crop it to the writing."
    )
