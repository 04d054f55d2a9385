"""Embed mode, and the link that Share copies."""

import pytest
import streamlit as st

from core.storage.identifiers import generate_id
from core.storage.store import Store
from core.workshop import learners, presenters
from pages.shell import share
from tests.support.apps import create_app_test, get_page_text, get_payloads, open_page_as
from tests.support.helpers import TINY_RECIPE

TOKEN, PRESENTER_KEY = "a" * 32, "presenter-secret"


@pytest.fixture(autouse=True)
def workshop_server(single_user_mode, set_limits):
    set_limits(shared=True, presenter_key=PRESENTER_KEY, join_address="http://localhost:8501")


@pytest.fixture
def embed_mode(monkeypatch):
    monkeypatch.setattr(type(st.context), "is_embedded", True)


def request_share_data(app):
    return app.session_state["tab"].handlers["share"].function(None)


@pytest.mark.usefixtures("embed_mode")
def test_omitted_controls_keep_the_values_in_the_url():
    app = open_page_as(TOKEN, "filters", stride="2", pool="Max", size="64", lesson="filters")
    assert not (app.title or app.number_input[:-1] or app.toggle or app.select_slider or app.button)
    assert "<b>Result</b> 15×15" in get_page_text(app)  # (64 − 3) // 2 + 1 = 31, pooled by 2.
    assert get_payloads(app)["embedded"] == {"url": "filters?size=64&stride=2&pool=Max"}


@pytest.mark.usefixtures("embed_mode")
@pytest.mark.parametrize("page", ["room", "course", "train"])
def test_embedded_viewer_neither_joins_the_room_nor_saves_a_setup(page):
    app = open_page_as(TOKEN, page, recipe=TINY_RECIPE.to_link())
    store = Store.from_token(TOKEN)
    assert learners.find_learner(store) is None
    assert "call" not in app.session_state["tab"].watchers
    assert not get_payloads(app)["connection"].get("recoveryCode")
    assert not (store.directory / "setup.json").exists()


@pytest.mark.parametrize("cause", [None, "embed parameter", "cross-origin frame"])
def test_presenter_controls_are_absent_from_a_frame(request, cause):
    presenters.authorise_presenter(TOKEN, PRESENTER_KEY)
    if cause == "embed parameter":
        request.getfixturevalue("embed_mode")
    app = create_app_test("room")
    identity = {"token": TOKEN, "kept": True, "isFramed": cause == "cross-origin frame"}
    app.session_state["identity"] = {"visitor": identity}
    app.session_state["token"] = TOKEN
    assert not app.run().exception
    assert bool(app.button or app.tabs) == (cause is None)


def test_shared_link_has_the_settings_and_no_other_parameter():
    app = open_page_as(TOKEN, "filters", stride="2", presenter=PRESENTER_KEY, other="secret")
    data = request_share_data(app)
    assert (data["url"], data["notes"]) == ("filters?stride=2", [])
    assert data["joinAddress"] == "http://localhost:8501"


@pytest.mark.parametrize(
    ("page", "query", "expected"),
    [
        ("results", {"chosen": generate_id()}, share.PRIVATE_ID_NOTE),
        ("filters", {"picture": "Your upload"}, share.PRIVATE_IMAGE_NOTE),
    ],
)
def test_share_names_what_others_cannot_open(page, query, expected):
    assert request_share_data(open_page_as(TOKEN, page, **query))["notes"] == [expected]
