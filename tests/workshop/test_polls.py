"""Typed polls, their histogram, and how a poll reaches each page."""

import random
import re
from collections import Counter
from decimal import Decimal

import pytest

from core.common.errors import LabError
from core.common.limits import limits
from core.teaching.course import Question
from core.teaching.progress import CourseProgress
from core.workshop import database, histogram, polls
from core.workshop.expiry import delete_expired_room_data
from core.workshop.poll_form import PollForm, parse_poll_form
from core.workshop.polls import Poll
from core.workshop.room_state import RevealLevel
from tests.support.apps import get_payloads, open_page_as
from tests.support.homework import parse_csv
from tests.support.lessons import install_lesson
from tests.support.workshop import CHOICES, STEP, call_handler, collect_updates

COLOURS = PollForm(text="Which?", choices="Red\n\n Green \nBlue", answer="b")
NUMBER = PollForm(text="How many?", answer="7351,5", tolerance="0,5")


def build_bars(votes, answer=""):
    bars = histogram.build_bars(Question("number", answer), Counter(map(str, votes)))
    return [tuple(bar) for bar in bars]


def test_form_is_parsed_as_choices_or_number():
    assert parse_poll_form(COLOURS)[1] == Question("choice", "Green", ("Red", "Green", "Blue"))
    assert parse_poll_form(NUMBER)[1] == Question("number", "7351.5", (), Decimal("0.5"))
    _, question = parse_poll_form(PollForm(text="?", choices="B\nA", answer="a"))
    assert question.correct_answer == "A"  # A choice's text has precedence over a letter.


@pytest.mark.parametrize(
    "fields, reason",
    [
        ({"text": " \n"}, "Question must have 1 to 500"),
        ({"text": "x" * 501}, "got 501"),
        ({"choices": "only"}, "got 1"),
        ({"choices": "\n".join("123456789")}, "got 9"),
        ({"choices": "a\n" + "b" * 121}, "got 121"),
        ({"choices": "a\na "}, "twice"),
        ({"choices": "x\ny", "answer": "C"}, "from A to B"),
        ({"answer": "nan"}, "Right answer must be a number"),
        ({"answer": "100,480"}, "ambiguous"),
        ({"answer": "1", "tolerance": "some"}, "Tolerance"),
    ],
)
def test_invalid_form_is_rejected(fields, reason):
    with pytest.raises(LabError, match=reason):
        parse_poll_form(PollForm(**{"text": "?"} | fields))


def test_equal_numbers_share_a_bar_however_they_are_typed():
    votes = ["0,5", "1/2", "0.50", "-2", "1400", "1600", "1700", "1800", "1900", "1,500"]
    assert build_bars(votes, "0.5")[:4] == [
        ("−2", 1, False),
        ("0.5", 3, True),
        ("1400", 1, False),
        ("1500", 1, False),
    ]


def test_outliers_do_not_widen_bins():
    assert build_bars([*range(10, 30), "-1e999", "1e999", 5000], "17") == [
        ("x < 10", 1, False),
        ("10 ≤ x < 15", 5, False),
        ("15 ≤ x < 20", 5, True),
        ("20 ≤ x < 25", 5, False),
        ("25 ≤ x < 30", 5, False),
        ("x ≥ 30", 2, False),
    ]
    assert build_bars([*range(1, 10), *[5] * 30], "5") == [
        ("x < 5", 4, False),
        ("5", 31, True),
        ("x > 5", 4, False),
    ]


def test_histogram_counts_every_vote_in_few_bars():
    rng = random.Random(0)
    for _ in range(200):
        scale, offset = 10 ** rng.randint(-20, 20), rng.choice([0, -3, 1e9])
        count = rng.randint(1, 40)
        votes = [f"{(offset + rng.gauss() / rng.random()) * scale:.14e}" for _ in range(count)]
        bars = build_bars(votes)
        assert sum(bar[1] for bar in bars) == count and len(bars) <= 8
        assert len({bar[0] for bar in bars}) == len(bars)


def test_learner_has_one_valid_vote_while_poll_is_open(presenter, join_room):
    poll, (a, b, c) = presenter.ask_poll(COLOURS), map(join_room, "abc")
    assert presenter.ask_poll(COLOURS).key == poll.key  # A retried request.
    for answer in "Red", "Blue":
        polls.submit_vote(a, poll.key, answer)
    with pytest.raises(LabError, match="not one of the choices"):
        polls.submit_vote(b, poll.key, "Pink")
    assert polls.tally_votes(poll) == ({"Red": 1}, 3)
    for end_voting in (
        presenter.close_poll,
        lambda: presenter.ask_poll(NUMBER),
        lambda: presenter.reveal_poll(poll, RevealLevel.ANSWER),
    ):
        presenter.broadcast_poll(poll)
        polls.submit_vote(b, poll.key, "Green")
        end_voting()
        with pytest.raises(LabError, match="closed"):
            polls.submit_vote(c, poll.key, "Green")
    assert polls.tally_votes(poll).counts == {"Red": 1, "Green": 1}


