"""Export the class as CSV, one row per learner. Their notes and runs stay private."""

from collections import Counter

from ..storage.store import Store
from ..teaching.course import get_catalogue
from ..teaching.progress import CourseProgress
from . import challenge_catalogue, leaderboards, wall
from .csv_file import encode_csv
from .homework import assignments
from .homework.columns import AssignmentColumns, Cells, format_flag
from .homework.roster import RosterRow, list_roster
from .homework.submissions import Submission

FILE_NAME = "class.csv"
# Each column heading, and the LeaderboardRow field that it shows.
SCORE_COLUMNS = {
    "place": "rank",
    "parameters": "parameters",
    "validation": "validation",
    "test": "test",
}


class _RoomColumns:
    """Progress, first answers and leaderboards. Assigned work has its assignment's columns."""

    def __init__(self) -> None:
        self._drawing_counts = Counter(drawing.learner for drawing in wall.list_drawings())
        self._questions = get_catalogue().questions.values()
        self._assigned_lessons = assignments.list_assigned_lessons()
        self._boards = [
            (
                challenge.title if challenge.is_custom else name,
                ["place"] if assignments.find_challenge_assignment(name) else list(SCORE_COLUMNS),
                {x.learner.number: x for x in leaderboards.compute_leaderboard(challenge)},
            )
            for name, challenge in challenge_catalogue.list_challenges().items()
        ]

    def build_cells(self, row: RosterRow) -> Cells:
        progress = CourseProgress.load(row.store.directory).merge_first_answers()
        number = row.learner.number if row.learner else -1
        correct_count, graded_count = progress.compute_score(self._questions)
        return [
            ("last step", progress.at or ""),
            ("lessons finished", progress.lessons_finished),
            ("right", correct_count),
            ("answered", graded_count),
            ("drawings", self._drawing_counts[number]),
            *(
                (step.id, progress.get_answer(step))
                for step in self._questions
                if step.lesson not in self._assigned_lessons
            ),
            *(
                (f"{title} {column}", getattr(entries.get(number), SCORE_COLUMNS[column], None))
                for title, columns, entries in self._boards
                for column in columns
            ),
        ]


def export_class_csv() -> bytes:
    """Return a CSV file of each learner's name, homework, progress and leaderboard results.

    A column whose value is None for every learner is omitted.
    """
    roster, room_columns = list_roster(), _RoomColumns()
    name_counts = Counter(row.submission.name.casefold() for row in roster)
    assignment_columns = [
        AssignmentColumns(assignment, [row.submission for row in roster])
        for assignment in assignments.list_assignments()
    ]

    def build_cells(row: RosterRow) -> Cells:
        name = row.submission.name
        return [
            ("name", name),
            ("name is shared", name and format_flag(name_counts[name.casefold()] > 1)),
            ("nickname", row.nickname),
            ("seed", row.seed),
            *(x for columns in assignment_columns for x in columns.build_cells(row.submission)),
            *room_columns.build_cells(row),
        ]

    blank_row = RosterRow(Store.from_name("0"), Submission(), None)
    columns = [
        [heading, *(value for _, value in cells)]
        for (heading, blank_value), *cells in zip(
            *map(build_cells, [blank_row, *roster]), strict=True
        )
        if blank_value is not None or any(value is not None for _, value in cells)
    ]
    return encode_csv(zip(*columns, strict=True))
