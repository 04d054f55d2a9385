"""Publishing a model on Results, and drawing for it as another visitor."""

import json

import pytest

from core.models.model import load_model
from core.storage import publications
from core.storage.store import Store
from core.workshop import learners
from pages.components.pen import InkMessage
from tests.support.apps import get_page_text, get_payloads, open_page_as

OWNER_TOKEN, VIEWER_TOKEN = "a" * 32, "b" * 32
INK = InkMessage(stamp="1", strokes=[[[160, 60], [160, 260]]])


@pytest.fixture
def store(set_limits):
    set_limits(shared=True, presenter_key="key")
    return Store.from_token(OWNER_TOKEN)


@pytest.fixture
def run_id(store):
    model = load_model("quick-cnn")
    store.runs.upload_run(model.to_bytes(), name="unpublished run")
    return store.runs.upload_run(model.to_bytes(), name="*my* <model>")


def test_owner_publishes_and_withdraws_on_results(store, run_id):
    app = open_page_as(OWNER_TOKEN, "results", chosen=run_id)
    app.button("publish").click().run()
    publication_id = publications.find_publication_id(store, run_id)
    assert f"draw?published={publication_id}" in get_page_text(app)
    app.button("withdraw").click().run()
    assert publications.find_publication(publication_id) is None


def test_viewer_gets_only_the_model_until_it_is_withdrawn(store, run_id):
    nickname = learners.join_room(store).nickname
    publication_id = publications.publish_run(store, run_id)
    query = {"source": "Dataset", "closer": "What decided", "model": run_id}
    app = open_page_as(VIEWER_TOKEN, "draw", published=publication_id, **query)
    handlers = app.session_state["tab"].handlers
    reply = handlers["pen-digit"].function(INK)
    assert '<div class="answer ">1</div>' in reply["updates"]["answers"]["markup"]
    assert "*my* <model>" in get_page_text(app)
    assert "Dataset" not in app.segmented_control("source").options
    diagram = handlers["network-diagram"].function(None)
    received = get_page_text(app) + json.dumps([get_payloads(app), reply, diagram])
    for private_text in "unpublished run", store.directory.name, OWNER_TOKEN, nickname, run_id:
        assert private_text not in received
    assert learners.find_learner(Store.from_token(VIEWER_TOKEN)) is None
    assert "vote" not in handlers

    publications.withdraw_run(store, run_id)
    assert handlers["pen-digit"].function(INK) == {"updates": {"rerun": True}}
    assert handlers["network-diagram"].function(None) == {"updates": {"rerun": True}}
    assert "This model is not published" in get_page_text(app.run())
    assert "network" not in get_payloads(app)
