import csv
import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import core
from core.__main__ import main
from core.common.errors import LabError
from core.jobs import scheduling_policy
from core.jobs.planning import plan_sweep
from core.recipes.presets import PRESETS
from core.storage.store import Store
from core.training.sweep import Sweep, get_sweepable_settings
from core.training.sweep_results import compute_axis_positions, is_logarithmic
from core.training.sweep_values import suggest_values
from core.training.training_phase import train
from tests.support.helpers import TINY_RECIPE, wait_until

CNN = PRESETS["quick-cnn"]


@pytest.fixture
def write_recipe_file(tmp_path):
    def write_recipe(recipe):
        (tmp_path / "recipe.json").write_text(recipe.model_dump_json())
        return str(tmp_path / "recipe.json")

    return write_recipe


def test_sweep_varies_only_requested_setting():
    recipe = PRESETS["best-cnn"]
    before = get_sweepable_settings(recipe)
    for name in before.keys() - {"layers", "activation", "dropout"}:
        values = [value for value in suggest_values(recipe, name, core.mnist()) if value != "none"]
        assert len(values) > 1, name
        for value, variant in zip(
            values, Sweep.from_user_input(recipe, {name: values}, 1).list_variants(), strict=True
        ):
            after = get_sweepable_settings(variant.recipe)
            assert after[name] == value
            changed = {key for key in before if after[key] != before[key]}
            assert changed - {"activation", "dropout"} <= {name}


def test_variant_names_list_varied_settings():
    vary = {"activation": "tanh, none", "layer1.filters": "4,4.0, 16"}
    variants = Sweep.from_user_input(CNN.replace(seed=5), vary, 2).list_variants()
    assert len({variant.name for variant in variants}) == len(variants) == 8
    assert variants[5].name == "activation tanh, layer1.filters 16, seed 6"
    assert [layer.kind for layer in variants[5].recipe.layers].count("tanh") == 3
    assert variants[5].recipe.layers[0].filters == 16
    assert len(variants[2].recipe.layers) == len(CNN.layers) - 3


@pytest.mark.parametrize(
    "vary, seeds, cause",
    [
        ({"layer1.size": "5,40", "rate": "1"}, 1, "With layer1.size 40, rate 1: Layer 1"),
        ({"rate": "0.1,fast"}, 1, "With rate fast: "),
        ({"rate": "nan"}, 1, "With rate nan: "),
        ({"epochs": "1.5"}, 1, "With epochs 1.5: "),
        ({"activation": "relu,dropout"}, 1, "The activations are"),
        ({"augmentation": "1"}, 1, "There is no setting augmentation"),
        ({"layer2.filters": "1"}, 1, "There is no setting layer2.filters"),
        ({"layers": "quick-mlp", "layer1.filters": "4"}, 1, "With layers quick-mlp"),
        ({"rate": " , "}, 1, "Give some values"),
        ({"rate": "1,2"}, 10**9, "the limit is 100"),
        ({"rate": "1", "epochs": "1", "shift": "1"}, 1, "one or two"),
    ],
)
def test_invalid_sweep_is_rejected_before_training(vary, seeds, cause):
    with pytest.raises(LabError, match=cause):
        plan_sweep(Store.from_token("a"), "sweep", Sweep.from_user_input(CNN, vary, seeds))


def test_idle_cores_are_distributed_across_sweeps():
    small, large = (
        plan_sweep(
            Store.from_token(name), name, Sweep.from_user_input(TINY_RECIPE, {"rate": [0.1]}, seeds)
        )
        for name, seeds in (("small", 3), ("large", 20))
    )
    assert [job.name for job in scheduling_policy.select_runs([large, small], 2).values()] == [
        "large",
        "small",
    ]
    assert [job.name for job in scheduling_policy.select_runs([small, large], 9).values()].count(
        "large"
    ) == 6
    small.runs[0].progress = small.runs[0].progress.model_copy(update={"done": 0.5})
    assert list(scheduling_policy.select_runs([small], 2)) == small.runs[1:]


def test_log_axis_is_used_for_geometric_values():
    assert is_logarithmic([0.001, 0.01, 0.1]) and is_logarithmic([4, 8, 16, 32])
    assert not any(map(is_logarithmic, ([1, 5, 10], [0, 0.01, 1], [2, 3, 5], ["relu", "tanh"])))
    assert np.diff(list(compute_axis_positions([100, 1, 10]).values())) == pytest.approx(
        [np.log(10)] * 2
    )


def test_sweep_command_prints_and_saves_runs_including_diverged(write_recipe_file, tmp_path):
    recipe = TINY_RECIPE.replace(optimiser="sgd")
    arguments = ["--vary", "rate=0.1,1e5", "--seeds", "2", "--out", tmp_path / "out"]
    command = [sys.executable, "-m", "core", "sweep", write_recipe_file(recipe), *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    rows = {(x["rate"], x["seed"]): x for x in map(json.loads, process.stdout.splitlines())}
    assert [rows[key]["outcome"] for key in sorted(rows)] == ["finished"] * 2 + ["diverged"] * 2
    assert "4.0/4 runs" in process.stderr
    standalone_model = train(recipe.replace(rate=0.1, seed=1))
    assert rows[0.1, 1]["test_accuracy"] == standalone_model.card.last_phase.test.accuracy
    saved_model = core.load(tmp_path / "out" / "rate_0.1_seed_1.safetensors")
    assert np.array_equal(saved_model.network.weights, standalone_model.network.weights)
    table = list(csv.DictReader((tmp_path / "out" / "sweep.csv").read_text().splitlines()))
    assert sorted(float(x["test_accuracy"]) for x in table) == sorted(
        x["test_accuracy"] for x in rows.values()
    )


def test_sweep_api_accepts_custom_dataset():
    digits = core.mnist().train[:300]
    data, vary = (digits.images, digits.labels), {"layer2.units": np.array([16, 4])}
    table = core.sweep(TINY_RECIPE, vary, seeds=2, data=data, cores=1, progress=False, epochs=3)
    assert table[["layer2.units", "seed"]].values.tolist() == [[16, 0], [16, 1], [4, 0], [4, 1]]
    assert table.parameters.tolist() == [12_730] * 2 + [3190] * 2
    assert table.train_images.max() < 300


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither signal.")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGHUP"])
def test_train_resumes_to_the_same_weights(ending, write_recipe_file, tmp_path, capsys):
    recipe, out = TINY_RECIPE.replace(epochs=40), tmp_path / "model.safetensors"
    arguments = ["train", write_recipe_file(recipe), "--cores=1", f"--out={out}"]
    checkpoint = tmp_path / "model.safetensors.checkpoint"
    script = (
        "from core.training import checkpoint as c; c.CHECKPOINT_SECONDS = 0.05;"
        f"from core.__main__ import main; main({arguments})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as first:
        wait_until(checkpoint.exists)
        first.send_signal(signal.Signals[ending])
    assert main([*arguments, "--resume", "--seed=1"]) == 1
    assert "another recipe, which differs in seed" in capsys.readouterr().err
    assert main([*arguments, "--resume"]) == 0
    assert "Resuming at epoch" in capsys.readouterr().err
    assert np.array_equal(core.load(out).network.weights, train(recipe).network.weights)
    assert not checkpoint.exists()
