"""An assignment's columns in the class's CSV file."""

from collections.abc import Collection

from ...teaching.challenges import ChallengeResult
from . import deadlines, grades
from .assignments import Assignment
from .exercises import Exercise
from .submissions import Submission

MAX_HEADING_TEXT_LENGTH = 120

# (heading, value) for each column. An empty cell is "", or None if its column is optional.
type Cells = list[tuple[str, object]]


class AssignmentColumns:
    """The totals, then each exercise and challenge, then the answers to since-edited steps."""

    def __init__(self, assignment: Assignment, submissions: Collection[Submission]) -> None:
        self._assignment = assignment
        self._exercises = assignment.list_exercises()
        current_keys = {exercise.key for exercise in self._exercises}
        self._outdated_exercises = {
            key: response.exercise
            for submission in submissions
            for key, response in submission.responses.items()
            if response.exercise.lesson in assignment.lessons and key not in current_keys
        }

    def build_cells(self, submission: Submission) -> Cells:
        """Return the cells of one row. The headings do not depend on `submission`."""
        assignment = self._assignment
        grade = grades.compute_grade(assignment, self._exercises, submission)
        deadline = deadlines.to_local_time(assignment.deadline, assignment.time_zone)
        cells: Cells = [
            ("marks on time", grade.on_time_marks),
            ("marks late", grade.late_marks),
            ("marks possible", grade.max_marks),
            (f"done of {grade.item_count}", grade.done_count),
            ("late", format_flag(grade.late_count > 0)),
            ("deadline", f"{deadline:%Y-%m-%d %H:%M} {assignment.time_zone}"),
        ]
        for exercise in self._exercises:
            cells += self._build_exercise_cells(exercise, exercise.step_id, submission)
        for name in assignment.challenges:
            cells += self._build_challenge_cells(name, submission)
        for exercise in sorted(self._outdated_exercises.values(), key=lambda x: x.step_id):
            label = f"{exercise.step_id} (earlier version {exercise.step_key[-6:]}, not counted)"
            cells += self._build_exercise_cells(exercise, label, submission)
        return [(f"{assignment.title}: {heading}", value) for heading, value in cells]

    def _build_exercise_cells(
        self, exercise: Exercise, label: str, submission: Submission
    ) -> Cells:
        response = submission.responses.get(exercise.key)
        label += " task" if exercise.kind == "task" else ""
        text = " ".join(exercise.text.split())
        if len(text) > MAX_HEADING_TEXT_LENGTH:
            text = f"{text[:MAX_HEADING_TEXT_LENGTH]}…"
        answer, marks = (response.answer, response.marks) if response else ("", "")
        is_late = response and self._assignment.is_late(response.submitted_at)
        return [
            (f"{label} answer ({text})", answer),
            (f"{label} mark", marks if exercise.max_marks else None),
            (f"{label} late", "yes" if is_late else None),
        ]

    def _build_challenge_cells(self, name: str, submission: Submission) -> Cells:
        title = self._assignment.challenges[name]
        on_time, late = grades.find_best_runs(self._assignment, submission, name)
        return [
            (f"{title} {field}{suffix}", getattr(run.result, field) if run else empty_value)
            for suffix, run, empty_value in (("", on_time, ""), (" late", late, None))
            for field in ChallengeResult._fields
        ]


def format_flag(value: bool) -> str:
    return "yes" if value else "no"
