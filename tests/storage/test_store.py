import subprocess
import sys
import time
from unittest.mock import Mock

import numpy as np
import pytest

import core
from core.common import machine
from core.common.errors import LabError
from core.common.limits import limits
from core.data.collection import Sample
from core.data.loading import load_data
from core.data.mnist import load_mnist
from core.storage.expiry import delete_stale_files
from core.storage.store import Store
from tests.support.helpers import encode_zip, make_shape_files
from tests.support.random_networks import create_noise_dataset
from tests.support.stored_runs import MODEL_FILE


def test_visitor_stores_are_isolated():
    owner_store, other_store = Store.from_token("a"), Store.from_token("b")
    run, data = (
        owner_store.runs.upload_run(MODEL_FILE),
        owner_store.datasets.add_dataset(create_noise_dataset((4, 4, 1), 9)),
    )
    drawing = Sample.from_images(0, create_noise_dataset((28, 28, 1), 1).pool.images[:1])
    owner_store.documents.edit_collection(lambda collection: collection.add_samples([drawing]))
    assert (
        other_store.runs.list_runs(),
        other_store.datasets.list_datasets(),
        len(other_store.documents.load_collection()),
    ) == ({}, {}, 0)
    other_store.runs.upload_run(
        MODEL_FILE
    )  # Creates the directory that the relative path starts from.
    for run_reference in (
        run,
        f"../../{owner_store.directory.name}/runs/{run}",
        owner_store.runs.get_model_source(run),
    ):
        with pytest.raises(LabError):
            other_store.runs.load_run(run_reference)
        with pytest.raises(LabError):
            other_store.runs.rename_run(run_reference, "stolen")
    other_store.runs.delete_run(run)
    other_store.datasets.delete_dataset(data)
    assert (
        list(owner_store.runs.list_runs()),
        list(owner_store.datasets.list_datasets()),
        len(owner_store.documents.load_collection()),
    ) == ([run], [data], 1)


def test_token_and_run_name_do_not_affect_paths():
    store = Store.from_token("../../elsewhere")
    run = store.runs.upload_run(MODEL_FILE)
    store.runs.rename_run(run, "../<b>x</b>")
    assert store.runs.list_runs()[run].name == "../<b>x</b>"
    assert [path.stem for path in limits.data_dir.rglob("*.*")] == [run]


def test_corrupt_run_does_not_affect_other_runs():
    store = Store.from_token("a")
    good, bad = store.runs.upload_run(MODEL_FILE), store.runs.add_run(MODEL_FILE[:-5])
    assert store.runs.list_runs()[bad] is None
    assert store.runs.list_runs()[good].name == "mine"


