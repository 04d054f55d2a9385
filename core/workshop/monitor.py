"""An in-memory summary of the room, which hundreds of open tabs can check for changes."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from ..common.errors import LabError
from . import database, is_room_enabled, learners, polls, room_state
from .room_state import NavigationCommand, RevealLevel

VOTE_SAMPLE_SECONDS = 3
_LEADERBOARD_QUERY = (
    "challenge, validation, parameters, own_name, is_name_hidden"
    " FROM entries JOIN learners ON learner = number WHERE parameters IS NOT NULL"
)


class RoomSnapshot(NamedTuple):
    """Each field is compared with an earlier snapshot's, to tell whether that part has changed."""

    version: object = None  # Any write, by any server.
    command: NavigationCommand | None = None
    challenge_statuses: object = None  # Which challenges exist, and which have ended.
    current_challenge: object = None
    selected_poll: object = None  # The key and reveal level of the poll on the Room page.
    broadcast_poll: object = None  # Those of the poll on every page.
    leaderboards: object = None  # Their results, and the nicknames beside them.
    drawing_count: object = None
    learners: Mapping[str, object] = {}  # By id: what the presenter has done to each.


class RoomMonitor:
    def __init__(self) -> None:
        self.snapshot = RoomSnapshot()
        # Of the broadcast poll, while learners can see its histogram. It is sampled, so that a
        # burst of votes wakes their tabs only a few times.
        self.shown_vote_count = 0
        self._votes_sampled_at = 0.0

    def refresh_snapshot(self) -> None:
        """Update `snapshot` if the room has changed. On a read error, it is not modified."""
        if not is_room_enabled():
            return
        with suppress(LabError):
            learners.flush_locations_if_due()
            if time.monotonic() - self._votes_sampled_at > VOTE_SAMPLE_SECONDS:
                self._votes_sampled_at = time.monotonic()
                self.shown_vote_count = _count_shown_votes()
            if (version := _get_database_version()) != self.snapshot.version:
                rows = _select_rows("id, number, notice, is_name_hidden FROM learners")
                self.snapshot = RoomSnapshot(
                    version,
                    command=room_state.get_navigation_command(),
                    challenge_statuses=_select_rows("* FROM agenda WHERE name LIKE 'ended %'"),
                    current_challenge=_select_rows("value FROM agenda WHERE name = 'challenge'"),
                    selected_poll=_get_poll_status(room_state.get_selected_poll_key()),
                    broadcast_poll=_get_poll_status(room_state.get_broadcast_poll_key()),
                    leaderboards=hash(_select_rows(_LEADERBOARD_QUERY)),
                    drawing_count=_select_rows("count(*) FROM drawings"),
                    learners={str(row[0]): row for row in rows},
                )


def _get_poll_status(poll_key: str) -> tuple[str, RevealLevel]:
    return poll_key, room_state.get_reveal_level(poll_key)


def _count_shown_votes() -> int:
    poll = polls.get_broadcast_poll()
    return polls.tally_votes(poll).vote_count if poll and poll.reveal_level else 0


def _get_database_version() -> object:
    """Return a version token, which is cached until the next database write."""
    return database.query_rows(lambda _: object(), "SELECT 'version'")


def _select_rows(clause: str) -> tuple[tuple[object, ...], ...]:
    return database.query_rows(lambda *row: row, f"SELECT {clause}")
