"""Segmentation of an image or pen input into the inputs that a model will classify.

Only a model of digits needs the four stages. Any other model classifies a single component.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array
from ..common.files import Source
from ..data.mnist import DIGITS
from ..data.pixels import to_uint8_images
from ..data.readers.image_files import MAX_DECODED_SIDE
from ..images.image_files import read_image
from ..images.ink.ink_segmentation import find_ink
from ..images.resize import shrink_array
from ..models.model import Model
from .background_removal import Drawing
from .connected_components import ConnectedComponent
from .decoding import Transcript
from .decoding.characters import DecodedLine
from .pipeline import transcribe

WORKING_SIDE = 1600
WHOLE_IMAGE_SIDE = 640  # Enough for a model whose input is the whole image, after a centre crop.

# Separate digits; all the ink as one object; the ink, neither cropped nor centred; the whole image;
# an image that already is the network's input.
type SegmentationStyle = Literal["digits", "single_object", "unprepared", "whole_image", "prepared"]


class Page(NamedTuple):
    """A segmented image, which any model with the same `style` can classify."""

    style: SegmentationStyle
    transcript: Transcript

    @classmethod
    def from_component(cls, style: SegmentationStyle, component: ConnectedComponent) -> Page:
        """Create a page whose only character is `component`."""
        return cls(style, Transcript([DecodedLine.from_component(component)]))


def get_segmentation_style(model: Model, prepare: bool = True) -> SegmentationStyle:
    """Return the segmentation style that suits the preprocessing and classes of `model`."""
    if model.card.preparation != "digit":
        return "whole_image"
    if not prepare:
        return "unprepared"
    # A model that has learned a few signs beside the digits still reads lines.
    classes, digits = set(model.card.classes), set(DIGITS)
    return "digits" if classes <= digits or digits <= classes else "single_object"


def segment_image(image: Array, style: SegmentationStyle) -> Page:
    """Segment the uint8 `image` in `style`."""
    if style == "digits":
        return Page(style, transcribe(image))
    if style == "whole_image":
        thumbnail = shrink_array(image, WHOLE_IMAGE_SIDE)
        return Page.from_component(style, ConnectedComponent(0, 0, thumbnail))
    return _create_single_component_page(find_ink(image), style)


def segment_pen_input(ink: Array, style: SegmentationStyle, model: Model, *, single: bool) -> Page:
    """Segment pen `ink` from 0 to 1 in `style`. With `single`, all its strokes form one digit."""
    if style == "digits":
        return Page(style, transcribe(Drawing(ink, single)))
    if style == "whole_image" and ink.any():
        image = render_on_white(ink)
        is_light_on_dark = model.card.preparation == "resize_dark"
        return segment_image(255 - image if is_light_on_dark else image, style)
    return _create_single_component_page(ink, style)


def load_working_image(source: Source | ArrayLike, style: SegmentationStyle = "digits") -> Array:
    """Load a file or an array as uint8 (H, W) or (H, W, 3), at most WORKING_SIDE on a side.

    For the `style` "whole_image", a file is decoded as a dataset's is, to get the same pixels.
    """
    if isinstance(source, Source):
        return read_image(source, MAX_DECODED_SIDE if style == "whole_image" else WORKING_SIDE)
    (pixels,) = to_uint8_images([source])
    return shrink_array(pixels[..., 0] if pixels.shape[2] == 1 else pixels, WORKING_SIDE)


def render_on_white(ink: Array) -> Array:
    """Convert `ink` from 0 to 1 to a dark-on-white uint8 image."""
    return 255 - (255 * ink).round().astype(np.uint8)


def _create_single_component_page(ink: Array, style: SegmentationStyle) -> Page:
    """Return a page with all of `ink` as one component, or an empty page if `ink` is blank."""
    if not ink.any():
        return Page(style, Transcript([]))
    if style == "unprepared":
        return Page.from_component(style, ConnectedComponent(0, 0, ink))
    return Page.from_component(style, ConnectedComponent.from_ink(ink))
