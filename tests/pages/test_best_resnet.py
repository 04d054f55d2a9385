"""The shipped colour model, whose dataset is not shipped."""

import core
from core.data.mnist import ASSETS
from core.data.named_datasets import NAMED_DATASETS
from core.models.imports.samples import predict_samples
from core.models.provenance import find_original_dataset
from core.recipes.presets import PRESETS
from tests.support.apps import assert_no_exception, get_page_text, open_page
from tests.support.dataset_server import serve_datasets
from tests.support.driving import ROOT


def test_best_resnet_records_its_preset_and_documented_accuracy():
    phase = core.load("best-resnet").card.last_phase
    assert (phase.outcome, phase.recipe) == ("finished", PRESETS["best-resnet"])
    assert f"| {phase.test.accuracy:.2%} " in (ROOT / "docs/measurements.md").read_text("utf-8")


def test_best_resnet_knows_the_classes_of_cifar_10():
    model = core.load("best-resnet")
    assert find_original_dataset(model.card.last_phase) == "cifar-10"
    assert model.classes == NAMED_DATASETS["cifar-10"].classes
    assert {x.title: x.label for x in predict_samples(model)}["Cat"] == "cat"
    assert (ASSETS / "models" / "best-resnet.safetensors").stat().st_size < 5e6


def test_results_offers_the_test_images_for_download(tmp_path, monkeypatch, set_limits):
    set_limits(download_dir=tmp_path / "downloads")
    with serve_datasets(monkeypatch) as server:
        app = open_page("results", chosen="best-resnet", look="Confusion")
        assert "cifar-10, which has not been downloaded" in get_page_text(app)
        assert not server.requested_paths
        assert_no_exception(app.button(key="test-images-best-resnet-cifar-10").click().run())
    assert "These are the test images of cifar-10" in get_page_text(app)
