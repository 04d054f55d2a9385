import numpy as np
import pytest
from PIL import Image

import core
from core import nn
from core.data.loading import load_arrays
from core.data.mnist import load_mnist
from core.models.tables import describe_settings
from core.teaching.diagnosis import diagnose_run
from core.training.arguments import load_data_for_model, resolve_dataset
from core.training.task import Task
from core.training.trainer import Trainer
from core.training.training_phase import finish_training
from tests.support.encoders import encode_npz
from tests.support.helpers import TINY_RECIPE, draw_characters, encode_image, encode_zip
from tests.support.random_networks import create_untrained_model


def make_scans(count):
    """Return dark-on-white digits, enlarged 3 times and off centre, and their labels."""
    digits = load_mnist().validation[:count]
    large = [Image.fromarray(255 - x[..., 0]).resize((84, 84)) for x in digits.images]
    return [np.pad(x, ((0, 30), (30, 0)), constant_values=255) for x in large], digits.labels


def test_fine_tuning_learns_scans_and_new_class_and_retains_mnist(tmp_path):
    rng, (images, labels) = np.random.default_rng(0), make_scans(100)
    for n, (image, label) in enumerate(zip(images, labels, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / str(label) / f"{n}.png")
    (tmp_path / "+").mkdir()
    for n in range(20):
        sign = draw_characters(
            ("+", 20, 20, 70 + 4 * n), stroke_width=int(rng.integers(6, 14)), size=(200, 200)
        )
        sign.rotate(rng.uniform(-8, 8), fillcolor="white").save(tmp_path / "+" / f"{n}.png")
    model = core.train("quick-cnn", tmp_path, start_from="mlp-128-64", progress=False)
    phase = model.card.last_phase
    before, after = phase.original_test
    assert (model.card.preparation, before.count) == ("digit", 10_000)
    assert after.accuracy > before.accuracy - 0.005
    assert phase.test.accuracy > max(0.9, phase.test_before.accuracy)
    row = draw_characters(
        ("7", 20, 40, 90), ("+", 100, 40, 90), ("4", 190, 40, 90), size=(300, 170)
    )
    assert core.read(np.asarray(row), model).labels == ["7", "+", "4"]


def test_fine_tuning_applies_base_preprocessing():
    images, labels = make_scans(60)
    data = load_arrays([np.asarray(Image.fromarray(x).resize((48, 48))) for x in images], labels)
    base = core.load("mlp-128-64")
    task = Task.from_recipe(TINY_RECIPE, data, base)
    assert (data.preparation, task.data.preparation) == ("resize_light", "digit")
    assert base.evaluate(task.data.pool.images, task.data.pool.labels).accuracy > 0.85
    is_replayed = task.train[task.sample_epoch_indices(np.random.default_rng(0))].match_hashes(
        load_mnist().train.keys
    )
    assert is_replayed.mean() == 15 / 16


def test_fine_tuning_preserves_base_loss_function():
    base = core.train("mlp-30", epochs=1, train_size=100, progress=False)
    assert Task.from_recipe(TINY_RECIPE, load_mnist(), base).recipe.loss == "quadratic"


def test_history_continues_across_phases():
    model = None
    for learning_rate in 0.01, 0.02:
        trainer = Trainer(Task.from_recipe(TINY_RECIPE.replace(epochs=2), load_mnist(), model))
        for _ in trainer:
            if 0.5 <= trainer.epoch < 0.7:
                trainer.set_learning_rate(learning_rate)
        model = finish_training(trainer, "twice")
    first, second = model.card.stages
    ((epoch, _),) = first.rate_changes
    assert model.card.rate_changes == [(epoch, 0.01), (2 + epoch, 0.02)]
    assert "0.02" in describe_settings(model.card, {})["rate"].split(", then ")[-1]
    assert (model.card.epochs, model.card.seconds) == (
        4,
        first.train_seconds + second.train_seconds,
    )


def test_diagnostic_advice_is_consistent_and_omits_applied_fixes():
    def get_advice(recipe, **changes):
        metadata = core.train(recipe, progress=False, **changes).card
        return " ".join(finding.advice for finding in diagnose_run(metadata))

    dead_relu_advice = get_advice(TINY_RECIPE, rate=0.3, train_size=20_000)
    assert "lower learning rate" in dead_relu_advice and "higher" not in dead_relu_advice
    layers = [*TINY_RECIPE.layers[:-1], nn.Dropout(0.05), TINY_RECIPE.layers[-1]]
    assert get_advice(TINY_RECIPE, layers=layers, train_size=200, epochs=60).endswith(
        "data or augmentation."
    )


def test_scans_downscaled_before_base_selection_are_rejected():
    images, labels = make_scans(60)
    upload = {
        "scans.zip": encode_zip(
            {f"{y}/{n}.png": encode_image(images[n]) for n, y in enumerate(labels)}
        )
    }
    base = core.load("mlp-128-64")
    with pytest.raises(core.LabError, match="Load them again"):
        Task.from_recipe(TINY_RECIPE, load_data_for_model(upload, None), base)
    assert Task.from_recipe(TINY_RECIPE, load_data_for_model(upload, base), base).data.shape == (
        28,
        28,
        1,
    )


def create_photo_model(side, last_layer):
    layers = nn.Conv(2, 9, stride=8), last_layer, nn.Dense(2)
    return create_untrained_model(core.Recipe(layers=layers), (side, side, 3))


def test_large_arrays_are_loaded_at_base_input_size():
    images = np.random.default_rng(0).integers(256, size=(6, 100, 100, 3), dtype=np.uint8)
    data = resolve_dataset((images, list("ab") * 3), create_photo_model(80, nn.Flatten()))
    assert data.shape == (80, 80, 3)


def test_large_scans_in_arrays_are_cropped_for_handwriting_base():
    images, labels = make_scans(40)
    base = core.load("mlp-128-64")
    pool = Task.from_recipe(TINY_RECIPE, resolve_dataset((images, labels), base), base).data.pool
    assert base.evaluate(pool.images, pool.labels).accuracy > 0.85


@pytest.mark.parametrize("side, expected_side", [(20, 20), (70, 160)])
def test_inferred_and_requested_head_load_equal_datasets(side, expected_side):
    """`train --resume` requests the head that the first command inferred."""
    images = np.random.default_rng(0).integers(256, size=(6, side, side, 3), dtype=np.uint8)
    upload = {"photos.npz": encode_npz(x=images, y=np.array(["cat", "dog"] * 3))}
    base = create_photo_model(224, nn.GlobalAveragePool())
    inferred, requested = (load_data_for_model(upload, base, head) for head in (None, "new"))
    assert inferred.equals(requested) and inferred.shape == (expected_side, expected_side, 3)


def test_transfer_model_trains_further_on_images_smaller_than_its_kernel():
    data = load_arrays(np.arange(96, dtype=np.uint8).reshape(6, 4, 4), list("ab") * 3)
    base = create_photo_model(16, nn.GlobalAveragePool())
    first = core.train("transfer", data, start_from=base, epochs=1, progress=False)
    second = core.train("transfer", data, start_from=first, head="extend", epochs=1, progress=False)
    assert (second.card.input_shape, second.classes) == ((16, 16, 3), ("a", "b"))
