"""The Draw page's preprocessing panel, which is computed only while it is open."""

import math
from functools import partial

import numpy as np
import streamlit as st

from core.common.arrays import Array
from core.handwriting.page import render_on_white
from core.images.ink.digit import prepare_digit
from core.images.ink.ink_segmentation import find_ink
from core.images.memory import estimate_processing_bytes
from core.images.resize import shrink_array

from ...components.figures import render_gallery
from ...components.recognition import HandwritingInput, RecognitionResult
from ...session.tasks import run_task
from ...session.text import escape_markdown

MAX_DISPLAY_SIDE = 280


def render_preprocessing(writing: HandwritingInput, result: RecognitionResult) -> None:
    """Render each preprocessing step that produced the model's input."""
    pixels = writing.pixels
    if result.page.style in {"whole_image", "prepared"}:
        full_image = render_on_white(pixels) if writing.is_drawn else pixels
        is_cropped = result.model.card.last_phase.centre_crop
        height, width, _ = result.model.card.input_shape
        caption = f"{'Cropped and resized' if is_cropped else 'Resized'} to {height}×{width}"
        steps = {"The image": full_image, caption: result.selected_prediction.input}
    else:
        ink = pixels if writing.is_drawn else _segment_ink(writing)
        steps = {"Ink, told from paper": (255 * ink).astype(np.uint8)}
        if result.page.style == "unprepared":
            steps["Only shrunk, because Preprocess is off"] = result.selected_prediction.input
        else:
            cropped, fitted, centred = prepare_digit(
                result.selected_prediction.component.upright_ink
            )
            steps["Cropped"] = cropped
            steps["Fitted into 20×20, with an even stroke"] = fitted
            steps["Centred by its mass in 28×28"] = centred
    numbered = enumerate(steps.items(), start=1)
    render_gallery(
        [(_pad_to_square(step), f"{number}. {caption}") for number, (caption, step) in numbered],
        13.5,
        "From the image to the network's input",
    )


def render_disagreement_note(result: RecognitionResult) -> None:
    """Render a note if the class that the panel analyses differs from the displayed prediction."""
    if result.selected_prediction.label != result.predicted_class:
        st.caption(
            f"With the row reader's help, this is read as "
            f"“{escape_markdown(result.selected_prediction.label)}”. Below "
            f"is {escape_markdown(result.model.card.name)} alone, whose likeliest class is "
            f"“{escape_markdown(result.predicted_class)}”."
        )


def _segment_ink(photo: HandwritingInput) -> Array:
    """Separate the ink of `photo` from its background, in a queued task."""
    memory_bytes = estimate_processing_bytes(math.prod(photo.pixels.shape[:2]))
    find = partial(find_ink, photo.pixels)
    return run_task("ink", photo.identity, find, "Finding the ink", memory_bytes)


def _pad_to_square(image: Array) -> Array:
    """Downscale `image` and pad it to a square with grey, so that all previews are aligned."""
    pixels = np.atleast_3d(
        shrink_array(image.squeeze(2) if image.shape[2:] == (1,) else image, MAX_DISPLAY_SIDE)
    )
    padding = max(pixels.shape[:2]) - np.array(pixels.shape[:2])
    margins = [(extra // 2, extra - extra // 2) for extra in padding]
    return np.pad(pixels, [*margins, (0, 0)], constant_values=128)
