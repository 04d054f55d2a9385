"""Validation and rasterisation of pen strokes."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from PIL import Image, ImageDraw
from pydantic import Field, TypeAdapter, ValidationError

from ..common.arrays import Array, Shape
from ..common.errors import LabError
from ..common.limits import limits

type Stroke = Sequence[Sequence[float]] | Array  # Points as x and y, with y down.
MAX_COORDINATE = 10_000  # Points may be off the canvas, but no screen is larger than this.

_Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
_STROKES = TypeAdapter(list[Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=1)]])


def parse_strokes(payload: object) -> list[list[tuple[float, float]]]:
    """Validate the strokes in a browser's `payload`. Raise LabError if invalid or too long."""
    try:
        strokes = _STROKES.validate_python(payload)
    except ValidationError:
        raise LabError("This drawing could not be read. Clear it, and draw again.") from None
    if sum(map(len, strokes)) > limits.pen_points:
        raise LabError(f"A drawing may have {limits.pen_points:,} points. Undo some, or clear it.")
    return strokes


def rasterise_strokes(strokes: Iterable[Stroke], pen_width: float, shape: Shape) -> Array:
    """Draw `strokes` with a round pen of `pen_width`, as an (H, W) array from 0 to 1."""
    image = Image.new("L", (2 * shape[1], 2 * shape[0]))  # Twice the size, for smooth edges.
    canvas = ImageDraw.Draw(image)
    for stroke in strokes:
        path = 2 * np.asarray(stroke, float)
        canvas.line(path.ravel().tolist(), fill=255, width=round(2 * pen_width))
        for x, y in path.tolist():
            canvas.ellipse((x - pen_width, y - pen_width, x + pen_width, y + pen_width), fill=255)
    return np.asarray(image.reduce(2), np.float32) / 255
