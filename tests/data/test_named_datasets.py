"""Named datasets, downloaded from a loopback server that has small files in the real formats."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import core
from core.__main__ import main
from core.common.downloads import get_download_directory
from core.common.errors import LabError
from core.data import named_datasets
from core.data.dataset import Dataset
from core.data.examples import Examples
from core.data.named_datasets import NAMED_DATASETS, find_downloaded_dataset, load_named_dataset
from core.jobs.planning import plan_job, plan_split
from core.jobs.slices import SliceRequest
from core.jobs.worker import run_slice
from core.recipes.presets import PRESETS
from core.storage.store import Store
from core.training.task import Task
from core.training.training_phase import train
from tests.support.dataset_server import CIFAR_ARCHIVE, COLOUR, FILES, GREY, LABELS, serve_datasets


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch, set_limits):
    set_limits(download_dir=tmp_path / "downloads")
    with serve_datasets(monkeypatch) as server:
        yield server


@pytest.mark.parametrize(
    "name, images, class_name",
    [("fashion-mnist", GREY[..., None], "Ankle boot"), ("cifar-10", COLOUR, "truck")],
)
def test_dataset_is_downloaded_once_with_progress(server, name, images, class_name):
    reports = []
    data = load_named_dataset(name, lambda *report: reports.append(report))
    assert np.array_equal(data.pool.images, images[:50])
    assert np.array_equal(data.test.images, images[50:])
    assert np.array_equal(data.pool.labels, LABELS[:50])
    assert (data.classes[9], len(data.train), len(data.validation)) == (class_name, 40, 10)
    assert data.preparation != "digit"
    total_bytes = NAMED_DATASETS[name].download_bytes
    assert reports == sorted(reports)
    assert reports[0][0] < total_bytes
    assert reports[-1] == (total_bytes, total_bytes)
    assert core.load_dataset(name) is data
    assert len(server.requested_paths) == len(NAMED_DATASETS[name].files)


@pytest.mark.parametrize(
    "fault, message", [("cut off", "cut off"), ("corrupt", "checksum"), ("missing", "404")]
)
def test_failed_download_removes_partial_file_and_can_be_retried(server, fault, message):
    server.fault = fault
    with pytest.raises(LabError, match=message):
        core.load_dataset("cifar-10")
    assert {x.name for x in (get_download_directory() / "cifar-10").iterdir()} <= {".lock"}
    server.fault = None
    assert len(core.load_dataset("cifar-10").test) == 10


def test_offline_error_includes_manual_download_instructions(server):
    server.shutdown()
    server.server_close()
    directory = get_download_directory() / "cifar-10"
    with pytest.raises(LabError, match="CIFAR-10 is not on this computer") as raised:
        core.load_dataset("cifar-10")
    assert f"/{CIFAR_ARCHIVE} elsewhere and copy it into {directory}" in str(raised.value)
    (directory / CIFAR_ARCHIVE).write_bytes(FILES[CIFAR_ARCHIVE])
    assert core.load_dataset("cifar-10").name == "CIFAR-10"


def test_concurrent_loads_share_one_download(server):
    with ThreadPoolExecutor(4) as threads:
        datasets = list(threads.map(load_named_dataset, ["cifar-10"] * 4))
    assert [len(data.pool) for data in datasets] == [50] * 4
    assert server.requested_paths == [f"/{CIFAR_ARCHIVE}"]


def test_corrupt_unpacked_dataset_is_rebuilt_without_a_download(server):
    load_named_dataset("cifar-10")
    (named_datasets.get_named_dataset_directory("cifar-10") / "test-labels.npy").write_bytes(b"x")
    named_datasets._open_cached_dataset.cache_clear()
    assert find_downloaded_dataset("cifar-10") is None
    assert np.array_equal(load_named_dataset("cifar-10").test.labels, LABELS[50:])
    assert len(server.requested_paths) == 1


def test_existing_path_takes_precedence_over_dataset_name(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cifar-10").mkdir()
    np.savez(tmp_path / "cifar-10" / "data.npz", images=GREY, labels=LABELS % 2)
    assert core.load_dataset("cifar-10").classes == ("0", "1")
    assert not server.requested_paths


def test_unknown_dataset_error_lists_valid_names():
    with pytest.raises(LabError, match=r"cifar10.*fashion-mnist, cifar-10"):
        core.load_dataset("cifar10")


def test_command_line_trains_on_named_dataset(tmp_path, capsys):
    command = ["train", "quick-mlp", "--data", "cifar-10", "--epochs", "1", "--cores", "1"]
    assert main([*command, "--size", "8", "--no-colour", "--out", str(tmp_path / "model")]) == 0
    assert json.loads(capsys.readouterr().out)["train_images"] == 40
    metadata = core.load(tmp_path / "model").card
    assert (metadata.input_shape, metadata.last_phase.data) == ((8, 8, 1), "CIFAR-10")
    assert main([*command, "--labels", "last"]) == 1
    assert "labels" in capsys.readouterr().err


def test_job_reads_shared_dataset_without_copying_it(tmp_path):
    store, data = Store(tmp_path / "visitor"), load_named_dataset("fashion-mnist")
    job = plan_job(store, "run", PRESETS["quick-mlp"], "fashion-mnist")
    request = SliceRequest(
        run="run", name="run", recipe=job.runs[0].recipe, inputs=job.inputs, seconds=60
    )
    run = store.runs.add_run(run_slice(request.model_dump_json(), None)[1])
    assert np.array_equal(
        store.datasets.load_test_examples(store.runs.load_run(run)).images, data.test.images
    )
    with pytest.raises(LabError, match="shared"):
        store.datasets.delete_dataset("fashion-mnist")
    assert store.datasets.add_dataset(data) == "fashion-mnist"
    assert [path.name for path in store.directory.iterdir()] == ["runs"]


def test_predict_command_labels_the_test_split_of_a_named_dataset(capsys):
    assert main(["predict", "quick-cnn", "fashion-mnist"]) == 0
    rows = [line.split(",")[:2] for line in capsys.readouterr().out.splitlines()]
    model = core.load("quick-cnn")
    expected = model.predict(model.prepare(GREY[50:]))
    assert rows == [["id", "label"], *([str(n), x] for n, x in enumerate(expected, start=1))]
    assert main(["predict", "quick-cnn", "fashion"]) == 1
    assert "fashion-mnist, cifar-10" in capsys.readouterr().err


def test_model_of_a_reencoded_copy_is_scored_only_on_the_original_test_split(tmp_path, monkeypatch):
    source = NAMED_DATASETS["cifar-10"]
    pool, test = (Examples.from_arrays(COLOUR[x] ^ 1, LABELS[x]) for x in np.s_[:50, 50:])
    copy = Dataset("copy", source.classes, "resize_light", 10, pool[::-1], test)
    source = source._replace(copy_fingerprints=(copy.fingerprint,))
    monkeypatch.setitem(NAMED_DATASETS, "cifar-10", source)
    recipe, store = PRESETS["quick-mlp"].replace(epochs=1), Store(tmp_path / "visitor")
    run = store.runs.add_run((model := train(recipe, copy)).to_bytes())
    with pytest.raises(LabError, match="python -m core download cifar-10"):
        store.datasets.load_test_examples(model)

    original = load_named_dataset("cifar-10")
    assert np.array_equal(store.datasets.load_test_examples(model).images, COLOUR[50:])
    # The original's validation images are among those that the copy trained on.
    assert list(map(len, plan_split(store, recipe, "cifar-10", run))) == [40, 0, 10]
    subset = replace(original, name="subset", pool=original.pool[:20], test=original.pool[20:30])
    task = Task.from_recipe(recipe, subset, model)
    assert (len(task.validation), len(task.test)) == (0, 0)
