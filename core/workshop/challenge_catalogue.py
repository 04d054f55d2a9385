"""All challenges: the built-in ones, and a file in the data directory for each custom one.

The files are not part of the room's database, so they neither expire nor are cleared with it.
"""

import logging
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from ..common.errors import LabError
from ..common.files import get_file_version, remove_path, write_atomically
from ..common.limits import limits
from ..storage import shared_datasets
from ..storage.store import Store
from ..teaching.challenges import CHALLENGES, Challenge

DIRECTORY_NAME = "challenges"
_SCHEMA = TypeAdapter(Challenge)

log = logging.getLogger(__name__)


def list_challenges() -> dict[str, Challenge]:
    """Return the custom challenges in order of title and then the built-in ones, by name."""
    paths = (limits.data_dir / DIRECTORY_NAME).glob("*.json")
    custom = filter(None, (_load_challenge_cached(x, get_file_version(x)) for x in paths))
    return {x.name: x for x in sorted(custom, key=lambda x: x.title.casefold())} | CHALLENGES


def find_challenge(name: str | None) -> Challenge | None:
    return (CHALLENGES.get(name) or list_challenges().get(name)) if name else None


def add_challenge(challenge: Challenge, owner: Store) -> None:
    """Store `challenge`, and share its dataset if that is in the store `owner`."""
    challenges = list_challenges().values()
    if sum(x.is_custom for x in challenges) >= limits.custom_challenges:
        raise LabError(f"The limit is {limits.custom_challenges} challenges. Delete one first.")
    if challenge.title.casefold() in {x.title.casefold() for x in challenges}:
        raise LabError(f"A challenge already has the title “{challenge.title}”. Choose another.")
    try:
        if dataset_id := challenge.dataset.stored_id:
            directory = owner.datasets.get_dataset_directory(dataset_id)
            shared_datasets.grant_access(directory, challenge.name)
        with write_atomically(_get_path(challenge)) as temporary_path:
            temporary_path.write_bytes(_SCHEMA.dump_json(challenge))
    except LabError:
        shared_datasets.revoke_access(challenge.name)
        raise


def delete_challenge(challenge: Challenge) -> None:
    """Delete the custom `challenge`, and revoke its grant on its dataset."""
    if not challenge.is_custom:
        raise LabError(f"“{challenge.title}” is built in, and cannot be deleted.")
    shared_datasets.revoke_access(challenge.name)
    remove_path(_get_path(challenge))


def _get_path(challenge: Challenge) -> Path:
    return limits.data_dir / DIRECTORY_NAME / f"{challenge.name}.json"


@lru_cache(maxsize=256)
def _load_challenge_cached(path: Path, version: tuple[int, int]) -> Challenge | None:
    try:
        return _SCHEMA.validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        log.warning("The challenge %s cannot be read, and is skipped: %s", path, error)
        return None
