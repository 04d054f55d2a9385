"""Connectionist temporal classification: a loss for recognising a line without segmenting it.

The network predicts a class at each of T time steps, and class 0 is the blank. A path decodes to
a label sequence by merging repeats and dropping blanks: 0 7 7 0 7 decodes to 7 7.
The loss is −ln of the total probability of all the paths that decode to the target.
"""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from .losses import CrossEntropy

BLANK = 0
MIN_PROBABILITY = np.finfo(float).tiny


class LabelSequences(NamedTuple):
    """The target label sequence of each of N lines."""

    labels: Array  # (L, N). A text shorter than L is padded with blanks.
    allowed: Array | None = None  # (T, L, N): where each label may be read, if that is known.


class CTC:
    """CTC loss on (T, classes, N) logits z. Here 3 of 4 equally likely paths match the target:

    >>> np.exp(-CTC().value(np.zeros((2, 2, 1)), LabelSequences(np.array([[1]]))))
    array([0.75])
    """

    def value(self, z: Array, targets: LabelSequences) -> Array:
        """Return the loss of each of the N lines."""
        states, emissions, ends = self._build_lattice(z, targets)
        alpha, scales = _run_forward_algorithm(states, emissions, _get_start_mask(states))
        final_probability = (alpha[-1] * emissions[-1] * ends).sum(axis=0)
        with np.errstate(divide="ignore"):  # A target that cannot fit has probability 0.
            return -np.log(scales[:-1]).sum(axis=0) - np.log(final_probability)

    def gradient(self, z: Array, targets: LabelSequences) -> Array:
        """Return the cross-entropy gradient, with each step's class posteriors as the target."""
        states, emissions, ends = self._build_lattice(z, targets)
        alpha, _ = _run_forward_algorithm(states, emissions, _get_start_mask(states))
        beta, _ = _run_forward_algorithm(states[::-1], emissions[::-1, ::-1], ends[::-1])
        occupancy = alpha * emissions * beta[::-1, ::-1]
        occupancy /= occupancy.sum(axis=1, keepdims=True).clip(min=MIN_PROBABILITY)
        posteriors = np.einsum("tsn,snc->tcn", occupancy, np.eye(z.shape[1])[states], optimize=True)
        # The posteriors sum to 1, or to 0 if the target cannot fit, which gives no gradient.
        return (self.probabilities(z) * posteriors.sum(axis=1, keepdims=True) - posteriors).astype(
            z.dtype
        )

    def probabilities(self, z: Array) -> Array:
        """Return the softmax of `z` over its class axis."""
        return CrossEntropy().probabilities(z.astype(float).swapaxes(0, 1)).swapaxes(0, 1)

    def _build_lattice(self, z: Array, targets: LabelSequences) -> tuple[Array, Array, Array]:
        """Build the state sequence blank, first label, blank, second label, …, blank.

        Return the states' classes (S, N), emission probabilities (T, S, N), and final-state mask.
        """
        states = np.full((2 * len(targets.labels) + 1, z.shape[-1]), BLANK)
        states[1::2] = targets.labels
        emissions = np.take_along_axis(self.probabilities(z), states[None], axis=1)
        if targets.allowed is not None:
            emissions[:, 1::2] *= targets.allowed
        offset_from_end = np.arange(len(states))[:, None] - 2 * np.count_nonzero(
            targets.labels, axis=0
        )
        return (
            states,
            emissions * (offset_from_end <= 0),
            (offset_from_end == 0) | (offset_from_end == -1),
        )


def _get_start_mask(states: Array) -> Array:
    """Return the mask of the states in which a path may start: the first two."""
    return np.indices(states.shape)[0, ...] < 2


def _run_forward_algorithm(states: Array, emissions: Array, starts: Array) -> tuple[Array, Array]:
    """Return the probability of reaching each state at each time step, and each step's scale.

    Each step is divided by its scale, or a long line's probabilities would underflow to zero.
    """
    may_skip_blank = states[2:] != states[:-2]
    alpha, scales = np.empty(emissions.shape), np.empty(emissions[:, 0].shape)
    incoming = starts.astype(float)
    for t in range(len(emissions)):
        alpha[t], current = incoming, incoming * emissions[t]
        scales[t] = current.sum(axis=0).clip(min=MIN_PROBABILITY)
        current /= scales[t]
        incoming = current.copy()
        incoming[1:] += current[:-1]
        incoming[2:] += current[:-2] * may_skip_blank
    return alpha, scales
