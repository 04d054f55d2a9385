"""Draw, Filters and Teach with the networks that are downloaded on first use."""

import base64
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

import core
from core.common.errors import LabError
from core.data.collection import PHOTO_SHAPE, Collection, Sample
from core.images.display import encode_image
from core.images.kernels import SOBEL, compute_similarity, get_learned_filters
from core.images.samples import load_sample_image
from core.jobs import class_card_runs
from core.storage.store import Store
from pages.components.live_camera import FrameMessage
from pages.features.train.state import TrainState
from pages.server.services import get_services
from pages.session.context import CONTEXT_KEY
from tests.support.apps import (
    assert_no_exception,
    find_by_label,
    get_page_text,
    get_payloads,
    open_page,
)
from tests.support.helpers import TINY_RECIPE, wait_until
from tests.support.pretrained import write_generated_network

BASE = "mobilenet-v2"


@pytest.fixture(scope="module")
def generated_directory(tmp_path_factory):
    return write_generated_network(tmp_path_factory.mktemp("downloads"), BASE).parent


@pytest.fixture
def base_model(generated_directory, set_limits, tmp_path):
    set_limits(download_dir=generated_directory)
    return core.load(BASE)


@pytest.fixture
def download_attempts(tmp_path, set_limits, monkeypatch):
    """Make every download fail, and return the list of the names that were tried."""
    attempts = []

    def fail_download(name, on_progress):
        attempts.append(name)
        raise LabError("There is no network.")

    set_limits(download_dir=tmp_path / "downloads")
    monkeypatch.setattr("pages.components.downloads.download_hub_model", fail_download)
    return attempts


def open_teach_with_photos(monkeypatch):
    monkeypatch.setattr("core.teaching.teachable.RECIPE", TINY_RECIPE)
    monkeypatch.setattr("core.teaching.teachable.IMAGES_PER_CLASS", 8)
    monkeypatch.setattr("core.training.transfer.MIN_TRAINING_STEPS", 1)
    app = open_page("teach", by="Upload")
    store = Store.from_token(app.session_state["token"])
    frames = np.random.default_rng(0).integers(256, size=(2, 2, *PHOTO_SHAPE), dtype=np.uint8)
    samples = [Sample.from_images(class_id, images) for class_id, images in enumerate(frames)]
    store.documents.edit_collection(lambda _: Collection().add_samples(samples))
    return app.run(), store


def get_open_in_train_url(app):
    assert_no_exception(find_by_label(app.button, "Open in Train").click().run())
    return app.session_state[CONTEXT_KEY].command.url


def click_button_and_wait_for_job(app, store, key):
    """Click the button `key`, wait for training, and return the current runs' input shapes."""
    assert_no_exception(app.button(key).click().run())
    wait_until(lambda: not get_services().scheduler.has_active_job(store))
    assert_no_exception(app.run())
    return [run.card.input_shape for run in class_card_runs.list_current_runs(store)]


def test_failed_download_is_retried_only_on_request(download_attempts, tmp_path):
    app = open_page("draw", model=BASE).run()
    assert f"python -m core download {BASE}" in open_page("draw", model=BASE).warning[0].value
    assert download_attempts == [BASE]
    app.button(f"download-retry-{BASE}").click().run()
    assert download_attempts == [BASE, BASE]
    write_generated_network(tmp_path / "downloads", BASE)
    assert not open_page("filters", filters="Learned by a network", **{"learned-by": BASE}).warning


def test_draw_page_photo_and_camera_predictions_match_predict(base_model):
    app, photo = open_page("draw", model=BASE), load_sample_image("Cat")
    assert "True label: **Cat**" in get_page_text(app)
    assert f">{base_model.predict([photo])[0]}<" in get_page_text(app)
    assert app.segmented_control("source").options == ["Dataset", "Photo", "Camera"]

    handler = open_page("draw", model=BASE, source="Camera").session_state["tab"].handlers["camera"]
    frame = photo[:200, :200]
    message = FrameMessage(image=base64.b64encode(encode_image(frame)), is_still=False)
    expected = f"{base_model.probabilities([frame]).max():.1%}"
    replies = [handler.function(message)["updates"] for _ in range(2)]
    assert replies[0]["network"]["frames"]
    assert all(expected in updates["answers"]["markup"] for updates in replies)


def test_read_preprocesses_photo_as_predict_does(base_model):
    photo = load_sample_image("Coffee")
    (prediction,) = core.read(photo, base_model).predictions
    np.testing.assert_array_equal(prediction.input, base_model.prepare([photo])[0])


def test_draw_page_loads_labelled_mnist_image():
    app = open_page("draw", source="Dataset", image="2")
    assert "True label: **2**" in get_page_text(app)
    assert 'class="answer ">2<' in get_payloads(app)["answers"]["markup"]
    assert app.button("random-image").click().run().number_input("image").value != 2


def test_filters_page_displays_first_convolution_after_input_scaling(base_model):
    app = open_page("filters", **{"learned-by": BASE})
    assert_no_exception(app.button("compare-learned").click().run())
    assert get_payloads(app)["kernels"]["markup"].count("<button") == 2 + 4
    weight = base_model.network.parameters[1]["weight"]
    (largest,) = get_learned_filters(base_model.network, 1)
    index = np.argmax([np.linalg.norm(kernel) for kernel in weight])
    assert largest.name == f"Learned {index + 1}"
    np.testing.assert_array_equal(largest.kernels[0], np.moveaxis(weight[index], 0, 2))


def test_dead_filters_are_omitted():
    network = core.nn.Network([core.nn.Conv(filters=3)], (8, 8, 3))
    network.parameters[0]["weight"][:] = np.array([1, 1e-6, 0.1])[:, None, None, None]
    assert [x.name for x in get_learned_filters(network)] == ["Learned 1", "Learned 3"]


def test_similarity_finds_sobel_inside_a_larger_colour_kernel():
    kernel = np.repeat(np.pad(-SOBEL, [(0, 2), (1, 1)])[..., None], 3, axis=2)
    assert compute_similarity(kernel, SOBEL) == pytest.approx(1)
    assert compute_similarity(SOBEL[..., None], SOBEL.T) == 0


@pytest.mark.slow
def test_teach_uses_transfer_for_photos_and_compares_with_scratch(base_model, monkeypatch):
    app, store = open_teach_with_photos(monkeypatch)
    assert click_button_and_wait_for_job(app, store, "start-training") == [(128, 128, 3)]
    assert click_button_and_wait_for_job(app, store, "train-from-scratch") == [
        (128, 128, 3),
        (32, 32, 3),
    ]
    assert f"by transfer learning from {BASE}" in get_page_text(app)
    assert "The same examples, learned from scratch" in get_page_text(app)
    assert "recipe=transfer" in get_open_in_train_url(app)


def test_teach_page_trains_from_scratch_offline_and_displays_notice(download_attempts, monkeypatch):
    app, store = open_teach_with_photos(monkeypatch)
    assert not download_attempts
    assert click_button_and_wait_for_job(app, store, "start-training") == [(32, 32, 3)]
    assert "learned from scratch instead" in app.warning[0].value
    (run,), url = class_card_runs.list_current_runs(store), get_open_in_train_url(app)
    state, errors = TrainState.from_query(parse_qs(urlsplit(url).query))
    assert (state.recipe, errors) == (run.card.last_phase.recipe, [])
    assert state.dataset_id in store.datasets.list_datasets()
