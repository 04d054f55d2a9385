"""Recovery codes, with which a learner signs in from another browser or address.

A code is not a token. It adds its learner to a browser's sign-ins, so it can be revoked, and it
cannot carry the presenter's role, which belongs to a token.
"""

import re
import secrets
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from ..common import rate_limit
from ..common.documents import edit_document, read_document
from ..common.errors import LabError
from ..common.files import remove_path
from ..common.limits import limits
from ..storage import sign_ins
from ..storage.expiry import has_file_expired
from ..storage.store import Store
from . import learners, presenter_store, presenters
from .homework import assignments

DIRECTORY_NAME = "recovery"
URL_FRAGMENT = "#recover="  # A browser sends no fragment in a request, so no log has the code.
ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's base 32.
GROUP_COUNT, GROUP_LENGTH = 4, 4  # 80 bits.
MAX_INPUT_LENGTH = 2000  # Of a pasted link.
_LOOKALIKES = str.maketrans("OIL", "011")


class RecoveryRecord(BaseModel):
    code: str = ""


def get_or_create_code(store: Store) -> str:
    """Return the recovery code of the learner who owns `store`, as XXXX-XXXX-XXXX-XXXX."""
    with edit_document(RecoveryRecord, _get_record_path(store)) as record:
        record.code = record.code or "-".join(
            "".join(secrets.choice(ALPHABET) for _ in range(GROUP_LENGTH))
            for _ in range(GROUP_COUNT)
        )
    return record.code


def replace_code(store: Store) -> str:
    """Revoke the code of `store`, sign its learner out of every browser, and return a new code."""
    remove_path(_get_record_path(store))
    sign_ins.sign_out_everywhere(store.directory.name)
    return get_or_create_code(store)


def build_link(app_url: str, code: str) -> str:
    page = assignments.HOMEWORK_URL if assignments.list_assignments() else "room"
    return f"{app_url.rstrip('/')}/{page}{URL_FRAGMENT}{code}"


def find_store(token: str, text: str) -> Store:
    """Return the store that the code or link in `text` recovers, for the browser with `token`.

    No error message repeats `text`, which may be a secret with one wrong character.
    """
    if presenters.is_authorised(token):
        raise LabError(
            "This browser is the presenter's. Open a learner's recovery link in a private window."
        )
    rate_limit.check_rate_limit(token, "recovery attempts", limits.recoveries_per_minute)
    code = _normalise_code(text[:MAX_INPUT_LENGTH].rpartition(URL_FRAGMENT)[2])
    if len(code) != GROUP_COUNT * GROUP_LENGTH:
        raise LabError(
            f"A recovery code has {GROUP_COUNT * GROUP_LENGTH} letters and digits, got "
            f"{len(code)}. Type all of it, or paste the whole link."
        )
    for store in _list_stores():
        stored_code = _normalise_code(read_document(RecoveryRecord, _get_record_path(store)).code)
        if secrets.compare_digest(code, stored_code) and store.is_temporary:  # Not a presenter's.
            return store
    raise LabError(
        "This recovery code is mistyped, has expired or was replaced. Check it, or ask the "
        "presenter for a new link."
    )


def has_work(store: Store) -> bool:
    """Return whether the visitor has stored files, a custom nickname or drawings on the wall."""
    learner = learners.find_learner(store)
    has_room_data = learner and (learner.own_name or learner.writer is not None)
    return bool(has_room_data) or any(store.directory.glob("*"))


def recover_learner(token: str, text: str) -> None:
    """Sign the browser with `token` in as the learner whose code or link is in `text`."""
    store, previous_store = find_store(token, text), Store.from_token(token)
    if store == previous_store:
        return
    sign_ins.sign_in(token, store.directory.name)
    if not has_work(previous_store):  # It joined the room only by opening the link.
        learners.delete_learner(previous_store)


def sign_out(token: str, store: Store) -> None:
    """Sign the owner of `store` out of one browser, which returns to its previous visitor."""
    sign_ins.sign_out(sign_ins.hash_token(token), store.directory.name)


def isolate_presenter(token: str) -> None:
    """Ensure that no other browser or recovery code reaches the store of the presenter `token`.

    If the current visitor has homework or has signed in by a code, they remain a learner, and the
    presenter gets a new store.
    """
    store = Store.from_token(token)
    if store.is_temporary:  # Otherwise it is a presenter's already, or this server is not shared.
        is_shared = any(store.directory.name in ids for ids in sign_ins.list_records().values())
        if is_shared or store.is_progress_retained:
            sign_ins.sign_in(token, sign_ins.generate_visitor_id())
            store = Store.from_token(token)
        remove_path(_get_record_path(store))
        presenter_store.mark_as_presenter(store)
    presenters.authorise_store(store)


def delete_expired_records() -> None:
    """Delete the expired codes and sign-in records of visitors who have no data left."""

    def is_in_use(visitor_id: str) -> bool:
        store = Store.from_name(visitor_id)
        return store.directory.exists() or learners.find_learner(store) is not None

    visitor_ids_by_path = {_get_record_path(x): [x.directory.name] for x in _list_stores()} | {
        sign_ins.get_record_path(token_hash): [token_hash, *visitor_ids]
        for token_hash, visitor_ids in sign_ins.list_records().items()
    }
    for path, visitor_ids in visitor_ids_by_path.items():
        with suppress(OSError):
            if has_file_expired(path) and not any(map(is_in_use, visitor_ids)):
                remove_path(path)


def _normalise_code(text: str) -> str:
    return re.sub(r"[^0-9A-Z]", "", text.upper()).translate(_LOOKALIKES)


def _list_stores() -> list[Store]:
    """Return the stores that have a recovery code."""
    paths = (limits.data_dir / DIRECTORY_NAME).glob(f"{'?' * 32}.json")
    return [Store.from_name(path.stem) for path in paths]


def _get_record_path(store: Store) -> Path:
    return limits.data_dir / DIRECTORY_NAME / f"{store.directory.name}.json"
