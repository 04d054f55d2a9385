"""A lecturer's lesson and assignment, for tests of homework."""

import csv
import io
from datetime import datetime

from core.teaching.course.catalogue import get_catalogue, invalidate_catalogue
from core.workshop.homework.editing import AssignmentForm

# A learner's page may contain none of these while the answers are hidden.
SECRETS = "SECRET-EXPLANATION", "SECRET-REPLY", "100480", "100,480", "height=27"
LESSON = """
name = "faltung"
title = "Faltung <b>& Schrittweite</b>"

[[steps]]
url = "/shapes?window=3&step=2&height=9&width=9"
text = "Wie groß ist die Ausgabe?"
choices = ["3×3", "4×4", "7×7"]
answer = "4×4"
explanation = "SECRET-EXPLANATION 1"
solution_url = "/shapes?window=3&step=2&height=27&width=9"
replies = { "7×7" = "SECRET-REPLY" }

[[steps]]
url = "/shapes"
text = "Wie viele Parameter?"
answer = 100480
explanation = "SECRET-EXPLANATION 2"

[[steps]]
url = "/shapes"
text = "Woran könnte es liegen?"
free_text = true
explanation = "SECRET-EXPLANATION 3"
"""
PAST, FUTURE = datetime(2020, 1, 15, 23, 59), datetime(2090, 1, 15, 23, 59)
FORM = AssignmentForm("Woche 1", FUTURE, "Europe/Berlin", ["faltung"], ["fewest"])


def write_lesson(directory, content=LESSON):
    """Write the lesson file, and return its steps if this process loads that directory."""
    directory.mkdir(exist_ok=True)
    (directory / "faltung.toml").write_text(content, "utf-8")
    invalidate_catalogue()
    lesson = get_catalogue().lessons.get("faltung")
    return lesson and lesson.steps


def parse_csv(content):
    assert content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert len(set(rows[0])) == len(rows[0])
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def get_cells(row, *headings):
    """Return the cells of the assignment under `headings`, which omit the question's text."""
    cells = {heading.partition(" answer (")[0]: value for heading, value in row.items()}
    return [cells[f"{FORM.title}: {heading}"] for heading in headings]
