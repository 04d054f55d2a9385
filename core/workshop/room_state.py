"""The room's navigation command, poll and challenge. Only `presenter.Presenter` sets them."""

import json
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from ..teaching.challenges import CHALLENGES, Challenge
from ..teaching.course import Step, get_catalogue
from .challenge_catalogue import find_challenge
from .database import query_rows
from .homework import assignments


class NavigationCommand(NamedTuple):
    """The presenter's latest "Bring everyone here"."""

    address: str  # Relative to the app, such as "shapes?pad=1".
    at: float

    @property
    def page(self) -> str:
        return urlsplit(self.address).path or "home"

    @property
    def query_params(self) -> dict[str, list[str]]:
        return parse_qs(urlsplit(self.address).query)

    @property
    def step(self) -> Step | None:
        return get_catalogue().find_step(self.query_params.get("lesson", [""])[0])

    def matches_location(self, page: str, step_id: str) -> bool:
        """Return whether `page` and `step_id` match the target, or any step of its lesson."""
        if self.query_params.get("show") == ["Challenge"]:  # A challenge is attempted on Train.
            return page in {self.page, "train"}
        current_step = get_catalogue().steps.get(step_id)
        return (
            bool(current_step and current_step.lesson == self.step.lesson)
            if self.step
            else page == self.page
        )


class RevealLevel(IntEnum):
    """How much of a poll's result is visible."""

    NOTHING = 0
    VOTES = 1
    ANSWER = 2


def get_navigation_command() -> NavigationCommand | None:
    return next(
        iter(query_rows(NavigationCommand, "SELECT value, at FROM agenda WHERE name = 'call'")),
        None,
    )


def get_selected_poll_key() -> str:
    """Return the key of the poll on the Room page, or "" if there is none."""
    return _read_room_state("poll")


def get_broadcast_poll_key() -> str:
    """Return the key of the poll on every page, or "" if there is none."""
    return _read_room_state("broadcast poll")


def get_reveal_level(poll_key: str) -> RevealLevel:
    return RevealLevel(int(_read_room_state(f"poll {poll_key}") or 0))


def get_final_counts(step: Step) -> dict[str, int] | None:
    """Return the vote counts by answer when the answer to `step` was revealed, or None before."""
    counts = _read_room_state(f"final counts {step.key}")
    is_revealed = get_reveal_level(step.key) is RevealLevel.ANSWER
    return json.loads(counts) if counts and is_revealed else None


def get_current_challenge() -> Challenge:
    return find_challenge(_read_room_state("challenge")) or next(iter(CHALLENGES.values()))


def has_challenge_ended(challenge: Challenge) -> bool:
    """Return whether `challenge` has ended. Entries then close, so no test score selects one."""
    return bool(_read_room_state(f"ended {challenge.name}"))


def is_challenge_revealed(challenge: Challenge) -> bool:
    """Return whether the room may see the test scores and the baseline recipe of `challenge`."""
    return has_challenge_ended(challenge) and not assignments.is_challenge_hidden(challenge.name)


def _read_room_state(name: str) -> str:
    return next(iter(query_rows(str, "SELECT value FROM agenda WHERE name = ?", name)), "")
