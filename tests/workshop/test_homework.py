"""Tests of homework: deadlines, recording, retention, marks, the CSV file and archives."""

import os
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from core.common.errors import LabError
from core.common.limits import limits
from core.storage.expiry import delete_stale_files
from core.storage.identifiers import generate_id
from core.storage.store import Store
from core.teaching.course.catalogue import get_catalogue, invalidate_catalogue
from core.teaching.progress import CourseProgress
from core.workshop import leaderboards, recovery, room_state
from core.workshop.answer_visibility import is_answer_visible
from core.workshop.expiry import delete_expired_room_data
from core.workshop.homework import archives, assignments, deadlines, submissions
from core.workshop.report import render_report
from pages.server.services import get_services
from tests.support.apps import click_button, find_by_label, get_page_text, open_page_as
from tests.support.homework import (
    FORM,
    LESSON,
    PAST,
    SECRETS,
    get_cells,
    parse_csv,
    write_lesson,
)
from tests.support.workshop import FEWEST_PARAMETERS, make_scored_model_file

TOTALS = "marks on time", "marks late", "marks possible", "done of 4", "late"
PAST_DEADLINE = datetime(2020, 1, 15, 22, 59, tzinfo=UTC).timestamp()  # PAST, in Berlin.


@pytest.fixture
def steps(set_limits, tmp_path):
    set_limits(lessons_dir=tmp_path / "lessons")
    return write_lesson(limits.lessons_dir)


def answer_step(store, step, answer, timestamp=None):
    with CourseProgress.edit_file(store.directory) as progress:
        progress.open_step(step)
        progress.record_answer(step, answer)
        if timestamp:
            progress.answered_at[step.key] = timestamp
    submissions.record_work(store, includes_runs=False)


def add_run(store, validation, timestamp=None):
    store.runs.add_trained_run(make_scored_model_file(validation, 0.9123), run_id := generate_id())
    if timestamp:
        os.utime(store.directory / f"runs/{run_id}.trained", (timestamp, timestamp))
    return run_id


def read_data_directory():
    return b"".join(path.read_bytes() for path in limits.data_dir.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("local_time", "time_zone", "expected_utc"),
    [
        ("2027-01-15 23:59", "Europe/Berlin", "2027-01-15 22:59"),
        ("2027-07-15 23:59", "Europe/Berlin", "2027-07-15 21:59"),
        ("2027-10-31 02:30", "Europe/Berlin", "2027-10-31 01:30"),  # It occurs twice.
        ("2027-01-15 00:00", "Asia/Kathmandu", "2027-01-14 18:15"),
    ],
)
def test_deadline_resolves_in_its_time_zone(local_time, time_zone, expected_utc):
    timestamp = deadlines.resolve_deadline(datetime.fromisoformat(local_time), time_zone)
    assert timestamp == datetime.fromisoformat(f"{expected_utc}Z").timestamp()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"local_deadline": datetime(2027, 3, 28, 2, 30)}, "does not exist in Europe/Berlin"),
        ({"local_deadline": datetime(1, 1, 1)}, "year must be 2000 to 2099, got 1"),
        ({"time_zone": "../etc"}, "time_zone must be"),
        ({"title": " "}, "title cannot be empty"),
        ({"title": "woche 1"}, "Another assignment has the title"),
        ({"lessons": []}, "needs a lesson or a challenge"),
        ({"lessons": ["absent"]}, "'absent' is not offered"),
        ({"challenges": ["fewest"]}, "already in “Woche 1”"),
    ],
)
def test_invalid_assignment_is_rejected(changes, message, presenter, steps):
    assignment = presenter.save_assignment(FORM, None)
    form = FORM._replace(title="Woche 2", lessons=["pixels"], challenges=[])._replace(**changes)
    with pytest.raises(LabError, match=message):
        presenter.save_assignment(form, None)
    assert assignments.list_assignments() == [assignment]


