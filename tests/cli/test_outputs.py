"""Without --force, no command replaces another's file, an edited file or a finished model."""

import os
import runpy
import shutil
import signal
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

import core
from core.__main__ import main
from core.cli.commands import train as train_command
from core.common.outputs import OutputFile
from core.jobs import sweep_runner
from tests.support.helpers import TINY_RECIPE

RECIPE = TINY_RECIPE.replace(train_size=400, validation_size=50, test_size=50)
TRAIN = "train recipe.json --cores 1 --out best.safetensors"
SWEEP = "sweep recipe.json --cores 1 --vary rate=0.01 --out sweep"
BEST, CHECKPOINT = Path("best.safetensors"), Path("best.safetensors.checkpoint")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("recipe.json").write_text(RECIPE.model_dump_json())


def run_command(command_line):
    return main(command_line.split())


def run_training_with_callback(command_line, callback):
    """Run `train`, and call `callback` after its third block of steps."""

    def iterate_blocks(trainer):
        for index, progress in enumerate(trainer):
            if index == 2:
                callback()
            yield progress

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(train_command, "iter_with_progress_bar", iterate_blocks)
        return run_command(command_line)


def run_interrupted_command(command_line):
    return run_training_with_callback(command_line, lambda: signal.raise_signal(signal.SIGINT))


def snapshot_working_directory():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_command_is_rejected(command_line, message, capsys):
    """Assert that `command_line` exits with status 1, reports `message` and modifies no file."""
    files = snapshot_working_directory()
    capsys.readouterr()
    assert run_command(command_line) == 1
    output, errors = capsys.readouterr()
    assert (output, len(errors.splitlines())) == ("", 1)
    assert message in errors
    assert "--force" in errors
    assert snapshot_working_directory() == files


def test_train_overwrites_only_unmodified_train_output(capsys):
    core.load("mlp-128-64").save(BEST)
    assert_command_is_rejected(TRAIN, "was not written by the train command", capsys)
    assert_command_is_rejected(f"{TRAIN} --resume", "was not written by the train command", capsys)
    assert run_command(f"{TRAIN} --force") == run_command(f"{TRAIN} --seed 5") == 0
    assert core.load(BEST).card.last_phase.recipe.seed == 5
    core.load(BEST).copy_with_name("edited").save(BEST)
    assert_command_is_rejected(TRAIN, "was edited", capsys)


def test_interrupt_preserves_finished_and_stopped_models_and_run_resumes():
    run_command(f"{TRAIN} --seed 5")
    finished_content = BEST.read_bytes()
    assert run_interrupted_command(TRAIN) == 0
    assert BEST.read_bytes() == finished_content
    assert core.load("best.stopped.safetensors").card.last_phase.outcome == "stopped"
    assert run_command(f"{TRAIN} --resume") == 0
    expected = core.train(RECIPE, cores=1, progress=False)
    assert np.array_equal(core.load(BEST).network.weights, expected.network.weights)


def test_stopped_model_does_not_overwrite_unrelated_file():
    run_command(TRAIN)
    Path("best.stopped.safetensors").write_text("foreign")
    run_interrupted_command(TRAIN)
    assert Path("best.stopped.safetensors").read_text() == "foreign"
    assert core.load("best.stopped.2.safetensors").card.last_phase.outcome == "stopped"


def test_stopped_run_resumes_in_another_directory(monkeypatch):
    run_interrupted_command(TRAIN)
    assert core.load(BEST).card.last_phase.outcome == "stopped"
    monkeypatch.chdir(shutil.copytree(".", "copy"))
    assert run_command(f"{TRAIN} --resume") == 0
    assert core.load(BEST).card.last_phase.outcome == "finished"


def test_train_preserves_concurrently_created_file_and_saves_model():
    assert run_training_with_callback(TRAIN, lambda: BEST.write_text("foreign")) == 1
    assert BEST.read_text() == "foreign"
    assert core.load("best.2.safetensors").card.last_phase.outcome == "finished"


def test_earlier_checkpoints_are_never_replaced_or_deleted():
    Path(f"{CHECKPOINT}.old").write_text("first")
    run_interrupted_command(TRAIN)
    second_content = CHECKPOINT.read_bytes()
    assert run_command(f"{TRAIN} --seed 5") == 0
    assert Path(f"{CHECKPOINT}.old").read_text() == "first"
    assert Path(f"{CHECKPOINT}.2.old").read_bytes() == second_content
    assert not CHECKPOINT.exists()


