from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageSequence

from core.common.errors import LabError
from core.images.animation import FRAME_SIZE, encode_gif, estimate_gif_bytes
from tests.support.helpers import encode_image


def test_gif_loops_with_each_frames_duration_and_colours_on_exact_white():
    frames = [Image.new("RGB", FRAME_SIZE, "white") for _ in range(2)]
    for index, frame in enumerate(frames):
        frame.paste((79, 70, 229), (400 * index, 100, 400 * index + 300, 400))
        frame.paste((252, 252, 252), (0, 800, 900, 900))  # Pillow would map white to this.
    gif = Image.open(BytesIO(encode_gif([*map(encode_image, frames)], [120, 2000])))
    assert (gif.n_frames, gif.info["loop"]) == (2, 0)
    for decoded, frame, duration_ms in zip(
        ImageSequence.Iterator(gif), frames, (120, 2000), strict=True
    ):
        pixels = decoded.convert("RGB")
        assert (decoded.info["duration"], pixels.getpixel((0, 0))) == (duration_ms, (255, 255, 255))
        assert np.abs(np.asarray(pixels, np.int16) - np.asarray(frame)).max() <= 3


@pytest.mark.parametrize(
    ("frame", "duration_ms", "message"),
    [
        (encode_image(Image.new("RGB", (8, 8))), 100, r"got \(8, 8\)"),
        (b"GIF89a", 100, "not a valid PNG"),
        (b"", 0, "20 to 60000 ms, got 0"),
    ],
    ids=["size", "format", "duration"],
)
def test_invalid_frame_is_rejected(frame, duration_ms, message):
    with pytest.raises(LabError, match=message):
        encode_gif([frame], [duration_ms])


def test_frame_limit_can_be_changed(set_limits):
    set_limits(animation_frames=70)
    assert estimate_gif_bytes(70) > 70 * 1920 * 1080
    with pytest.raises(LabError, match="70 frames, got 71"):
        estimate_gif_bytes(71)
