"""Each page's state, its URL, and the widgets that are bound to it."""

from urllib.parse import parse_qs, urlsplit

import pytest

from core.recipes.presets import PRESETS
from core.storage.store import Store
from pages.session import binding
from pages.session.context import CONTEXT_KEY, PageContext
from pages.shell.page_table import PAGES
from tests.support.apps import (
    assert_no_exception,
    click_button,
    find_by_label,
    get_page_text,
    open_page,
    switch_page,
)
from tests.support.helpers import TINY_RECIPE
from tests.support.session import report_navigation


def parse_url(url):
    parts = urlsplit(url)
    query = parse_qs(parts.query, keep_blank_values=True)
    return PAGES[parts.path or "home"].state_type, query


@pytest.mark.parametrize(
    "url",
    [
        "?topic=One+neuron&digit=4&x1=-1&x2=0.5&w1=3&w2=0&b=1.2&curve=Tanh",
        "playground?data=xor&layers=4-2&activation=relu&rate=30",
        "filters?picture=Cat&colour=true&size=64&filters=Blur&filters=Your+own&grid=1/9_0_0_-1"
        "&learned-by=best-cnn&show=Blur&padding=2&stride=3&pool=Max&relu=true&view=Scaled",
        "filters?filters=",
        "shapes?scope=A+whole+network&layer=Max+pool&window=2&step=2&pad=same&dilation=2&count=8"
        f"&height=24&width=280&channels=3&network={TINY_RECIPE.to_link()}",
        "backprop?part=A+real+digit&step=3&update-rate=0.3&trained=20x2.0_1x0.5&nudge=0.0001"
        "&weight=Output+2:+bias&misread=4&digit-rate=0.1&between=ReLU&depth=9",
        "train?setup=Sweep&recipe=mlp-30&data=17-ab&base=best-cnn&vary=Layer+1+filters"
        "&vary-layer1.filters=4,+8&vary-too=Batch+size&vary-too-batch_size=10&seeds=2"
        "&live-plot=Loss&measure=Training+time",
        "train?setup=Experiments&experiment=Shuffled+pixels,+CNN",
        "results?chosen=best-cnn,quick-cnn&look=Mistakes&compare=Shift+and+turn&run-plot=Loss"
        "&overlay-plot=Loss&sweep-plot=Loss&measure=Training+time",
        "draw?source=Photo&closer=Fool+it&prepare=false&model=cnn-20-50",
        "teach?by=Camera",
        "room?show=Poll",
    ],
)
def test_every_released_parameter_is_read_and_written_unchanged(url):
    state_type, query = parse_url(url)
    state, errors = state_type.from_query(query)
    assert not errors
    assert state.to_query() == query


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("text", ["", "-1", "1e999", "nan", "9" * 5000, "**x**\0", "1.5"])
def test_link_value_is_reported_invalid_or_round_trips(page, text):
    state_type = PAGES[page].state_type
    for parameter in state_type.get_url_fields():
        state, errors = state_type.from_query({parameter: [text]})
        assert all(parameter in error and len(error) < 500 for error in errors)
        reread_state, reread_errors = state_type.from_query(state.to_query())
        assert not reread_errors and reread_state.to_query() == state.to_query()


def test_invalid_parameter_is_reported_until_next_edit():
    app = open_page("filters", stride="99", padding="2", size="64")
    expected = 'stride="99". It must be a whole number from 1 to 16. The default is used instead.'
    assert expected in get_page_text(assert_no_exception(app.run()))
    assert app.query_params == {"size": "64", "padding": "2"}
    assert not assert_no_exception(app.number_input(key="stride").set_value(2).run()).error


def test_outdated_query_in_a_request_is_not_a_navigation():
    app = open_page("filters", size="64")
    assert_no_exception(app.number_input(key="stride").set_value(2).run())
    app.query_params = {"size": "64", "view": "Scaled"}
    assert assert_no_exception(app.run()).query_params == {"size": "64", "stride": "2"}