def test_csv_separates_namesakes_and_late_marks(presenter, steps, join_room):
    first, second, unnamed = (join_room(n).store for n in range(3))
    answer_step(first, steps[0], "4×4", PAST_DEADLINE)
    answer_step(first, steps[1], "100480", PAST_DEADLINE + 1)
    answer_step(first, steps[2], '=1+1,"ü"\nzwei', PAST_DEADLINE - 1)
    answer_step(second, steps[0], "7×7", PAST_DEADLINE - 1)
    add_run(first, 0.97, PAST_DEADLINE - 5), add_run(first, 0.985), add_run(first, 0.5)
    add_run(second, 0.981, PAST_DEADLINE - 5), add_run(second, 0.99)
    assignment = presenter.save_assignment(FORM._replace(local_deadline=PAST), None)
    submissions.set_name(first, "Zoë 李"), submissions.set_name(second, "zoë 李")
    rows = parse_csv(presenter.export_csv())
    names = [(row["name"], row["name is shared"]) for row in rows]
    assert names == [("Zoë 李", "yes"), ("zoë 李", "yes"), ("", "")]
    assert [get_cells(row, *TOTALS) for row in rows] == [
        ["1", "2", "3", "4", "yes"],
        ["1", "0", "3", "2", "no"],
        ["0", "0", "3", "0", "no"],
    ]
    cells = get_cells(rows[0], "faltung-2", "faltung-2 mark", "faltung-2 late", "faltung-3")
    assert cells == ["100480", "1", "yes", '\'=1+1,"ü"\nzwei']
    scores = "Fewest parameters validation", "Fewest parameters validation late"
    assert [get_cells(row, *scores) for row in rows[:2]] == [["0.97", "0.985"], ["0.981", "0.99"]]
    assert not unnamed.is_progress_retained
    presenter.save_assignment(FORM, assignment.id)  # An extension.
    assert get_cells(parse_csv(presenter.export_csv())[0], *TOTALS) == ["3", "0", "3", "4", "no"]


def test_csv_omits_optional_columns_that_are_empty(presenter, steps, join_room):
    presenter.save_assignment(FORM._replace(challenges=[]), None)
    store, other_step = join_room("ada").store, get_catalogue().questions["shapes-1"]
    answer_step(store, steps[0], "4×4"), answer_step(store, other_step, "3×1")
    (row,) = parse_csv(presenter.export_csv())
    headings = [x.removeprefix(f"{FORM.title}: ").partition(" (")[0] for x in row]
    assert ", ".join(headings[10:]) == (
        "faltung-1 answer, faltung-1 mark, faltung-2 answer, faltung-2 mark, faltung-3 answer, "
        "last step, lessons finished, right, answered, drawings, shapes-1"
    )


def test_task_earns_mark_only_if_solved(presenter, join_room):
    step = next(step for step in get_catalogue().steps.values() if step.task)
    presenter.save_assignment(FORM._replace(lessons=[step.lesson]), None)
    for is_revealed in False, True:
        with CourseProgress.edit_file(join_room(is_revealed).store.directory) as progress:
            progress.record_solution(step, is_revealed=is_revealed)
    headings = f"{step.id} task", f"{step.id} task mark"
    rows = parse_csv(presenter.export_csv())
    assert [get_cells(row, *headings) for row in rows] == [["solved", "1"], ["shown", "0"]]


def test_show_me_says_that_it_forfeits_the_mark(presenter, join_room):
    step = get_catalogue().steps["shapes-1"]
    presenter.save_assignment(FORM._replace(lessons=["shapes"], hides_answers=False), None)
    answer_step(join_room("ada").store, step, "3×1")
    app = open_page_as("ada", "shapes", lesson=step.id, **step.view.settings)
    assert app.button("show-answer").label == "Show me (no mark)"


