"""A few predictions of an imported model, in which a wrong scaling or class order shows."""

from typing import NamedTuple

from ...common.arrays import Array
from ...data.mnist import load_mnist
from ...images.samples import load_sample_image
from ..evaluation import predict_probabilities
from ..model import Model

SAMPLE_PHOTOS = "Cat", "Coffee", "Astronaut", "Photographer"
SAMPLE_DIGIT_COUNT = 5


class SamplePrediction(NamedTuple):
    title: str  # What the image shows.
    image: Array  # The model's input: uint8, (H, W, C).
    label: str
    confidence: float


def predict_samples(model: Model) -> list[SamplePrediction]:
    """Return the predictions of `model` on sample images.

    The samples are MNIST digits for a handwriting or small greyscale input, and otherwise photos.
    """
    height, width, channels = model.card.input_shape
    if model.card.preparation == "digit" or (channels == 1 and max(height, width) <= 32):
        digits = load_mnist().validation[:SAMPLE_DIGIT_COUNT]
        titles, images = [f"Digit {x}" for x in digits.labels], model.prepare(digits.images)
    else:
        titles = list(SAMPLE_PHOTOS)
        images = model.prepare([load_sample_image(title) for title in titles])
    rows = zip(titles, images, predict_probabilities(model, images), strict=True)
    return [
        SamplePrediction(title, image, model.classes[scores.argmax()], float(scores.max()))
        for title, image, scores in rows
    ]
