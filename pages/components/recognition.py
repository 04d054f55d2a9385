"""Handwriting from a canvas or a photo, and a model's recognition result for it."""

from collections.abc import Sequence
from typing import NamedTuple

from core.common.arrays import Array
from core.handwriting.page import Page, get_segmentation_style, segment_image, segment_pen_input
from core.handwriting.reader import CharacterPrediction, Reading, recognize_pages
from core.models.evaluation import predict_probabilities
from core.models.model import Model
from core.teaching.course.page_values import RecognitionValues
from core.visualization.diagram.frames import StepValues

from .network_view import get_diagram_for_model
from .pen import Ink


class HandwritingInput(NamedTuple):
    identity: object  # It changes whenever the writing does.
    pixels: Array  # A pen's ink from 0 to 1, or a photo.
    is_drawn: bool
    is_single_digit: bool = False
    is_finished: bool = True

    @classmethod
    def from_ink(cls, ink: Ink | None, *, is_single: bool) -> HandwritingInput | None:
        return cls(ink.stamp, ink.pixels, True, is_single, ink.is_lifted) if ink else None


class RecognitionResult(NamedTuple):
    model: Model
    page: Page
    reading: Reading
    selected_index: int  # The index of the prediction that the panels analyse.
    layer_values: StepValues | None  # Of that prediction, if it was the only one.

    @property
    def selected_prediction(self) -> CharacterPrediction:
        return self.reading.predictions[self.selected_index]

    @property
    def predicted_class(self) -> str:
        """The model's most probable class, even if the line network overrides the label."""
        return self.model.classes[self.selected_prediction.probabilities.argmax()]


def build_recognition_values(
    writing: HandwritingInput | None, result: RecognitionResult | None
) -> RecognitionValues | None:
    """Return the recognition values that lesson tasks check, once the last stroke has ended."""
    if not (writing and result and writing.is_finished):
        return None
    prediction = result.selected_prediction
    is_prepared = result.page.style != "unprepared"
    return RecognitionValues(str(prediction.label), float(prediction.confidence), is_prepared)


def recognise_drawing(
    writing: HandwritingInput | None,
    models: Sequence[Model],
    prepare: bool = True,
    digit_number: int = 0,
) -> list[RecognitionResult | None]:
    """Segment and recognise `writing` with each of `models`."""
    return recognise_pages(
        segment_input(writing, models, prepare), models, digit_number, is_drawn=True
    )


def segment_input(
    writing: HandwritingInput | None, models: Sequence[Model], prepare: bool
) -> list[Page | None]:
    """Segment `writing` into a page for each model. Models with equal settings share one."""
    if not writing:
        return [None] * len(models)
    pages: dict[object, Page] = {}
    targets = [(get_segmentation_style(model, prepare), model.card.preparation) for model in models]
    for target, model in zip(targets, models, strict=True):
        if target not in pages and writing.is_drawn:
            pages[target] = segment_pen_input(
                writing.pixels, target[0], model, single=writing.is_single_digit
            )
        elif target not in pages:
            pages[target] = segment_image(writing.pixels, target[0])
    return [pages[target] for target in targets]


def recognise_pages(
    pages: Sequence[Page | None], models: Sequence[Model], digit_number: int, *, is_drawn: bool
) -> list[RecognitionResult | None]:
    """Recognise each page with its model, and select the digit `digit_number` (from 1).

    If it is 0, select a drawing's last digit, which is being written, or a photo's first.
    """
    pairs = zip(pages, models, strict=True)
    return [page and _recognise_page(page, model, digit_number, is_drawn) for page, model in pairs]


def _recognise_page(
    page: Page, model: Model, digit_number: int, is_drawn: bool
) -> RecognitionResult | None:
    """Recognise `page` with `model`. Return None if it has no writing."""
    layer_values = None

    def predict_images(images: Array) -> Array:
        """Return class probabilities for `images`.

        A single image is traced, so that the network view reuses its forward pass.
        """
        nonlocal layer_values
        if len(images) > 1:
            return predict_probabilities(model, images)
        diagram = get_diagram_for_model(model)
        layer_values = diagram.trace_values(model.network, images[0])
        return diagram.compute_probabilities(layer_values)[None]

    (reading,) = recognize_pages([page], model, predict_images)
    if not (predictions := reading.predictions):
        return None
    known_indices = [
        n for n, prediction in enumerate(predictions) if prediction.label in model.classes
    ] or [0]
    selected_index = (
        min(digit_number, len(predictions)) - 1
        if digit_number
        else known_indices[-1 if is_drawn else 0]
    )
    return RecognitionResult(model, page, reading, selected_index, layer_values)
