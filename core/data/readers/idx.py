"""IDX, the format that MNIST comes in: a short header of sizes, and then the values."""

import gzip
import math
import re
import struct
import zlib
from io import BytesIO

import numpy as np

from ...common.arrays import Array
from ...common.errors import LabError
from ...common.limits import MB, limits
from .entries import Entry

GZIP = b"\x1f\x8b"
DTYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}  # By their type code.
MAGIC = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]")  # The type code and the axis count.


def is_idx_file(entry: Entry) -> bool:
    named = "ubyte" in entry.path.name.lower() or ".idx" in entry.path.suffixes
    return named or bool(MAGIC.match(entry.read(4)))


def read_idx(content: bytes) -> Array:
    """Parse the `content` of an IDX file, which may be gzipped, into an array."""
    file = gzip.GzipFile(fileobj=BytesIO(content)) if content.startswith(GZIP) else BytesIO(content)
    try:
        if not MAGIC.match(magic := file.read(4)):
            raise LabError("This is not an IDX file. Use files like MNIST's.")
        dtype, axis_count = np.dtype(DTYPES[magic[2]]), magic[3]
        shape = struct.unpack(f">{axis_count}I", file.read(4 * axis_count))
        size = math.prod(shape) * dtype.itemsize
        if size > limits.data_unpacked_mb * MB:
            raise LabError(
                f"This IDX file unpacks to {size / MB:,.0f} MB, and the limit is "
                f"{limits.data_unpacked_mb:,} MB. Use fewer images."
            )
        values = np.frombuffer(file.read(size), np.uint8)
        if values.size < size or not size:
            raise EOFError
        file.read(1)  # Only reading on to the end checks gzip's checksum.
    except struct.error, OSError, EOFError, zlib.error:
        raise LabError("This IDX file is empty, cut short or damaged. Copy it again.") from None
    return values.view(dtype).reshape(shape)
