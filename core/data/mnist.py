"""MNIST, shipped with the project: 50,000 digits to train, 10,000 to validate, 10,000 to test."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from ..common.errors import LabError
from ..common.files import remove_path
from ..common.limits import limits
from .dataset import CHECKSUMS_FILE_NAME, Dataset
from .examples import Examples
from .readers.idx import read_idx

ASSETS = Path(__file__).parents[1] / "assets"
NAME = "MNIST"
DIGITS = tuple("0123456789")
SHAPE = (28, 28, 1)


@cache
def load_mnist() -> Dataset:
    """Load MNIST's 70,000 handwritten digits, as `train`, `validation` and `test`.

    >>> load_mnist().test.images.shape
    (10000, 28, 28, 1)
    """
    # Unpacked once into the cache directory, from where every process maps the same copy.
    directory = limits.cache_dir / "mnist"
    if (directory / CHECKSUMS_FILE_NAME).exists():
        with suppress(LabError):
            return Dataset.open(directory)
    remove_path(directory)  # Rebuild a cache that is corrupt or has no checksums.
    pool, test = (read_idx_examples(ASSETS / "mnist", split) for split in ("train", "t10k"))
    data = Dataset(NAME, DIGITS, "digit", 10_000, pool, test)
    with suppress(LabError):  # If the cache is not writable, use the in-memory dataset.
        data.save(directory)
        return Dataset.open(directory)
    return data


def is_mnist_name(data_name: str) -> bool:
    """Return whether `data_name` denotes MNIST or a mix with it. False for user datasets."""
    return data_name.startswith(NAME)


def read_idx_examples(directory: Path, split_name: str) -> Examples:
    """Read the IDX files of `split_name` ("train" or "t10k") in `directory`."""
    images, labels = (
        read_idx((directory / f"{split_name}-{kind}-ubyte.gz").read_bytes())
        for kind in ("images-idx3", "labels-idx1")
    )
    return Examples.from_arrays(images[..., None], labels)
