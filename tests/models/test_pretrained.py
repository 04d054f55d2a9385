"""The networks from Hugging Face. Only the `slow` test downloads them."""

import hashlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import scipy

import core
from core import LabError
from core.__main__ import main
from core.data.loading import load_arrays
from core.images.samples import load_sample_image
from core.jobs import planning
from core.models import explain, pretrained, tables
from core.models.imports import timm
from core.models.model import load_model
from core.models.pretrained import HUB_MODELS
from core.storage.store import Store
from tests.support.helpers import encode_image
from tests.support.pretrained import encode_class_names, generate_tensors, write_generated_network

EXPECTED_LOGITS = Path(__file__).parents[1] / "fixtures" / "pretrained" / "timm-logits.npz"


@pytest.fixture
def download_directory(tmp_path, set_limits):
    set_limits(download_dir=tmp_path / "downloads")
    return tmp_path / "downloads"


@pytest.fixture
def model(download_directory):
    write_generated_network(download_directory, "resnet-18")
    return core.load("resnet-18", input_size=32)


def set_hub_port(monkeypatch, port):
    template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10)


@pytest.fixture
def hub(download_directory, monkeypatch):
    """Serve a generated resnet-18 on loopback. Yield the files by name, and a log of GETs."""
    files = {
        "model.safetensors": safetensors.numpy.save(generate_tensors("resnet-18")),
        "config.json": encode_class_names(),
    }
    requests = []

    def update_size_and_checksum(file):
        content = files[file.file_name]
        return file._replace(size_bytes=len(content), sha256=hashlib.sha256(content).hexdigest())

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            *_, revision, name = self.path.split("/")
            self.send_response(200)
            self.send_header("Content-Length", str(len(files[name])))
            self.send_header("X-Repo-Commit", revision)
            self.send_header("ETag", hashlib.sha256(files[name]).hexdigest())
            self.end_headers()
            return files[name]

        def do_GET(self):
            requests.append(self.path)
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    entry = HUB_MODELS["resnet-18"]
    monkeypatch.setitem(
        HUB_MODELS, "resnet-18", entry._replace(weights=update_size_and_checksum(entry.weights))
    )
    for module in pretrained, timm:
        monkeypatch.setattr(
            module, "IMAGENET_CLASSES", update_size_and_checksum(module.IMAGENET_CLASSES)
        )
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        set_hub_port(monkeypatch, server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield files, requests
        server.shutdown()


def compute_reference_logits(name, image):
    """Run the generated network on one (H, W, 3) image with SciPy, as timm defines it."""
    tensors = {key: array.astype(float) for key, array in generate_tensors(name).items()}

    def apply_conv_batch_norm(x, conv, norm, stride=1):
        weight = tensors[f"{conv}.weight"]
        sources = [[channel] for channel in x] if weight.shape[1] == 1 else [x] * len(weight)
        y = np.array([
            sum(scipy.signal.correlate2d(a, kernels[i], "same") for i, a in enumerate(channels))
            for channels, kernels in zip(sources, weight, strict=True)
        ])[:, ::stride, ::stride]  # fmt: skip
        keys = "weight", "bias", "running_mean", "running_var"
        gain, bias, mean, variance = (tensors[f"{norm}.{key}"][:, None, None] for key in keys)
        return gain * (y - mean) / np.sqrt(variance + 1e-5) + bias

    x = ((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    if name == "resnet-18":
        x = apply_conv_batch_norm(x, "conv1", "bn1", 2).clip(0)
        x = scipy.ndimage.maximum_filter(x, (1, 3, 3), mode="constant")[:, ::2, ::2]
        for block in (f"layer{stage}.{index}" for stage in "1234" for index in "01"):
            stride = 2 if block in {"layer2.0", "layer3.0", "layer4.0"} else 1
            y = apply_conv_batch_norm(x, f"{block}.conv1", f"{block}.bn1", stride).clip(0)
            if stride == 2:
                x = apply_conv_batch_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = (x + apply_conv_batch_norm(y, f"{block}.conv2", f"{block}.bn2")).clip(0)
        return tensors["fc.weight"] @ x.mean(axis=(1, 2)) + tensors["fc.bias"]
    x = apply_conv_batch_norm(x, "conv_stem", "bn1", 2).clip(0, 6)
    x = apply_conv_batch_norm(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1").clip(0, 6)
    x = apply_conv_batch_norm(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for block in sorted(key[:10] for key in tensors if "conv_pwl" in key):
        y = apply_conv_batch_norm(x, f"{block}.conv_pw", f"{block}.bn1").clip(0, 6)
        stride = 2 if block[7:] in {"1.0", "2.0", "3.0", "5.0"} else 1
        y = apply_conv_batch_norm(y, f"{block}.conv_dw", f"{block}.bn2", stride).clip(0, 6)
        y = apply_conv_batch_norm(y, f"{block}.conv_pwl", f"{block}.bn3")
        x = y if block.endswith(".0") else x + y
    x = apply_conv_batch_norm(x, "conv_head", "bn2").clip(0, 6)
    return tensors["classifier.weight"] @ x.mean(axis=(1, 2)) + tensors["classifier.bias"]


def compute_logits(model, images):
    return model.extract_features(images, len(model.network.layers))


@pytest.mark.parametrize("name", HUB_MODELS)
def test_generated_network_matches_reference_and_round_trips(name, download_directory):
    model = core.load(write_generated_network(download_directory, name), input_size=36)
    image = np.random.default_rng(0).random((36, 36, 3))
    (logits,) = compute_logits(model, [image])
    np.testing.assert_allclose(logits, compute_reference_logits(name, image), atol=1e-4)
    copy = core.load(model.to_bytes())
    assert copy.card == model.card
    assert np.array_equal(copy.probabilities([image]), model.probabilities([image]))


@pytest.mark.slow
@pytest.mark.parametrize("name", HUB_MODELS)
def test_downloaded_network_matches_pytorch(name):
    model, photos = core.load(name), [load_sample_image(x) for x in ("Cat", "Coffee")]
    images = np.stack([photo[40:264, 100:324] for photo in photos])
    np.testing.assert_allclose(
        compute_logits(model, images), np.load(EXPECTED_LOGITS)[name], 0, 1e-4
    )
    cat, coffee = model.predict(photos)
    assert (cat in {"Egyptian cat", "tabby", "tiger cat"}, coffee) == (True, "espresso")
    assert len({name.casefold() for name in model.classes}) == 1000
    assert "Apache-2.0" in model.credit


def test_class_names_are_short_and_unique(model):
    expected = "crane (0)", "crane (1)", "Cardigan Welsh corgi", "cardigan", "thing 4"
    assert model.classes[:5] == expected


def test_photo_of_any_size_is_cropped_and_resized(model):
    photo = np.full((120, 200, 3), 255, np.uint8)
    photo[3:117, 43:157] = 90, 40, 200  # The central 95% of the shorter side.
    expected = model.probabilities(np.full((1, 32, 32, 3), (90, 40, 200), np.uint8))
    for images in [photo], photo, photo[None] / 255, [photo, np.zeros((9, 50), np.uint8)]:
        np.testing.assert_allclose(model.probabilities(images)[:1], expected, rtol=1e-4)


def test_features_equal_traced_activations(model):
    images = np.random.default_rng(0).random((2, 32, 32, 3))
    trace = model.trace(images[1])
    names = list(trace)
    assert model.extract_features(images).shape == (2, 16)
    for layer, name in (None, names[-2]), (2, names[2]), (names[6], names[6]), ("Input", "Input"):
        expected = np.moveaxis(trace[name], -1, 0).ravel()
        np.testing.assert_allclose(model.extract_features(images, layer)[1], expected, atol=1e-4)
    for layer in 0, len(names), "Conv", True:
        with pytest.raises(LabError, match=f"layer must be a number from 1 to {len(names) - 1}"):
            model.extract_features(images, layer)


def test_model_without_history_has_scores_and_tables(model):
    images = np.random.default_rng(0).random((3, 32, 32, 3))
    labels = [*model.predict(images[:2]), model.classes[model.probabilities(images)[2].argmin()]]
    assert model.evaluate(images, labels).accuracy == pytest.approx(2 / 3)
    with pytest.raises(LabError, match=r"thing 19, and more in model.classes\.$"):
        model.evaluate(images, ["unicorn"] * 3)
    assert model.summary().parameters.sum() == model.network.weights.size
    assert (len(model.history), model.card.epochs) == (0, 0)
    assert tables.format_history_csv(model.card).startswith("epoch,rate,")
    settings = tables.describe_settings(model.card, {})
    assert (settings["rate"], settings["optimiser"]) == ("unknown", "unknown")


def test_occlusion_is_the_same_in_chunks(model, monkeypatch):
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    expected = explain.compute_occlusion_sensitivity(model, image)
    monkeypatch.setattr(explain, "OCCLUSION_CHUNK_SIZE", 100 * image.size)
    np.testing.assert_allclose(
        explain.compute_occlusion_sensitivity(model, image), expected, 0, 1e-5
    )


def test_fine_tuned_model_preserves_attribution(model):
    images = np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8)
    data, options = (images, ["a", "b"] * 10), {"cores": 1, "progress": False, "epochs": 1}
    tuned = core.load(core.train("quick-cnn", data, start_from=model, **options).to_bytes())
    assert (tuned.classes, tuned.credit, tuned.card.epochs) == (("a", "b"), model.credit, 1)
    assert [row["Epochs"] for row in tables.list_phases(tuned.card, {})] == ["unknown", "1"]


def test_job_receives_model_file_of_named_base_model(model, tmp_path, set_limits):
    set_limits(cache_dir=tmp_path / "cache")
    store, images = Store(tmp_path / "visitor"), np.arange(20 * 48, dtype=np.uint16) % 251
    data_id = store.datasets.add_dataset(load_arrays(images.reshape(20, 4, 4, 3), ["a", "b"] * 10))
    inputs = planning._resolve_inputs(store, data_id, "resnet-18", "new")
    assert core.load(inputs.base.read_bytes()).card == core.load("resnet-18").card


def test_commands_accept_a_named_network(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo = load_sample_image("Coffee")[::4, ::4]
    Path("photo.png").write_bytes(encode_image(photo))
    (label,) = model.predict([photo])
    for command in "classify photo.png --model resnet-18", "predict resnet-18 photo.png":
        assert main([*command.split(), "--input-size", "32"]) == 0
        assert label in capsys.readouterr().out
    assert main(["export", "resnet-18", "out.onnx", "--input-size", "32"]) == 0
    copy = core.load("out.onnx", progress=False)
    assert (copy.classes, copy.credit) == (model.classes, model.credit)
    np.testing.assert_allclose(copy.probabilities([photo]), model.probabilities([photo]), 1e-3)


def test_concurrent_loads_share_one_download_and_one_model(hub):
    (_, requests), progress = hub, []
    assert not HUB_MODELS["resnet-18"].is_downloaded
    with ThreadPoolExecutor(3) as threads:
        arguments = "resnet-18", None, lambda *counts: progress.append(counts)
        first, *others = threads.map(lambda _: load_model(*arguments), range(3))
    assert all(other is first for other in others)
    assert (len(requests), HUB_MODELS["resnet-18"].is_downloaded) == (2, True)
    assert max(progress) == (HUB_MODELS["resnet-18"].download_size_bytes,) * 2
    assert "timm/resnet18.a1_in1k, Apache-2.0" in first.credit


def test_corrupt_download_is_discarded_and_command_repairs_files(hub, capsys):
    (files, _), path = hub, HUB_MODELS["resnet-18"].weights.path
    content, files["model.safetensors"] = files["model.safetensors"], b"corrupt"
    with pytest.raises(LabError, match="checksum"):
        core.load("resnet-18", progress=False)
    assert not path.exists()
    files["model.safetensors"] = content
    path.write_bytes(content[:-9])
    with pytest.raises(LabError, match="cut short"):
        core.load("resnet-18")
    assert main(["download", "resnet-18"]) == 0
    assert json.loads(capsys.readouterr().out)["name"] == "resnet-18"
    assert path.read_bytes() == content
    assert main(["download", "resnet-18", "resnet-19"]) == 1
    assert "no download resnet-19" in capsys.readouterr().err


def test_offline_error_includes_manual_installation_instructions(download_directory, monkeypatch):
    with socket.socket() as closed_port:  # It is bound, and never listens.
        closed_port.bind(("127.0.0.1", 0))
        set_hub_port(monkeypatch, closed_port.getsockname()[1])
        with pytest.raises(LabError, match="python -m core download mobilenet-v2") as error:
            core.load("mobilenet-v2")
        assert str(download_directory) in str(error.value)
        write_generated_network(download_directory, "mobilenet-v2")
        assert core.load("mobilenet-v2").card.input_shape == (224, 224, 3)


def test_custom_weights_directory_is_rejected_or_named_from_config(tmp_path):
    tensors, path = generate_tensors("resnet-18", class_count=2), tmp_path / "model.safetensors"
    with pytest.raises(LabError, match=r"has no model\.safetensors"):
        core.load(tmp_path)
    for changes, message in [
        ({"layer1.2.conv1.weight": tensors["conv1.weight"]}, "neither timm's"),
        ({"bn1.bias": np.zeros(1, np.float32)}, "do not fit"),
        ({"fc.bias": np.full(2, np.nan, np.float32)}, "NaN"),
    ]:
        safetensors.numpy.save_file(tensors | changes, path)
        with pytest.raises(LabError, match=message):
            core.load(tmp_path)
    safetensors.numpy.save_file(tensors, path)
    (tmp_path / "config.json").write_text('{"architecture": "resnet18", "label_names": ["a", "b"]}')
    assert core.load(tmp_path).classes == ("a", "b")


@pytest.mark.parametrize("setting", ["layers", "input_side", "model_classes", "model_parameters"])
def test_model_exceeding_limit_is_rejected(model, setting, set_limits):
    content = model.to_bytes()
    set_limits(parameters=10, data_classes=10, **{setting: 30})
    with pytest.raises(LabError, match=f"limit is 30 .* DIGIT_LAB_{setting.upper()}"):
        core.load(content)


def test_oversized_weights_file_reports_size_limit(download_directory, monkeypatch):
    monkeypatch.setattr(timm, "get_max_file_mb", lambda: 0.01)
    with pytest.raises(LabError, match="size limit"):
        core.load(write_generated_network(download_directory, "resnet-18"))
