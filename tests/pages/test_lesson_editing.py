"""The lesson builder and the Course page's manager."""

import tomllib

import pytest

from core.common.limits import limits
from core.teaching.course import get_catalogue
from core.teaching.course.draft import LessonDraft, StepDraft
from core.teaching.course.loader import LessonError, parse_lesson
from core.workshop.lesson_library import LessonLibrary
from pages.session.context import CONTEXT_KEY
from tests.support.apps import (
    assert_no_exception,
    find_by_label,
    get_page_text,
    open_page,
    upload_file,
)
from tests.support.lessons import EXAMPLE_LESSON, LESSONS, install_lesson


def rerun_with_open(app, key):
    """Rerun with the popover or expander `key` open, which AppTest does not remember."""
    app.session_state[key] = True
    return assert_no_exception(app.run())


def test_draft_writes_each_kind_of_step_as_typed():
    draft = LessonDraft()
    text = "١ $\\frac{a}{b}$ \"c\" '''\n中文"
    for fields in (
        {"kind": "choice", "choices": "a\n\n b ", "correct_choice": "b", "number": "unused"},
        {"kind": "number", "number": "0,5", "tolerance": "1", "until_answered": "locked"},
        {"kind": "text", "url": "https://example.org/draw?presenter=secret"},
        {"kind": "task", "task": "Do it.", "conditions": "output_width = 2"},
        {"kind": "reading"},
    ):
        draft.form = StepDraft(text=text, **fields)
        draft.save_form("/shapes?pad=1")
    common = {"url": "/shapes?pad=1", "text": text}
    assert tomllib.loads(draft.to_toml().decode())["steps"] == [
        common | {"choices": ["a", "b"], "answer": "b"},
        common | {"answer": 0.5, "tolerance": 1, "until_answered": "locked"},
        common | {"url": "/draw", "free_text": True},
        common | {"task": "Do it.", "conditions": ["output_width = 2"]},
        common,
    ]
    assert len(parse_lesson(draft.to_toml(), draft.file_name).steps) == 5


@pytest.mark.parametrize("kind", ["choice", "number", "task"])
def test_draft_rejects_incomplete_step_and_keeps_its_text(kind):
    draft = LessonDraft(form=StepDraft(kind=kind, text="Why?"))
    with pytest.raises(LessonError, match=r"^Step 1, "):
        draft.save_form("/shapes")
    assert (draft.steps, draft.form.text) == ([], "Why?")


def test_builder_offers_current_view_as_lesson():
    app = open_page("shapes", pad="1")
    key = f"add-step-{app.session_state[CONTEXT_KEY].entry_id}"
    assert not app.text_area
    rerun_with_open(app, key).radio(key="step-kind").set_value("number")
    rerun_with_open(app, key).text_area(key="step-text").set_value("Wie breit?")
    app.text_input(key="step-number").set_value("6")
    for label in "Add the step", "Remove", "Put back the step", "Offer the lesson":
        find_by_label(rerun_with_open(app, key).button, label).click()
    assert "?lesson=lesson1" in get_page_text(rerun_with_open(app, key))
    (step,) = get_catalogue().lessons["lesson1"].steps
    assert (step.url, step.text) == ("shapes?lesson=lesson1-1&pad=1", "Wie breit?")
    assert step.question.is_correct("6")


def test_manager_uploads_reports_mistakes_and_restores_deleted_lesson():
    app = rerun_with_open(open_page("course"), "manage-lessons")
    for content in EXAMPLE_LESSON, EXAMPLE_LESSON.replace("tolerance", "tolerence"):
        upload_file(app, "lesson-files", "Mine.TOML", content.encode())
        rerun_with_open(app, "manage-lessons")
    assert "Mine.TOML, step 2, tolerence" in get_page_text(app)
    app.checkbox(key="offer-pixels").uncheck()
    app.selectbox(key="position-pas").set_value(1)
    rerun_with_open(app, "manage-lessons").button(key="delete-lesson-pas").click()
    rerun_with_open(app, "manage-lessons")
    assert "pas" not in get_catalogue().lessons
    find_by_label(app.button, "Put back pas.toml").click().run()
    assert list(get_catalogue().lessons)[:2] == ["pas", "neuron"]
    assert (limits.data_dir / "lessons/pas.toml").read_text("utf-8") == EXAMPLE_LESSON


@pytest.mark.parametrize("is_shared", [False, True])
def test_only_editor_sees_faulty_files_and_builder(set_limits, is_shared):
    set_limits(shared=is_shared)
    install_lesson("name = ", "faulty.toml")
    assert ("faulty.toml" in get_page_text(open_page("course"))) is not is_shared
    labels = [x.proto.popover.label for x in open_page("shapes").get("popover")]
    assert ("Add this view as a step" in labels) is not is_shared


def test_course_page_opens_with_no_lesson_offered():
    for name in LESSONS:
        LessonLibrary("").set_offered(name, False)
    assert "No lessons are offered" in get_page_text(open_page("course", lesson="pixels"))
