"""The environment variables, options and JSON keys that format 2's manual documents."""

import csv
import json
import shlex
from pathlib import Path

import onnx
import pytest

from core.__main__ import build_parser, main
from core.common.limits import Limits
from tests.support.golden import copy_fixture
from tests.support.helpers import draw_characters

NUMERIC_VARIABLES = """
    WORKERS SWEEP_RUNS PICTURE_MEGAPIXELS PICTURE_MB UPLOADS_MB PEN_POINTS DIGITS_PER_PICTURE
    CLASS_CARDS DRAWINGS RECORDING_FRAMES PLAYGROUND_POINTS PLAYGROUND_EPOCHS NOTE_CHARACTERS
    DATA_UPLOAD_MB DATA_UNPACKED_MB DATA_EXAMPLES DATA_CLASSES LAYERS PARAMETERS WORKING_MEMORY_MB
    RUN_MINUTES ABSENT_MINUTES EXPIRY_HOURS QUEUE_LENGTH RUNS_PER_VISITOR VISITOR_MB DISK_MB
    ROOM_LEARNERS NICKNAME_CHARACTERS NICKNAMES_PER_MINUTE WALL_DRAWINGS WALL_DRAWINGS_PER_MINUTE
    NOTES_PER_MINUTE
"""
VARIABLES = {name: 101 + index for index, name in enumerate(NUMERIC_VARIABLES.split())} | {
    "SHARED": False,
    "PRESENTER_KEY": "secret",
    "JOIN_ADDRESS": "https://lab.example",
    "DATA_DIR": Path("data"),
    "CACHE_DIR": Path("cache"),
    "CLUSTER": "tcp://127.0.0.1:8786",
}
TRAIN_KEYS = {
    *("parameters", "train_images", "train_seconds", "images_per_second"),
    *("validation_accuracy", "test_accuracy", "outcome"),
}
TRAINING_OPTIONS = (
    "quick-cnn --seed 1 --epochs 2 --cores 1 --start-from best-cnn --data x --size 16 --colour"
    " --no-colour --handwriting --with-mnist --labels last --test y --transpose --no-transpose"
)


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(copy_fixture("command-line", tmp_path))

    def run_command(command_line, expected_status=0):
        assert main(shlex.split(command_line)) == expected_status
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run_command


def test_environment_variables_set_settings(monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(f"DIGIT_LAB_{name}", str(value))
    settings = Limits()
    assert {name: getattr(settings, name.lower()) for name in VARIABLES} == VARIABLES


@pytest.mark.parametrize(
    "command_line",
    [
        "--port 8600",
        "workshop --port 8600",
        f"train {TRAINING_OPTIONS} --out x --resume",
        f"sweep {TRAINING_OPTIONS} --vary rate=1,2 --seeds 2 --out x --cluster x",
    ],
)
def test_parser_accepts_documented_options(command_line):
    assert build_parser().parse_known_args(command_line.split())[1] == []


def test_train_outputs_documented_keys(run_command):
    (summary,) = run_command("train mnist.json --cores 1")
    assert summary.keys() >= TRAIN_KEYS
    assert (summary["parameters"], summary["train_images"]) == (500, 200)
    (summary,) = run_command("train mnist.json --cores 1 --start-from mnist.safetensors")
    assert summary.keys() >= TRAIN_KEYS | {"test_accuracy_before", "original_test_accuracy"}


def test_sweep_outputs_documented_keys_and_file_names(run_command):
    (row,) = run_command("sweep mnist.json --cores 1 --vary rate=0.5 --vary layer1.size=3 --out s")
    assert row.keys() >= TRAIN_KEYS
    assert (row["rate"], row["layer1.size"], row["seed"]) == (0.5, 3, 0)
    (csv_row,) = csv.DictReader(Path("s/sweep.csv").read_text("utf-8").splitlines())
    assert csv_row.keys() >= TRAIN_KEYS | {"rate", "layer1.size", "seed"}
    assert Path("s/rate_0.5_layer1.size_3_seed_0.safetensors").exists()


def test_classify_outputs_documented_keys(run_command):
    draw_characters(("7", 10, 10, 60)).save("7.png")
    result, failure = run_command("classify --model quick-cnn 7.png missing.png", 1)
    assert result.keys() >= {"file", "rows", "labels", "confidences", "sure", "unread"}
    assert (result["file"], result["rows"], result["unread"]) == ("7.png", ["7"], 0)
    assert failure.keys() == {"file", "error"}


def test_export_outputs_documented_keys_and_onnx_names(run_command):
    assert run_command("export mnist.safetensors a.py") == [{"files": ["a.py", "a.safetensors"]}]
    assert run_command("export mnist.safetensors a.onnx") == [{"files": ["a.onnx"]}]
    exported = onnx.load("a.onnx")
    assert [value.name for value in exported.graph.input] == ["pictures"]
    assert [value.name for value in exported.graph.output] == ["probabilities", "scores"]
    metadata = {entry.key: entry.value for entry in exported.metadata_props}
    assert (json.loads(metadata["classes"]), metadata["preparation"]) == ([*"0123456789"], "digit")
