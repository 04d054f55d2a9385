from itertools import groupby, product

import numpy as np
import pytest

from core.common.limits import MB
from core.handwriting.decoding.best_path import decode_scans
from core.handwriting.line_network import (
    HEIGHT,
    RECEPTIVE_FIELD,
    STEP,
    TRIMMED_STEPS,
    WEIGHTS_PATH,
    LineImage,
    compute_line_logits,
    load_line_network,
)
from core.handwriting.line_recognition import Scan
from core.nn import trace
from core.nn.ctc import CTC, LabelSequences

LABELS = np.array([[1, 2, 2, 0], [1, 1, 0, 0], [2, 0, 0, 0]])  # 112, 21, 2 and the empty text.


def collapse_path(path):
    """Merge repeated labels in a CTC `path` and remove the blanks."""
    return [label for label, _ in groupby(path) if label]


def test_ctc_loss_sums_all_alignments():
    z = np.random.default_rng(0).normal(size=(6, 3, 4))
    class_probabilities, totals = CTC().probabilities(z), np.zeros(4)
    for path in product(range(3), repeat=6):
        matches_text = [
            collapse_path(path) == [label for label in text if label] for text in LABELS.T
        ]
        totals += matches_text * class_probabilities[range(6), path].prod(axis=0)
    assert CTC().value(z, LabelSequences(LABELS)) == pytest.approx(-np.log(totals))


@pytest.mark.parametrize("anchored", [False, True])
def test_ctc_gradient_matches_finite_differences(anchored):
    z = np.random.default_rng(1).normal(size=(8, 3, 4))
    allowed = np.abs(np.arange(8)[:, None, None] - np.array([[1], [4], [6]])) <= 1
    texts, expected = LabelSequences(LABELS, allowed if anchored else None), np.zeros_like(z)
    for index in np.ndindex(z.shape):
        perturbation = np.zeros_like(z)
        perturbation[index] = 1e-6
        expected[index] = (
            CTC().value(z + perturbation, texts) - CTC().value(z - perturbation, texts)
        ).sum() / 2e-6
    assert CTC().gradient(z, texts) == pytest.approx(expected, abs=1e-7)


def test_ctc_avoids_underflow_and_returns_infinite_loss_for_infeasible_text():
    long_text = LabelSequences(np.tile([[1], [2]], (150, 1)))
    assert np.isfinite(CTC().value(np.zeros((900, 16, 1)), long_text))
    infeasible = np.zeros((2, 3, 1)), LabelSequences(np.array([[1], [1]]))
    assert CTC().value(*infeasible) == np.inf
    assert not CTC().gradient(*infeasible).any()


def test_decoded_probabilities_match_single_character_ctc_loss():
    z = np.random.default_rng(2).normal(size=(5, 3)) + np.array([3, 0, 0])
    z[2, 1] = 6
    z[1, 0] += 2
    decoded = decode_scans([Scan(LineImage(np.zeros((HEIGHT, 20)), 0, 1), z)])
    losses = CTC().value(z[..., None].repeat(3, axis=2), LabelSequences(np.array([[0, 1, 2]])))
    assert (decoded.classes.tolist(), decoded.centres.tolist()) == ([1], [2.5 * STEP])
    assert decoded.probabilities[0] == pytest.approx(np.exp(-losses))


def test_tiled_inference_matches_reference_network():
    rng, margin = np.random.default_rng(3), RECEPTIVE_FIELD // STEP
    line_images = [rng.random((HEIGHT, width), np.float32) for width in (700, 12, 260)]
    for line_image, logits in zip(line_images, compute_line_logits(line_images), strict=True):
        padded = np.pad(line_image, ((0, 0), (STEP * margin, STEP * margin)))
        reference = trace(load_line_network(), padded[..., None, None]).values[-1][0, :, :, 0]
        assert logits == pytest.approx(reference[margin - TRIMMED_STEPS :][: len(logits)], abs=2e-3)


def test_line_network_file_is_under_two_megabytes():
    assert WEIGHTS_PATH.stat().st_size < 2 * MB
