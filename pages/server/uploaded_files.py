"""The files of an upload, which are read from its body only when they are needed."""

import io
import tempfile
import threading
import weakref
from typing import IO, NamedTuple


class UploadBody:
    """A request's body, in memory or in an unnamed file that is deleted with this object."""

    def __init__(self, is_in_memory: bool) -> None:
        self.stream: IO[bytes] = io.BytesIO() if is_in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.stream.close)


class UploadedFile(NamedTuple):
    name: str
    size: int
    body: UploadBody
    offset: int

    def read(self) -> bytes:
        with self.body.lock:
            self.body.stream.seek(self.offset)
            return self.body.stream.read(self.size)
