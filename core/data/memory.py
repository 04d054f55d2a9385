"""An estimate of the peak memory of loading a dataset, for the task queue's budget."""

import mimetypes
import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import PurePath

from ..common.limits import MB, limits
from .dataset import MAX_SIDE

COPY_COUNT = 3  # As read, as preprocessed, and as split.
BASE_BYTES = 32 * MB  # One decoded photo, or one chunk of a table.
ARRAY_IMAGE_SIDE = 28  # Typical of images in arrays and tables, which a larger size enlarges.
# Formats that do not state their unpacked size. Images of handwriting compress by about half this.
COMPRESSED_SUFFIXES = {".gz", ".tgz", ".bz2", ".xz", ".zip", ".npz"}
COMPRESSION_RATIO = 10
ZIP_ENTRY_SIGNATURE = b"PK\x01\x02"
MAX_LISTED_ENTRY_COUNT = 20_000  # Listing more would itself be heavy work.


def estimate_loading_bytes(files: Mapping[str, bytes], image_side: int | None = None) -> int:
    """Estimate the peak memory of `load_data(files)` in bytes, without unpacking any file.

    The estimate excludes `files` itself. `image_side` is the size that images may be resized to,
    if an option or a model sets one.
    """
    side = max(image_side or 0, MAX_SIDE)
    unpacked_bytes = sum(_estimate_upload_bytes(*file, side) for file in files.items())
    return BASE_BYTES + COPY_COUNT * min(unpacked_bytes, limits.data_unpacked_mb * MB)


def _estimate_upload_bytes(name: str, content: bytes, side: int) -> int:
    if not content.startswith(b"PK"):
        return _estimate_file_bytes(name, len(content), side)
    if (entry_count := content.count(ZIP_ENTRY_SIGNATURE)) > MAX_LISTED_ENTRY_COUNT:
        return len(content) + entry_count * 3 * side**2
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            entries = archive.infolist()
            return sum(_estimate_file_bytes(x.filename, x.file_size, side) for x in entries)
    except zipfile.BadZipFile, ValueError, NotImplementedError:  # Loading reports the damage.
        return len(content)


def _estimate_file_bytes(name: str, byte_count: int, side: int) -> int:
    if PurePath(name).suffix.lower() in COMPRESSED_SUFFIXES:
        byte_count *= COMPRESSION_RATIO
    if side > MAX_SIDE and not (mimetypes.guess_file_type(name)[0] or "").startswith("image/"):
        byte_count *= 3 * side**2 // ARRAY_IMAGE_SIDE**2
    return max(byte_count, 3 * side**2)
