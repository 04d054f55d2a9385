"""Loading a user's dataset, in whichever of the supported forms it comes."""

import csv
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath, PurePosixPath

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import LabError
from . import mnist
from .assembly import assemble_dataset
from .dataset import Dataset, check_image_size
from .pixels import to_uint8_images
from .preprocessors import DEFAULT_SIDE, PreprocessingOptions, load_images, select_preprocessor
from .readers import array_files
from .readers.ambiguity import LoadOptions
from .readers.archives import unpack_archives
from .readers.array_files import NamedArray
from .readers.arrays import describe_arrays
from .readers.class_names import read_class_names
from .readers.entries import Entry, list_path_entries, list_upload_entries
from .readers.idx import is_idx_file
from .readers.image_files import describe_image_files
from .readers.labelling import infer_labelling
from .readers.manifest import Manifest
from .readers.orientation import orient_arrays
from .readers.pixels import BYTE_SCALE
from .readers.raw import Batch, RawDataset
from .readers.text import is_table_candidate
from .readers.unsupported_formats import reject_unsupported_formats
from .readers.validation import validate_labelling

type DataSource = str | Path | dict[str, bytes]  # A path, or uploaded files by name.
CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, NotImplementedError, csv.Error, UnicodeError),
)
CORRUPTION_MESSAGE = "This file is cut short or damaged. Save or copy it again."


def load_data(
    source: DataSource,
    *,
    size: int | None = None,
    default_size: int = DEFAULT_SIDE,
    colour: bool | None = None,
    handwriting: bool = False,
    labels: str | None = None,
    test: str | None = None,
    transpose: bool | None = None,
    skip_unused: bool = False,
) -> Dataset:
    """Load a dataset. An option that is None is inferred from the files.

    Without `size`, small images of one size keep it, and any others get `default_size`.
    With `handwriting`, each image's ink is cropped and centred as MNIST's was. Data that has
    several interpretations raises `DatasetAmbiguityError`, which the last four options resolve.
    """
    check_image_size(size)
    options = LoadOptions(labels, test, transpose, skip_unused)
    preprocessing = PreprocessingOptions(size, colour, handwriting, default_size)
    with translate_read_errors():
        raw = _read_labelled_images(describe_files(source, labels), options, preprocessing)
    path = PurePath(min(source)) if isinstance(source, dict) else Path(source).resolve()
    name = path.name.partition(".")[0] or "data"
    # Models record their dataset's name, so only the bundled MNIST may use that name.
    name = f"my {name}" if mnist.is_mnist_name(name) else name
    return assemble_dataset(name, raw, "digit" if handwriting else None)


def load_arrays(
    images: ArrayLike,
    labels: ArrayLike,
    *,
    size: int | None = None,
    default_size: int = DEFAULT_SIDE,
    colour: bool | None = None,
    handwriting: bool = False,
) -> Dataset:
    """Load `images` and `labels` as `load_data` loads the same two arrays in an .npz file.

    Images that `Model.predict` accepts are neither rescaled nor transposed, to match it.
    """
    scale, options = None, LoadOptions()
    with suppress(LabError):
        images, scale, options = to_uint8_images(images), BYTE_SCALE, LoadOptions(transpose=False)
    try:
        pixels, names = np.asarray(images), np.asarray(labels)
    except ValueError:
        raise LabError("images must all have one shape, and so must labels.") from None
    arrays = NamedArray(PurePosixPath("images"), pixels), NamedArray(PurePosixPath("labels"), names)
    preprocessing = PreprocessingOptions(size, colour, handwriting, default_size)
    raw = _read_labelled_images(describe_arrays(arrays, scale), options, preprocessing)
    return assemble_dataset("my data", raw, "digit" if handwriting else None)


@contextmanager
def translate_read_errors() -> Iterator[None]:
    """Convert the errors of decompressors and of the file system to `LabError`."""
    try:
        yield
    except CORRUPTION_ERRORS:
        raise LabError(CORRUPTION_MESSAGE) from None
    except OSError as error:  # Without an errno, it comes from gzip or bz2 and not from the disk.
        message = f"Cannot read this data: {error.strerror}."
        raise LabError(message if error.errno else CORRUPTION_MESSAGE) from None


def describe_files(source: DataSource, label_key: str | None) -> Manifest:
    """Build the manifest of the images in `source`. `label_key` selects a table's label column."""
    all_entries = unpack_archives(
        list_upload_entries(source) if isinstance(source, dict) else list_path_entries(Path(source))
    )
    entries = [entry for entry in all_entries if not entry.problem]
    class_names = {entry: names for entry in entries if (names := read_class_names(entry))}
    # A few images next to arrays are previews. Many are the dataset, even with sidecar files.
    image_count = sum(entry.is_image for entry in entries)
    has_images = image_count > len(entries) / 2 or image_count >= max(len(entries) / 3, 4)
    manifest = None if has_images else _describe_array_files(entries, label_key)
    manifest = manifest or describe_image_files(entries)
    for entry in filter(class_names.__contains__, manifest.other_files):
        manifest.class_names[str(entry.path)] = class_names[entry]
    manifest.skipped += [(str(entry.path), entry.problem) for entry in all_entries if entry.problem]
    return manifest


def _describe_array_files(entries: list[Entry], label_key: str | None) -> Manifest | None:
    """Build a manifest from the first array format that is present in `entries`.

    Other formats are not read, since downloads often contain the same data in several formats.
    """
    if used := list(filter(is_idx_file, entries)):
        arrays = list(array_files.read_idx_files(used))
    elif used := [entry for entry in entries if entry.suffix in {".npz", ".npy"}]:
        arrays = array_files.read_numpy_files(used)
    elif used := list(filter(array_files.is_cifar_file, entries)):
        arrays = list(array_files.read_cifar_files(used))
    elif used := [e for e in entries if is_table_candidate(e) and not read_class_names(e)]:
        from .readers.tables import read_tables  # pandas is slow to import.

        arrays = read_tables(used, label_key)
        if all(array.error for array in arrays):
            reject_unsupported_formats(entries)  # The text was only a README.
            raise LabError(arrays[0].error)
    else:
        reject_unsupported_formats(entries)
        return None
    if not any(array.columns or (array.values.ndim == 1 and array.values.size) for array in arrays):
        row_counts = {len(array.values) for array in arrays if array.values.ndim}
        parsed = {array.path for array in arrays if not array.error}
        for entry in (e for e in entries if e.path not in parsed and not read_class_names(e)):
            if labels := array_files.read_label_file(entry, row_counts):
                arrays = [*(array for array in arrays if array.path != entry.path), labels]
                used.append(entry)
    manifest, used_set = describe_arrays(arrays), set(used)
    manifest.other_files = [entry for entry in entries if entry not in used_set]
    return manifest


def _read_labelled_images(
    manifest: Manifest, options: LoadOptions, preprocessing: PreprocessingOptions
) -> RawDataset:
    labelling = infer_labelling(manifest, options)
    labels = orient_arrays(
        manifest, validate_labelling(manifest, labelling, options), options.transpose
    )
    indices = np.flatnonzero([label is not None for label in labels])
    preprocessor = select_preprocessor(manifest, indices, preprocessing)
    splits, batches = np.array(labelling.splits)[indices], []
    for split in "train", "validation", "test":
        for rows, images, keys in load_images(manifest, indices[splits == split], preprocessor):
            batches.append(Batch(split, images, [labels[row] or "" for row in rows], keys))
    unused = [
        (str(entry.path), "It has no images or labels that are used.")
        for entry in manifest.other_files
    ]
    return RawDataset(batches, unused + manifest.skipped, manifest.notes)
