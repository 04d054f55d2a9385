"""The room's and the challenges' pages, without a browser."""

import re
from unittest.mock import patch

import pytest

from core.common.errors import LabError
from core.common.limits import limits
from core.storage.identifiers import generate_id
from core.storage.store import Store
from core.teaching.challenges import CHALLENGES
from core.teaching.progress import CourseProgress
from core.workshop import database, leaderboards, learners, presenters, room_state
from core.workshop.homework import submissions
from core.workshop.polls import Poll
from core.workshop.progress_summary import ProgressSummary
from pages.shell import page_table
from tests.support.apps import (
    assert_no_exception,
    find_by_label,
    get_page_text,
    open_page_as,
)
from tests.support.helpers import wait_until
from tests.support.lessons import QUESTIONS
from tests.support.workshop import ONE_EPOCH, call_handler, collect_updates, make_scored_model_file

STEP = next(iter(QUESTIONS.values()))


def test_room_is_disabled_without_presenter_key(set_limits):
    assert "room" in page_table.list_page_names()
    set_limits(presenter_key="")
    app = open_page_as("visitor", "train", setup="Challenges")
    assert "room" not in page_table.list_page_names() and "Load the baseline" in [
        x.label for x in app.button
    ]
    assert not (limits.data_dir / database.DATABASE_FILE).exists()


def test_preset_uses_learner_seed_and_link_preserves_its_seed(presenter):
    def get_seed(token, **query_params):
        return (
            open_page_as(token, "train", setup="Settings", **query_params)
            .number_input("setting-seed")
            .value
        )

    assert (
        get_seed("a", recipe="quick-mlp") == learners.get_learner_seed(Store.from_token("a")) != 0
    )
    assert get_seed("a", recipe=CHALLENGES["one-epoch"].baseline_recipe.to_link()) == 0
    assert get_seed(presenter.token) == 0


def test_revoked_presenter_cannot_use_stale_buttons(presenter):
    app = open_page_as(presenter.token, "room", show="Poll")
    presenters._get_marker_path(presenter.token).unlink()
    with pytest.raises(LabError, match="Only the presenter"):
        call_handler(app, "control-poll", poll=STEP.key, action="VOTES")
    assert "Only the presenter" in get_page_text(
        assert_no_exception(app.button("bring").click().run())
    )
    assert not (room_state.get_reveal_level(STEP.key) or room_state.get_navigation_command())


def test_clearing_poll_picker_deselects_poll(presenter):
    presenter.select_poll(Poll.from_step(STEP))
    app = open_page_as(presenter.token, "room", show="Poll")
    assert_no_exception(app.selectbox("poll").set_value(None).run())
    assert room_state.get_selected_poll_key() == ""


def test_challenge_works_in_single_user_mode(set_limits):
    set_limits(shared=False)
    app = open_page_as("", "train", setup="Challenges")
    assert_no_exception(app.button("take-500-pictures").click().run())
    assert_no_exception(app.button("start-training").click().run())
    (metadata,) = wait_until(Store.from_token("").runs.list_runs).values()
    assert f"Your best: **{metadata.last_phase.validation.accuracy:.2%}" in get_page_text(
        assert_no_exception(app.run())
    )
    results = open_page_as("", "results")
    results.session_state["report-popover"] = True
    assert "Download my report" in [x.label for x in assert_no_exception(results.run()).button]
    assert_no_exception(find_by_label(app.selectbox, "Start from").set_value("quick-cnn").run())
    assert "would not count. Set Training size to 500" in get_page_text(app)


def test_current_nickname_is_displayed_to_new_learner(monkeypatch):
    monkeypatch.setattr(learners, "FLUSH_INTERVAL_SECONDS", 0)
    app = open_page_as("a", "room")
    assert_no_exception(app.text_input("nickname").set_value("Ada").run())
    assert "You are **Ada** here" in get_page_text(app)
    assert "You are" not in get_page_text(open_page_as("a", "room"))


