"""Compute a learner's marks and progress in an assignment."""

from typing import NamedTuple

from .assignments import Assignment
from .exercises import Exercise
from .submissions import ChallengeRun, Submission


class Grade(NamedTuple):
    on_time_marks: int
    late_marks: int
    max_marks: int
    done_count: int  # Of exercises and challenges.
    late_count: int
    item_count: int


class BestRuns(NamedTuple):
    on_time: ChallengeRun | None
    late: ChallengeRun | None  # Only if it is better than `on_time`.


def find_best_runs(assignment: Assignment, submission: Submission, challenge: str) -> BestRuns:
    runs_by_lateness = {
        assignment.is_late(run.submitted_at): run for run in submission.runs.get(challenge, [])
    }
    return BestRuns(runs_by_lateness.get(False), runs_by_lateness.get(True))


def compute_grade(
    assignment: Assignment, exercises: list[Exercise], submission: Submission
) -> Grade:
    """Grade `submission` on `exercises` and on the challenges of `assignment`.

    A challenge counts by the first run that earned its mark, so later improvements are not late.
    """
    responses = [submission.responses[x.key] for x in exercises if x.key in submission.responses]
    runs = [
        max(submission.runs[name], key=lambda run: run.marks)
        for name in assignment.challenges
        if name in submission.runs
    ]
    marks = [(x.marks, x.submitted_at) for x in responses]
    marks += [(x.marks, x.submitted_at) for x in runs]
    late_marks = [mark for mark, timestamp in marks if assignment.is_late(timestamp)]
    return Grade(
        on_time_marks=sum(mark for mark, _ in marks) - sum(late_marks),
        late_marks=sum(late_marks),
        max_marks=sum(x.max_marks for x in exercises) + len(assignment.challenges),
        done_count=len(marks),
        late_count=len(late_marks),
        item_count=len(exercises) + len(assignment.challenges),
    )