def test_link_resets_omitted_fields_and_back_restores_edits():
    app = open_page("train")
    entry_id = app.session_state[CONTEXT_KEY].entry_id
    assert_no_exception(app.number_input(key="setting-epochs").set_value(7).run())
    report_navigation(app, "train")
    assert app.number_input(key="setting-epochs").value == PRESETS["quick-cnn"].epochs
    assert find_by_label(app.selectbox, "Start from").options[0].startswith("Earlier 1")
    report_navigation(app, "train", entry_id)
    assert app.number_input(key="setting-epochs").value == 7
    assert Store.from_token("").documents.load_setup().recipe == PRESETS["quick-cnn"].replace(
        epochs=7
    )


def test_top_navigation_restores_state_and_ignores_previous_query():
    app = open_page("shapes", step="2")
    assert_no_exception(switch_page(app, "backprop").run())
    assert not app.query_params
    click_button(app, "Next")
    click_button(app, "Next")
    assert assert_no_exception(switch_page(app, "shapes").run()).query_params == {"step": "2"}


class FakeWidget:
    """One bound widget, with the steps that Streamlit takes for each message."""

    def __init__(self, monkeypatch, value, **options):
        self.options = options
        self.session_state, self.value = {CONTEXT_KEY: PageContext()}, value
        monkeypatch.setattr("streamlit.session_state", self.session_state)
        self.render()

    def render(self):
        binding.begin_rerun()
        binding.bind_widget(
            "rate", self.value, lambda value: setattr(self, "value", value), **self.options
        )

    def receive_message(self, value, receipt):
        """Store `value` and `receipt` and render, as if Streamlit interrupted the callbacks."""
        self.session_state.update({"rate": value, binding.RECEIPT_KEY: receipt})
        self.render()


def test_stale_value_is_an_edit_only_after_write_is_acknowledged(monkeypatch):
    widget = FakeWidget(monkeypatch, 0.02)
    widget.value = 0.1  # A preset replaces it, in rerun 2.
    widget.render()
    widget.receive_message(0.02, receipt=1)
    assert widget.value == widget.session_state["rate"] == 0.1
    widget.receive_message(0.02, receipt=3)
    assert widget.value == 0.02


def test_echo_of_a_superseded_tab_is_not_an_edit(monkeypatch):
    tabs = FakeWidget(monkeypatch, "A", is_echoed=True)
    tabs.receive_message("B", receipt=1)  # Rerun 2.
    tabs.receive_message("A", receipt=1)
    tabs.receive_message("B", receipt=2)  # The browser has adopted rerun 2's tab.
    assert tabs.value == "A"
    tabs.receive_message("B", receipt=4)
    assert tabs.value == "B"


def test_widget_value_is_rewritten_until_acknowledged(monkeypatch):
    widget = FakeWidget(monkeypatch, 0.02)
    pending_writes = widget.session_state[CONTEXT_KEY].bindings["rate"].pending_writes
    widget.receive_message(
        0.02, receipt=0
    )  # Rerun 1 was interrupted, so its write may have been dropped.
    assert pending_writes == {1: 0.02, 2: 0.02}
    widget.receive_message(0.02, receipt=2)
    assert not pending_writes


def test_edit_overrides_concurrent_write(monkeypatch):
    widget = FakeWidget(monkeypatch, 0.02)
    widget.value = 0.1
    widget.render()
    widget.receive_message(0.5, receipt=1)
    widget.receive_message(0.1, receipt=2)  # The write has replaced the edit in the browser.
    assert widget.value == widget.session_state["rate"] == 0.5


def test_widget_binding_discards_edits_sent_before_navigation(monkeypatch):
    widget = FakeWidget(monkeypatch, 0.02)
    widget.render()
    binding.discard_edits_in_flight()
    widget.receive_message(0.5, receipt=1)
    assert widget.value == widget.session_state["rate"] == 0.02


def test_large_bound_is_reported_in_full():
    _, (error,) = PAGES["draw"].state_type.from_query({"image": ["0"]})
    assert error.endswith("It must be a whole number from 1 to 1000000000.")
