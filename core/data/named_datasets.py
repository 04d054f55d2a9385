"""Public datasets that are loaded by name. Each is downloaded and unpacked once, for all users."""

import tarfile
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from ..common.downloads import ProgressCallback, get_download_directory, lock_download
from ..common.errors import LabError
from ..common.files import remove_path
from ..common.remote_files import RemoteFile, fetch_files
from .dataset import CHECKSUMS_FILE_NAME, Dataset, Preprocessing
from .examples import Examples
from .mnist import read_idx_examples

UNPACKED_DIRECTORY_NAME = "unpacked"
CIFAR_RECORD = np.dtype([("label", np.uint8), ("planes", np.uint8, (3, 32, 32))])
CIFAR_ARCHIVE_NAME = "cifar-10-binary.tar.gz"


class NamedDataset(NamedTuple):
    title: str
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    validation_size: int
    base_url: str
    files: tuple[RemoteFile, ...]
    read_splits: Callable[[Path], tuple[Examples, Examples]]  # The training and the test split.
    # Of re-encoded copies, which have other pixels and keep the division into those two splits.
    copy_fingerprints: tuple[str, ...] = ()

    @property
    def download_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files)


def _read_idx_splits(directory: Path) -> tuple[Examples, Examples]:
    return read_idx_examples(directory, "train"), read_idx_examples(directory, "t10k")


def _read_cifar_splits(directory: Path) -> tuple[Examples, Examples]:
    """Read the batches of CIFAR-10's binary archive, with one copy of the images in memory."""
    with tarfile.open(directory / CIFAR_ARCHIVE_NAME) as archive:
        batches = {
            PurePosixPath(member.name).name: np.frombuffer(file.read(), CIFAR_RECORD)
            for member in archive
            if member.name.endswith(".bin") and (file := archive.extractfile(member))
        }

    def pop_examples(prefix: str) -> Examples:
        names = sorted(name for name in batches if name.startswith(prefix))
        labels = np.concatenate([batches[name]["label"] for name in names])
        images, start = np.empty((len(labels), 32, 32, 3), np.uint8), 0
        for records in map(batches.pop, names):
            images[start : start + len(records)] = records["planes"].transpose(0, 2, 3, 1)
            start += len(records)
        return Examples.from_arrays(images, labels)

    return pop_examples("data_batch"), pop_examples("test_batch")


# fmt: off
NAMED_DATASETS = {
    "fashion-mnist": NamedDataset(
        "Fashion-MNIST",
        (
            "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
            "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
        ),
        "resize_dark",
        10_000,
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        (
            RemoteFile("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d", 26421880),
            RemoteFile("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe", 29515),
            RemoteFile("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79", 4422102),
            RemoteFile("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310", 5148),
        ),
        _read_idx_splits,
    ),
    "cifar-10": NamedDataset(
        "CIFAR-10",
        ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
        "resize_light",
        5_000,
        "https://www.cs.toronto.edu/~kriz/",
        (RemoteFile(CIFAR_ARCHIVE_NAME, "c32a1d4ab5d03f1284b67883e8d87530", 170_000_000),),
        _read_cifar_splits,
        ("900df27665301b7f7c935a6d",),  # A widely used JPEG copy.
    ),
}
# fmt: on


def load_named_dataset(name: str, on_progress: ProgressCallback | None = None) -> Dataset:
    """Open the dataset `name`, a key of NAMED_DATASETS. Download and unpack it first if needed.

    `on_progress` is called only while downloading. Raise LabError if the download fails.
    """
    if data := find_downloaded_dataset(name):
        return data
    source = NAMED_DATASETS[name]
    with lock_download(name) as directory:
        if data := find_downloaded_dataset(name):
            return data
        fetch_files(source.title, source.base_url, source.files, directory, on_progress)
        unpacked_directory = get_named_dataset_directory(name)
        remove_path(unpacked_directory)  # It may be corrupt.
        description = source.title, source.classes, source.preprocessing, source.validation_size
        Dataset(*description, *source.read_splits(directory)).save(unpacked_directory)
    return find_downloaded_dataset(name) or Dataset.open(unpacked_directory)


def find_downloaded_dataset(name: str) -> Dataset | None:
    """Open the dataset `name` without downloading. Return None if it is missing or corrupt."""
    directory = get_named_dataset_directory(name)
    with suppress(OSError):
        return _open_cached_dataset(directory, (directory / CHECKSUMS_FILE_NAME).stat().st_mtime_ns)
    return None


def list_downloaded_datasets() -> dict[str, Dataset]:
    """Return the named datasets that open without a download, by name."""
    return {name: data for name in NAMED_DATASETS if (data := find_downloaded_dataset(name))}


def get_named_dataset_directory(name: str) -> Path:
    """Return the directory that `Dataset.open` reads, once the dataset is downloaded."""
    return get_download_directory() / name / UNPACKED_DIRECTORY_NAME


@lru_cache(maxsize=len(NAMED_DATASETS))
def _open_cached_dataset(directory: Path, modified_at_ns: int) -> Dataset | None:
    with suppress(LabError):
        return Dataset.open(directory)
    return None
