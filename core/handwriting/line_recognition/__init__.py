"""Stage 3: run the line network on each line, to get its logits at every time step."""

from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...nn.ctc import CTC
from ..line_detection import Layout
from ..line_detection.lines import Line
from ..line_network import ALPHABET, LineImage, compute_line_logits
from .line_images import View, extract_line_image

# Test-time augmentation: each line is rendered in several ways.
VIEWS = (
    View("darkness", height=24, stretch=1, rotation_fraction=0.7),
    View("darkness", height=27, stretch=1.15, rotation_fraction=1),
    View("strokes", height=22, stretch=1.1, rotation_fraction=0.3),
    View("darkness", height=21, stretch=0.9, rotation_fraction=0.5),
)
RESIDUAL_VIEW = VIEWS[2]
FULL_PAGE_COMPONENT_COUNT = 150  # From this count, only the first view is used, for speed.


class Scan(NamedTuple):
    """The line network's input and output for one view of a line."""

    image: LineImage
    logits: Array  # (time steps, classes)

    @property
    def probabilities(self) -> Array:
        return CTC().probabilities(self.logits)


class ScannedLayout(NamedTuple):
    """The result of line recognition."""

    layout: Layout
    scans: dict[Line, list[Scan]]  # For each line and residual line, in the order of VIEWS.


def recognize_lines(layout: Layout) -> ScannedLayout:
    """Scan each line of `layout` in several views, and each residual line in one."""
    component_count = sum(len(line.all_components) for line in layout.lines)
    views = VIEWS[:1] if component_count >= FULL_PAGE_COMPONENT_COUNT else VIEWS
    images: dict[Line, list[LineImage]] = {}
    for line in layout.lines:
        others = [c for other in layout.lines if other is not line for c in other.all_components]
        images[line] = [
            extract_line_image(getattr(layout.ink, view.layer), line, others, view)
            for view in views
        ]
    for line in layout.residual_lines:
        page = np.zeros(layout.ink.strokes.shape, np.float32)
        for component in line.components:
            page[component.box] += component.ink
        images[line] = [extract_line_image(page, line, [], RESIDUAL_VIEW)]

    pixels = [image.pixels for line_images in images.values() for image in line_images]
    outputs = iter(compute_line_logits(pixels, for_combs=bool(layout.combs)))
    scans = {
        line: [Scan(image, next(outputs)[:, : len(ALPHABET)]) for image in line_images]
        for line, line_images in images.items()
    }
    return ScannedLayout(layout, scans)
