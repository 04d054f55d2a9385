"""Learners, polls, the presenter's actions, and the file that holds them."""

import csv
import inspect
import io
import os
import subprocess
import sys
import time

import pytest

from core.common import rate_limit
from core.common.errors import LabError
from core.common.limits import limits
from core.storage.expiry import delete_stale_files
from core.storage.identifiers import generate_id
from core.storage.store import Store
from core.teaching.progress import CourseProgress
from core.workshop import database, learners, nicknames, polls, presenters, room_state, wall
from core.workshop.expiry import delete_expired_room_data
from core.workshop.presenter import Presenter
from core.workshop.progress_summary import ProgressSummary
from tests.support.workshop import CHOICES, STEP, submit_answer

ACTIONS = [name for name in vars(Presenter) if not name.startswith("_")]


def backdate_rows(table, seconds, where="true"):
    database.execute_write(f"UPDATE {table} SET at = at - ? WHERE {where}", seconds)


def test_learners_have_unique_stable_nicknames_and_seeds(join_room):
    room = [join_room(n) for n in range(100)]
    assert len({learner.nickname for learner in room}) == 100
    assert len({learners.get_learner_seed(learner.store) for learner in room} - {0}) == 100
    assert join_room(7) == room[7]


def test_exhausted_nicknames_get_numeric_suffix():
    taken = {f"{a} {b}".casefold() for a in nicknames.ADJECTIVES for b in nicknames.ANIMALS}
    assert nicknames.generate_nickname(taken).endswith(" 2")


@pytest.mark.parametrize(
    "typed, expected",
    [
        ("  Zoe\u0308 \n K ", "Zoë K"),
        ("a\u202eb\x00", "ab"),
        ("<b>x</b>",) * 2,
        ("👩\u200d🔬",) * 2,
    ],
)
def test_nickname_is_normalized(join_room, typed, expected):
    learners.set_nickname(join_room("a"), typed)
    assert join_room("a").nickname == expected


def test_invalid_nickname_is_rejected_and_previous_is_retained(join_room):
    learners.set_nickname(join_room("a"), "Ada")
    before = join_room("b").nickname
    invalid_nicknames = {
        "ADA": "already",
        join_room("a").given_name: "already",
        " \u200d": "empty",
        "x" * 25: "24",
    }
    for typed, reason in invalid_nicknames.items():
        with pytest.raises(LabError, match=reason):
            learners.set_nickname(join_room("b"), typed)
    assert join_room("b").nickname == before


def test_renaming_is_rate_limited(join_room, monkeypatch):
    for n in range(limits.nicknames_per_minute):
        learners.set_nickname(join_room("a"), f"name {n}")
    with pytest.raises(LabError, match="a minute"):
        learners.set_nickname(join_room("a"), "again")
    learners.set_nickname(join_room("b"), "somebody else")
    monkeypatch.setattr(rate_limit, "WINDOW_SECONDS", -1)
    learners.set_nickname(join_room("a"), "again")
    assert join_room("a").nickname == "again"


def test_nickname_is_hidden_until_presenter_restores_it(join_room, presenter):
    learner = join_room("a")
    learners.set_nickname(learner, "rude")
    presenter.set_nickname_hidden(learner.number)
    with pytest.raises(LabError, match="hidden"):
        learners.set_nickname(learner, "ruder")
    assert join_room("a").nickname == learner.given_name
    assert b"rude" not in presenter.export_csv()
    presenter.set_nickname_hidden(learner.number, False)
    assert join_room("a").nickname == "rude"


def test_full_room_accepts_new_learner_after_others_time_out(join_room, set_limits):
    set_limits(room_learners=2)
    assert [bool(join_room(name)) for name in "abca"] == [True, True, False, True]
    backdate_rows("learners", learners.PRESENCE_TIMEOUT_SECONDS + 1)
    assert join_room("c")


def test_progress_summary_counts_votes_and_completions(join_room):
    a, b, absent_voter, idle, absent = map(join_room, "abcde")
    for learner, choice in (
        (a, 0),
        (b, 1),
        (absent_voter, 1),
        (a, 1),
    ):  # Only the first answer counts.
        submit_answer(learner, CHOICES[choice])
    for learner, page, step in (a, "x", STEP.id), (b, "x", STEP.id), (idle, "draw", ""):
        learners.record_presence(learner, page, step, 0)
    backdate_rows(
        "learners",
        learners.PRESENCE_TIMEOUT_SECONDS + 1,
        f"number IN ({absent_voter.number}, {absent.number})",
    )
    summary = ProgressSummary.load()
    votes = summary.tally_votes(STEP)
    assert (list(votes.counts.values())[:2], votes.vote_count, votes.voter_count) == ([1, 2], 3, 4)
    assert summary.count_completions(STEP) == (3, 4)
    positions = {name: [x.id for x in group] for name, group in summary.group_by_location().items()}
    assert positions == {STEP.id: [a.id, b.id], "draw": [idle.id]}


