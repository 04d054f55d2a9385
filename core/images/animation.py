"""Encoding slide-sized frames as a GIF, which presentation programs play."""

from collections.abc import Sequence
from io import BytesIO

from PIL import Image

from ..common.errors import LabError
from ..common.limits import limits

FRAME_SIZE = 1920, 1080
MIN_DURATION_MS, MAX_DURATION_MS = 20, 60_000  # Players slow down a shorter frame.
PALETTE_SAMPLE_COUNT, PALETTE_SAMPLE_SIZE = 4, (480, 270)
WHITE = 255, 255, 255


def estimate_gif_bytes(frame_count: int) -> int:
    """Estimate the peak memory of `encode_gif`. Raise LabError if `frame_count` is too high."""
    if frame_count > limits.animation_frames:
        raise LabError(
            f"An animation may have {limits.animation_frames} frames, got {frame_count}. "
            "Raise DIGIT_LAB_ANIMATION_FRAMES to allow more."
        )
    # Pillow keeps one byte for each pixel of each frame, and decoding needs a few RGBA copies.
    return (frame_count + 16) * FRAME_SIZE[0] * FRAME_SIZE[1]


def encode_gif(frames: Sequence[bytes], durations_ms: Sequence[int]) -> bytes:
    """Encode PNG `frames` of FRAME_SIZE as a looping GIF.

    All frames share one palette, without dithering, so that nothing flickers.
    """
    for duration_ms in durations_ms:
        if not MIN_DURATION_MS <= duration_ms <= MAX_DURATION_MS:
            raise LabError(
                f"A frame must last {MIN_DURATION_MS} to {MAX_DURATION_MS} ms, got {duration_ms}."
            )
    palette = _compute_palette(frames)
    images = (_quantise_frame(_decode_frame(frame), palette) for frame in frames)
    output = BytesIO()
    next(images).save(
        output, "GIF", append_images=images, duration=list(durations_ms), loop=0, optimize=False
    )
    return output.getvalue()


def _decode_frame(frame: bytes) -> Image.Image:
    """Decode the PNG `frame` to RGB, after checking the size in its header."""
    try:
        image = Image.open(BytesIO(frame), formats=["PNG"])
        if image.size != FRAME_SIZE:
            raise LabError(f"A frame must have {FRAME_SIZE} pixels, got {image.size}.")
        return image.convert("RGB")
    except OSError, SyntaxError, Image.DecompressionBombError:
        raise LabError("A frame is not a valid PNG image. Save the figure again.") from None


def _compute_palette(frames: Sequence[bytes]) -> Image.Image:
    """Return a palette image with the main colours of a few evenly spaced `frames`."""
    width, height = PALETTE_SAMPLE_SIZE
    samples = Image.new("RGB", (width, height * PALETTE_SAMPLE_COUNT))
    for index in range(PALETTE_SAMPLE_COUNT):
        frame = _decode_frame(frames[index * (len(frames) - 1) // (PALETTE_SAMPLE_COUNT - 1)])
        samples.paste(frame.resize((width, height), Image.Resampling.NEAREST), (0, index * height))
    return samples.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1)


def _quantise_frame(frame: Image.Image, palette: Image.Image) -> Image.Image:
    """Map `frame` to `palette`. White stays exact, to match the slide around the animation."""
    white = Image.new("RGB", (1, 1), WHITE).quantize(palette=palette, dither=Image.Dither.NONE)
    colours, offset = palette.getpalette() or [], 3 * white.tobytes()[0]
    colours[offset : offset + 3] = WHITE
    quantised = frame.quantize(palette=palette, dither=Image.Dither.NONE)
    quantised.putpalette(colours)
    return quantised
