"""Grants that let every visitor read one of a presenter's datasets, without a copy.

A grant is a file named DATASET_ID.PURPOSE, which holds the path of the dataset's directory
relative to the data directory. A dataset is shared while it has at least one grant.
"""

from contextlib import suppress
from pathlib import Path

from ..common.files import remove_path, write_atomically
from ..common.limits import limits

GRANT_DIRECTORY_NAME = "shared-datasets"


def grant_access(dataset_directory: Path, purpose: str) -> None:
    """Share the dataset in `dataset_directory` until `revoke_access(purpose)`."""
    path = limits.data_dir / GRANT_DIRECTORY_NAME / f"{dataset_directory.name}.{purpose}"
    with write_atomically(path) as temporary_path:
        relative_path = dataset_directory.relative_to(limits.data_dir)
        temporary_path.write_text(relative_path.as_posix(), "utf-8")


def revoke_access(purpose: str) -> None:
    for path in _list_grants():
        if path.suffix == f".{purpose}":
            remove_path(path)


def list_shared_directories() -> dict[str, Path]:
    """Return the directory of each shared dataset, by dataset id."""
    directories = {}
    for path in _list_grants():
        with suppress(FileNotFoundError):  # Another server has just revoked it.
            directories[path.stem] = limits.data_dir / path.read_text("utf-8")
    return directories


def _list_grants() -> list[Path]:
    return sorted((limits.data_dir / GRANT_DIRECTORY_NAME).glob("[0-9]*"))