def test_navigation_command_omits_presenter_private_parameters(join_room, presenter):
    early = join_room("early")
    settings = {"lesson": [STEP.id], "filters": ["A b", "C"], "data": [generate_id()]}
    presenter.broadcast_navigation("filters", settings | {"presenter": ["sesame"]})
    command = room_state.get_navigation_command()
    assert command.address == f"filters?lesson={STEP.id}&filters=A+b&filters=C"
    assert (polls.get_selected_poll().step, room_state.get_reveal_level(STEP.key)) == (
        STEP,
        room_state.RevealLevel.NOTHING,
    )
    assert early.followed < command.at == join_room("late").followed
    assert command.matches_location("home", f"{STEP.lesson}-1") and not command.matches_location(
        "filters", ""
    )


@pytest.mark.parametrize("name", ACTIONS)
def test_presenter_actions_require_current_key(name, presenter, set_limits):
    presenters.authorise_presenter("learner", "wrong")
    arguments = [None] * len(inspect.signature(getattr(presenter, name)).parameters)
    for key, token in ("sesame", Presenter("learner")), ("changed", presenter), ("", presenter):
        set_limits(presenter_key=key)
        with pytest.raises(LabError, match="Only the presenter"):
            getattr(token, name)(*arguments)


def test_spreadsheet_includes_answers_omits_notes_and_escapes_formulas(
    join_room, presenter, submit_drawings
):
    for n, name in enumerate(["=1+1", '@a,"b"', "-Zoë"]):
        learners.set_nickname(join_room(n), name)
    submit_answer(join_room(0), STEP.question.correct_answer)
    submit_drawings(join_room(0), 3)
    with CourseProgress.edit_file(join_room(0).store.directory) as progress:
        progress.write_note(STEP.lesson, "private")
    text = presenter.export_csv().decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["nickname"] for row in rows] == ["'=1+1", '\'@a,"b"', "'-Zoë"]
    assert [rows[0][x] for x in ("right", "answered", "drawings")] == ["1", "1", "3"]
    assert (rows[0][STEP.id], rows[1][STEP.id]) == (STEP.question.correct_answer, "")
    assert "private" not in text


def test_clearing_room_preserves_learner_progress(join_room, presenter, submit_drawings):
    learners.set_nickname(join_room("a"), "Unmistakable")
    submit_answer(join_room("a"), CHOICES[0])
    submit_drawings(join_room("a"), 2)
    presenter.broadcast_navigation("draw", {})
    presenter.clear_room()
    assert (
        learners.list_learners(),
        wall.list_drawings(),
        room_state.get_navigation_command(),
    ) == (
        (),
        [],
        None,
    )
    assert b"Unmistakable" not in (limits.data_dir / database.DATABASE_FILE).read_bytes()
    assert CourseProgress.load(Store.from_token("a").directory).get_answer(STEP) == CHOICES[0]


def test_room_records_expire(join_room, submit_drawings):
    old, new = join_room("old"), join_room("new")
    submit_drawings(old, 1), submit_drawings(new, 2)
    too_old = limits.expiry_hours * 3600 + 1
    backdate_rows("learners", too_old, f"number = {old.number}")
    backdate_rows("drawings", too_old, "id = 2")
    delete_stale_files()
    delete_expired_room_data()
    assert ([x.id for x in learners.list_learners()], [x.id for x in wall.list_drawings()]) == (
        [new.id],
        [3],
    )


def test_servers_with_same_data_directory_share_room(join_room):
    learners.set_nickname(join_room("a"), "First")
    assert len(learners.list_learners()) == 1  # Fills the cache, which must be invalidated.
    script = (
        "from core.workshop import learners; from core.storage.store import Store\n"
        "learner = learners.join_room(Store.from_token('b'))\n"
        "learners.set_nickname(learner, f'After {learners.list_learners()[0].nickname}')"
    )
    environment = os.environ | {"DIGIT_LAB_DATA_DIR": str(limits.data_dir)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert [learner.nickname for learner in learners.list_learners()] == ["First", "After First"]


def test_corrupt_database_is_quarantined_and_recreated(join_room):
    limits.data_dir.mkdir(exist_ok=True)
    (limits.data_dir / database.DATABASE_FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(LabError, match="damaged"):
        join_room("a")
    assert join_room("a").at <= time.time()
    assert (limits.data_dir / "room.damaged").read_bytes().startswith(b"not a database")
