import core
from tests.support.apps import (
    assert_no_exception,
    click_button,
    find_by_label,
    get_page_text,
    open_page,
    upload_file,
)
from tests.support.encoders import encode_npz

IMAGES = core.mnist().test.images[:40, ..., 0]


def upload_prediction_file(name, content):
    app = open_page("results", chosen="quick-cnn", look="Predict")
    return assert_no_exception(upload_file(app, "predict-files", name, content))


def test_upload_is_labelled_once_its_ambiguity_is_resolved():
    app = upload_prediction_file("a.npz", encode_npz(x=IMAGES.swapaxes(1, 2)))
    click_button(app, "Swap rows and columns")
    assert app.dataframe[0].value.label.tolist() == core.load("quick-cnn").predict(IMAGES).tolist()
    assert find_by_label(app.button, "Download CSV")


def test_unreadable_upload_displays_error_cause():
    assert "not a table of pixels" in get_page_text(upload_prediction_file("a.csv", b"hello"))
