"""The four stages of handwriting recognition, in order."""

from ..common.arrays import Array
from .background_removal import Drawing, remove_background
from .decoding import Transcript, decode_lines
from .line_detection import detect_lines
from .line_recognition import recognize_lines


def transcribe(source: Array | Drawing) -> Transcript:
    """Locate and label the characters in `source`, which is a uint8 image or a drawing."""
    foreground = remove_background(source)
    layout = detect_lines(foreground)
    scanned_layout = recognize_lines(layout)
    return decode_lines(scanned_layout)