def test_work_survives_until_assignment_is_deleted(presenter, steps, join_room, set_limits):
    assignment, store = presenter.save_assignment(FORM, None), join_room("ada").store
    submissions.set_name(store, "Unmistakable name")
    answer_step(store, steps[2], "Unmistakable answer")
    code = recovery.get_or_create_code(store)
    add_run(store, 0.985)
    get_services().scheduler._saver.notify_listener(store)
    presenter.clear_room()
    set_limits(expiry_hours=1e-9)
    delete_stale_files(), delete_expired_room_data()
    assert not store.runs.list_runs() and recovery.find_store("phone", code) == store
    assert CourseProgress.load(store.directory).get_answer(steps[2]) == "Unmistakable answer"
    (row,) = parse_csv(presenter.export_csv())
    assert get_cells(row, "faltung-3", "marks on time") == ["Unmistakable answer", "1"]

    presenter.delete_assignment(assignment.id)
    assert b"Unmistakable answer" not in read_data_directory()
    assert b"0.985" not in read_data_directory()
    presenter.remove_learner(store)
    assert b"Unmistakable" not in read_data_directory() and not store.is_progress_retained


def test_removed_learner_is_not_restored_by_old_runs(presenter, steps, join_room):
    add_run(store := join_room("ada").store, 0.985, time.time() - 1)
    presenter.save_assignment(FORM, None)
    assert list(submissions.list_submissions()) == [store]
    presenter.remove_learner(store)
    submissions.record_all_work()
    assert not submissions.list_submissions()


def test_forgetting_answers_gives_no_second_attempt(presenter, steps, join_room):
    store = join_room("ada").store
    answer_step(store, steps[0], "7×7")
    with CourseProgress.edit_file(store.directory) as progress:
        progress.reset_attempt()
        progress.record_answer(steps[0], "4×4")
    presenter.save_assignment(FORM._replace(hides_answers=False), None)
    app = open_page_as("ada", "course")
    click_button(app, "Forget my answers and start again")
    assert CourseProgress.load(store.directory).get_answer(steps[0]) == "7×7"
    (row,) = parse_csv(presenter.export_csv())
    assert get_cells(row, "faltung-1", "marks on time") == ["7×7", "0"]


def test_edited_lesson_is_regraded_and_old_answers_are_not_credited(presenter, steps, join_room):
    presenter.save_assignment(FORM, None)
    store = join_room("ada").store
    answer_step(store, steps[0], "3×3"), answer_step(store, steps[1], "100480")
    edited = LESSON.replace('answer = "4×4"', 'answer = "3×3"').replace("Parameter?", "Gewichte?")
    write_lesson(limits.lessons_dir, edited)
    (row,) = parse_csv(presenter.export_csv())
    assert get_cells(row, "faltung-1 mark", "faltung-2", "marks on time") == ["1", "", "1"]
    assert [x for heading, x in row.items() if "Wie viele Parameter?" in heading] == ["100480"]
    (limits.lessons_dir / "faltung.toml").unlink()
    invalidate_catalogue()
    expected = {heading: x for heading, x in row.items() if heading.startswith(FORM.title)}
    assert expected.items() <= parse_csv(presenter.export_csv())[0].items()


def test_archive_preserves_csv_and_new_class_starts_empty(presenter, steps, join_room):
    presenter.save_assignment(FORM, None)
    submissions.set_name(store := join_room("ada").store, "Ada")
    answer_step(store, steps[0], "4×4")
    expected = presenter.export_csv()
    presenter.archive_class("Winter")
    assert not assignments.list_assignments() and not store.is_progress_retained
    presenter.save_assignment(FORM, None)
    assert parse_csv(presenter.export_csv()) == []
    write_lesson(limits.lessons_dir, "not a lesson")
    (archive,) = archives.list_archives()
    assert (archive.record.title, archive.record.learner_count) == ("Winter", 1)
    assert presenter.read_archived_file(archive.id, "class.csv") == expected
    with pytest.raises(LabError, match="has no file"):
        presenter.read_archived_file(archive.id, "../current/class.json")
    presenter.delete_archive(archive.id)
    assert not archives.list_archives() and b'"Ada"' not in read_data_directory()


def test_full_class_rejects_only_new_learners(presenter, steps, join_room, set_limits):
    set_limits(class_learners=1)
    submissions.set_name(join_room("ada").store, "Ada")
    with pytest.raises(LabError, match="The class is full"):
        submissions.set_name(join_room("bob").store, "Bob")
    submissions.set_name(join_room("ada").store, "Ada L.")
    assert [row["name"] for row in parse_csv(presenter.export_csv())] == ["Ada L.", ""]


