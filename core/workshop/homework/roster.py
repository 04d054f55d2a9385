"""The current class's learners: those with a submission, and those in the room."""

from typing import NamedTuple

from ...storage.store import Store
from .. import learners
from ..learners import Learner
from . import assignments, submissions
from .submissions import Submission


class RosterRow(NamedTuple):
    store: Store
    submission: Submission
    learner: Learner | None  # None once the room's row has expired or been cleared.

    @property
    def nickname(self) -> str:
        return self.learner.nickname if self.learner else self.submission.nickname

    @property
    def seed(self) -> int:
        return learners.get_learner_seed(self.store)


def list_roster() -> list[RosterRow]:
    """Return the learners in order of name, and then the unnamed ones in order of arrival."""
    submissions_by_store = submissions.list_submissions()
    learners_by_store = {
        learner.store: learner
        for learner in learners.list_learners()
        if learner.at >= assignments.load_class().started_at
        or learner.store in submissions_by_store
    }
    rows = (
        RosterRow(
            store, submissions_by_store.get(store, Submission()), learners_by_store.get(store)
        )
        for store in learners_by_store | submissions_by_store
    )
    return sorted(rows, key=lambda row: (not row.submission.name, row.submission.name.casefold()))
