"""Slices, run in this process."""

import os

import numpy as np
import pytest

from core.common.errors import LabError
from core.data import dataset
from core.jobs import worker
from core.jobs.slices import RunInputs, SliceReport, SliceRequest
from core.training.checkpoint import Checkpoint
from core.visualization.preview import Preview, SnapshotRecorder
from tests.support.helpers import TINY_RECIPE
from tests.support.random_networks import create_noise_dataset


def run_shortest_slice(checkpoint, **options):
    request = SliceRequest(
        run="run", name="run", recipe=TINY_RECIPE, inputs=RunInputs(), seconds=0, **options
    )
    text, content = worker.run_slice(request.model_dump_json(), checkpoint)
    report = SliceReport.model_validate_json(text)
    assert not report.error, report.traceback
    return report, content


def test_repeated_slice_rewinds_the_cached_trainer():
    _, initial = run_shortest_slice(None)
    first, second = (Checkpoint.from_bytes(run_shortest_slice(initial)[1]) for _ in range(2))
    assert first.state.steps_done == second.state.steps_done > 0
    np.testing.assert_equal(first.arrays, second.arrays)


def test_stop_captures_only_the_final_snapshot(monkeypatch):
    _, checkpoint = run_shortest_slice(None)
    calls, capture = [], SnapshotRecorder._capture_snapshot
    monkeypatch.setattr(
        SnapshotRecorder, "_capture_snapshot", lambda *args: calls.append(args) or capture(*args)
    )
    report, _ = run_shortest_slice(checkpoint, preview=Preview(), end_as="stopped")
    assert report.ended and len(calls) == len(report.preview.snapshots) == 1


def test_dataset_is_verified_again_only_after_a_file_changes(tmp_path, monkeypatch):
    create_noise_dataset((4, 4, 1), 10).save(directory := tmp_path / "noise")
    os.utime(path := directory / "pool-labels.npy", (0, 0))  # Clocks can be coarse.
    worker._open_dataset(directory)
    with monkeypatch.context() as patch:
        patch.setattr(dataset, "compute_sha256", lambda _: pytest.fail("It was verified again."))
        assert len(worker._open_dataset(directory).pool) == 10
    np.save(path, np.load(path) + 1)
    with pytest.raises(LabError, match="That dataset is"):
        worker._open_dataset(directory)
