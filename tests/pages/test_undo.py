"""A destructive action can be undone or asks first, and typed text is kept until it is saved."""

import errno
from unittest.mock import patch

from core.common import rate_limit
from core.storage.store import Store
from core.teaching.progress import CourseProgress
from tests.support.apps import (
    assert_no_exception,
    click_button,
    find_by_label,
    get_page_text,
    open_page,
)
from tests.support.helpers import TINY_RECIPE
from tests.support.lessons import STEPS, load_progress
from tests.support.session import get_state
from tests.support.stored_runs import MODEL_FILE

FIRST_QUESTION, SECOND_QUESTION, *_ = (step for step in STEPS.values() if step.question)


def open_lesson():
    page, settings = STEPS["shapes-2"].view
    return open_page(page, lesson="shapes-2", **settings)


def test_reset_answers_are_restored_and_merged_with_later_answers():
    with CourseProgress.edit_file(Store.from_token("").directory) as progress:
        progress.open_step(FIRST_QUESTION)
        progress.record_answer(FIRST_QUESTION, FIRST_QUESTION.question.correct_answer)
        progress.record_solution(FIRST_QUESTION)
    app = click_button(open_page("course"), "Forget my answers and start again")
    assert load_progress().compute_score(STEPS.values()) == (0, 0)
    with CourseProgress.edit_file(Store.from_token("").directory) as progress:
        progress.record_answer(SECOND_QUESTION, SECOND_QUESTION.question.correct_answer)
    click_button(app, "Restore my answers")
    progress = load_progress()
    assert (progress.compute_score(STEPS.values()), progress.step) == ((2, 2), FIRST_QUESTION)
    assert progress.is_step_complete(FIRST_QUESTION)


def test_note_is_retained_on_full_disk_and_saved_after_recovery():
    app = open_lesson()
    with patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        assert_no_exception(app.text_area("note-shapes").set_value("Rings of zeros").run().run())
        assert app.text_area("note-shapes").value == "Rings of zeros"
        assert "Not saved" in get_page_text(app) and not load_progress().notes
    assert not assert_no_exception(app.run()).error
    assert load_progress().notes == {"shapes": "Rings of zeros"}


def test_note_is_retained_when_rate_limited(set_limits, monkeypatch):
    set_limits(notes_per_minute=1)
    app = open_lesson()
    for text in "first", "second":
        assert_no_exception(app.text_area("note-shapes").set_value(text).run())
    assert (app.text_area("note-shapes").value, load_progress().notes["shapes"]) == (
        "second",
        "first",
    )
    monkeypatch.setattr(rate_limit, "WINDOW_SECONDS", -1)
    assert_no_exception(app.run())
    assert load_progress().notes == {"shapes": "second"}


def test_run_name_is_retained_when_disk_is_full():
    run = Store.from_token("").runs.upload_run(MODEL_FILE)
    app = open_page("results")
    with patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        assert_no_exception(app.text_input(f"name-{run}").set_value("my best").run())
        assert app.text_input(f"name-{run}").value == "my best" and "Not saved" in get_page_text(
            app
        )
    assert not assert_no_exception(app.run()).error
    assert Store.from_token("").runs.list_runs()[run].name == "my best"


def test_run_deletion_requires_confirmation():
    Store.from_token("").runs.upload_run(MODEL_FILE)
    app = open_page("results")
    assert "This deletes **mine" in get_page_text(app)
    click_button(app, "Delete this run for good")
    assert not Store.from_token("").runs.list_runs()


def test_removed_layers_are_restored_in_order_and_only_into_the_same_network():
    app = open_page("train", recipe=TINY_RECIPE.to_link())
    for _ in range(2):
        click_button(app, "Remove")
    for _ in range(2):
        assert_no_exception(app.button("undo-recipe").click().run())
    assert get_state(app).recipe == TINY_RECIPE
    click_button(app, "Remove")
    assert_no_exception(find_by_label(app.selectbox, "Start from").set_value("quick-cnn").run())
    assert "undo-recipe" not in [button.key for button in app.button]


def test_backprop_reset_can_be_undone():
    app = click_button(open_page("backprop"), "Train 20 steps")
    expected = get_page_text(app)
    assert get_page_text(click_button(app, "Reset")) != expected
    assert get_page_text(click_button(app, "Undo the reset")) == expected
