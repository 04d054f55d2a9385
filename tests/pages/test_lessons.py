"""Every step of the course, on the page that it names."""

from urllib.parse import parse_qs, urlsplit

import pytest

from core.models.pretrained import HUB_MODELS
from core.storage.store import Store
from core.teaching.course import get_catalogue
from core.teaching.course.markdown import sanitise_markdown
from core.teaching.course.page_values import PageValues
from core.teaching.course.views import LESSON_PAGES
from core.teaching.progress import CourseProgress
from core.workshop import answer_visibility
from pages.components.text_drafts import TextDraft
from pages.shell.page_table import PAGES
from tests.support.apps import PAGES_DIRECTORY, create_app_test
from tests.support.lessons import STEPS, install_lesson, load_progress
from tests.support.session import get_state


def open_url(url):
    parts = urlsplit(url)
    app = create_app_test(parts.path or "home")
    app.query_params.update(parse_qs(parts.query))
    app.run()
    assert not app.exception and not app.error and not app.warning
    return app


def get_markdown_text(app):
    return " ".join(element.value for element in app.markdown)


def is_displayed(app, text):
    return sanitise_markdown(text) in get_markdown_text(app)


def assert_view_state(app, view):
    state = get_state(app)
    query = view.query
    assert all(state.has_parameters_in({name: x}) for name, x in query.items())
    expected, errors = state.from_query(query)
    assert not errors
    if "topic" in query:
        assert bool(app.slider) == (query["topic"] == ["One neuron"])
    assert state.to_query() == expected.to_query()  # No panel has replaced a value.


def create_step_param(step):
    """Return `step` as a parameter, marked slow if its page downloads a model or runs t-SNE."""
    is_slow = step.view.settings.get("model") in HUB_MODELS or "projection" in step.view.settings
    return pytest.param(step, id=step.id, marks=[pytest.mark.slow] * is_slow)


@pytest.mark.parametrize("step", [create_step_param(step) for step in STEPS.values()])
def test_step_opens_with_its_settings_and_detects_completion(step):
    if step.question:
        with CourseProgress.edit_file(Store.from_token("").directory) as stored:
            stored.record_answer(step, step.question.correct_answer)
    app = open_url(step.url)
    assert_view_state(app, step.view)
    if step.task:
        assert is_displayed(app, step.task.text) and not is_displayed(app, step.explanation)
    if step.solution and step.view.page != "playground":  # Playground needs training too.
        app = open_url(step.answer_url)
        assert_view_state(app, step.solution)
        assert load_progress().is_step_complete(step) and is_displayed(app, step.explanation)


def test_pages_define_every_value_type_and_element_used_by_steps():
    source = "".join(path.read_text("utf-8") for path in PAGES_DIRECTORY.rglob("*.py"))
    assert all(f'"{step.scroll_to}"' in source for step in STEPS.values() if step.scroll_to)
    assert all(value_type.__name__ in source for value_type in PageValues.__subclasses__())
    assert set(LESSON_PAGES) <= PAGES.keys()


def open_example_step(number):
    install_lesson()
    step = get_catalogue().steps[f"pas-{number}"]
    return step, open_url(step.url)


def submit_text(app, field, text):
    field.set_value(text)
    return next(button for button in app.button if button.label == "Submit").click().run()


def test_number_question_rejects_text_and_accepts_decimal_comma():
    step, app = open_example_step(2)
    submit_text(app, app.text_input(key=f"answer-{step.key}"), "un quart")
    assert "Type a number" in app.error[0].value and not load_progress().get_answer(step)
    submit_text(app, app.text_input(key=f"answer-{step.key}"), "0,26")
    assert "Yes: “0,26”" in get_markdown_text(app) and load_progress().compute_score([step]) == (
        1,
        1,
    )


def test_free_text_is_stored_ungraded_and_displayed_as_text():
    step, app = open_example_step(3)
    submit_text(app, app.text_area(key=f"answer-{step.key}"), "*Les* bords")
    assert r"\*Les\* bords" in get_markdown_text(app)
    assert load_progress().get_answer(step) == "*Les* bords"
    assert load_progress().compute_score([step]) == (0, 0)


def test_unsubmitted_answer_is_restored_from_browser_draft():
    step, app = open_example_step(3)
    app.session_state["text-drafts"] = {f"answer-{step.key}": TextDraft("Les bords")}
    assert app.run().text_area(key=f"answer-{step.key}").value == "Les bords"
    assert not load_progress().get_answer(step)


def test_hidden_answer_is_not_in_lesson_bar_or_links(monkeypatch):
    monkeypatch.setattr(answer_visibility, "is_answer_visible", lambda store, step: False)
    step, app = open_example_step(1)
    app.button(key=f"choice-{step.key}-2").click().run()
    content = get_markdown_text(app) + "".join(element.proto.body for element in app.get("html"))
    assert "You predict: **Inchangée**" in content
    assert not any(x in content for x in ("8 \\times 8", "huit", "faudrait", "count=3", "Not “"))
    assert "Right predictions: 0 of 0" in [caption.value for caption in app.caption]
    assert "Show me" not in [button.label for button in open_example_step(4)[1].button]


@pytest.mark.parametrize("is_visible", [True, False])
def test_page_is_not_sent_until_answer_may_be_shown(monkeypatch, is_visible):
    monkeypatch.setattr(answer_visibility, "is_answer_visible", lambda store, step: is_visible)
    step, app = open_example_step(1)
    assert not app.metric and "Kernel size" not in [x.label for x in app.number_input]
    app.button(key=f"choice-{step.key}-0").click().run()
    assert any(x.value.startswith("8×8") for x in app.metric) is is_visible


def test_task_requires_prediction_and_incorrect_choice_displays_feedback():
    step = STEPS["shapes-1"]
    app = open_url(step.answer_url)
    assert load_progress().get_step_phase(step) == "question" and not is_displayed(
        app, step.explanation
    )
    next(button for button in app.button if button.label == "3×1").click().run()
    assert is_displayed(app, step.question.replies["3×1"])
    assert load_progress().compute_score([step]) == (0, 1)


@pytest.mark.parametrize("page", ["", "shapes"])
def test_page_outside_lesson_displays_one_return_link(page):
    open_url(STEPS["filters-2"].url)
    bodies = [element.proto.body for element in open_url(page).get("html")]
    assert sum("lesson=filters-2" in body for body in bodies) == 1


@pytest.mark.parametrize(
    "url, hint",
    [
        ("?topic=One+neuron", "the neuron"),
        ("filters?picture=8×6,+bright+top", "by hand"),
        ("backprop?part=Through+many+layers", "add layers"),
        ("train?setup=Experiments", "what you expect"),
        ("train?challenge=one-epoch", "one thing at a time"),
        ("draw?closer=Fool+it", "nudge"),
        ("draw?lesson=no-such-step", "softmax"),
    ],
)
def test_hint_matches_view_outside_lesson(url, hint):
    (displayed,) = (text.value for text in open_url(url).markdown if "Try this" in text.value)
    assert hint in displayed
