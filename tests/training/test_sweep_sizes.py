"""A sweep of a size names no run after more images than the dataset has."""

import numpy as np
import pytest

import core
from core.__main__ import main
from core.common.errors import LabError
from core.jobs.planning import plan_sweep
from core.storage.store import Store
from core.training.arguments import resolve_dataset
from core.training.sweep import Sweep
from core.training.sweep_values import suggest_values
from tests.support.helpers import TINY_RECIPE, make_noise_arrays

RECIPE = TINY_RECIPE.replace(train_size=None, validation_size=None, test_size=None)


@pytest.mark.parametrize(
    "setting, expected",
    [("train_size", [21, 42, 84]), ("batch_size", [21, 42, 84]), ("test_size", [4, 9, 18])],
)
def test_suggested_sizes_do_not_exceed_dataset_size(setting, expected):
    store, data = Store.from_token("a"), resolve_dataset(make_noise_arrays(), None)
    recipe = RECIPE.adapt_to_dataset(data.shape, 3).replace(batch_size=64)
    assert suggest_values(recipe, setting, data) == expected
    sweep = Sweep.from_user_input(recipe, {setting: expected}, 1)
    assert len(plan_sweep(store, "sweep", sweep, store.datasets.add_dataset(data)).runs) == 3


def test_suggested_sizes_on_mnist_span_three_powers_of_ten():
    assert suggest_values(RECIPE, "train_size", core.mnist()) == [100, 1000, 10_000]


@pytest.mark.parametrize(
    "setting, max_size", [("train_size", 102), ("validation_size", 99), ("test_size", 18)]
)
def test_sweep_api_rejects_size_exceeding_dataset(setting, max_size):
    with pytest.raises(LabError, match=f"size 1000: .* only .* {setting}. .* at most {max_size}"):
        core.sweep("quick-mlp", {setting: [10, 1000]}, data=make_noise_arrays(), progress=False)


def test_sweep_command_rejects_size_exceeding_dataset(tmp_path, capsys):
    images, labels = make_noise_arrays()
    np.savez(tmp_path / "data.npz", images=images, labels=labels)
    arguments = ["--vary", "train_size=100,1000", "--data", str(tmp_path / "data.npz")]
    assert main(["sweep", "quick-mlp", *arguments]) == 1
    output = capsys.readouterr()
    assert "With train size 1000" in output.err and not output.out
