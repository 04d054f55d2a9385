"""Reading zip, tar and compressed files in memory. Nothing is written to disk."""

import bz2
import gzip
import lzma
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO, Any

from ...common.errors import LabError
from ...common.limits import MB, limits
from ...common.tasks import report_progress
from .entries import Entry, check_unpacked_size, normalise_path, validate_entries

DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
TAR_SUFFIXES = ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"
ZIP_SUFFIXES = ".zip", ".tm"  # The second is a Teachable Machine project.
MAX_NESTING_DEPTH = 3  # Kaggle's zips hold zips, which can hold a .csv.gz.
ZIP_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
OTHER_ZIP_METHODS = {6: "Implode", 9: "Deflate64", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
ENCRYPTED, UTF8_NAME, UNICODE_PATH_FIELD = 0x1, 0x800, 0x7075
LINK_MESSAGE = "It is a link, and what it leads to was not packed. Pack the real files instead."


def unpack_archives(entries: list[Entry]) -> list[Entry]:
    """Replace each archive in `entries` by its members.

    If there are several archives, each archive's name becomes a directory.
    """
    for _ in range(MAX_NESTING_DEPTH):
        archives = [entry for entry in entries if _is_archive(entry)]
        # Next to many images, an archive is either their source or unrelated.
        if not archives or sum(entry.is_image for entry in entries) > 2 * len(archives):
            break
        plain_files = [entry for entry in entries if not _is_archive(entry)]
        # A download often sits beside its own unpacked copy.
        copies, entries = {(entry.path.name, entry.size) for entry in plain_files}, plain_files
        for archive in archives:
            inner = _list_archive_entries(archive, use_subdirectory=len(archives) > 1)
            entries = validate_entries(
                [*entries, *(e for e in inner if (e.path.name, e.size) not in copies)]
            )
    return entries


def list_zip_entries(entry: Entry) -> list[Entry]:
    """List the members of the zip `entry`. Reject encryption and unsupported compression."""
    archive = zipfile.ZipFile(BytesIO(entry.read()))
    entries = []
    for info in archive.infolist():
        name = _decode_zip_name(info)
        if info.flag_bits & ENCRYPTED:
            raise LabError("This zip needs a password. Zip the directory again without one.")
        if info.compress_type not in ZIP_METHODS:
            method = OTHER_ZIP_METHODS.get(info.compress_type, f"method {info.compress_type}")
            raise LabError(
                f"This zip is compressed with {method}, which cannot be read. "
                "Zip the directory again with the usual method, Deflate."
            )
        path = _validate_member_path(name)
        if stat.S_ISLNK(info.external_attr >> 16):
            entries.append(Entry(path, problem=LINK_MESSAGE))
        elif not name.endswith(("/", "\\")):
            entries.append(Entry(path, info.file_size, partial(archive.open, info)))
    return validate_entries(entries)


def _is_archive(entry: Entry) -> bool:
    name = entry.path.name.lower()
    # The IDX reader unpacks its own files, because their header says at once how large they are.
    compressed = entry.suffix in DECOMPRESSORS and not name.endswith(("ubyte.gz", ".idx.gz"))
    return not entry.problem and (compressed or name.endswith(ZIP_SUFFIXES + TAR_SUFFIXES))


def _list_archive_entries(archive: Entry, use_subdirectory: bool) -> list[Entry]:
    """List the members of `archive`, under its name if `use_subdirectory` is set."""
    if archive.suffix in ZIP_SUFFIXES:
        inner = list_zip_entries(archive)
    elif archive.path.name.lower().endswith(TAR_SUFFIXES):
        inner = validate_entries(_read_tar_entries(archive))
    else:
        return [_decompress_entry(archive)]
    directory = archive.path.parent / (
        archive.path.stem.removesuffix(".tar") if use_subdirectory else ""
    )
    return [entry._replace(path=directory / entry.path) for entry in inner]


def _read_tar_entries(entry: Entry) -> Iterator[Entry]:
    """Yield a tar's members, read into memory because a compressed tar has no random access."""
    total = 0
    with entry.open() as file, tarfile.open(fileobj=file) as archive:
        for info in archive:
            report_progress()
            path = _validate_member_path(info.name)
            check_unpacked_size(total := total + max(info.size, tarfile.BLOCKSIZE))
            if info.isfile() and (member := archive.extractfile(info)):
                yield Entry(path, info.size, partial(BytesIO, member.read()))
            elif not info.isdir():
                yield Entry(path, problem=LINK_MESSAGE)
        # Only reading on to the end checks the compressed file's checksum.
        archive.fileobj.read(MB)


def _decompress_entry(entry: Entry) -> Entry:
    """Return an entry that decompresses `entry` when it is opened."""
    compressed = entry.read()

    def open_decompressed_file() -> IO[bytes]:
        return DECOMPRESSORS[entry.suffix](BytesIO(compressed))

    with open_decompressed_file() as file:
        size = file.seek(limits.data_unpacked_mb * MB + 1)  # It stops at the end of the data.
    return Entry(entry.path.with_suffix(""), size, open_decompressed_file)


def _decode_zip_name(info: zipfile.ZipInfo) -> str:
    """Decode a zip member's name, whichever platform wrote it."""
    if info.flag_bits & UTF8_NAME:
        return info.orig_filename
    # Windows tools write the name in a local code page, and add the real one in an extra field.
    extra = info.extra
    while len(extra) >= 4:
        kind, size = struct.unpack("<HH", extra[:4])
        if kind == UNICODE_PATH_FIELD and size > 5:
            return extra[9 : 4 + size].decode()  # After a version and a checksum.
        extra = extra[4 + size :]
    # macOS writes UTF-8 without saying so.
    decoded = info.orig_filename.encode("cp437").decode(errors="replace")
    return info.orig_filename if "\ufffd" in decoded else decoded


def _validate_member_path(name: str) -> PurePosixPath:
    """Normalise an archive member's `name`. Reject absolute paths and parent references."""
    if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
        raise LabError("This archive has a path that leaves its directory. Pack it again.")
    return normalise_path(name)
