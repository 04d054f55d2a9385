"""Files stored by the first release. Every later release must load them unchanged."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import core
from core.data.loading import load_data
from core.data.mnist import load_mnist
from core.recipes.presets import load_recipe
from core.recipes.recipe import Recipe
from core.storage.store import Store
from core.training.task import Task
from tests.support.helpers import encode_zip, make_shape_files

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "format-1-folder"
LINK = (
    "eJxNjtsKgzAMht8l12W4EwxfZQzJbNRiTUobBSe--1Q28TLff8g_gceRYoL8OUFAax3XkEPCjsBA5bxu4s1A69guSik8"
    "wGym__1GLZuCJXYbTV4CQZ6dznvCE7ZjEcn3xxwOFLGmIoj4I688qhIfkY0SpNcN9ex02XPd2y1xIphfBiLq9jm7GMC-"
    "7ogV1QlDvsxqXKWreJ_Nb3Jyn8X-MEBBymbtzOYvxaBZkw"
)


@pytest.fixture
def store(tmp_path):
    return Store(shutil.copytree(FIXTURE_DIRECTORY / "mine", tmp_path / "mine"))


def test_stored_runs_find_dataset_and_reproduce_metrics(store):
    metadata_list, ((data_id, data),) = (
        store.runs.list_runs(),
        store.datasets.list_datasets().items(),
    )
    assert [(metadata.name, metadata.epochs) for metadata in metadata_list.values()] == [
        ("shapes CNN 2", 60),
        ("shapes CNN", 30),
    ]
    assert (data.classes, data.shape) == (("circle", "square", "triangle"), (12, 12, 1))
    assert list(map(len, data.get_splits())) == [26, 5, 5]
    for run, metadata in metadata_list.items():
        model = store.runs.load_run(run)
        test = store.datasets.load_test_examples(model)
        assert store.datasets.list_training_datasets(model) == [data_id]
        assert model.evaluate(test.images, test.labels).loss == pytest.approx(
            metadata.last_phase.test.loss, 1e-3
        )


def test_modified_dataset_with_same_name_is_not_matched(store):
    (data_id,) = store.datasets.list_datasets()
    labels = store.datasets.get_dataset_directory(data_id) / "test-labels.npy"
    np.save(labels, (np.load(labels) + 1) % 3)
    for run in store.runs.list_runs():
        with pytest.raises(core.LabError, match="are not here"):
            store.datasets.load_test_examples(store.runs.load_run(run))


def test_continued_run_excludes_training_images_from_test_set(store):
    base, (stored,) = (
        store.runs.load_run(next(iter(store.runs.list_runs()))),
        store.datasets.list_datasets().values(),
    )
    recipe = base.card.last_phase.recipe
    assert len(Task.from_recipe(recipe, stored, base, [stored]).test) == 5
    reloaded = load_data({"shapes.zip": encode_zip(make_shape_files(12))}, size=12)
    test = Task.from_recipe(recipe, reloaded, base, [stored]).test
    assert len(test) < len(reloaded.test)
    assert not {x.tobytes() for x in test.images} & {x.tobytes() for x in stored.train.images}
    assert not Task.from_recipe(
        recipe, reloaded, base
    ).test  # Without the stored split, any may have been seen.


def test_stored_drawings_load(store):
    assert store.documents.load_collection().labels == ["7", "2", "+"]
    assert np.array_equal(store.documents.load_collection().images, load_mnist().test.images[:3])


def test_stored_recipe_file_and_link_match(store):
    recipe = load_recipe(FIXTURE_DIRECTORY / "recipe.json")
    assert (
        recipe
        == Recipe.from_link(LINK)
        == list(store.runs.list_runs().values())[-1].last_phase.recipe
    )
    assert (recipe.layers[0].padding, recipe.layers[2].slope, recipe.rate) == ("same", 0.1, 0.02)