@pytest.mark.parametrize("name", ["mine.py", "mine.onnx"])
def test_export_overwrites_only_unmodified_export_output(name, capsys):
    path, export = Path(name), f"export mlp-128-64 {name}"
    path.write_text("# Written by hand.")
    assert_command_is_rejected(export, "was not written by the export command", capsys)
    assert run_command(f"{export} --force") == run_command(export) == 0
    path.write_bytes(path.read_bytes() + b"# Edited.")
    assert_command_is_rejected(export, "was edited", capsys)


def test_script_export_overwrites_sibling_model_only_with_force(capsys):
    run_command("export mlp-128-64 mine.py")
    assert_command_is_rejected("export quick-cnn mine.py", "another model", capsys)
    assert run_command("export quick-cnn mine.py --force") == 0
    assert core.load("mine.safetensors").card.name == "quick-cnn"


def test_unfinished_model_export_does_not_overwrite_finished_model(capsys):
    run_interrupted_command(TRAIN)
    assert run_command("export quick-cnn a.onnx") == run_command("export mlp-128-64 a.onnx") == 0
    assert_command_is_rejected(f"export {BEST} a.onnx", "holds a finished model", capsys)


def test_sweep_replaces_an_earlier_sweep_only_with_force(capsys):
    Path("sweep").mkdir()
    Path("sweep/notes.txt").write_text("notes")
    assert run_command(SWEEP) == 0
    assert_command_is_rejected(SWEEP.replace("0.01", "0.02"), "sweep.csv already exists", capsys)
    Path("sweep/sweep.csv").unlink()
    assert_command_is_rejected(SWEEP, "rate_0.01_seed_0.safetensors already exists", capsys)
    options = {"out": "sweep", "cores": 1, "progress": False, "epochs": 2}
    with pytest.raises(core.LabError, match="force=True"):
        core.sweep(RECIPE, {"rate": [0.01]}, **options)
    core.sweep(RECIPE, {"rate": [0.01]}, force=True, **options)
    assert core.load("sweep/rate_0.01_seed_0.safetensors").card.epochs == 2
    assert Path("sweep/notes.txt").read_text() == "notes"


def test_sweep_saves_a_reported_run_if_its_consumer_stops():
    sweep = sweep_runner.Sweep.from_user_input(RECIPE, {"rate": [0.01]}, 1)
    rows = sweep_runner.run_sweep(sweep, core.mnist(), out=Path("sweep"), cores=1, progress=False)
    next(rows)
    rows.close()
    assert sorted(os.listdir("sweep")) == ["rate_0.01_seed_0.safetensors", "sweep.csv"]


def test_file_modified_between_two_writes_is_preserved():
    output = OutputFile(Path("table.csv"), None)
    output.check()
    assert output.write(b"1") == output.write(b"2") == Path("table.csv")
    Path("table.csv").write_text("edited")
    assert output.write(b"3") == output.write(b"4") == Path("table.2.csv")
    assert [Path(name).read_text() for name in ("table.csv", "table.2.csv")] == ["edited", "4"]


def test_command_does_not_overwrite_output_of_another_command():
    OutputFile(Path("result"), "train").write(b"model")
    with pytest.raises(core.LabError, match="was not written by the export command"):
        OutputFile(Path("result"), "export").check()


@pytest.mark.parametrize("name", [".", "recipe.json/child", "x" * 300])
def test_unwritable_path_is_rejected_even_with_force(name):
    with pytest.raises(core.LabError, match="Cannot save"):
        OutputFile(Path(name), "train", force=True).check()


@pytest.mark.skipif(sys.platform == "win32", reason="A symbolic link needs a privilege there.")
def test_write_to_symbolic_link_updates_its_target():
    Path("link").symlink_to("target")
    OutputFile(Path("link"), "train").write(b"model")
    assert (Path("link").is_symlink(), Path("target").read_text()) == (True, "model")


def test_exported_script_preserves_existing_file_and_expands_wildcards(monkeypatch, capsys):
    run_command("export mlp-128-64 mine.py")
    for name in "torch", "safetensors.torch":
        monkeypatch.setitem(sys.modules, name, MagicMock())
    script_main = runpy.run_path("mine.py")["main"]
    monkeypatch.setattr(sys, "argv", ["mine.py", "--train", ".", "--out", "mine.safetensors"])
    with pytest.raises(SystemExit, match="already exists"):
        script_main()

    probabilities = MagicMock()
    probabilities.return_value[0].max.return_value = 1.0, 7
    script_main.__globals__.update(read_image=MagicMock(), probabilities=probabilities)
    for name in "b.png", "a.png":
        Path(name).touch()
    monkeypatch.setattr(sys, "argv", ["mine.py", "mine.safetensors", "*.png"])
    capsys.readouterr()
    script_main()
    assert capsys.readouterr().out == "a.png: 7 (100.0%)\nb.png: 7 (100.0%)\n"
