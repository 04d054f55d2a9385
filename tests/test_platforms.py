"""Simulated platforms: Windows files and paths, older Safari, Intel Macs and power loss."""

import json
import os
import re
import sys
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pytest
from packaging.requirements import Requirement

import core
from core.__main__ import main
from core.common import files
from core.common.temporary import create_temporary_directory
from core.jobs.slices import RunInputs
from core.teaching.progress import CourseProgress
from pages.shell import theme
from tests.support.helpers import TINY_RECIPE, draw_characters

ROOT = Path(__file__).parents[1]


@pytest.fixture
def deny_access(monkeypatch):
    """Return a function that patches `owner.name` to raise PermissionError for `count` calls.

    This simulates a file that is locked on Windows.
    """
    monkeypatch.setattr(files, "RETRY_DELAYS_SECONDS", (0, 0))

    def patch_with_denials(owner, name, count):
        original, denials = getattr(owner, name), iter(range(count))

        def call_original_unless_denied(*arguments, **options):
            if next(denials, None) is not None:
                raise PermissionError(13, "Access is denied")
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, call_original_unless_denied)

    return patch_with_denials


@pytest.fixture
def temporary_root(tmp_path, monkeypatch):
    (root := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(root))
    return root


def save_vote(directory, choice):
    with CourseProgress.edit_file(directory) as progress:
        progress.answers["pixels-2"] = choice


@pytest.mark.parametrize("owner, name", [(os, "replace"), (Path, "read_bytes")])
def test_vote_is_saved_after_transient_permission_error(owner, name, deny_access, tmp_path):
    save_vote(tmp_path, "About 100")
    deny_access(owner, name, 1)
    save_vote(tmp_path, "About 400")
    assert CourseProgress.load(tmp_path).answers == {"pixels-2": "About 400"}


def test_persistently_locked_file_is_unchanged_and_reported(deny_access, tmp_path):
    save_vote(tmp_path, "About 100")
    deny_access(os, "replace", 100)
    deny_access(os, "unlink", 100)
    with pytest.raises(core.LabError, match="Access is denied"):
        save_vote(tmp_path, "About 400")
    assert CourseProgress.load(tmp_path).answers == {"pixels-2": "About 100"}


@pytest.mark.parametrize("denial_count, remains", [(1, False), (100, True)])
def test_denied_unlink_is_retried_and_never_raises(denial_count, remains, deny_access, tmp_path):
    (path := tmp_path / "file").touch()
    deny_access(os, "unlink", denial_count)
    files.remove_path(path)
    assert path.exists() == remains


def test_mapped_temporary_copies_do_not_accumulate(temporary_root, monkeypatch):
    def unlink_unless_mapped(path, *, dir_fd=None, unlink=os.unlink):
        if str(path).endswith("images.npy"):
            raise PermissionError(13, "Access is denied")
        unlink(path, dir_fd=dir_fd)

    digits = core.mnist().test[:200]
    with monkeypatch.context() as windows:
        windows.setattr(os, "unlink", unlink_unless_mapped)
        data = digits.images, digits.labels
        core.sweep(TINY_RECIPE, {"rate": [0.01]}, data=data, cores=1, progress=False)
    assert list(temporary_root.rglob("pool-images.npy"))
    with create_temporary_directory():
        pass
    assert not list(temporary_root.rglob("*.npy"))


def test_temporary_directory_in_use_is_not_deleted(temporary_root):
    with create_temporary_directory() as first, create_temporary_directory() as second:
        assert first.is_dir() and second.is_dir()
    assert not list(temporary_root.iterdir())


def test_classify_expands_wildcards(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (directory := Path("scans [1]")).mkdir()
    for digit in "71":
        draw_characters((digit, 10, 10, 60)).save(directory / f"{digit}.png")
    assert main(["classify", str(directory / "*.png"), "*.jpg"]) == 1
    results = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(Path(x["file"]).name, x.get("rows")) for x in results] == [
        ("1.png", ["1"]),
        ("7.png", ["7"]),
        ("*.jpg", None),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot sync a directory.")
def test_dataset_files_and_parent_directories_are_synced(tmp_path, monkeypatch):
    directory, synced_inodes = tmp_path / "visitor" / "data" / "id", {False: set(), True: set()}
    digits = core.mnist().test[:50]
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced_inodes[directory.exists()].add(os.fstat(fd).st_ino)
    )
    replace(core.mnist(), pool=digits, test=digits).save(directory)
    before_rename, after_rename = [directory, *directory.iterdir()], directory.parents[:3]
    assert synced_inodes[False] == {path.stat().st_ino for path in before_rename}
    assert synced_inodes[True] == {path.stat().st_ino for path in after_rename}


def test_windows_server_preserves_linux_worker_paths():
    path = PureWindowsPath("/tmp/worker/data")
    inputs = RunInputs.model_construct(data=path, base=path / "base", earlier=(path,))
    serialized = json.loads(inputs.model_dump_json())
    assert [serialized["data"], *serialized["earlier"]] == ["/tmp/worker/data"] * 2
    assert serialized["base"] == "/tmp/worker/data/base"


def test_every_light_dark_color_has_a_fallback():
    style_sheet = theme._build_style_sheet()
    fallback = re.sub(r"@supports \(color: light-dark.*", "", style_sheet)
    assert "light-dark(" not in fallback
    for name in re.findall(r"(--[\w-]+): light-dark", style_sheet):
        assert fallback.count(f"{name}: ") == 2  # Light and dark.
    paths = [
        path
        for package in ("core", "pages")
        for suffix in ("css", "js", "jinja")
        for path in (ROOT / package).rglob(f"*.{suffix}")
    ]
    assert [path for path in paths if "light-dark(" in path.read_text("utf-8")] == []


@pytest.mark.parametrize(
    "platform, machine, is_required",
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_onnxruntime_is_required_only_where_it_has_a_wheel(platform, machine, is_required):
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]
    (requirement,) = (Requirement(x) for x in groups["dev"] if "onnxruntime" in x)
    environment = {"sys_platform": platform, "platform_machine": machine, "python_version": "3.14"}
    assert requirement.marker.evaluate(environment) == is_required


def test_compose_passes_the_presenter_key():
    compose_file = (ROOT / "deploy/compose.yaml").read_text("utf-8")
    assert "DIGIT_LAB_PRESENTER_KEY: ${DIGIT_LAB_PRESENTER_KEY:-}" in compose_file
