"""Grouping of connected components into lines of writing, which may slope."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...common.arrays import Array
from ..connected_components import ConnectedComponent
from .clustering import cluster_components
from .components import SMALL_HEIGHT_RATIO, estimate_digit_height

# As fractions of the height of the writing:
MAX_NOISE_HEIGHT = 0.25  # Away from every line, a shorter component is noise.
MAX_LINE_MARGIN = 1.5  # The maximum distance of a sign beyond the end of its line.
MAX_LINE_OFFSET = 0.85  # The maximum distance of a sign from the centre line.
MAX_LINE_LENGTH = 120


@dataclass(eq=False)
class Line:
    """The components of one line of writing, and its coordinate system."""

    components: list[ConnectedComponent]  # Those of full height, from left to right.
    small_components: list[ConnectedComponent] = field(default_factory=list)  # Such as signs.

    @property
    def all_components(self) -> list[ConnectedComponent]:
        return self.components + self.small_components

    @cached_property
    def angle(self) -> float:
        """The clockwise slope in radians, or 0 unless deskewing greatly reduces the height.

        The condition prevents vertically misaligned digits from being measured as skew.
        """
        if len(self.components) < 3:
            return 0
        x, y = np.transpose([component.centre for component in self.components])
        slope = np.cov(x, y)[0, 1] / (x.var(ddof=1) + 1)
        radii = np.array([component.height for component in self.components]) / 2
        height, deskewed_height = (np.ptp([v - radii, v + radii]) for v in (y, y - slope * x))
        is_sloped = deskewed_height < 0.88 * height and abs(slope) < 1.5
        return float(np.arctan(slope)) if is_sloped else 0

    @cached_property
    def axes(self) -> Array:
        """The line's tangent and its downward normal on the page, each as (x, y)."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def project_points(self, points: Array) -> Array:
        """Project the page's (x, y) `points` to line coordinates: along it, and perpendicular."""
        return self.axes @ points

    @cached_property
    def extent(self) -> Array:
        """[[start, end], [top, bottom]] in line coordinates, without the tips of long strokes."""
        x, y = self.project_points(np.hstack([component.points for component in self.components]))
        top, bottom = np.percentile(y, [1, 99])
        return np.array([[x.min(), x.max()], [top - 0.5, bottom + 0.5]])

    @cached_property
    def height(self) -> float:
        """The height in pixels, with a lower bound that limits the width of its line image."""
        (start, end), (top, bottom) = self.extent
        return float(max(bottom - top, (end - start) / MAX_LINE_LENGTH))

    @property
    def centre_y(self) -> float:
        """The mean vertical position on the page."""
        return float(np.mean([component.centre[1] for component in self.components]))

    def compute_span(self, component: ConnectedComponent) -> tuple[float, float]:
        """Return the start and end of `component` along the line, in line heights."""
        x = self.project_points(component.points)[0] / self.height
        return x.min(), x.max()

    def compute_offset(self, component: ConnectedComponent) -> float:
        """Return the distance of `component` from the extended centre line, in line heights."""
        return abs(self.project_points(component.centre)[1] - self.extent[1].mean()) / self.height

    def is_within_margin(self, component: ConnectedComponent) -> bool:
        """Return whether `component` is at most MAX_LINE_MARGIN beyond either end of the line."""
        (start, end), margin = self.extent[0], MAX_LINE_MARGIN * self.height + component.width / 2
        return bool(start - margin < self.project_points(component.centre)[0] < end + margin)


def group_into_lines(components: list[ConnectedComponent]) -> list[Line]:
    """Group `components` into lines, and return those from top to bottom.

    The largest writing is grouped first, since smaller writing may form separate lines.
    """
    lines: list[Line] = []
    noise_height = MAX_NOISE_HEIGHT * estimate_digit_height(components)
    while (digit_height := estimate_digit_height(components)) > noise_height:
        min_height = min(SMALL_HEIGHT_RATIO * digit_height, max(c.height for c in components))
        lines += map(Line, cluster_components([c for c in components if c.height >= min_height]))
        components = [
            c for c in components if c.height < min_height and not _attach_to_line(c, lines)
        ]
    return sorted(lines, key=lambda line: line.centre_y)


def _attach_to_line(component: ConnectedComponent, lines: list[Line]) -> bool:
    """Add `component` to the nearest of `lines` within MAX_LINE_OFFSET. Return True if added."""
    candidates = (line for line in lines if line.is_within_margin(component))
    nearest = min(candidates, key=lambda line: line.compute_offset(component), default=None)
    if nearest and nearest.compute_offset(component) < MAX_LINE_OFFSET:
        nearest.small_components.append(component)
        return True
    return False
