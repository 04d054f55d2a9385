"""Map a browser's token to its visitors. Without a record, the only one is the token's hash."""

import hashlib
import secrets
from pathlib import Path

from pydantic import BaseModel

from ..common.documents import edit_document, read_document
from ..common.limits import limits

DIRECTORY_NAME = "sign-ins"


class SignInRecord(BaseModel):
    visitor_ids: list[str] = []  # A stack: the last is current, and signing out pops it.


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()[:32]


def list_visitor_ids(token: str) -> list[str]:
    """Return the ids of the visitors that are signed in with `token`. The last is current."""
    return _read_visitor_ids(hash_token(token))


def generate_visitor_id() -> str:
    return secrets.token_hex(16)


def sign_in(token: str, visitor_id: str) -> None:
    """Make `visitor_id` the current visitor of `token`, above those already signed in."""
    token_hash = hash_token(token)
    with edit_document(SignInRecord, get_record_path(token_hash)) as record:
        others = [x for x in record.visitor_ids or [token_hash] if x != visitor_id]
        record.visitor_ids = [*others, visitor_id]


def sign_out(token_hash: str, visitor_id: str) -> None:
    """Remove `visitor_id` from one browser. If no visitor remains, a new one replaces it."""
    with edit_document(SignInRecord, get_record_path(token_hash)) as record:
        others = [x for x in record.visitor_ids or [token_hash] if x != visitor_id]
        record.visitor_ids = others or [generate_visitor_id()]


def sign_out_everywhere(visitor_id: str) -> None:
    """Remove `visitor_id` from every browser, including the one whose token hashes to it."""
    for token_hash in {visitor_id, *list_records()}:
        if visitor_id in _read_visitor_ids(token_hash):
            sign_out(token_hash, visitor_id)


def list_records() -> dict[str, list[str]]:
    """Return the visitor ids of each browser that has a record, by the hash of its token."""
    paths = (limits.data_dir / DIRECTORY_NAME).glob(f"{'?' * 32}.json")
    return {path.stem: _read_visitor_ids(path.stem) for path in paths}


def get_record_path(token_hash: str) -> Path:
    return limits.data_dir / DIRECTORY_NAME / f"{token_hash}.json"


def _read_visitor_ids(token_hash: str) -> list[str]:
    return read_document(SignInRecord, get_record_path(token_hash)).visitor_ids or [token_hash]
