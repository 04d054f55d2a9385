"""A rerun neither repeats heavy work nor does it in its own thread."""

import re
import threading

import numpy as np
import pytest

from core.data.collection import PHOTO_SHAPE, Sample
from core.images.filtering import Pipeline
from core.storage.store import Store
from core.teaching.course.page_values import FeatureMapValues
from pages.components import network_view
from pages.components.figures import format_gallery
from pages.features.teach import cards
from tests.support.apps import assert_no_exception, get_payloads, open_page
from tests.support.stored_runs import save_run


@pytest.fixture
def record_calls(monkeypatch):
    """Return a function that spies on an attribute, and lists whether a rerun made each call."""

    def install_spy(owner, name):
        function, is_in_rerun = getattr(owner, name), []

        def call_and_record(*args):
            is_in_rerun.append(threading.current_thread().name == "ScriptRunner.scriptThread")
            return function(*args)

        monkeypatch.setattr(owner, name, call_and_record)
        return is_in_rerun

    return install_spy


def test_colour_channels_are_filtered_in_the_queue_once_for_each_setting(record_calls):
    is_in_rerun = record_calls(Pipeline, "convolve_channels")
    app = open_page("filters", picture="Astronaut", colour="true", size="32").run()
    assert is_in_rerun == [False]
    assert_no_exception(app.number_input(key="stride").set_value(2).run())
    assert is_in_rerun == [False, False]


def test_lesson_summarises_all_filters_in_the_queue_once(record_calls):
    is_in_rerun = record_calls(FeatureMapValues, "from_results")
    open_page("filters", lesson="filters-1", size="32").run()
    assert is_in_rerun == [False]


def test_large_saved_model_gets_its_diagram_in_the_queue(record_calls, monkeypatch):
    monkeypatch.setattr("pages.components.inference.MAX_INLINE_MAC_COUNT", 0)
    is_in_rerun = record_calls(network_view, "get_diagram_for_model")
    save_run(1, "mine")
    open_page("train")
    assert is_in_rerun == [False]


def test_thumbnails_are_built_only_for_a_new_example(record_calls):
    def add_photo(value):
        sample = Sample.from_images(0, np.full((1, *PHOTO_SHAPE), value, np.uint8))
        Store.from_token("").documents.edit_collection(lambda x: x.add_samples([sample]))
        return get_payloads(assert_no_exception(app.run()))["samples-0"]["samples"]

    calls, app = record_calls(cards, "_build_sample_data"), open_page("teach")
    (first,), both = add_photo(0), add_photo(255)
    assert len(calls) == 2 and both[0] == first and both[1]["pictures"] != first["pictures"]


@pytest.mark.parametrize(
    "shape, width_rems, expected",
    [((224, 224, 3), 4, "jpeg"), ((224, 224, 3), 12, "png"), ((32, 32, 3), 4, "png")],
)
def test_gallery_sends_only_reduced_photos_as_jpeg(shape, width_rems, expected):
    markup = format_gallery([(np.zeros(shape, np.uint8), "")], width_rems)
    assert re.findall(r"data:image/(\w+)", markup) == [expected]
