"""Adversarial examples, found by following the gradient with respect to the input image."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.tasks import progress_step, report_progress
from ..nn.fast.input_gradients import InputGradientPass
from ..nn.fast.tuning import configure_numpy
from ..nn.network import Network

type MarginFunction = Callable[[Array], tuple[float, Callable[[], Array]]]

MAX_STEP_COUNT = 120
# The L2 norm of a step, with pixels from 0 to 1. The gradient is only locally valid, so steps are
# short, but long enough to survive rounding to integer pixel values.
MIN_STEP_NORM, MAX_STEP_NORM = 0.04, 0.25
REFERENCE_SIZE = 28 * 28  # Those are for an image of this many values, and grow for a larger one.
# The margin by which the target logit must exceed the next: enough to break a tie, or a wide one.
# A margin of 3.1 makes the target class 22 times as probable as any other.
MIN_MARGIN, CONFIDENT_MARGINS = 0.02, {"cross_entropy": 3.1, "quadratic": 0.7}
BISECTION_STEPS = 7
MAX_DISTINCT_CLASSES = 12  # More classes include near synonyms, such as tabby and tiger cat.


class AdversarialExample(NamedTuple):
    original: Array
    perturbed: Array  # Both are uint8, (H, W, C).

    @property
    def perturbation(self) -> Array:
        return self.perturbed.astype(int) - self.original

    def interpolate_image(self, fraction: float) -> Array:
        """Return the original image plus `fraction` of the perturbation."""
        return np.rint(self.original + fraction * self.perturbation).astype(np.uint8)


def select_default_target(probabilities: Array) -> int:
    """Return the runner-up class or, of many classes, the median one, which is clearly wrong."""
    ranked = np.argsort(-probabilities, kind="stable")
    return int(ranked[1 if len(ranked) <= MAX_DISTINCT_CLASSES else len(ranked) // 2])


def find_adversarial_example(
    network: Network, image: Array, target_class: int, margin: float = MIN_MARGIN
) -> AdversarialExample | None:
    """Find a minimal perturbation along the gradient that makes `target_class` the prediction.

    Return None if there is none within MAX_STEP_COUNT steps.
    """
    compute_margin = partial(_compute_margin, InputGradientPass(network), target_class)
    with progress_step(0, 2), configure_numpy():
        perturbed = _ascend_margin(compute_margin, image, margin)
    if perturbed is None:
        return None
    with progress_step(1, 2), configure_numpy():
        return _minimise_perturbation(compute_margin, AdversarialExample(image, perturbed), margin)


def _compute_margin(
    gradient_pass: InputGradientPass, target_class: int, pixels: Array
) -> tuple[float, Callable[[], Array]]:
    """Return the margin of `target_class` over the best other logit, and its gradient function."""
    logits, backward = gradient_pass.forward(pixels / 255)
    signs = np.zeros_like(logits)
    signs[np.where(np.arange(len(logits)) == target_class, -np.inf, logits).argmax()] = -1
    signs[target_class] = 1
    return float(signs @ logits), partial(backward, signs)


def _ascend_margin(compute_margin: MarginFunction, image: Array, margin: float) -> Array | None:
    """Follow the gradient from `image` until `margin` is exceeded, and return the uint8 pixels."""
    pixels, scale = image.astype(np.float32), max(image.size / REFERENCE_SIZE, 1) ** 0.25
    shortfalls: list[float] = []
    for _ in range(MAX_STEP_COUNT):
        current_margin, compute_gradient = compute_margin(np.rint(pixels))
        if current_margin > margin:
            return np.rint(pixels).astype(np.uint8)
        # A pixel cannot get darker than black, or brighter than white.
        gradient = compute_gradient().astype(float)
        gradient = np.where(np.where(gradient > 0, pixels < 255, pixels > 0), gradient, 0)
        gradient_norm = np.linalg.norm(gradient)
        if not 0 < gradient_norm < np.inf:
            break
        shortfalls.append(margin - current_margin)
        closed_fraction = 1 - min(shortfalls) / (shortfalls[0] or 1)
        report_progress(max(closed_fraction, len(shortfalls) / MAX_STEP_COUNT))
        step_norm = np.clip(
            shortfalls[-1] / gradient_norm, scale * MIN_STEP_NORM, scale * MAX_STEP_NORM
        )
        pixels = (pixels + 255 * step_norm * gradient / gradient_norm).clip(0, 255)
    return None


def _minimise_perturbation(
    compute_margin: MarginFunction, example: AdversarialExample, margin: float
) -> AdversarialExample:
    """Scale the perturbation down by bisection, since the last gradient step overshoots."""
    lower, upper = 0.0, 1.0
    for step_index in range(BISECTION_STEPS):
        report_progress(step_index / BISECTION_STEPS)
        fraction = (lower + upper) / 2
        if compute_margin(example.interpolate_image(fraction))[0] > margin:
            upper = fraction
        else:
            lower = fraction
    return AdversarialExample(example.original, example.interpolate_image(upper))