def test_crash_during_save_preserves_previous_file():
    store = Store.from_token("a")
    run = store.runs.upload_run(MODEL_FILE)
    script = f"""
import os, pathlib
from core.storage.store import Store
os.fsync = lambda _: os._exit(9)
Store(pathlib.Path({str(store.directory)!r})).runs.rename_run({run!r}, "new")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert [metadata.name for metadata in store.runs.list_runs().values()] == ["mine"]


@pytest.mark.parametrize(
    "limit, message",
    [({"runs_per_visitor": 2}, "2 runs"), ({"visitor_mb": 1}, "1 MB"), ({"disk_mb": 1}, "is full")],
)
def test_quotas_apply_only_on_shared_server(limit, message, set_limits):
    set_limits(**limit)
    with pytest.raises(LabError, match=message):
        [Store.from_token("a").runs.upload_run(MODEL_FILE) for _ in range(3)]
    assert len(Store.from_token("a").runs.list_runs()) == 2
    set_limits(shared=False)
    assert len([Store.from_token("a").runs.upload_run(MODEL_FILE) for _ in range(3)]) == 3


def test_only_visitor_files_expire(set_limits, monkeypatch):
    set_limits(shared=False)
    local_store = Store.from_token("")
    set_limits(shared=True)
    visitor, now = Store.from_token("a"), time.time()
    for store in local_store, visitor:
        store.runs.upload_run(MODEL_FILE)
        store.datasets.add_dataset(create_noise_dataset((4, 4, 1), 9))
    for hours, expected_count in (23, 1), (25, 0):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
        delete_stale_files()
        assert (
            len(visitor.runs.list_runs()) == len(visitor.datasets.list_datasets()) == expected_count
        )
    assert len(local_store.runs.list_runs()) == len(local_store.datasets.list_datasets()) == 1


def test_cgroup_limits_are_respected(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    (tmp_path / "cpu.max").write_text("8000 100000\n")
    (tmp_path / "memory.max").write_text(f"{690 * 2**20}\n")
    assert (machine.get_core_count(), machine.get_memory_mb()) == (1, 690)
    (tmp_path / "memory.max").write_text("max\n")
    assert machine.get_memory_mb() > 690


def load_shape_dataset(name="shapes.zip", count=6):
    return load_data({name: encode_zip(make_shape_files(count))})


def test_model_finds_dataset_by_content():
    store = Store.from_token("a")
    run = store.runs.upload_run(
        core.train("quick-mlp", load_shape_dataset(), epochs=1, progress=False).to_bytes()
    )
    store.datasets.add_dataset(
        load_shape_dataset(count=7)
    )  # Somebody else's file of the same name.
    with pytest.raises(LabError, match="not here"):
        store.datasets.load_test_examples(store.runs.load_run(run))
    dataset_id = store.datasets.add_dataset(load_shape_dataset("renamed.zip"))
    assert store.datasets.add_dataset(load_shape_dataset()) == dataset_id
    assert np.array_equal(
        store.datasets.load_test_examples(store.runs.load_run(run)).images,
        load_shape_dataset().test.images,
    )


def test_deleted_dataset_is_restorable_during_grace_period(monkeypatch):
    store, now = Store.from_token("a"), time.time()
    data = store.datasets.add_dataset(load_shape_dataset())
    store.datasets.delete_dataset(data)
    delete_stale_files()
    assert (store.datasets.list_datasets(), store.datasets.list_corrupt_datasets()) == ({}, [])
    store.datasets.restore_dataset(data)
    assert store.datasets.find_dataset(data).equals(load_shape_dataset())
    store.datasets.delete_dataset(data)
    monkeypatch.setattr(time, "time", lambda: now + 3600)
    delete_stale_files()
    assert not any(path.is_file() for path in store.directory.rglob("*"))
    with pytest.raises(LabError, match="for good"):
        store.datasets.restore_dataset(data)


def test_dataset_opens_after_transient_io_error(monkeypatch):
    store = Store.from_token("a")
    dataset_id = store.datasets.add_dataset(load_shape_dataset())
    with monkeypatch.context() as patch:
        patch.setattr(np, "load", Mock(side_effect=OSError("Too many open files")))
        assert store.datasets.find_dataset(dataset_id) is None
    assert store.datasets.find_dataset(dataset_id).equals(load_shape_dataset())


def corrupt_file(path):
    content = path.read_bytes()
    path.write_bytes(content[:200] + bytes(len(content) // 2) + content[200 + len(content) // 2 :])


def test_corrupt_dataset_is_reported_and_corrupt_cache_is_rebuilt(set_limits, tmp_path):
    store = Store.from_token("a")
    data = store.datasets.add_dataset(load_shape_dataset())
    corrupt_file(store.datasets.get_dataset_directory(data) / "pool-images.npy")
    assert (store.datasets.list_datasets(), store.datasets.list_corrupt_datasets()) == ({}, [data])

    expected = load_mnist()
    set_limits(cache_dir=tmp_path)
    expected.save(tmp_path / "mnist")
    corrupt_file(tmp_path / "mnist" / "test-images.npy")
    assert np.array_equal(load_mnist.__wrapped__().test.images, expected.test.images)