def test_csv_has_every_vote_until_room_is_cleared(presenter, join_room, set_limits):
    poll = presenter.ask_poll(NUMBER)
    for token, answer in ("a", "7352"), ("b", "7350,9"):
        polls.submit_vote(join_room(token), poll.key, answer)
    presenter.ask_poll(PollForm(text="=1+1"))
    set_limits(stored_polls=2)
    with pytest.raises(LabError, match="limit is 2 polls"):
        presenter.ask_poll(COLOURS)
    for table in "polls", "agenda", "learners":
        database.execute_write(f"UPDATE {table} SET at = 1 WHERE rowid = 1")
    delete_expired_room_data()
    rows = parse_csv(presenter.export_polls_csv())
    assert [[row[x] for x in ("question", "nickname", "vote", "right")] for row in rows] == [
        ["How many?", "", "7352", "1"],
        ["How many?", join_room("b").nickname, "7350,9", "0"],
        ["'=1+1", "", "", ""],
    ]
    presenter.clear_room()
    assert polls.list_custom_polls() == ()
    assert b"7350,9" not in (limits.data_dir / database.DATABASE_FILE).read_bytes()


def test_poll_reaches_every_page_without_rerun_or_early_answer(presenter):
    projector = open_page_as(presenter.token, "course")
    voter, other = open_page_as("a", "course"), open_page_as("b", "room")
    text = r"<img src=x> ![y](http://localhost/y) $\frac12$"
    call_handler(projector, "ask", **dict(NUMBER) | {"text": text, "hide_votes": True})
    key = polls.get_broadcast_poll().key
    ballot = collect_updates(other)
    assert ballot.keys() == {"poll-overlay"}
    markup = ballot["poll-overlay"]["markup"]
    assert "<mfrac>" in markup and not re.search("<img|localhost|7351", markup)

    def get_markup(app):
        return collect_updates(app)["poll-overlay"]["markup"]

    call_handler(voter, "vote", poll=key, answer="7351,2")
    assert "Your vote" in get_markup(voter) and "1 of 2 have voted" in get_markup(projector)
    assert not other.session_state["tab"].has_events(1) and collect_updates(other) == ballot
    assert "7351.2" not in get_markup(projector)
    assert not {"ask", "control-poll"} & voter.session_state["tab"].handlers.keys()
    call_handler(projector, "control-poll", poll=key, action="VOTES")
    for markup in map(get_markup, (projector, voter)):
        assert "7351.2" in markup and not re.search("7351.5|✓|right", markup)
    assert "7351" not in get_markup(other)
    call_handler(projector, "control-poll", poll=key, action="ANSWER")
    assert "7351.5 ± 0.5</b> · 1 of 1 right" in get_markup(other)
    call_handler(projector, "control-poll", poll=key, action="close")
    assert collect_updates(other) == {"poll-overlay": {"markup": ""}}
    earlier = get_payloads(open_page_as(presenter.token, "room", show="Poll"))["votes"]
    assert "1 of 1 right" in earlier["markup"]


def test_vote_on_lesson_question_is_the_lesson_answer(presenter, join_room):
    presenter.select_poll(Poll.from_step(STEP))
    voter, other = (open_page_as(token, "room", show="Poll") for token in "ab")
    projector = open_page_as(presenter.token, "room", show="Poll")
    call_handler(voter, "vote", poll=STEP.key, answer=CHOICES[1])
    assert CourseProgress.load(join_room("a").store.directory).get_answer(STEP) == CHOICES[1]
    assert "1 of 2 have voted" in collect_updates(projector)["votes"]["markup"]
    assert "<form" not in collect_updates(voter)["votes"]["markup"]
    assert collect_updates(other) == {}


def test_number_step_is_a_poll_and_withheld_answer_stays_hidden(presenter, monkeypatch):
    install_lesson()
    _, poll = (x for x in polls.list_lesson_polls() if x.step.lesson == "pas")  # Not free text.
    presenter.broadcast_poll(poll)
    voter = open_page_as("a", "course")
    call_handler(voter, "vote", poll=poll.key, answer="1/4")
    presenter.reveal_poll(poll, RevealLevel.ANSWER)
    assert "✓ 0.25" in collect_updates(voter)["poll-overlay"]["markup"]
    monkeypatch.setattr(polls, "is_answer_visible", lambda store, step: False)
    markup = get_payloads(voter.run())["poll-overlay"]["markup"]
    assert "1/4" in markup and not re.search(r"0\.25|100%", markup)
