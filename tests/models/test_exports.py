"""ONNX and PyTorch exports. PyTorch is not installed, so `benchmarks/exactness.py` runs that."""

import ast
import json
import re
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

import core
from core import LabError, nn
from core.__main__ import main
from core.models.exports.onnx import export_onnx
from core.models.exports.pytorch import generate_pytorch_definition, generate_pytorch_script
from core.recipes.presets import PRESETS
from tests.support.onnx_runtime import run_onnxruntime
from tests.support.random_networks import create_untrained_model, generate_edge_case_layers


def check_and_run_onnx(content, images):
    onnx.checker.check_model(content, full_check=True)
    return run_onnxruntime(content, images)


@pytest.mark.parametrize("seed", range(60))
def test_onnxruntime_matches_reference_on_random_networks(seed):
    rng = np.random.default_rng(seed)
    layers, shape = generate_edge_case_layers(seed)
    wide = [nn.MaxPool, nn.AveragePool][seed % 2](3, 1, "same", 4)
    layers = [nn.Conv(shape[2], 1), nn.Shuffle(), wide, *layers[:-1], nn.Dropout(), layers[-1]]
    mean, std = rng.uniform(0.5, 1, (2, shape[2])).tolist()
    layers = [nn.Normalise(mean, std), *layers, nn.Normalise([0.5], [-2])]
    recipe = PRESETS["mlp-30" if seed % 3 == 0 else "quick-cnn"].replace(layers=layers)
    model, x = create_untrained_model(recipe, shape), rng.random((3, *shape))
    probabilities, scores = check_and_run_onnx(export_onnx(model), x)
    expected = nn.trace(model.network, x.transpose(1, 2, 3, 0)).values[-1]
    np.testing.assert_allclose(scores, expected.T, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(probabilities, model.loss.probabilities(expected).T, atol=1e-4)


def test_export_command_writes_equivalent_onnx_model(tmp_path):
    assert main(["export", "cnn-20-50", str(tmp_path / "digits.onnx")]) == 0
    content, test = (tmp_path / "digits.onnx").read_bytes(), core.mnist().test[:200]
    probabilities, _ = check_and_run_onnx(content, test.images / 255)
    expected = core.load("cnn-20-50").probabilities(test.images)
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(content).metadata_props}
    assert json.loads(metadata["classes"]) == list("0123456789")


def test_script_export_writes_weights_without_overwriting(tmp_path, capsys):
    script, weights = tmp_path / "mine.py", tmp_path / "mine.safetensors"
    assert main(["export", "cnn-20-50", str(script)]) == 0
    assert main(["export", str(weights), str(script)]) == 0
    for model, file, message in [
        ("mlp-128-64", script, "another model"),
        ("cnn-20-50", tmp_path / "mine.pt", "End it with .onnx"),
        ("cnn-20-50", tmp_path / "torch.py", "hide PyTorch"),
    ]:
        assert main(["export", model, str(file)]) == 1
        assert message in capsys.readouterr().err
    assert core.load(weights).card == core.load("cnn-20-50").card
    assert "nn.Conv2d(20, 50, 5, stride=1)" in script.read_text("utf-8")
    assert sorted(tmp_path.iterdir()) == [script, weights]


def test_batch_norm_exports_as_2d_or_1d_by_input_rank():
    network = nn.Network(PRESETS["quick-cnn"].layers, (28, 28, 1))
    modules = re.findall(r"nn\.BatchNorm.*\)", generate_pytorch_definition(network.plans))
    assert modules == ["nn.BatchNorm2d(32)", "nn.BatchNorm1d(128)"]


@pytest.mark.parametrize(
    "name, expected",
    [
        (
            "mlp-30",
            ["SGD(network.parameters(), weight_decay=0", "normal_(layer.bias)", "0.5 * (out"],
        ),
        ("cnn-20-50", ["momentum=0.9, nesterov=True", "xavier_normal_", "return 1.0\n"]),
        ("best-cnn", ["AdamW(", "weight_decay=0.05", "augment(x[batch])", "0.003, 0, 0"]),
        ("lenet-5", ["0.004, 0.1, 0"]),
    ],
)
def test_exported_script_compiles_and_contains_recipe(name, expected):
    script = generate_pytorch_script(create_untrained_model(PRESETS[name], (28, 28, 1)))
    compile(script, name, "exec")
    assert [text for text in expected if text not in script] == []


@pytest.mark.parametrize("export", [export_onnx, generate_pytorch_script])
def test_layer_subclass_export_is_rejected(export):
    class Squared(nn.ReLU):
        def forward(self, z):
            return super().forward(z) ** 2

    network = nn.Network([nn.Flatten(), nn.Dense(10), Squared()], (28, 28, 1))
    with pytest.raises(LabError, match=r"Squared.* cannot be exported"):
        export(replace(core.load("mlp-128-64"), network=network))


@pytest.mark.parametrize("preparation", ["resize_light", "digit"])
def test_exported_script_prepares_images_as_the_model_does(preparation, tmp_path):
    recipe = core.Recipe(layers=(nn.GlobalAveragePool(), nn.Dense(10)))
    model = create_untrained_model(recipe, (32, 32, 3))
    phase = model.card.last_phase.model_copy(update={"centre_crop": True, "crop_fraction": 0.875})
    image = np.random.default_rng(0).integers(256, size=(50, 71, 3), dtype=np.uint8)
    if preparation == "digit":
        phase, image = model.card.last_phase, core.mnist().test.images[0, ..., 0]
    card = model.card.model_copy(update={"preparation": preparation, "stages": (phase,)})
    model = replace(model, card=card)
    Image.fromarray(image).save(tmp_path / "image.png")
    # Only the functions that need no PyTorch.
    module = ast.parse(generate_pytorch_script(model))
    module.body = [
        x for x in module.body if getattr(x, "name", "") in {"read_pixels", "centre_digit"}
    ]
    namespace = {"np": np, "Image": Image, "ImageOps": ImageOps, "HEIGHT": 32, "WIDTH": 32}
    exec(compile(module, "script", "exec"), namespace)
    pixels = namespace["read_pixels"](tmp_path / "image.png")
    assert np.array_equal(pixels, model.prepare([image])[0])
