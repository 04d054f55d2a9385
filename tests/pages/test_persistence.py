"""A visitor's work persists across a reload, a link and a lesson."""

import pytest

from core.common import documents
from core.recipes.presets import PRESETS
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
from tests.support.lessons import STEPS
from tests.support.session import get_state, report_navigation

HISTORY_OPTION = f"Earlier 1: {len(TINY_RECIPE.layers)} layers"


def get_preset_selectbox(app):
    return find_by_label(app.selectbox, "Start from")


@pytest.mark.parametrize("is_new_tab", [False, True])
@pytest.mark.parametrize("step, name", [("overfitting-3", "recipe"), ("shapes-5", "network")])
def test_network_replaced_by_lesson_remains_selectable(step, name, is_new_tab):
    with CourseProgress.edit_file(Store.from_token("").directory) as progress:
        if question := STEPS[step].question:  # Its page may be hidden until then.
            progress.record_answer(STEPS[step], question.correct_answer)
    page, settings = STEPS[step].view
    app = open_page(page, **{**settings, name: TINY_RECIPE.to_link()})
    if is_new_tab:
        app = open_page(page, lesson=step, **settings)
    else:
        report_navigation(app, STEPS[step].url)
    assert getattr(get_state(app), name) != TINY_RECIPE
    assert_no_exception(get_preset_selectbox(app).set_value(HISTORY_OPTION).run())
    assert getattr(get_state(app), name) == TINY_RECIPE
    assert get_preset_selectbox(app).options == [
        "Your own",
        *PRESETS,
        *(["transfer"] if page == "train" else ["AlexNet", "VGG-16", "ResNet-18", "MobileNetV2"]),
    ]  # The lesson's network is not kept.


def test_preset_adds_network_to_history_but_reload_does_not():
    open_page("train", recipe=TINY_RECIPE.to_link())
    app = open_page("train", recipe=TINY_RECIPE.to_link())
    assert not app.toast
    assert_no_exception(get_preset_selectbox(app).set_value("quick-mlp").run())
    assert get_preset_selectbox(open_page("train")).options == [
        HISTORY_OPTION,
        *PRESETS,
        "transfer",
    ]


def test_backprop_weights_persist_across_reload():
    app = open_page("backprop")
    initial = get_page_text(app)
    for learning_rate in 2.0, 0.3:
        find_by_label(app.slider, "Learning rate").set_value(learning_rate)
        click_button(app, "Train 20 steps")
    repeated = open_page("backprop", **app.query_params)
    assert get_page_text(repeated) == get_page_text(app) != initial
    assert get_page_text(click_button(repeated, "Reset")) == initial


@pytest.mark.parametrize("trained, updates", [("nonsense", 0), ("3xnan", 0), ("9999x9.9", 1000)])
def test_backprop_accepts_any_trained_parameter(trained, updates):
    *_, losses = open_page("backprop", trained=trained).session_state["backprop-progress"]
    assert len(losses) == updates + 1


@pytest.mark.parametrize("name", ["setup.json", "course.json", "earlier-recipe.json"])
def test_corrupt_file_is_quarantined_and_reported(name):
    directory = Store.from_token("").directory
    directory.mkdir(parents=True, exist_ok=True)
    (directory / name).write_text('{"cut short')
    app = open_page("train", recipe=TINY_RECIPE.to_link())
    assert "was damaged" in app.warning[0].value
    assert [path.read_text() for path in documents.list_corrupt_files(directory)] == ['{"cut short']
    click_button(app, "Delete it")
    assert not app.warning and not documents.list_corrupt_files(directory)
