import re

from core.models.metadata import HistoryEntry, Metrics
from core.models.model import load_model
from core.training.fine_tuning import from_fine_tuning_recipe
from pages.components import charts
from tests.support.apps import find_by_label, get_page_text, get_payloads, open_page
from tests.support.helpers import TINY_RECIPE
from tests.support.stored_runs import save_run


def get_selected_run_ids(app):
    return set(re.findall(r'data-run="([^"]+)" class="chosen"', get_page_text(app)))


def test_query_parameter_selects_runs():
    assert get_selected_run_ids(open_page("results", chosen="best-cnn,cnn-20-50")) == {
        "best-cnn",
        "cnn-20-50",
    }


def test_inaccessible_run_in_link_falls_back_to_default():
    assert get_selected_run_ids(open_page("results", chosen="../x,,y")) == {"mlp-128-64"}


def test_zero_error_is_plotted_below_nonzero_error():
    train, validation = (
        Metrics(loss=1, accuracy=0.998, count=500),
        Metrics(loss=0, accuracy=1, count=20),
    )
    floor = charts._compute_error_floor(
        [HistoryEntry(epoch=1, rate=1, train=train, validation=validation)]
    )
    assert (
        0
        < charts._compute_y_value(validation, "Error", floor)
        < charts._compute_y_value(train, "Error", floor)
    )


def test_error_axis_omits_overlapping_ticks():
    def compute_ticks(*accuracies):
        train, validation = (Metrics(loss=1, accuracy=x, count=1000) for x in accuracies)
        point = HistoryEntry(epoch=1, rate=1, train=train, validation=validation)
        return charts._compute_error_ticks([point], charts._compute_error_floor([point]))[
            "tickvals"
        ]

    assert 0.02 in compute_ticks(0.1, 0.98)
    assert 0.02 not in compute_ticks(0.1, 0.996)
    assert 0.02 not in compute_ticks(0.996, 0.1)


def test_scaled_learning_rate_has_no_rounding_error():
    recipe = TINY_RECIPE.replace(rate=0.012)
    assert (
        recipe.reduce_learning_rate().rate,
        from_fine_tuning_recipe(recipe.reduce_learning_rate()).rate,
    ) == (0.0012, 0.012)


def test_runs_are_grouped_by_dataset_content_and_not_by_name():
    save_run(1, "first", data="shapes.zip", fingerprint="aaaaaaaa")
    save_run(2, "other content", data="shapes.zip", fingerprint="bbbbbbbb")
    save_run(3, "same content", data="copy.zip", fingerprint="aaaaaaaa")
    groups = get_page_text(open_page("results")).split('<th colspan="2">')[1:3]
    assert [re.findall(r"^[^<]+|(?<=<b>)[^<]+", group) for group in groups] == [
        ["Yours, on shapes.zip (#aaaaaa)", "same content", "first"],
        ["Yours, on shapes.zip (#bbbbbb)", "other content"],
    ]


def test_fine_tuned_run_displays_base_model_name():
    base_phase = load_model("mlp-128-64").card.last_phase
    curve = (base_phase.curve[0].model_copy(update={"epoch": 2}),)
    phase = base_phase.model_copy(update={"outcome": "stopped", "curve": curve})
    save_run(1, "tuned", {"stages": (base_phase, phase)})
    text = get_page_text(open_page("results"))
    assert "From mlp-128-64 · Stopped at epoch 32" in text
    assert "<td>2</td><td>mlp-128-64</td><td>MNIST</td><td>2 of 30 (stopped)</td>" in text


def test_confusion_cell_shows_images_of_its_true_and_predicted_class():
    app = open_page("results", look="Confusion")
    true, predicted = (
        find_by_label(app.selectbox, f"{x} class").value for x in ("True", "Predicted")
    )
    count = get_payloads(app)["confusion"]["traces"][0]["text"][int(true)][int(predicted)]
    text = get_page_text(app)
    assert true != predicted and f"{count} of the test images" in text
    assert set(re.findall(r">(\d) → (\d)\n", text)) == {(true, predicted)}
