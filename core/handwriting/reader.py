"""Classifying segmented pages: each component is preprocessed and run through the model."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.errors import LabError
from ..images.resize import resize_image
from ..models.evaluation import predict_probabilities
from ..models.model import Model
from .connected_components import ConnectedComponent
from .ensemble import combine_predictions
from .page import Page, SegmentationStyle, get_segmentation_style, load_working_image, segment_image


class CharacterPrediction(NamedTuple):
    label: str
    confidence: float
    is_confident: bool
    probabilities: Array  # The model's own, for each of its classes.
    component: ConnectedComponent
    input: Array  # The network's input: uint8, (H, W, C).


class Reading(NamedTuple):
    """The recognised text of one page, and the prediction for each character."""

    rows: list[str]
    predictions: list[CharacterPrediction]  # In reading order.
    unread: tuple[ConnectedComponent, ...] = ()  # Unrecognised regions, which are in no row.

    def __repr__(self) -> str:
        return f"Reading(rows={self.rows}, sure of {sum(self.sure)} of {len(self.predictions)})"

    @property
    def labels(self) -> list[str]:
        return [prediction.label for prediction in self.predictions]

    @property
    def confidences(self) -> list[float]:
        return [prediction.confidence for prediction in self.predictions]

    @property
    def sure(self) -> list[bool]:
        return [prediction.is_confident for prediction in self.predictions]


def recognize_image(image: Array, model: Model) -> Reading:
    """Segment `image`, and classify its characters with `model`."""
    return recognize_pages([segment_image(image, get_segmentation_style(model))], model)[0]


def recognize_pages(
    pages: Sequence[Page], model: Model, predict: Callable[[Array], Array] | None = None
) -> list[Reading]:
    """Classify the components of all `pages` in one batch, for speed, and return their results.

    `predict` replaces the forward pass from (N, H, W, C) images to (N, classes) probabilities.
    """
    predict = predict or partial(predict_probabilities, model)
    inputs = np.array(
        [
            _prepare_input(character.component, page.style, model)
            for page in pages
            for character in page.transcript.characters
        ]
    )
    results = zip(inputs, predict(inputs) if len(inputs) else inputs, strict=True)
    return [_build_reading(page, model, results) for page in pages]


def recognize_files(paths: Sequence[str], model: Model) -> list[Reading | LabError]:
    """Recognise each image file in `paths`, and return its result or its error.

    An invalid file does not abort the batch.
    """
    results: list[Page | LabError] = []
    style = get_segmentation_style(model)
    for path in paths:
        try:
            results.append(segment_image(load_working_image(path, style), style))
        except LabError as error:
            results.append(error)
        except Exception as error:
            logging.getLogger(__name__).exception("Reading %s failed.", path)
            results.append(LabError(f"Digit Lab failed on this image, with {error!r}."))
    readings = iter(recognize_pages([r for r in results if isinstance(r, Page)], model))
    return [next(readings) if isinstance(r, Page) else r for r in results]


def _build_reading(page: Page, model: Model, results: Iterator[tuple[Array, Array]]) -> Reading:
    """Build the reading of `page`, taking one (input, probabilities) of `results` per character."""
    rows, predictions, regions = [], [], page.transcript.unrecognized_regions
    for line in page.transcript.lines:
        text = ""
        for character, (image, probabilities) in zip(line.characters, results, strict=False):
            label, confidence, is_confident = combine_predictions(
                character, page.style, model, probabilities
            )
            is_confident &= not (regions or character.is_clipped or character.has_ambiguous_gap)
            predictions.append(
                CharacterPrediction(
                    label, confidence, is_confident, probabilities, character.component, image
                )
            )
            text += " " * character.follows_space + label
        rows.append(text)
    return Reading(rows, predictions, regions)


def _prepare_input(component: ConnectedComponent, style: SegmentationStyle, model: Model) -> Array:
    """Convert `component` to a uint8 image of the input shape of `model`, according to `style`."""
    if style == "unprepared":
        return resize_image((255 * component.ink).astype(np.uint8), model.card.input_shape)
    if style == "whole_image":
        return np.asarray(model.prepare([component.ink])[0])
    if style == "prepared":
        return component.ink
    return resize_image(component.digit_image, model.card.input_shape)
