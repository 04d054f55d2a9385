"""Fine-tuning extends the base's task or trains a new head, and `evaluate` repeats its score."""

import json

import numpy as np
import pytest
from PIL import Image

import core
from core.__main__ import main
from core.data.mnist import DIGITS, load_mnist
from core.training.arguments import resolve_dataset
from core.training.head import select_model_head
from core.training.task import Task
from tests.support.helpers import TINY_RECIPE, draw_characters, make_textures

BASE = "mlp-128-64"
QUICK_OPTIONS = {"epochs": 3, "cores": 1, "progress": False}


def make_scans(count, start=0, side=28, is_dark_ink=True):
    """Return `count` off-centre MNIST digits, padded and resized to `side`, and their labels."""
    digits = load_mnist().test[start : start + count]
    padded = np.pad(digits.images[..., 0], ((0, 0), (0, 12), (12, 0)))
    images = np.array([Image.fromarray(image).resize((side, side)) for image in padded])
    return 255 - images if is_dark_ink else images, digits.labels


def make_symbol_images(names):
    sizes = range(14, 24)
    signs = [
        draw_characters((x, 2, 2, n), size=(28, 28), stroke_width=2, mode="L")
        for x in "+X"
        for n in sizes
    ]
    return np.array(signs), np.repeat(names, len(sizes))


def rename_classes(data, names):
    return data[0], np.array(list(names))[data[1]]


@pytest.mark.parametrize(
    "make_data, expected_head",
    [
        (lambda: make_scans(40), "extend"),
        (lambda: make_scans(40, side=60, is_dark_ink=False), "extend"),
        (lambda: make_symbol_images(["+", "x"]), "extend"),
        (lambda: make_symbol_images(["cross", "star"]), "new"),
        (lambda: make_symbol_images([0, 1]), "new"),
        (lambda: rename_classes(make_scans(40), "1234567890"), "new"),
        (lambda: make_textures(30), "new"),
        (lambda: rename_classes(make_textures(30), "abc"), "new"),
    ],
)
def test_dataset_determines_head_of_digit_model(make_data, expected_head):
    assert select_model_head(core.load(BASE), resolve_dataset(make_data())).head == expected_head


@pytest.fixture(scope="module")
def texture_model():
    return core.train("quick-mlp", make_textures(120), start_from=BASE, **QUICK_OPTIONS)


def test_new_head_has_only_the_new_classes_and_their_preprocessing(texture_model):
    metadata = core.load(texture_model.to_bytes()).card
    assert (metadata.classes, metadata.preparation, metadata.last_phase.head) == (
        DIGITS[:3],
        "resize_dark",
        "new",
    )
    assert (metadata.last_phase.test_before, metadata.last_phase.original_test) == (None, None)
    assert (
        metadata.last_phase.test.accuracy
        == texture_model.evaluate(*make_textures(60, 1)).accuracy
        == 1
    )


def test_head_replacement_reuses_remaining_base_layers():
    base = core.load(BASE)
    task = Task.from_recipe(TINY_RECIPE, resolve_dataset(make_textures(30, class_count=10)), base)
    tensors = task.build_initial_network(np.random.default_rng(0)).tensors()
    copied = [name for name, x in base.network.tensors().items() if (x == tensors[name]).all()]
    assert (copied, task.replay_ranges) == (["1.weight", "1.bias", "3.weight", "3.bias"], ())


def test_later_phase_extends_the_new_head_without_replaying_digits(texture_model):
    task = Task.from_recipe(
        TINY_RECIPE, resolve_dataset(make_textures(40, 2, class_count=4)), texture_model
    )
    assert (task.head, task.data.classes) == ("extend", DIGITS[:4])
    assert (task.replay_ranges, task.original_test) == ((), None)
    renumbered = rename_classes(make_textures(30, 2), "120")
    assert select_model_head(texture_model, resolve_dataset(renumbered)).head == "new"


@pytest.mark.parametrize(
    "make_data, start_from, head",
    [
        (lambda start: make_scans(20, start), BASE, None),
        (lambda start: make_scans(20, start, is_dark_ink=False), BASE, None),
        (lambda start: make_scans(20, start, side=90), BASE, None),
        (lambda start: make_scans(20, start, side=40), BASE, "new"),
        (lambda start: make_textures(20, start, (32, 32, 3)), BASE, None),
        (lambda start: make_textures(20, start), BASE, "extend"),
        (lambda start: make_textures(20, start, (70, 80)), None, None),
    ],
)
def test_evaluate_reproduces_reported_metrics(make_data, start_from, head, tmp_path):
    (x_train, y_train), (x_test, y_test) = make_data(100), make_data(0)
    path = tmp_path / "data.npz"
    np.savez(path, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    settings = QUICK_OPTIONS | {"epochs": 1, "start_from": start_from, "head": head}
    model = core.load(core.train("quick-mlp", path, **settings).to_bytes())
    phase = model.card.last_phase
    score = model.evaluate(x_test, y_test)
    assert (score.accuracy, score.classes) == (phase.test.accuracy, phase.test.classes)
    assert score.loss == pytest.approx(phase.test.loss, rel=1e-4)
    assert np.mean(model.predict(x_test) == y_test.astype(str)) == phase.test.accuracy
    if phase.test_before:
        before = core.load(BASE).evaluate(model.prepare(x_test), y_test)
        assert before.accuracy == phase.test_before.accuracy


def test_model_tuned_on_scans_classifies_scans_and_mnist():
    model = core.train("quick-mlp", make_scans(60), start_from=BASE, **QUICK_OPTIONS)
    digits = load_mnist().test[100:200]
    assert np.array_equal(model.prepare(digits.images), digits.images)
    assert model.evaluate(digits.images, digits.labels).accuracy > 0.9
    assert model.evaluate(*make_scans(100, 100)).accuracy > 0.9


@pytest.mark.parametrize(
    "command, expected_head, expected_message",
    [
        ("train", "new", "trains a new head, because these images do not show the digits"),
        ("train --head extend", "extend", "keeps the model's classes, because that was requested"),
        ("sweep --vary rate=0.01 --head extend", "extend", "keeps the model's classes"),
    ],
)
def test_command_reports_classifier_head(
    command, expected_head, expected_message, tmp_path, capsys
):
    images, labels = make_textures(30)
    np.savez(tmp_path / "data.npz", x_train=images, y_train=labels)
    options = f"quick-mlp --epochs 1 --cores 1 --start-from {BASE} --data"
    assert main([*command.split(), *options.split(), str(tmp_path / "data.npz")]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["head"] == expected_head
    assert expected_message in output.err


def test_invalid_head_is_rejected():
    with pytest.raises(core.LabError, match="head must be 'extend' or 'new', got 'fresh'"):
        core.train("quick-mlp", start_from=BASE, head="fresh")
    with pytest.raises(core.LabError, match="head='new' needs a model to fine-tune"):
        core.sweep("quick-mlp", {"rate": [0.1]}, head="new")
