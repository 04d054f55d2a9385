"""The room's learners, their nicknames and their current pages."""

import time
from typing import NamedTuple

from ..common import rate_limit
from ..common.errors import LabError
from ..common.limits import limits
from ..storage.store import Store
from . import nicknames, room_state
from .database import execute_write, query_rows, transaction

HEARTBEAT_SECONDS = 20
PRESENCE_TIMEOUT_SECONDS = 90  # A browser wakes a tab in the background only once a minute.
FLUSH_INTERVAL_SECONDS = 0.5  # Location updates are batched, since a room navigates at once.
MAX_SEED = 999_999  # Few enough to type, and enough that two in a room hardly ever share one.


class Learner(NamedTuple):
    """A row of the `learners` table. The field names are its column names."""

    number: int  # Never reused.
    id: str  # The name of their store's directory.
    given_name: str
    own_name: str
    is_name_hidden: bool
    are_drawings_hidden: bool
    writer: int | None  # How many others had sent a drawing before their first.
    notice: str
    page: str
    step: str
    followed: float  # The time of the last navigation command that they followed.
    at: float  # When they were last seen.

    @property
    def nickname(self) -> str:
        return self.given_name if self.is_name_hidden else self.own_name or self.given_name

    @property
    def store(self) -> Store:
        return Store.from_name(self.id)

    @property
    def is_present(self) -> bool:
        return time.time() - self.at < PRESENCE_TIMEOUT_SECONDS


_SELECT = f"SELECT {', '.join(Learner._fields)} FROM learners"
_pending_locations: dict[str, tuple[str, str, float, float]] = {}  # By learner id.
_flushed_at = 0.0


def get_learner_seed(store: Store) -> int:
    """Derive the learner's seed from the name of `store`, so it is stable across room resets."""
    return 1 + int(store.directory.name, 16) % MAX_SEED


def list_learners() -> tuple[Learner, ...]:
    """Return all learners, in order of arrival."""
    _flush_locations()
    return _query_learners()


def count_present_learners() -> int:
    return sum(learner.is_present for learner in _query_learners())


def find_learner(store: Store) -> Learner | None:
    return next(iter(query_rows(Learner, f"{_SELECT} WHERE id = ?", store.directory.name)), None)


def join_room(store: Store) -> Learner | None:
    """Return the learner for `store`, added if new, or None if the room is at capacity."""
    if (existing := find_learner(store)) or count_present_learners() >= limits.room_learners:
        return existing
    with transaction() as connection:
        command = room_state.get_navigation_command()
        connection.execute(
            "INSERT OR IGNORE INTO learners (id, given_name, followed, at) VALUES (?, ?, ?, ?)",
            [
                store.directory.name,
                nicknames.generate_nickname(_get_used_names()),
                command.at if command else 0,
                time.time(),
            ],
        )
    return find_learner(store)


def delete_learner(store: Store) -> None:
    """Delete the learner who owns `store`, with their drawings and challenge entries."""
    execute_write("DELETE FROM learners WHERE id = ?", store.directory.name)


def record_presence(learner: Learner, page: str, step: str, followed: float) -> None:
    """Buffer the location and heartbeat of `learner`. The overhead permits a call per rerun."""
    now, location = time.time(), (page, step, max(followed, learner.followed))
    has_changed = (
        location != (learner.page, learner.step, learner.followed)
        or learner.id in _pending_locations
    )
    if has_changed or now - learner.at > HEARTBEAT_SECONDS:
        _pending_locations[learner.id] = (*location, now)
    flush_locations_if_due()


def flush_locations_if_due() -> None:
    if time.time() - _flushed_at > FLUSH_INTERVAL_SECONDS:
        _flush_locations()


def notify_progress_change(store: Store, *, is_by_learner: bool = True) -> None:
    """Notify every server that this learner's progress file has changed, as after a vote.

    The row's timestamp always changes. Only the learner's own edit marks them as present.
    """
    query = "UPDATE learners SET at = max(at + 0.001, ?) WHERE id = ?"
    execute_write(query, time.time() if is_by_learner else 0, store.directory.name)


def set_nickname(learner: Learner, raw_name: str) -> None:
    """Validate and store a custom nickname, subject to the rate limit."""
    name = nicknames.sanitise_nickname(raw_name)
    with transaction() as connection:
        if (find_learner(learner.store) or learner).is_name_hidden:
            raise LabError("The presenter has hidden your nickname. Ask them if you want another.")
        if name.casefold() in _get_used_names(excluded=learner):
            raise LabError("Somebody here already has that nickname. Choose another.")
        rate_limit.check_rate_limit(learner.id, "new nicknames", limits.nicknames_per_minute)
        connection.execute("UPDATE learners SET own_name = ? WHERE id = ?", [name, learner.id])


def dismiss_notice(learner: Learner) -> None:
    execute_write("UPDATE learners SET notice = '' WHERE id = ?", learner.id)


def _query_learners() -> tuple[Learner, ...]:
    return query_rows(Learner, f"{_SELECT} ORDER BY number")


def _get_used_names(excluded: Learner | None = None) -> set[str]:
    """Return the case-folded names of all learners except `excluded`."""
    others = (x for x in _query_learners() if not excluded or x.id != excluded.id)
    return {name.casefold() for other in others for name in (other.given_name, other.own_name)}


def _flush_locations() -> None:
    global _flushed_at
    if not _pending_locations:
        return
    _flushed_at = time.time()
    with transaction() as connection:
        connection.executemany(
            "UPDATE learners SET page = ?, step = ?, followed = ?, at = ? WHERE id = ?",
            [
                (*_pending_locations.pop(learner_id), learner_id)
                for learner_id in list(_pending_locations)
            ],
        )
