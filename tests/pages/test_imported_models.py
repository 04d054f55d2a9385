"""An imported model has no history and no scores, and may have a thousand classes."""

from pathlib import Path

import numpy as np
import pytest

import core
from core.models.analysis import PredictionSet
from core.storage.store import Store
from core.workshop.report.chart import Chart
from tests.support.apps import (
    click_button,
    find_by_label,
    get_page_text,
    open_page,
    upload_file,
)
from tests.support.pretrained import write_generated_network

ONNX_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "onnx"


@pytest.fixture
def run_id(tmp_path, set_limits):
    set_limits(download_dir=tmp_path)
    model = core.load(write_generated_network(tmp_path, "resnet-18"), input_size=32)
    return Store.from_token("").runs.upload_run(model.copy_with_name("my import").to_bytes())


def test_results_page_renders_imported_model(run_id):
    assert "my import" in get_page_text(open_page("results", chosen=run_id))
    assert "my import" in get_page_text(open_page("results", chosen=f"{run_id},quick-cnn"))


def test_report_chart_of_an_imported_model_is_empty(run_id):
    assert Chart.from_history(Store.from_token("").runs.load_run(run_id).card.curve).lines == {}


@pytest.mark.parametrize(
    "view, expected",
    [
        ("Learning", "has 1,000 classes"),
        ("Confusion", "has no test images here"),
        ("Filters", "first layer's weights"),
    ],
)
def test_imported_model_view_renders_or_reports_cause(run_id, view, expected):
    assert expected in get_page_text(open_page("results", chosen=run_id, look=view))


def test_large_confusion_matrix_omits_absent_classes():
    predictions = PredictionSet(1000, np.array([999, 999, 7]), np.array([999, 500, 7]), np.ones(3))
    assert predictions.select_frequent_classes(100).tolist() == [7, 500, 999]
    assert predictions.select_frequent_classes(2).tolist() == [7, 999]


def test_onnx_upload_is_previewed_and_then_saved_with_its_options():
    path, runs = ONNX_DIRECTORY / "keras-binary.onnx", Store.from_token("").runs
    app = upload_file(open_page("results"), "model-file", "pets.onnx", path.read_bytes())
    find_by_label(app.text_area, "Class names").set_value("a, b, c").run()
    click_button(app, "Save model")
    assert ("names 3 classes" in get_page_text(app), len(app.error), runs.list_runs()) == (
        True,
        1,
        {},
    )

    # Text that names a file on the server is a class name, and the file is not read.
    find_by_label(app.text_area, "Class names").set_value(__file__).run()
    assert "names 1 classes" in get_page_text(app)

    find_by_label(app.text_area, "Class names").set_value("<b>cat, dog").run()
    find_by_label(app.selectbox, "Input scaling").set_value("From 0 to 255").run()
    assert "→ dog" in get_page_text(app) or "→ &lt;b&gt;cat" in get_page_text(app)
    click_button(app, "Save model")
    (saved,) = map(runs.load_run, runs.list_runs())
    expected = core.load(path, scaling="0..255")
    assert (saved.card.name, saved.classes) == ("pets", ("<b>cat", "dog"))
    np.testing.assert_equal(saved.network.tensors(), expected.network.tensors())
    assert "**pets** was trained elsewhere" in get_page_text(app)


def test_cancelled_import_stores_no_run():
    content = (ONNX_DIRECTORY / "keras-binary.onnx").read_bytes()
    app = upload_file(open_page("results"), "model-file", "cut.onnx", content[:500])
    assert app.error
    click_button(app, "Cancel")
    assert (list(app.error), Store.from_token("").runs.list_runs()) == ([], {})
