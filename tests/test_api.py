import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import core
from core import nn
from tests.support.helpers import TINY_RECIPE, draw_characters, encode_zip, make_shape_files

DIGITS = core.mnist().test[:200]


@pytest.fixture(scope="module")
def model():
    layers = [nn.Conv(8, 5), nn.ReLU(), nn.MaxPool(), nn.Flatten(), nn.Dense(10)]
    return core.train(layers, epochs=2, train_size=3000, validation_size=200, test_size=200)


def test_pixel_formats_reproduce_recorded_metrics(model):
    grey = DIGITS.images[..., 0]
    for images in DIGITS.images, grey, grey / 255, grey.astype(int).tolist():
        accuracy = np.mean(model.predict(images) == DIGITS.labels.astype(str))
        assert accuracy == model.card.last_phase.test.accuracy > 0.85
        for labels in DIGITS.labels, DIGITS.labels.astype(str), DIGITS.labels.astype(float):
            assert model.evaluate(images, labels).loss == pytest.approx(
                model.card.last_phase.test.loss
            )
    np.testing.assert_allclose(model.probabilities(grey).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("dtype", [bool, np.uint8, int])
def test_binary_image_value_one_maps_to_white(dtype, model):
    binary = DIGITS.images > 127
    expected = model.probabilities(binary * 255)
    assert np.array_equal(model.probabilities(binary.astype(dtype)), expected)


def test_model_round_trips_through_save_pickle_and_copy(model, tmp_path):
    model.save(str(tmp_path / "x"))
    for other in core.load(tmp_path / "x"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert np.array_equal(
            other.probabilities(DIGITS.images), model.probabilities(DIGITS.images)
        )
        assert other.trained_on == model.trained_on


def test_summary_history_and_trace_describe_model(model):
    assert model.summary().parameters.tolist() == [208, 0, 0, 0, 11_530]
    assert model.history.validation_accuracy.iloc[-1] == model.card.last_phase.validation.accuracy
    *_, (name, scores) = model.trace(DIGITS.images[0, ..., 0]).items()
    assert (name, scores.argmax()) == ("5 Dense 10", 7)
    assert len(repr(model)) < 100


def test_evaluating_training_images_warns(model):
    training_examples = core.mnist().train[2990:3010]
    with pytest.warns(UserWarning, match="trained on 10 of these"):
        model.evaluate(training_examples.images, training_examples.labels)


def test_model_trains_from_path_and_recognizes_images(tmp_path, capsys):
    (tmp_path / "shapes.zip").write_bytes(encode_zip(files := make_shape_files(30)))
    model = core.train("quick-cnn", str(tmp_path / "shapes.zip"))
    assert "100%" in capsys.readouterr().err
    assert core.read(files["square/0.png"], model).rows == ["square"]
    assert core.read(np.asarray(draw_characters(("7", 50, 50, 90))) / 255).rows == ["7"]


@pytest.mark.parametrize(
    "invalid_call, message",
    [
        (lambda m: m.predict(DIGITS.images.astype(float)), "floats run from 0 to 255"),
        (lambda m: m.predict(DIGITS.images.astype(int) - 1), "integers run from -1"),
        (lambda m: m.predict(np.full((1, 28, 28), np.nan)), "run from nan"),
        (lambda m: m.predict(DIGITS.images.astype(str)), "must be arrays of integers"),
        (lambda m: m.predict(DIGITS.images[0]), "single image in a list"),
        (lambda m: m.predict(DIGITS.images.reshape(-1, 784)), "reshape flat rows"),
        (lambda m: m.predict([[[1]], [[1, 2]]]), "one size"),
        (lambda m: m.evaluate(DIGITS.images, [1]), "need 200 labels"),
        (lambda m: m.evaluate(DIGITS.images[:1], ["cat"]), "no class 'cat'"),
        (lambda m: m.save("."), "Could not save"),
        (lambda _: core.train(TINY_RECIPE, epoch=2), "epoch: There is no such setting"),
        (lambda _: core.train(7), "recipe must be"),
        (lambda _: core.train([nn.Flatten(), nn.Dense(3)]), "Dense layer of 10"),
        (lambda _: core.train([nn.Flatten, nn.Dense(10)]), "layer 1"),
        (lambda _: core.train(TINY_RECIPE, DIGITS.images), "pair of images and labels"),
        (lambda _: core.train(TINY_RECIPE, cores=0), "cores must be"),
        (lambda _: core.load(None), "A model is"),
    ],
)
def test_invalid_api_call_error_names_cause(invalid_call, message, model):
    with pytest.raises(core.LabError, match=message):
        invalid_call(model)


def test_slow_libraries_are_imported_lazily():
    program = "import sys, core.api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "core.handwriting.reader" in loaded
    assert not {"pandas", "scipy.ndimage", "scipy.special", "skimage.measure"} & {*loaded}
