"""A challenge's leaderboard, with each entrant's best run by validation score."""

import time
from bisect import bisect_left
from typing import NamedTuple

from ..storage.store import Store
from ..teaching.challenges import Challenge, ChallengeResult
from . import is_room_enabled, learners, room_state
from .challenge_catalogue import find_challenge
from .challenge_entries import find_best_result
from .database import query_rows, transaction
from .learners import Learner


class LeaderboardRow(NamedTuple):
    rank: int
    learner: Learner
    parameters: int
    validation: float
    test: float | None  # These two are None until the presenter ends the challenge.
    test_rank: int | None


def list_entered_challenges(learner: Learner) -> tuple[str, ...]:
    return query_rows(str, "SELECT challenge FROM entries WHERE learner = ?", learner.number)


def enter_challenge(learner: Learner, challenge: Challenge) -> None:
    """Register `learner` for `challenge`, which adds their best run to its leaderboard."""
    with transaction() as connection:
        connection.execute(
            "INSERT OR IGNORE INTO entries (learner, challenge, at)"
            " SELECT number, ?, ? FROM learners WHERE id = ?",
            [challenge.name, time.time(), learner.id],
        )
    update_learner_entries(learner)


def update_learner_entries(learner: Learner) -> None:
    """Record the learner's best result in each open challenge. Call it when a run ends."""
    for challenge in filter(None, map(find_challenge, list_entered_challenges(learner))):
        if not (best := find_best_result(learner.store, challenge)):
            continue
        with transaction() as connection:
            previous = dict(_query_results(challenge)).get(learner.number)
            best_key = challenge.get_sort_key(best)
            is_better = not previous or best_key < challenge.get_sort_key(previous)
            if is_better and not room_state.has_challenge_ended(challenge):
                connection.execute(
                    "UPDATE entries SET parameters = ?, validation = ?, test = ?, at = ?"
                    " WHERE learner = ? AND challenge = ?",
                    [*best, time.time(), learner.number, challenge.name],
                )


def update_entries(store: Store) -> None:
    """Update the leaderboard entries of the learner who owns `store`, if there is one.

    The scheduler calls this as its listener.
    """
    if is_room_enabled() and (learner := learners.find_learner(store)):
        update_learner_entries(learner)


def compute_leaderboard(challenge: Challenge) -> list[LeaderboardRow]:
    """Return the challenge's rows, best first. Equal results share a rank."""
    learners_by_number = {learner.number: learner for learner in learners.list_learners()}
    results = {
        learners_by_number[number]: x
        for number, x in _query_results(challenge)
        if number in learners_by_number
    }
    validation_keys = {
        entrant: challenge.get_sort_key(result) for entrant, result in results.items()
    }
    test_keys = {
        entrant: challenge.get_sort_key(x._replace(validation=x.test))
        for entrant, x in results.items()
    }
    is_revealed = room_state.is_challenge_revealed(challenge)
    sorted_validation_keys = sorted(validation_keys.values())
    sorted_test_keys = sorted(test_keys.values())
    return [
        LeaderboardRow(
            1 + bisect_left(sorted_validation_keys, validation_keys[entrant]),
            entrant,
            results[entrant].parameters,
            results[entrant].validation,
            results[entrant].test if is_revealed else None,
            1 + bisect_left(sorted_test_keys, test_keys[entrant]) if is_revealed else None,
        )
        for entrant in sorted(validation_keys, key=validation_keys.__getitem__)
    ]


def _query_results(challenge: Challenge) -> tuple[tuple[int, ChallengeResult], ...]:
    """Return (learner number, result) for each scored entry, oldest first."""
    return query_rows(
        lambda learner, *result: (learner, ChallengeResult(*result)),
        "SELECT learner, parameters, validation, test FROM entries"
        " WHERE challenge = ? AND parameters IS NOT NULL ORDER BY at",
        challenge.name,
    )
