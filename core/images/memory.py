"""Estimates of the peak memory of reading a photo, for the task queue's budget."""

from ..common.errors import LabError
from .image_files import open_image
from .resize import compute_shrunk_size

DECODING_BYTES_PER_PIXEL = 12  # Pillow holds four, and rotating or compositing makes two copies.
PROCESSING_BYTES_PER_PIXEL = 48  # Finding ink and filtering work on several float32 copies.


def estimate_photo_bytes(content: bytes, longest_side: int | None = None) -> int:
    """Estimate the peak memory of `read_image(content, longest_side)` from the file header.

    The estimate is 0 for a file that `read_image` will reject.
    """
    try:
        with open_image(content, longest_side) as image:
            width, height = compute_shrunk_size(image, longest_side) if longest_side else image.size
            return DECODING_BYTES_PER_PIXEL * (image.width * image.height + width * height // 2)
    except LabError:
        return 0


def estimate_processing_bytes(pixel_count: int) -> int:
    """Estimate the peak memory to segment or filter a decoded image of `pixel_count` pixels."""
    return PROCESSING_BYTES_PER_PIXEL * pixel_count
