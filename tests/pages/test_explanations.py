"""Why this answer on Draw, and the panel that shows what a feature map looks for."""

import base64
import re
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import core
from core import nn
from core.data.dataset import Dataset
from core.data.examples import Examples
from core.models.explain import compute_occlusion_sensitivity, randomise_weights
from core.models.interpretability.features import find_feature
from core.models.patch_sources import select_patch_images
from core.storage import publications
from core.storage.store import Store
from core.visualization.heatmaps import overlay_heatmap
from tests.support.apps import (
    assert_no_exception,
    get_page_text,
    get_payloads,
    open_page,
    open_page_as,
    upload_file,
)
from tests.support.helpers import draw_characters, encode_image, make_textures

WHY = {"closer": "What decided", "source": "Dataset"}
LETTER = encode_image(draw_characters(("X", 20, 60, 130)))


def collect_images(app, key):
    """Wait for the stream `key`, and return the images that its watcher then pushes."""
    tab = app.session_state["tab"]
    tab.find_task(key).task.result()
    watcher = tab.watchers[key]
    markup = watcher.render(watcher.source())[key]["markup"]
    contents = re.findall('base64,([^"]+)"', markup)
    return [np.atleast_3d(Image.open(BytesIO(base64.b64decode(x)))) for x in contents]


def test_maps_follow_the_linked_class_and_layer_for_both_weights():
    query = {"explain-class": "2", "explain-layer": "3", "random": "true"}
    app = open_page("draw", model="quick-cnn", **WHY, **query)
    trained, seven = core.load("quick-cnn"), core.mnist().test.images[0]
    for key, model in ("trained-maps", trained), ("random-maps", randomise_weights(trained)):
        maps = [model.compute_grad_cam(seven, "2", 3), model.compute_saliency(seven, "2", 3)]
        maps.append(compute_occlusion_sensitivity(model, seven, 2))
        expected = [overlay_heatmap(seven, values) for values in maps]
        np.testing.assert_array_equal(collect_images(app, key), expected)
    assert_no_exception(app.selectbox("explain-layer").set_value("").run())
    assert "layer 7" in get_page_text(app) and "explain-layer" not in app.query_params


def test_mlp_has_saliency_and_occlusion_but_no_grad_cam():
    app = open_page("draw", model="mlp-128-64", **WHY, **{"explain-layer": "3"})
    assert len(collect_images(app, "trained-maps")) == 2
    assert "needs feature maps" in get_payloads(app.run())["trained-maps"]["markup"]


def test_heatmap_preserves_the_edges_of_the_photo():
    photo = np.tile(np.array([0, 255], np.uint8)[:, None], (3, 1, 3))
    overlay = overlay_heatmap(photo, np.array([[1.0], [0], [-1]])).astype(int)
    assert (np.diff(overlay.mean(axis=2)) > 80).all()
    assert np.sign(overlay[..., 0] - overlay[..., 2]).tolist() == [[1, 1], [0, 0], [-1, -1]]


def test_uncertain_answer_is_one_phrase():
    app = upload_file(open_page("draw", source="Photo"), "handwriting-file", "x.png", LETTER)
    assert re.search(r"<small> <em>Not sure \(\d+\.\d% confident\)</em>", get_page_text(app))


@pytest.fixture
def quick_ascent(monkeypatch):
    monkeypatch.setattr("core.models.interpretability.feature_visualisation.STEP_COUNT", 5)
    monkeypatch.setattr("core.models.patch_sources.MAX_IMAGE_COUNT", 100)


def test_linked_feature_map_shows_its_image_and_patches_until_closed(quick_ascent):
    app = open_page("draw", model="quick-cnn", **{"feature-layer": "6", "feature-map": "4"})
    model, pool = core.load("quick-cnn"), core.mnist().pool
    patches = model.find_top_patches(pool.images[:: len(pool) // 100], 6, 3)
    np.testing.assert_array_equal(collect_images(app, "feature-patches"), [x[0] for x in patches])
    np.testing.assert_array_equal(
        collect_images(app, "feature-image"), [model.visualise_feature(6, 3)]
    )
    assert get_payloads(app)["network"]["selection"] == {"layer": "6", "number": 4}
    assert_no_exception(app.button("close-feature").click().run())
    assert "feature-image" not in get_payloads(app) and "feature-layer" not in app.query_params


def test_feature_selection_is_cleared_only_by_a_change_of_model(quick_ascent):
    app = open_page("draw", model="quick-cnn", **{"feature-layer": "1", "feature-map": "4"})
    assert_no_exception(app.toggle(key="prepare").set_value(False).run())
    assert "feature-image" in get_payloads(app)
    assert_no_exception(app.selectbox(key="reader").set_value("cnn-20-50").run())
    assert "feature-image" not in get_payloads(app)
    assert set(app.query_params) == {"model", "prepare"}


def test_missing_feature_layer_is_reported():
    assert "has no layer 4.2" in get_page_text(open_page("home", **{"feature-layer": "4.2"}))


def test_patches_of_a_private_dataset_are_not_shown_for_a_published_model(quick_ascent, set_limits):
    set_limits(shared=True)
    token, (images, labels) = "a" * 32, make_textures(30)
    store, examples = Store.from_token(token), Examples.from_arrays(images[..., None], labels)
    data = Dataset("textures", ("a", "b", "c"), "resize_dark", 0, examples, examples[:0])
    dataset_id = store.datasets.add_dataset(data)
    data = store.datasets.find_dataset(dataset_id)
    layers = [nn.Conv(2, 5), nn.ReLU(), nn.Flatten(), nn.Dense(3)]
    model = core.train(layers, data, progress=False, cores=1)
    run_id, query = store.runs.upload_run(model.to_bytes(), name="mine"), {"feature-layer": "2"}
    assert len(collect_images(open_page_as(token, "train", **query), "feature-patches")) == 9
    app = open_page_as(token, "draw", published=publications.publish_run(store, run_id), **query)
    assert "private to its owner" in get_page_text(app)
    assert {"feature-image", "feature-patches"} & get_payloads(app).keys() == {"feature-image"}


def test_model_without_a_dataset_searches_the_visitors_photos():
    model, photo = core.load("quick-cnn"), np.full((40, 60, 3), 77, np.uint8)
    feature = find_feature(model.network, 1, 0)
    images, description = select_patch_images(model, feature, None, [photo])
    assert (images[:5] == 77).all() and images.shape == (60, 28, 28, 1)
    assert description == "11 sample photos and 1 of yours"


def test_adversarial_target_and_confidence_follow_the_link():
    query = {"closer": "Fool it", "source": "Dataset", "model": "mlp-128-64"}
    app = open_page("draw", **query, target="5", confident="true")
    assert re.search(r"= “5” at (8|9)\d%", get_page_text(app))
