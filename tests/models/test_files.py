import ast
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from core.common.errors import LabError
from core.data.mnist import ASSETS, load_mnist
from core.models.evaluation import Predictor, predict_probabilities
from core.models.exports.pytorch import generate_pytorch_script
from core.models.metadata import FORMAT
from core.models.model import DIGIT_MODELS, load_model
from core.recipes.presets import PRESETS, load_recipe
from core.recipes.recipe import Recipe
from scripts.handwriting import train_digits  # noqa: TID251
from tests.support.helpers import corrupt_bytes

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1.safetensors"


def make_modified_model_file(tensors=None, **changes):
    model = load_model(FORMAT_1)
    metadata = json.dumps(model.card.model_dump() | changes)
    return safetensors.numpy.save(tensors or model.network.tensors(), {"digit_lab": metadata})


def test_format_1_model_loads_metadata_and_reproduces_metrics():
    """Check the metadata and metrics of a format 1 model file. The fixture must never change."""
    model = load_model(FORMAT_1)
    phase, test = model.card.last_phase, load_mnist().test[:500]
    assert (model.card.name, model.card.classes) == ("format 1", tuple("0123456789"))
    assert (len(model.card.stages), len(phase.curve), phase.last_learning_rate) == (2, 21, 0.004)
    assert list(model.network.tensors())[:4] == ["0.weight", "0.bias", "1.weight", "1.bias"]
    score = Predictor(model.network).evaluate_examples(test, model.loss)
    assert (score.accuracy, score.loss) == pytest.approx(
        (phase.test.accuracy, phase.test.loss), 1e-4
    )
    assert score.accuracy > 0.85


def test_save_and_load_preserve_model(tmp_path):
    model, images = load_model(FORMAT_1), load_mnist().test.images[:20]
    model.save(tmp_path / "copy")
    copy = load_model(tmp_path / "copy")
    assert copy.card == model.card
    assert np.array_equal(predict_probabilities(copy, images), predict_probabilities(model, images))


@pytest.mark.parametrize("name", DIGIT_MODELS)
def test_pretrained_models_match_recorded_accuracy(name):
    model = load_model(name)
    accuracy = Predictor(model.network).evaluate_examples(load_mnist().test, model.loss).accuracy
    assert accuracy == pytest.approx(model.card.last_phase.test.accuracy, abs=2e-4)
    min_accuracies = {
        "handwriting-cnn": 0.995,
        "best-cnn": 0.996,
        "cnn-20-50": 0.989,
        "mlp-128-64": 0.98,
    }
    assert accuracy >= (min_accuracies | {"quick-cnn": 0.988})[name]
    recipes = [train_digits.BASE_RECIPE, *(phase.recipe for phase in train_digits.PHASES)]
    expected_recipes = recipes if name == train_digits.NAME else [PRESETS[name]]
    assert [phase.recipe for phase in model.card.stages] == expected_recipes
    assert (ASSETS / "models" / f"{name}.safetensors").stat().st_size < 5e6


def test_invalid_model_file_error_names_cause():
    tensors = load_model(FORMAT_1).network.tensors()
    for content, message in [
        (b"", "not a Digit Lab model"),
        (safetensors.numpy.save(tensors), "not a Digit Lab model"),
        (FORMAT_1.read_bytes()[:-9], "cut short"),
        (make_modified_model_file(format=FORMAT + 1, new_field=1), "newer"),
        (make_modified_model_file(classes=["a", "b"]), "2 classes"),
        (make_modified_model_file(tensors | {"0.bias": np.zeros(1, np.float32)}), "do not fit"),
        (
            make_modified_model_file(tensors | {"0.bias": tensors["0.bias"] * np.nan}),
            "weights are damaged",
        ),
        ("best-mlp", "no model best-mlp"),
    ]:
        with pytest.raises(LabError, match=message):
            load_model(content)


def test_exported_script_escapes_class_names():
    model, names = load_model(FORMAT_1), ('"""; import os #', "{x}\n", "猫")
    script = generate_pytorch_script(
        replace(model, card=model.card.model_copy(update={"classes": names}))
    )
    first = next(node for node in ast.parse(script).body if isinstance(node, ast.Assign))
    assert ast.literal_eval(first.value) == list(names)
    assert "nn.Conv2d(1, 4, 5, stride=2)" in script


@pytest.mark.parametrize("name", PRESETS)
def test_recipe_round_trips_through_link_and_file(name, tmp_path):
    recipe = PRESETS[name]
    assert Recipe.from_link(recipe.to_link()) == recipe
    (tmp_path / "recipe.json").write_text(recipe.model_dump_json(), "utf-8-sig")
    assert load_recipe(tmp_path / "recipe.json") == recipe


FLATTEN_LAYER = {"kind": "flatten"}


@pytest.mark.parametrize(
    "settings, message",
    [
        ("{", "not valid JSON"),
        ("[]", "cannot be used"),
        ({"layers": [FLATTEN_LAYER], "rat": 1}, "rat: There is no such setting"),
        (
            {"layers": [FLATTEN_LAYER, {"kind": "dense", "units": 0}]},
            "layer 2, units: .* at least 1",
        ),
        ({"layers": [{"kind": "lstm"}]}, "layer 1: .*'conv'"),
        ({"layers": [FLATTEN_LAYER]}, "End it with a Dense layer of 10"),
        ({"layers": [{"kind": "relu"}] * 201}, "limit is 200 layers"),
        (
            {
                "layers": [
                    FLATTEN_LAYER,
                    {"kind": "dense", "units": 99_999},
                    {"kind": "dense", "units": 10},
                ]
            },
            "parameters",
        ),
        (dict(PRESETS["best-cnn"]) | {"batch_size": 4096}, "working memory"),
    ],
)
def test_invalid_recipe_error_names_cause(settings, message):
    with pytest.raises(LabError, match=message):
        Recipe.parse(settings).check_trainable((28, 28, 1), 10)


@pytest.mark.parametrize("kind", ["model", "recipe", "link"])
def test_corrupt_input_loads_or_raises_lab_error(kind):
    rng, recipe, outcomes = np.random.default_rng(0), PRESETS["lenet-5"], set()
    content, read = {
        "model": (FORMAT_1.read_bytes(), lambda file: load_model(file).card.last_phase.recipe),
        "recipe": (recipe.model_dump_json().encode(), Recipe.parse),
        "link": (recipe.to_link().encode(), lambda link: Recipe.from_link(link.decode("latin-1"))),
    }[kind]
    assert read(content).check_trainable((28, 28, 1), 10)
    for _ in range(400):
        try:
            outcomes.add(bool(read(corrupt_bytes(content, rng)).check_trainable((28, 28, 1), 10)))
        except LabError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
