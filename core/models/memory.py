"""The peak memory of analysing a model, for the task queue's budget and for thread counts."""

import math

from ..common.limits import MB, limits
from ..nn.fast.inference.executors import estimate_inference_bytes
from ..nn.fast.input_gradients import estimate_gradient_bytes
from ..nn.fast.memory import SCRATCH_BUDGET, estimate_buffer_bytes
from ..nn.network import Network
from .explain import OCCLUSION_CHUNK_SIZE
from .interpretability import attribution
from .model import Model

MAX_SCORING_THREAD_COUNT = 4
# Occlusion holds a few hundred copies of the image in float64, or a chunk of them.
OCCLUSION_BYTES_PER_INPUT_VALUE, MAX_OCCLUSION_BYTES = 256 * 80, 16 * OCCLUSION_CHUNK_SIZE
ROBUSTNESS_BYTES_PER_INPUT_VALUE = 256 * 5  # It warps as many, into float32.
EXPLANATION_COPY_COUNT = 2  # Of the weights: random ones, or those of a feature's layers.
# Of a file: as read, parsed, decoded, converted, in the network, and twice while it is saved.
OPENING_COPY_COUNT = 8
OPENING_BASE_BYTES = 64 * MB  # The ONNX library, and predicting a few images.


def count_scoring_threads(network: Network) -> int:
    """Return the thread count for one analysis: 1 if `network` needs large scratch buffers."""
    if estimate_inference_bytes(network) > 2 * SCRATCH_BUDGET:
        return 1
    return min(limits.workers, MAX_SCORING_THREAD_COUNT)


def estimate_opening_bytes(file_bytes: int) -> int:
    """Estimate the peak memory to load and store a model or ONNX file of size `file_bytes`."""
    return OPENING_BASE_BYTES + OPENING_COPY_COUNT * file_bytes


def estimate_analysis_bytes(model: Model) -> int:
    """Estimate the peak memory of evaluation, robustness, occlusion or adversarial analysis."""
    network, input_size = model.network, math.prod(model.card.input_shape)
    return (
        estimate_inference_bytes(network, count_scoring_threads(network))
        + max(estimate_buffer_bytes(network.plans, 1), estimate_gradient_bytes(network))
        + min(OCCLUSION_BYTES_PER_INPUT_VALUE * input_size, MAX_OCCLUSION_BYTES)
        + ROBUSTNESS_BYTES_PER_INPUT_VALUE * input_size
    )


def estimate_explanation_bytes(model: Model) -> int:
    """Estimate the peak memory of attribution maps, top patches or a feature visualisation."""
    network = model.network
    inference_bytes = estimate_inference_bytes(network) + MAX_OCCLUSION_BYTES
    gradient_bytes = estimate_gradient_bytes(network, attribution.DTYPE)
    return max(inference_bytes, gradient_bytes) + EXPLANATION_COPY_COUNT * network.weights.nbytes