def test_answers_are_hidden_until_deadline(presenter, steps, join_room, monkeypatch, set_limits):
    learner = join_room("ada")
    answer_step(learner.store, steps[0], "7×7"), answer_step(learner.store, steps[1], "5")
    add_run(learner.store, 0.985), leaderboards.enter_challenge(learner, FEWEST_PARAMETERS)
    presenter.end_challenge(FEWEST_PARAMETERS)
    assignment = presenter.save_assignment(FORM, None)

    def find_leaks():
        text = render_report(learner.store, "", "")
        text += get_page_text(open_page_as("ada", "shapes", lesson="faltung-1", height="9"))
        assert "Wie groß ist" in text and "Give your name" in text
        assert ("The page appears after the deadline" in text) == (SECRETS[0] not in text)
        (row,) = leaderboards.compute_leaderboard(FEWEST_PARAMETERS)
        is_revealed = room_state.is_challenge_revealed(FEWEST_PARAMETERS)
        return {x for x in SECRETS if x in text}, row.test, is_revealed

    assert find_leaks() == (set(), None, False)
    assert "Marks" not in str(open_page_as("ada", "room", show="Homework").get("progress")[0].proto)
    assert is_answer_visible(learner.store, get_catalogue().steps["pixels-1"])
    presenter_app = open_page_as("teacher", "room", show="Homework")
    presenter_store = presenter_app.session_state["stores-by-token"]["teacher"]
    assert is_answer_visible(presenter_store, steps[0])
    set_limits(presenter_key="changed")
    assert not is_answer_visible(presenter_store, steps[0])
    monkeypatch.setattr(assignments, "time", SimpleNamespace(time=lambda: assignment.deadline + 1))
    assert find_leaks() == (set(SECRETS) - {"100,480"}, 0.9123, True)


@pytest.mark.parametrize("is_persistent", [True, False])
def test_pages_set_homework_and_promise_only_what_host_keeps(
    is_persistent, presenter, steps, set_limits
):
    set_limits(persistent_disk=is_persistent)
    app = open_page_as("teacher", "room", show="Homework")
    app.button(key="new-assignment").click().run()
    find_by_label(app.multiselect, "Lessons").set_value(["faltung"])
    app.button(key="save-assignment").click().run()
    (assignment,) = assignments.list_assignments()
    assert assignment.hides_answers and 6 < (assignment.deadline - time.time()) / 86_400 < 8
    text = get_page_text(open_page_as("ada", "room", show="Homework"))
    assert "Faltung &lt;b&gt;" in text
    assert ("kept until the presenter deletes" in text) == is_persistent
    assert ("can lose names and homework" in text) != is_persistent


def test_form_distinguishes_lessons_with_equal_titles(presenter, steps):
    copy = LESSON.replace('name = "faltung"', 'name = "kopie"')
    (limits.lessons_dir / "kopie.toml").write_text(copy, "utf-8")
    invalidate_catalogue()
    app = open_page_as("teacher", "room", show="Homework")
    for name in "kopie", "faltung":
        app.button(key="new-assignment").click().run()
        find_by_label(app.multiselect, "Lessons").set_value([name])
        app.button(key="save-assignment").click().run()
    lessons = {x.title: list(x.lessons) for x in assignments.list_assignments()}
    assert lessons == {"Week 1": ["kopie"], "Week 2": ["faltung"]}


def test_solution_without_settings_does_not_redirect_to_itself(steps):
    content = LESSON.replace("/shapes?window=3&step=2&height=9&width=9", "/shapes?pad=1")
    content = content.replace("/shapes?window=3&step=2&height=27&width=9", "/shapes")
    step = write_lesson(limits.lessons_dir, content)[0]
    answer_step(Store.from_token("ada"), step, "4×4")
    app = open_page_as("ada", "shapes", **dict(parse_qsl(urlsplit(step.answer_url).query)))
    assert "SECRET-EXPLANATION 1" in get_page_text(app)
