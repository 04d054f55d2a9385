"""The line network's output at each time step, for visualisation."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..nn.ctc import BLANK
from .connected_components import ConnectedComponent
from .decoding import Transcript
from .line_detection.lines import Line
from .line_network import ALPHABET, STEP, compute_line_logits
from .line_recognition import VIEWS, Scan
from .line_recognition.line_images import extract_line_image

MAX_TIME_STEPS = 400  # A longer line is truncated.


class TimeStep(NamedTuple):
    label: str  # Empty for a blank.
    probability: float
    text: str  # The decoded text up to this step.


def trace_decoding(transcript: Transcript, index: int = 0) -> tuple[Array, list[TimeStep]]:
    """Return the uint8 line image and the time steps of the line that has character `index`."""
    line = [line for line in transcript.lines for _ in line.characters][index]
    scan = line.scan or _scan_component(line.geometry.components[0])
    spaces = (character.follows_space for character in line.characters)
    steps, text, previous = [], "", BLANK
    for probabilities in scan.probabilities[:MAX_TIME_STEPS]:
        best = int(probabilities.argmax())
        label = "" if best == BLANK else ALPHABET[best]
        if label and best != previous:
            text += " " * next(spaces, False) + label
        previous = best
        steps.append(TimeStep(label, round(float(probabilities[best]), 2), text))
    return (255 * scan.image.pixels[:, : STEP * MAX_TIME_STEPS]).astype(np.uint8), steps


def _scan_component(component: ConnectedComponent) -> Scan:
    """Run the line network on a single digit, which the transcript has no scan for."""
    line = Line([ConnectedComponent(1, 1, component.ink)])
    image = extract_line_image(np.pad(component.ink, 1), line, [], VIEWS[0])
    return Scan(image, *compute_line_logits([image.pixels]))
