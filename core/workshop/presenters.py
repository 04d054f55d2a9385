"""Presenter authorisation, stored in the data directory so that it survives a restart."""

import hashlib
import secrets
from pathlib import Path

from ..common.files import write_atomically
from ..common.limits import limits
from ..storage.store import Store


def get_or_create_key() -> str:
    """Return the configured presenter key, or else one that is generated once and stored."""
    if limits.presenter_key:
        return limits.presenter_key
    path = limits.data_dir / "presenter-key"
    if not path.exists():
        with write_atomically(path) as temporary_path:
            temporary_path.touch(0o600)
            temporary_path.write_text(secrets.token_urlsafe(16), "ascii")
    return path.read_text("utf-8").strip()


def authorise_presenter(token: str, key: str) -> None:
    """Grant the presenter role to `token`, if `key` matches the presenter key."""
    if limits.presenter_key and secrets.compare_digest(key.encode(), limits.presenter_key.encode()):
        with write_atomically(_get_marker_path(token)) as temporary_path:
            temporary_path.touch()


def is_authorised(token: str) -> bool:
    return _get_marker_path(token).exists()


def authorise_store(store: Store) -> None:
    """Record that `store` is a presenter's under the current key, for code that has no token."""
    if not is_store_authorised(store):
        authorise_presenter(f"store {store.directory.name}", limits.presenter_key)


def is_store_authorised(store: Store) -> bool:
    return is_authorised(f"store {store.directory.name}")


def _get_marker_path(token: str) -> Path:
    """Return the marker file of `token`. Its name hashes the key, so a new key revokes it."""
    name = hashlib.sha256(f"{token} {limits.presenter_key}".encode()).hexdigest()[:32]
    return limits.data_dir / "presenters" / name
