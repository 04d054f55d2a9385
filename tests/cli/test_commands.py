import io
import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

from core.__main__ import main
from core.data.mnist import load_mnist
from core.handwriting import reader
from tests.support.helpers import TINY_RECIPE, draw_characters, encode_zip, make_shape_files


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke_main(command_line):
        status = main(command_line.split())
        out, err = capsys.readouterr()
        return status, [json.loads(command_line) for command_line in out.splitlines()], err

    return invoke_main


def test_classify_uses_model_from_train_command(run_command, tmp_path):
    (tmp_path / "recipe.json").write_text(TINY_RECIPE.model_dump_json())
    status, (summary,), _ = run_command(
        "train recipe.json --epochs 4 --seed 3 --out mine.safetensors"
    )
    assert (status, summary["parameters"], summary["train_images"]) == (0, 101_770, 2000)
    assert summary["test_accuracy"] > 0.85
    draw_characters(("7", 10, 10, 60)).save("seven.png")
    draw_characters().save("blank.png")
    status, lines, _ = run_command(
        "classify --model mine.safetensors seven.png recipe.json blank.png"
    )
    assert status == 1
    assert (lines[0]["file"], lines[0]["rows"], lines[0]["labels"]) == ("seven.png", ["7"], ["7"])
    assert "not an image" in lines[1]["error"]
    assert lines[2] == {
        "file": "blank.png",
        "rows": [],
        "labels": [],
        "confidences": [],
        "sure": [],
        "unread": 0,
    }


def test_classify_preserves_file_order_across_processes(run_command, tmp_path, monkeypatch):
    monkeypatch.setattr("core.cli.commands.classify.BATCH_FILES", 2)
    monkeypatch.setattr("core.common.machine.get_core_count", lambda: 2)
    for digit in "170":
        draw_characters((digit, 10, 10, 60)).save(f"{digit}.png")
    status, lines, _ = run_command("classify" + " 1.png 7.png missing.png 0.png 7.png" * 3)
    assert status == 1
    assert [line.get("rows") for line in lines] == [["1"], ["7"], None, ["0"], ["7"]] * 3


def test_train_and_classify_support_custom_classes(run_command, tmp_path):
    files = make_shape_files(30)
    (tmp_path / "shapes.zip").write_bytes(encode_zip(files | {"notes.txt": b"hello"}))
    (tmp_path / "one.png").write_bytes(files["triangle/0.png"])
    status, _, errors = run_command("train quick-cnn --data shapes.zip --out shapes.safetensors")
    assert status == 0
    assert "Skipped notes.txt" in errors
    assert run_command("classify --model shapes.safetensors one.png")[1][0]["rows"] == ["triangle"]


def test_default_fine_tuning_preserves_original_accuracy(run_command, tmp_path):
    digits = load_mnist().pool[:80]
    np.savez(tmp_path / "few.npz", x_train=digits.images, y_train=digits.labels)
    _, (summary,), _ = run_command(
        "train quick-cnn --epochs 60 --start-from mlp-128-64 --data few.npz"
    )
    before, after = summary["original_test_accuracy"]
    assert after > before - 0.005


@pytest.mark.parametrize(
    "line, message",
    [
        ("train quick", "There is no recipe quick"),
        ("train big.json", "30×30 kernel is larger"),
        ("train quick-mlp --epochs 0", "epochs"),
        ("train quick-mlp --cores 0", "--cores"),
        ("train quick-mlp --out no/such/folder", "Cannot save"),
        ("train quick-mlp --data nowhere", "no file or directory"),
        ("classify --model big.json a.png", "not a Digit Lab model"),
    ],
)
def test_invalid_command_prints_one_error_line(line, message, run_command, tmp_path):
    (tmp_path / "big.json").write_text('{"layers": [{"kind": "conv", "size": 30}]}')
    status, lines, errors = run_command(line)
    assert (status, lines, len(errors.splitlines())) == (1, [], 1)
    assert message in errors


def test_failed_train_preserves_output_file_and_prints_metrics(run_command, tmp_path, monkeypatch):
    (tmp_path / "good.json").write_text(TINY_RECIPE.model_dump_json())
    (tmp_path / "wild.json").write_text(
        TINY_RECIPE.replace(optimiser="sgd", rate=1e5).model_dump_json()
    )
    (tmp_path / "data.zip").write_bytes(encode_zip(make_shape_files(2)))
    assert (
        run_command("train good.json --out model")[0]
        == run_command("train good.json --out model")[0]
        == 0
    )
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "left as it was" in run_command("train wild.json --out model")[2]
    assert "would overwrite" in run_command("train quick-mlp --data data.zip --out ./data.zip")[2]

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    status, (summary,), errors = run_command("train good.json --seed 1 --out model")
    assert (status, summary["outcome"], "No space left" in errors) == (1, "finished", True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="Only a forked process inherits the fault.")
def test_classify_continues_after_worker_exception_and_crash(run_command, monkeypatch):
    def load_image_or_fail(path, style, original=reader.load_working_image):
        if path == "kills":
            os._exit(1)
        return [][0] if path == "raises" else original(path, style)

    forking = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork"))
    monkeypatch.setattr("core.cli.commands.classify.ProcessPoolExecutor", forking)
    monkeypatch.setattr("core.cli.commands.classify.BATCH_FILES", 2)
    monkeypatch.setattr("core.common.machine.get_core_count", lambda: 2)
    monkeypatch.setattr(reader, "load_working_image", load_image_or_fail)
    draw_characters(("7", 10, 10, 60)).save("7.png")
    status, lines, _ = run_command("classify" + " 7.png" * 5 + " kills raises" + " 7.png" * 5)
    assert status == 1
    assert [line.get("rows") for line in lines] == [["7"]] * 5 + [None] * 2 + [["7"]] * 5
    assert ("died" in lines[5]["error"], "IndexError" in lines[6]["error"]) == (True, True)


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251"])
@pytest.mark.parametrize("line", ["train --help", "workshop"])
def test_output_is_encodable_in_windows_code_pages(encoding, line, monkeypatch, set_limits):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    for name in "_apply_settings", "_run_app", "webbrowser.open":
        monkeypatch.setattr(f"core.cli.launch.{name}", lambda *_, **__: None)
    monkeypatch.setattr(
        "core.cli.launch._create_listener", lambda *_: Mock(getsockname=lambda: ("", 8501))
    )
    set_limits(join_address="http://localhost:8501")
    with suppress(SystemExit):
        main(line.split())
    displayed = terminal.buffer.getvalue().decode(encoding)
    assert "--epochs" in displayed or "Learners join at" in displayed
    assert "??" not in displayed
