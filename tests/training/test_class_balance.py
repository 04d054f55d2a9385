"""A split leaves most of each class for training, and no score hides a rare class."""

import json

import numpy as np
import pytest

import core
from core.__main__ import main
from core.data.collection import PHOTO_SHAPE, Collection, Sample
from core.data.mnist import load_mnist
from core.data.sampling import compute_class_repeats
from core.data.splits import resplit_as_format_2
from core.teaching import teachable
from core.training.arguments import resolve_dataset, resolve_recipe
from core.training.checkpoint_file import CheckpointFile
from core.training.task import Task
from core.training.trainer import Trainer
from tests.support.helpers import TINY_RECIPE, make_unbalanced_digits
from tests.support.training import restart_from_checkpoint


def make_collection(group_sizes, seed):
    rng = np.random.default_rng(seed)
    samples = [
        Sample.from_images(class_id, rng.integers(256, size=(size, *PHOTO_SHAPE), dtype=np.uint8))
        for class_id in (0, 1)
        for size in group_sizes
    ]
    return Collection().add_samples(samples)


@pytest.mark.parametrize("seed", range(6))
def test_split_does_not_hold_out_the_only_recording_of_a_class(seed):
    data = make_collection([20, 1, 1, 1, 1], seed).to_dataset()
    assert [np.bincount(part.labels).tolist() for part in data.get_splits()] == [
        [22, 22],
        [1, 1],
        [1, 1],
    ]
    assert len(Task.from_recipe(teachable.build_recipe(data), data).train) == 46


@pytest.mark.parametrize("seed", range(6))
def test_split_groups_by_recording_and_assigns_majority_to_training(seed):
    group_sizes = np.random.default_rng(seed).geometric(0.15, 5 + seed)
    train, validation, test = make_collection(group_sizes, seed).to_dataset().get_splits()
    assert np.bincount(train.labels).min() >= 0.6 * group_sizes.sum()
    assert set(test.labels) == {0, 1}
    assert not (validation + test).match_hashes(train.keys).any()


def test_oversampling_is_bounded_and_skips_balanced_classes():
    # The first 128 digits have three times as many ones as fives.
    assert Task.from_recipe(TINY_RECIPE.replace(train_size=128), load_mnist()).epoch_size == 128
    labels = np.repeat(range(51), [1000] + [2] * 50)
    assert compute_class_repeats(labels, labels).tolist() == [1] + [22] * 50


def test_rare_class_is_learned():
    model = core.train("quick-mlp", make_unbalanced_digits(14), cores=1, progress=False)
    held_out = load_mnist().test[np.isin(load_mnist().test.labels, (4, 9))]
    score = model.evaluate(held_out.images, held_out.labels)
    for class_name, min_recall in ("4", 0.9), ("9", 0.6):
        images = held_out.images[held_out.labels == int(class_name)]
        assert score.recall[class_name] == np.mean(model.predict(images) == class_name) > min_recall
    assert "majority_baseline" not in repr(score)
    assert f"majority_baseline={45 / 47}, recall=" in repr(model.card.last_phase.test)


def test_sliced_oversampled_run_matches_uninterrupted_run():
    data = resolve_dataset(make_unbalanced_digits(14))
    task = Task.from_recipe(TINY_RECIPE.adapt_to_dataset(data.shape, 2).replace(epochs=2), data)
    uninterrupted, sliced = Trainer(task), Trainer(task)
    list(uninterrupted)
    while next(sliced, None):
        sliced = restart_from_checkpoint(sliced)
    assert task.sampling == "balanced"
    assert np.array_equal(sliced.network.weights, uninterrupted.network.weights)


@pytest.mark.parametrize(
    "nine_count, expected_baseline, expected_message",
    [(14, 45 / 47, "“4” scores 95.7% on the test set"), (4, 1, "no test image of class 9")],
)
def test_command_reports_baseline_and_recall(
    nine_count, expected_baseline, expected_message, tmp_path, capsys
):
    images, labels = make_unbalanced_digits(nine_count)
    np.savez(tmp_path / "data.npz", x_train=images, y_train=labels)
    assert main(["train", "quick-mlp", "--epochs", "1", "--data", str(tmp_path / "data.npz")]) == 0
    output = capsys.readouterr()
    summary = json.loads(output.out)
    assert summary["majority_baseline"] == expected_baseline
    assert list(summary["test_recall"]) == ["4", "9"]
    assert (summary["test_recall"]["9"] is None) == (nine_count == 4)
    assert expected_message in output.err


def test_checkpoint_of_a_format_2_split_resumes(tmp_path):
    path, out = tmp_path / "examples.npz", tmp_path / "model.safetensors"
    path.write_bytes(make_collection([20, 20, 20, 20, 1], 0).export_npz())
    data = resplit_as_format_2(resolve_dataset(path))
    assert len(data.train) < len(resolve_dataset(path).train)
    trainer = Trainer(
        Task.from_recipe(resolve_recipe("quick-mlp", data, epochs=2), data, sampling="uniform")
    )
    next(trainer)
    CheckpointFile(out).save(trainer)
    list(trainer)
    options = ["--data", str(path), "--out", str(out)]
    assert main(["train", "quick-mlp", "--epochs", "2", "--resume", *options]) == 0
    assert np.array_equal(core.load(out).network.weights, trainer.network.weights)
