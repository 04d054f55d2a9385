"""The Draw page's Embedding view."""

import pytest
import scipy

import core
from core.common.limits import MB
from core.common.tasks import TaskCancelledError, TaskQueue
from core.data.loading import load_arrays
from core.data.sampling import sample_stratified
from core.storage import publications
from core.storage.store import Store
from core.visualization import embedding_plot
from pages.components.pen import InkMessage
from tests.support.apps import assert_no_exception, get_payloads, open_page
from tests.support.helpers import make_textures, wait_until

IMAGE_COUNT = 80


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(embedding_plot, "MAX_IMAGE_COUNT", IMAGE_COUNT)


def fetch_scene(app):
    return app.session_state["tab"].handlers["embedding-scene"].function(None)["scene"]


def test_neighbours_are_nearest_training_images_in_pixels_and_in_selected_layer():
    app = open_page(
        "draw", closer="Embedding", model="quick-cnn", source="Dataset", **{"embedding-layer": "7"}
    )
    model, data, scene = core.load("quick-cnn"), core.mnist(), fetch_scene(app)
    sample = data.train[sample_stratified(data.train.labels, IMAGE_COUNT)]
    assert scene["labels"] == sample.labels.tolist()
    assert [x["subtitle"] for x in scene["panels"]] == ["784 dimensions", "512 dimensions"]
    queries = get_payloads(app)["embedding"]["input"]["queries"]
    for layer, query in zip(["Input", 7], queries, strict=True):
        tree = scipy.spatial.KDTree(model.extract_features(sample.images, layer))
        _, expected = tree.query(model.extract_features(data.test.images[:1], layer)[0], 8)
        assert query["neighbours"] == expected.tolist()


def test_moving_pen_is_located_without_rerun():
    app = open_page("draw", closer="Embedding", model="mlp-128-64", projection="t-SNE")
    scene, message = fetch_scene(app), InkMessage(strokes=[[[165, 50], [155, 270]]], down=True)
    assert scene["panels"][1]["axisTitles"] == ["t-SNE 1", "t-SNE 2"]
    updates = app.session_state["tab"].handlers["pen-digit"].function(message)["updates"]
    assert "rerun" not in updates and updates["embedding"]["id"] == scene["id"]
    assert scene["labels"][updates["embedding"]["input"]["queries"][1]["neighbours"][0]] == 1


def test_own_dataset_is_embedded_only_while_it_is_stored():
    images, labels = make_textures(60)
    store, data = Store.get_local(), load_arrays(images, labels)
    model = core.train("quick-mlp", (images, labels), epochs=1, train_size=30, progress=False)
    run_id, dataset_id = store.runs.add_run(model.to_bytes()), store.datasets.add_dataset(data)
    app = open_page("draw", closer="Embedding", model=run_id, **{"embedding-layer": "99"})
    scene = fetch_scene(app)
    assert sorted(scene["labels"]) == sorted(data.train.labels[:30])
    assert scene["panels"][1]["title"] == "Layer 3 ReLU"

    store.datasets.delete_dataset(dataset_id)
    picker = assert_no_exception(app.run()).selectbox("data")
    assert "is not here" in picker.label and "embedding" not in get_payloads(app)
    assert len(fetch_scene(assert_no_exception(picker.select("MNIST").run()))["classes"]) == 10


def test_published_model_has_no_embedding(set_limits):
    set_limits(shared=True)
    store = Store.from_token("owner")
    run_id = store.runs.add_run(core.load("mlp-128-64").to_bytes())
    app = open_page("draw", closer="Embedding", published=publications.publish_run(store, run_id))
    assert "network" in get_payloads(app)
    assert "embedding-scene" not in app.session_state["tab"].handlers


def test_tsne_task_reports_progress_and_is_cancellable(monkeypatch):
    monkeypatch.setattr("core.models.embedding.tsne.ITERATION_COUNT", 10**9)
    arguments = core.load("mlp-128-64"), core.mnist(), 3, "tsne"
    task = TaskQueue(1, 100 * MB).submit(
        "visitor", lambda: embedding_plot.build_embedding_plot(*arguments), memory_bytes=MB
    )
    wait_until(lambda: (task.progress or 0) > 0.5)
    task.cancel()
    with pytest.raises(TaskCancelledError):
        task.result()
