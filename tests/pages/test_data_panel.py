from core.common.errors import LabError
from core.data.loading import load_data
from core.data.readers.ambiguity import Choice, DatasetAmbiguityError
from core.storage.store import Store
from tests.support.apps import (
    assert_no_exception,
    click_button,
    find_by_label,
    get_page_text,
    open_page,
    upload_file,
)
from tests.support.helpers import encode_zip, make_shape_files


def test_deleting_data_can_be_undone():
    store = Store.from_token("")
    data = store.datasets.add_dataset(load_data({"shapes.zip": encode_zip(make_shape_files(5))}))
    app = open_page("train", setup="Data")
    assert_no_exception(find_by_label(app.selectbox, "Train on").set_value("shapes").run())
    click_button(app, "Delete")
    assert store.datasets.list_datasets() == {}
    click_button(app, "Put back **shapes**")
    assert ("3 classes at 32×32×1" in get_page_text(app), list(store.datasets.list_datasets())) == (
        True,
        [data],
    )


def test_fine_tuning_defaults_to_draw_page_model():
    app = open_page("train", setup="Data")
    assert_no_exception(app.toggle(key="fine-tune").set_value(True).run())
    assert find_by_label(app.selectbox, "Base model").value == "handwriting-cnn"


def test_data_panel_displays_inferred_label_source():
    data = Store.from_token("").datasets.add_dataset(
        load_data({"shapes.zip": encode_zip(make_shape_files(5))})
    )
    assert "The classes come from" in get_page_text(open_page("train", setup="Data", data=data))


def test_upload_stays_pending_after_an_answer_that_fails(monkeypatch):
    def load_ambiguous_data(files, base, head, *, labels, **_):
        if not labels:
            choices = [Choice("labels", x, f"By {x}") for x in ("id", "shape")]
            raise DatasetAmbiguityError("Which of these are the classes?", choices)
        if labels == "id":
            raise LabError("There are too many classes.")
        return load_data(files)

    monkeypatch.setattr("pages.features.train.data_panel.load_data_for_model", load_ambiguous_data)
    app = open_page("train", setup="Data")
    upload_file(app, "data-files", "shapes.zip", encode_zip(make_shape_files(5)))
    assert "too many classes" in get_page_text(click_button(app, "By id"))
    text = get_page_text(click_button(app, "By shape"))
    assert "3 classes at 32×32×1" in text and "Which of these" not in text
