"""Scoring how closely a component resembles a single digit."""

from ..data.dataset import to_network_input
from ..models.model import PRETRAINED, load_model
from ..nn.fast.fused_executor import FusedExecutor
from ..nn.fast.tuning import configure_numpy
from .connected_components import ConnectedComponent

CONFIDENCE_THRESHOLD = 0.9


def compute_digit_score(component: ConnectedComponent) -> float:
    """Return the default model's top probability for `component`, from 0 to 1.

    That model was also trained on non-digits, so it is used whichever model classifies the page.
    """
    model = load_model(PRETRAINED[0])
    with configure_numpy():
        logits = FusedExecutor(model.network).forward(
            to_network_input(component.digit_image[None, ..., None])
        )
    return float(model.loss.probabilities(logits).max())
