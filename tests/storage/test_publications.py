"""A published link opens one model of one visitor, until it is withdrawn or its run is gone."""

import pytest

from core.common.errors import LabError
from core.common.limits import limits
from core.models.model import load_model
from core.storage import publications
from core.storage.store import Store

OWNER_TOKEN, OTHER_TOKEN = "a" * 32, "b" * 32


@pytest.fixture
def store():
    return Store.from_token(OWNER_TOKEN)


@pytest.fixture
def run_id(store):
    return store.runs.upload_run(load_model("quick-cnn").to_bytes(), name="published")


def test_link_opens_its_model_and_names_neither_store_nor_run(store, run_id):
    store.runs.upload_run(load_model("quick-cnn").to_bytes(), name="private")
    publication_id = publications.publish_run(store, run_id)
    assert publications.load_published_model(publication_id).card.name == "published"
    assert publications.publish_run(store, run_id) == publication_id
    assert store.directory.name[:8] not in publication_id
    assert run_id[-8:] not in publication_id


def test_withdrawn_link_stays_invalid_after_republishing(store, run_id):
    withdrawn_id = publications.publish_run(store, run_id)
    publications.withdraw_run(store, run_id)
    assert publications.find_publication(withdrawn_id) is None
    assert publications.find_publication(publications.publish_run(store, run_id))
    assert publications.find_publication(withdrawn_id) is None


def test_other_visitor_can_neither_publish_nor_withdraw(store, run_id):
    other_store = Store.from_token(OTHER_TOKEN)
    with pytest.raises(LabError, match="deleted or has expired"):
        publications.publish_run(other_store, run_id)
    publication_id = publications.publish_run(store, run_id)
    publications.withdraw_run(other_store, run_id)
    assert publications.find_publication(publication_id)


def test_malformed_or_partial_id_opens_nothing(store, run_id):
    publication_id = publications.publish_run(store, run_id)
    key = publication_id[: publications.KEY_LENGTH]
    for invalid_id in "", key, key.ljust(len(publication_id), "0"), run_id, f"../{key}", "é" * 40:
        with pytest.raises(LabError, match="not published"):
            publications.load_published_model(invalid_id)


@pytest.mark.parametrize("cause", ["deletion", "expiry"])
def test_link_and_record_end_with_the_run(store, run_id, set_limits, cause):
    publication_id = publications.publish_run(store, run_id)
    publications.delete_stale_publications()
    assert publications.find_publication(publication_id)
    if cause == "deletion":
        store.runs.delete_run(run_id)
    else:
        set_limits(expiry_hours=1e-12)
    with pytest.raises(LabError, match="withdrawn or deleted it, it has expired"):
        publications.load_published_model(publication_id)
    publications.delete_stale_publications()
    assert not list(limits.data_dir.glob("published/*"))