def test_challenge_page_omits_rejoin_prompt(presenter, monkeypatch):
    monkeypatch.setattr("pages.shell.workshop.NAVIGATION_EXPIRY_SECONDS", 0)
    presenter.broadcast_navigation("room", {})
    assert "Rejoin" in get_page_text(open_page_as("a", "train"))
    assert "Rejoin" not in get_page_text(open_page_as("a", "train", challenge="one-epoch").run())
    presenter.broadcast_navigation("room", {"show": ["Challenge"]})
    assert "<b>1 of 1</b> with you" in get_page_text(
        open_page_as(presenter.token, "room", show="Challenge")
    )


def test_recent_summary_updates_after_progress_notification(join_room):
    step, learner = next(iter(QUESTIONS.values())), join_room("a")
    assert ProgressSummary.load_recent().tally_votes(step).vote_count == 0
    with CourseProgress.edit_file(learner.store.directory) as progress:
        progress.record_answer(step, step.question.correct_answer)
    learners.notify_progress_change(learner.store)
    assert ProgressSummary.load_recent().tally_votes(step).vote_count == 1
    submissions.erase_work(learner.store, [step.lesson], [])
    assert ProgressSummary.load_recent().tally_votes(step).vote_count == 0


def test_vote_and_completion_counts_share_denominator(join_room, monkeypatch):
    step = next(step for step in QUESTIONS.values() if step.task)
    with CourseProgress.edit_file(join_room("a").store.directory) as progress:
        progress.record_answer(step, step.question.correct_answer)
    monkeypatch.setattr(learners.Learner, "is_present", False)
    summary = ProgressSummary.load()
    assert (summary.count_completions(step), summary.tally_votes(step).voter_count) == ((0, 1), 1)


@pytest.mark.parametrize(
    "scores, expected_index", [([], 0), ([0.9], 0), ([0.999, 0.9], 1), ([0.999], 1)]
)
def test_baseline_is_ranked_in_leaderboard(presenter, join_room, scores, expected_index):
    presenter.set_challenge(ONE_EPOCH)
    for token, score in enumerate(scores):
        join_room(token).store.runs.add_trained_run(
            make_scored_model_file(score, challenge=ONE_EPOCH), generate_id()
        )
        leaderboards.enter_challenge(join_room(token), ONE_EPOCH)
    with patch("pages.features.room.screen.mount_module") as mount:
        open_page_as(presenter.token, "room", show="Challenge")
    rows = re.findall(r'<tr[^>]* data-key="([^"]+)"', mount.call_args.args[1]["markup"])
    assert (len(rows), rows.index("baseline")) == (len(scores) + 1, expected_index)


def test_rank_and_challenge_banner_update_without_interaction(presenter, join_room):
    challenge = CHALLENGES["one-epoch"]

    def enter_challenge(token, accuracy):
        Store.from_token(token).runs.add_trained_run(
            make_scored_model_file(accuracy, challenge=ONE_EPOCH), generate_id()
        )
        leaderboards.enter_challenge(join_room(token), challenge)

    enter_challenge("a", 0.9)
    app = open_page_as("a", "train", challenge="one-epoch")
    assert "Number <b>1</b> of 1" in get_page_text(app)
    enter_challenge("b", 0.95)
    assert collect_updates(app) == {"rank": {"markup": "Number <b>2</b> of 2 in the room"}}
    for has_ended in True, False:
        presenter.end_challenge(challenge, has_ended)
        assert collect_updates(app)["rerun"]
        assert ("has ended it" in get_page_text(assert_no_exception(app.run()))) == has_ended


def test_too_few_drawings_error_clears_on_new_drawing(presenter, join_room, submit_drawings):
    app = open_page_as(presenter.token, "room", show="Wall")
    assert "Ask the room for more" in get_page_text(
        assert_no_exception(app.button("train-on-the-room").click().run())
    )
    submit_drawings(join_room("a"), 1)
    assert collect_updates(app)["rerun"]
    app.session_state["is-event-rerun"] = True
    assert not assert_no_exception(app.run()).error
