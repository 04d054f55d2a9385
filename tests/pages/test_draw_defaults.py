"""Which models Draw selects, and which class its panels explain."""

import pytest

from core.images.strokes import rasterise_strokes
from core.models.model import load_model
from core.storage.store import Store
from core.training.sweep import Sweep
from core.training.sweep_results import SweepRecord
from pages.components.recognition import HandwritingInput, recognise_drawing
from pages.features.draw import recognition_view
from pages.session.context import CONTEXT_KEY
from tests.support.apps import assert_no_exception, get_page_text, open_page
from tests.support.helpers import TINY_RECIPE
from tests.support.stored_runs import make_run_id, save_run

SHAPE_CLASSES = tuple("abcdefghij")


def get_selected_models(app):
    return [box.value for box in app.selectbox]


def test_diverged_run_is_not_selected_by_default():
    save_run(1, "good")
    save_run(2, "diverged", outcome="diverged")
    assert get_selected_models(open_page("draw")) == ["handwriting-cnn", "good"]


@pytest.mark.parametrize(
    "metadata_fields", [{"classes": SHAPE_CLASSES}, {"preparation": "resize_dark"}], ids=str
)
def test_non_digit_model_is_only_selected_explicitly(metadata_fields):
    run = save_run(1, "shapes", metadata_fields)
    assert get_selected_models(open_page("draw")) == ["handwriting-cnn"]
    assert get_selected_models(open_page("draw", model=run)) == ["shapes"]


def test_model_is_never_compared_with_itself():
    save_run(1, "mine")
    app = open_page("draw")
    assert_no_exception(app.selectbox(key="reader").set_value("mine").run())
    assert get_selected_models(app) == ["mine", "handwriting-cnn"]
    assert_no_exception(app.selectbox(key="second-reader").set_value("best-cnn").run())
    assert_no_exception(app.selectbox(key="reader").set_value("best-cnn").run())
    assert get_selected_models(app) == ["best-cnn", "mine"]


def test_best_validation_run_of_sweep_is_selected():
    score = load_model("mlp-128-64").card.last_phase.validation
    runs = {}
    for learning_rate, accuracy in (1, 0.7), (2, 0.9), (3, 0.8):
        validation = score.model_copy(update={"accuracy": accuracy})
        runs[save_run(learning_rate, f"rate {learning_rate}", validation=validation)] = {
            "rate": learning_rate
        }
    record = SweepRecord(
        name="sweep", sweep=Sweep.from_user_input(TINY_RECIPE, {"rate": [1, 2, 3]}, 1), runs=runs
    )
    Store.from_token("").runs.add_sweep(make_run_id(4), record)
    assert get_selected_models(open_page("draw")) == ["handwriting-cnn", "rate 2"]


@pytest.fixture
def decimal_point(monkeypatch):
    """Draw "7.1" and select the decimal point. Return the model's most probable class."""
    strokes = [[(40, 30), (110, 30), (65, 130)], [(135, 126), (137, 128)], [(180, 30), (177, 130)]]
    writing = HandwritingInput("7.1", rasterise_strokes(strokes, 10, (160, 400)), is_drawn=True)
    (recognized,) = recognise_drawing(writing, [load_model("handwriting-cnn")], digit_number=2)
    assert recognized.selected_prediction.label == "."
    monkeypatch.setattr(HandwritingInput, "from_ink", lambda *_, **__: writing)
    monkeypatch.setattr(
        recognition_view,
        "recognise_drawing",
        lambda _, models, *__: [recognized._replace(model=x) for x in models],
    )
    return recognized.model.classes[recognized.selected_prediction.probabilities.argmax()]


@pytest.mark.parametrize(
    "panel, expected", [("Fool it", "“{}” at "), ("What decided", "counts for “<b>{}</b>”")]
)
def test_explanation_panels_display_target_class(panel, expected, decimal_point):
    text = get_page_text(open_page("draw", closer=panel))
    assert expected.format(decimal_point) in text
    assert "this is read as “.”" in text


def test_shift_link_targets_transform_panel(decimal_point):
    run = save_run(1, "shapes", {"classes": SHAPE_CLASSES})
    for query, expected_url in (
        ({}, "results?chosen=quick-cnn%2Cmlp-128-64&compare=Shift+and+turn"),
        ({"model": run}, f"results?chosen={run}&look=Shift+and+turn"),
    ):
        command = open_page("draw", closer="Shift it", **query).session_state[CONTEXT_KEY].command
        assert (command.url, command.replace) == (f"{expected_url}&images=Your+drawing", True)


def test_photo_tip_matches_model_and_pen_control_is_hidden():
    run = save_run(1, "shapes", {"classes": SHAPE_CLASSES})
    app = open_page("draw", source="Photo")
    assert "row of digits" in get_page_text(app) and not app.slider
    assert "row of digits" not in get_page_text(open_page("draw", source="Photo", model=run))
