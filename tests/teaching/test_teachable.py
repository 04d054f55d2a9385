"""A few examples with default settings train a network that classifies new examples."""

import numpy as np
import pytest

import core
from core.common.errors import LabError
from core.data.collection import DRAWING_SHAPE, PHOTO_SHAPE, Collection, Sample
from core.data.mnist import load_mnist
from core.images.image_files import read_image
from core.images.strokes import rasterise_strokes
from core.models.model import load_model
from core.teaching import teachable
from core.training.training_phase import train
from tests.support.helpers import (
    STROKES,
    TINY_RECIPE,
    draw_characters,
    encode_image,
    make_shape_files,
)


def train_on_collection(collection):
    data = teachable.downscale_dataset(collection.to_dataset())
    return train(teachable.build_recipe(data), data)


def test_ten_drawings_per_class_reach_90_percent():
    rng, collection = np.random.default_rng(0), Collection(dict(enumerate(["X", "+", "4"])))

    def draw_with_jitter(name):
        strokes = [60 + 200 * rng.normal(stroke, 0.06) for stroke in STROKES[name]]
        return rasterise_strokes(strokes, 16, (320, 320))

    collection = collection.add_samples(
        [
            teachable.create_drawing_sample(c, draw_with_jitter(n))
            for c, n in [*collection.names.items()] * 10
        ]
    )
    model, names = train_on_collection(collection), [*collection.names.values()] * 20
    new = [teachable.preprocess_ink(draw_with_jitter(name), DRAWING_SHAPE) for name in names]
    assert model.classes == ("X", "+", "4")
    assert model.evaluate(new, names).accuracy >= 0.9
    assert teachable.evaluate_collection(model, collection)[1] == 27

    scan = np.asarray(draw_characters(("X", 40, 40, 190)))
    assert model.predict([teachable.preprocess_image(scan, DRAWING_SHAPE)]) == ["X"]


def test_uploaded_images_reach_90_percent():
    collection, files = Collection({0: "circle", 1: "triangle"}), make_shape_files(30)
    images = {
        c: [files[f"{name}/{n}.png"] for n in range(30)] for c, name in collection.names.items()
    }
    collection = collection.add_samples(
        [teachable.create_recording_sample(c, [x]) for c in images for x in images[c][:10]]
    )
    new = [read_image(file) for class_id in images for file in images[class_id][10:]]
    inputs = [teachable.preprocess_image(image, teachable.SCRATCH_PHOTO_SHAPE) for image in new]
    assert (
        train_on_collection(collection)
        .evaluate(inputs, ["circle"] * 20 + ["triangle"] * 20)
        .accuracy
        >= 0.9
    )


def test_wide_image_is_cropped_like_a_camera_frame_in_training_and_prediction():
    rng = np.random.default_rng(0)
    wide = rng.integers(256, size=(4, 48, 64, 3), dtype=np.uint8)
    samples = [
        teachable.create_recording_sample(n % 2, [encode_image(image)])
        for n, image in enumerate(wide)
    ]
    expected = teachable.create_recording_sample(0, [encode_image(wide[0, :, 8:56])]).images[0]
    data = Collection().add_samples(samples).to_dataset()
    recipe = TINY_RECIPE.adapt_to_dataset(data.shape, 2)
    model = load_model(train(recipe, data).to_bytes())
    assert np.array_equal(samples[0].images[0], expected)
    assert np.array_equal(teachable.preprocess_image(wide[0], PHOTO_SHAPE), expected)
    assert np.array_equal(model.trace(wide[0])["Input"], expected / np.float32(255))
    assert np.array_equal(core.read(wide[0], model).predictions[0].input, expected)


def test_pretrained_model_is_scored_on_collection():
    seven, two = (image[None] for image in load_mnist().test.images[:2])
    collection = Collection({0: "7", 1: "cat"}).add_samples(
        [Sample.from_images(0, seven), Sample.from_images(1, two)]
    )
    assert teachable.evaluate_collection(load_model("mlp-128-64"), collection) == (1, 0)


def test_blank_drawing_and_oversized_recording_are_rejected(set_limits):
    set_limits(recording_frames=2)
    with pytest.raises(LabError, match="Draw something"):
        teachable.create_drawing_sample(0, np.zeros((9, 9)))
    with pytest.raises(LabError, match="may have 2 frames"):
        teachable.create_recording_sample(0, [encode_image(draw_characters())] * 3)
