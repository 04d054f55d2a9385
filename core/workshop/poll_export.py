"""Export the presenter's typed polls as CSV."""

from collections.abc import Sequence
from datetime import UTC, datetime

from . import learners, polls
from .csv_file import encode_csv

FILE_NAME = "polls.csv"
COLUMNS = ["poll", "asked at", "question", "choices", "right answer", "nickname", "vote", "right"]


def export_polls_csv() -> bytes:
    """Return a CSV file with a row for each vote, or one row for a poll without votes."""
    nicknames: dict[int | None, str] = {x.number: x.nickname for x in learners.list_learners()}
    rows: list[Sequence[object]] = [COLUMNS]
    for poll in polls.list_custom_polls():
        question = poll.question
        asked_at = datetime.fromtimestamp(poll.asked_at, UTC).isoformat(timespec="seconds")
        choices, correct_answer = " | ".join(question.choices), question.format_correct_answer()
        for learner_number, answer in polls.list_votes(poll) or [polls.Vote(None, "")]:
            grade = int(bool(question.is_correct(answer))) if answer and correct_answer else None
            description = poll.row_id, asked_at, poll.text, choices, correct_answer
            rows.append((*description, nicknames.get(learner_number), answer, grade))
    return encode_csv(rows)
