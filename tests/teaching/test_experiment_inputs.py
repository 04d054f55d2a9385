"""The course's generated datasets, and experiments that vary a dataset or a base model."""

import numpy as np
import pytest

import core
from core.common.errors import LabError
from core.data.generated_datasets import load_generated_dataset
from core.jobs.journal import Journal
from core.jobs.planning import plan_experiment
from core.storage.store import Store
from core.teaching.experiments import EXPERIMENTS
from core.training.sweep_results import SweepRecord
from tests.support.apps import open_page
from tests.support.session import get_state
from tests.support.training import train_model_cached

SHORTCUT_TITLE = "A shortcut in the data"


def test_marked_digits_differ_from_mnist_only_by_marks():
    splits = load_generated_dataset("marked-digits").get_splits()
    originals = core.mnist().get_splits(6000, 2000, 2000)
    expected_masks = originals[0].labels == 9, originals[1].labels == 9, np.arange(1, 2001) % 2 == 0
    for split, original, is_marked in zip(splits, originals, expected_masks, strict=True):
        expected = original.images.copy()
        expected[is_marked, 1:6, 1:6] = 255
        assert np.array_equal(split.images, expected)
        assert np.array_equal(split.labels, original.labels)


def test_corrupt_cache_is_generated_again(set_limits, tmp_path):
    core.mnist()  # Load it from the shared cache.
    set_limits(cache_dir=tmp_path)
    (tmp_path / "new-symbols").mkdir()
    (tmp_path / "new-symbols" / "about.json").write_text("{")
    image = load_generated_dataset("new-symbols").pool.images[0, ..., 0]
    assert np.array_equal(image, core.mnist().pool.images[0, ..., 0].T)


def test_generated_dataset_cannot_be_deleted():
    with pytest.raises(LabError, match="shared by all visitors"):
        Store.from_token("").datasets.delete_dataset("marked-digits")


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        (SHORTCUT_TITLE, [(None, None), ("marked-digits", None)]),
        ("Pretrained against random", [("new-symbols", None), ("new-symbols", "best-cnn")]),
    ],
)
def test_inputs_of_each_run_survive_restart(title, expected):
    journal = Journal.create(plan_experiment(Store.from_token(""), title))
    journal.release_lock()
    job = journal.acquire_job()
    journal.release_lock()
    inputs = [run.inputs or job.inputs for run in job.runs]
    assert [(x.data and x.data.name, x.base and x.base.stem) for x in inputs] == expected * 3


def test_draw_opens_own_run_of_experiment_on_its_dataset(set_limits):
    set_limits(shared=False)
    settings = {"experiment": SHORTCUT_TITLE, "source": "Dataset"}
    assert "Run that first" in open_page("draw", **settings).info[0].value
    store, sweep = Store.from_token(""), EXPERIMENTS[SHORTCUT_TITLE].sweep
    recipe = sweep.recipe.replace(train_size=32, validation_size=10)
    marked_id, clean_id = (
        store.runs.add_run(train_model_cached(recipe, data_id).to_bytes())
        for data_id in ("marked-digits", None)
    )
    runs = {clean_id: {"dataset": "clean"}, marked_id: {"dataset": "marked"}}
    store.runs.add_sweep(clean_id, SweepRecord(name=SHORTCUT_TITLE, sweep=sweep, runs=runs))
    app = open_page("draw", **settings)
    assert get_state(app).model_id == marked_id
    assert any("Marked digits, held out" in element.value for element in app.markdown)
