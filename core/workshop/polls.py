"""Polls and their votes. A poll is a lesson's question, or one that the presenter typed.

A vote on a lesson's question is the learner's first answer to it, in their progress file. Typed
polls and their votes are rows that do not expire, and a vote is anonymous once its learner has.
"""

import time
from collections import Counter
from typing import NamedTuple

from pydantic import TypeAdapter

from ..common.errors import LabError
from ..common.limits import limits
from ..teaching.course import Question, Step, get_catalogue
from ..teaching.progress import CourseProgress
from . import learners, room_state
from .answer_visibility import is_answer_visible
from .database import query_rows, transaction
from .learners import Learner
from .progress_edits import edit_progress
from .progress_summary import ProgressSummary, VoteTally
from .room_state import RevealLevel

CUSTOM_KEY_PREFIX = "#"  # No step's key has it.
_QUESTION_SCHEMA = TypeAdapter(Question)


class Poll(NamedTuple):
    key: str
    text: str  # Untrusted Markdown.
    question: Question  # Its `correct_answer` may be empty.
    step: Step | None = None
    asked_at: float = 0  # Of a typed poll.

    @classmethod
    def from_step(cls, step: Step) -> Poll | None:
        """Return the poll of `step`, or None unless it asks for a choice or a number."""
        if step.question and step.question.kind != "text":
            return cls(step.key, step.text, step.question, step)
        return None

    @property
    def row_id(self) -> int:
        """The id of a typed poll's row."""
        return int(self.key.removeprefix(CUSTOM_KEY_PREFIX))

    @property
    def reveal_level(self) -> RevealLevel:
        return room_state.get_reveal_level(self.key)

    @property
    def is_broadcast(self) -> bool:
        """Whether the poll is on every page."""
        return room_state.get_broadcast_poll_key() == self.key

    @property
    def is_open(self) -> bool:
        """Whether the poll accepts votes. A lesson's question also does while it is on Room."""
        is_offered = self.is_broadcast or bool(self.step and self == get_selected_poll())
        return is_offered and self.reveal_level < RevealLevel.ANSWER

    def hide_answer(self) -> Poll:
        """Return a copy that has nothing from which to infer the right answer."""
        question = Question(self.question.kind, choices=self.question.choices)
        return self._replace(question=question, step=None)


class Vote(NamedTuple):
    learner_number: int | None  # None once the learner has expired.
    answer: str  # As typed.


def list_custom_polls() -> tuple[Poll, ...]:
    """Return the typed polls, oldest first."""
    return query_rows(_parse_row, "SELECT id, text, question, at FROM polls ORDER BY id")


def list_lesson_polls() -> list[Poll]:
    return list(filter(None, map(Poll.from_step, get_catalogue().questions.values())))


def find_poll(key: str) -> Poll | None:
    if key.startswith(CUSTOM_KEY_PREFIX):
        query = "SELECT id, text, question, at FROM polls WHERE id = ?"
        return next(iter(query_rows(_parse_row, query, key.removeprefix(CUSTOM_KEY_PREFIX))), None)
    step = get_catalogue().find_step_by_key(key) if key else None
    return Poll.from_step(step) if step else None


def get_selected_poll() -> Poll | None:
    """Return the poll that the presenter has on the Room page."""
    return find_poll(room_state.get_selected_poll_key())


def get_broadcast_poll() -> Poll | None:
    return find_poll(room_state.get_broadcast_poll_key())


def add_custom_poll(text: str, question: Question) -> Poll:
    """Store a typed poll. A repeated request returns the broadcast poll, if that has no votes."""
    with transaction() as connection:
        current = get_broadcast_poll()
        is_repeated = current and (current.text, current.question) == (text, question)
        if current and is_repeated and not (current.step or list_votes(current)):
            return current
        if len(list_custom_polls()) >= limits.stored_polls:
            raise LabError(
                f"The limit is {limits.stored_polls} polls. Delete some under Room → Poll."
            )
        values = text, _QUESTION_SCHEMA.dump_json(question).decode(), time.time()
        cursor = connection.execute(
            "INSERT INTO polls (text, question, at) VALUES (?, ?, ?)", values
        )
    return _parse_row(cursor.lastrowid or 0, *values)


def submit_vote(learner: Learner, poll_key: str, answer: str) -> None:
    """Record `answer` unless `learner` has voted. Raise LabError if it is invalid or too late."""
    with transaction() as connection:
        if not ((poll := find_poll(poll_key)) and poll.is_open):
            raise LabError("This poll has closed.")
        poll.question.validate_answer(answer)
        if not poll.step:
            connection.execute(
                "INSERT OR IGNORE INTO votes (poll, learner, answer)"
                " SELECT ?, number, ? FROM learners WHERE id = ?",
                [poll.row_id, answer.strip(), learner.id],
            )
            return
    with edit_progress(learner.store) as progress:
        progress.record_answer(poll.step, answer)


def find_vote(learner: Learner, poll: Poll) -> str | None:
    if poll.step:
        return CourseProgress.load(learner.store.directory).get_first_answer(poll.step)
    return next((x.answer for x in list_votes(poll) if x.learner_number == learner.number), None)


def list_votes(poll: Poll) -> tuple[Vote, ...]:
    """Return the votes on the typed `poll`, oldest first."""
    query = "SELECT learner, answer FROM votes WHERE poll = ? ORDER BY rowid"
    return query_rows(Vote, query, poll.row_id)


def tally_votes(poll: Poll) -> VoteTally:
    if poll.step:
        return ProgressSummary.load_recent().tally_votes(poll.step)
    votes = list_votes(poll)
    voters = {vote.learner_number for vote in votes}
    present = (x for x in learners.list_learners() if x.is_present and poll.is_broadcast)
    abstainer_count = sum(learner.number not in voters for learner in present)
    return VoteTally(Counter(vote.answer for vote in votes), len(votes) + abstainer_count)


def get_visible_level(poll: Poll, learner: Learner | None) -> RevealLevel:
    """Return how much of the result `learner`, or the presenter if that is None, may see.

    While a lesson's answer is withheld, so are its votes, whose majority would give it away.
    """
    is_withheld = learner and poll.step and not is_answer_visible(learner.store, poll.step)
    return RevealLevel.NOTHING if is_withheld else poll.reveal_level


def _parse_row(row_id: int, text: str, question_json: str, asked_at: float) -> Poll:
    question = _QUESTION_SCHEMA.validate_json(question_json)
    return Poll(f"{CUSTOM_KEY_PREFIX}{row_id}", text, question, asked_at=asked_at)
