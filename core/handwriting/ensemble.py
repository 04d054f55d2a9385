"""Combining the line network's and the model's predictions for a character."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..data.mnist import DIGITS
from ..models.model import PRETRAINED, Model, load_model
from .connected_components import ConnectedComponent
from .decoding.characters import Character
from .line_network import ALPHABET, OTHER
from .page import SegmentationStyle

# Checked on the validation writers with `benchmarks.handwriting`.
DIGIT_THRESHOLD = 0.95  # At 0.9, a quarter more letters are accepted as digits.
SIGN_THRESHOLD = 0.9
# Label smoothing keeps most other models below that, however clear the digit.
OTHER_MODELS_THRESHOLD = 0.7
DIGIT_CLASSES = [ALPHABET.index(digit) for digit in DIGITS]
PROBABILITY_FLOOR = 0.01  # Added to the model's output, so that no product is zero.


class CombinedPrediction(NamedTuple):
    label: str
    confidence: float
    is_confident: bool


def combine_predictions(
    character: Character, style: SegmentationStyle, model: Model, probabilities: Array
) -> CombinedPrediction:
    """Combine the line network's result in `character` with the model's `probabilities`.

    A non-default `model` overrides the line network for digits and for symbols among its classes.
    """
    is_default = model.network is load_model(PRETRAINED[0]).network
    label, confidence = model.classes[probabilities.argmax()], float(probabilities.max())
    is_confident = confidence > (DIGIT_THRESHOLD if is_default else OTHER_MODELS_THRESHOLD)
    if character.probabilities is None:
        is_dot = style == "digits" and label in DIGITS and _is_filled_disc(character.component)
        return CombinedPrediction(label, confidence, is_confident and not is_dot)
    if character.label in DIGITS and is_default:
        return _multiply_probabilities(character.probabilities[DIGIT_CLASSES], probabilities)
    # An enlarged point can resemble any class, so the line network decides points and commas.
    is_learned_sign = label not in DIGITS and character.label not in ".," and is_confident
    if is_learned_sign:
        return CombinedPrediction(label, confidence, is_confident)
    if character.label in DIGITS:
        is_digit = character.probabilities[DIGIT_CLASSES].sum() > OTHER_MODELS_THRESHOLD
        return CombinedPrediction(label, confidence, bool(is_confident and is_digit))
    is_confident = character.confidence > SIGN_THRESHOLD and character.label != OTHER
    return CombinedPrediction(character.label, character.confidence, is_confident)


def _multiply_probabilities(
    line_probabilities: Array, model_probabilities: Array
) -> CombinedPrediction:
    """Return the digit with the highest product of the two networks' probabilities."""
    product = line_probabilities * (model_probabilities + PROBABILITY_FLOOR) + 1e-12
    confidence = float(product.max() / product.sum() * line_probabilities.sum())
    return CombinedPrediction(DIGITS[product.argmax()], confidence, confidence > DIGIT_THRESHOLD)


def _is_filled_disc(component: ConnectedComponent) -> bool:
    """Return whether `component` is a filled disc, which most models classify as 0 or 8."""
    is_round = min(component.height, component.width) > 0.6 * component.size
    return is_round and bool(np.mean(component.ink > 0.5) > 0.68)
