"""A user's files, from a directory or from uploads, each opened lazily."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ...common.errors import LabError
from ...common.limits import MB, limits

SYSTEM_FILE_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r"}
IDX_NAME = re.compile(r"ubyte|idx\d-int")
IMAGE_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp", ".tif", ".tiff"),
    *(".heic", ".heif", ".avif", ".pbm", ".pgm", ".ppm"),
}


class Entry(NamedTuple):
    path: PurePosixPath
    size: int = 0
    open: Callable[[], IO[bytes]] = BytesIO
    problem: str = ""  # Why the entry has no content, such as a broken or cyclic link.

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_image(self) -> bool:
        return self.suffix in IMAGE_SUFFIXES


def list_path_entries(path: Path) -> list[Entry]:
    """List the files under `path`, or the file `path` and its related IDX files."""
    if not path.exists():
        raise LabError(f"There is no file or directory {path}. Check the path.")
    if path.is_dir():
        return validate_entries(
            _walk_directory(path, PurePosixPath(), {path.resolve(), *path.resolve().parents})
        )
    return validate_entries(
        _create_file_entry(file, normalise_path(file.name))
        for file in {path, *_find_related_idx_files(path)}
    )


def list_upload_entries(uploads: dict[str, bytes]) -> list[Entry]:
    """List `uploads` as entries, after checking their total size."""
    if sum(map(len, uploads.values())) > limits.data_upload_mb * MB:
        raise LabError(f"The limit for an upload is {limits.data_upload_mb} MB. Use less data.")
    return validate_entries(
        Entry(PurePosixPath(normalise_path(name).name), len(content), partial(BytesIO, content))
        for name, content in uploads.items()
    )


def validate_entries(entries: Iterable[Entry]) -> list[Entry]:
    """Drop system files, check the count and size limits, and sort `entries` by path."""
    max_count = 2 * limits.data_examples  # macOS adds an AppleDouble file for each file.
    listed = list(islice(entries, max_count + 1))
    data_entries = [entry for entry in listed if not any(map(_is_system_file, entry.path.parts))]
    if len(listed) > max_count or len(data_entries) > limits.data_examples:
        raise LabError(f"The limit is {limits.data_examples:,} files, and this has more.")
    check_unpacked_size(sum(entry.size for entry in data_entries))
    return sorted(data_entries, key=lambda entry: entry.path.parts)


def check_unpacked_size(size: int) -> None:
    """Raise `LabError` if `size`, in bytes, exceeds `limits.data_unpacked_mb`."""
    if size > limits.data_unpacked_mb * MB:
        raise LabError(
            f"This data unpacks to {size / MB:,.0f} MB or more, and the limit is "
            f"{limits.data_unpacked_mb:,} MB. Use fewer or smaller images."
        )


def normalise_path(name: str) -> PurePosixPath:
    """Normalise `name` to NFC with forward slashes.

    macOS writes "é" as two code points, and Windows uses backslashes.
    """
    readable = name.encode(errors="replace").decode()
    return PurePosixPath(unicodedata.normalize("NFC", readable).replace("\\", "/"))


def _walk_directory(
    directory: Path, relative_path: PurePosixPath, visited: set[Path]
) -> Iterator[Entry]:
    """Yield the entries under `directory`, following links but visiting no directory twice."""
    for child in sorted(directory.iterdir(), key=lambda child: (child.is_symlink(), child.name)):
        path = relative_path / normalise_path(child.name)
        if child.is_file():
            yield _create_file_entry(child, path)
        elif not child.is_dir():
            yield Entry(path, problem="It is a link to something that is not there.")
        elif child.resolve() in visited:
            yield Entry(path, problem="It leads to a directory that is already being read.")
        elif not _is_system_file(child.name):
            visited.add(child.resolve())
            yield from _walk_directory(child, path, visited)


def _find_related_idx_files(path: Path) -> list[Path]:
    """Return the files in the same IDX set as `path`, since images and labels are separate."""

    def get_name_prefix(file: Path) -> list[str]:
        # "emnist-digits-train-images-idx3-ubyte" belongs to "emnist-digits".
        return file.name.replace(".idx", "-idx").split("-")[:-4]

    if not IDX_NAME.search(path.name):
        return []
    mapping = path.with_name("-".join([*get_name_prefix(path), "mapping.txt"]))
    siblings = (file for file in path.parent.iterdir() if IDX_NAME.search(file.name))
    others = [file for file in siblings if get_name_prefix(file) == get_name_prefix(path)]
    return [file for file in [*others, mapping] if file.is_file()]


def _create_file_entry(file: Path, path: PurePosixPath) -> Entry:
    return Entry(path, file.stat().st_size, lambda: file.open("rb"))


def _is_system_file(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FILE_NAMES
