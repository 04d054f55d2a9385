"""Train, Teach, Results and the report show the real split, the head and each class's recall."""

from dataclasses import replace

import pytest

from core.data.collection import Collection, Sample
from core.jobs.planning import plan_job
from core.storage.store import Store
from core.teaching.teachable import RECIPE
from core.training.arguments import resolve_dataset
from core.training.training_phase import train
from core.workshop.report import render_report
from tests.support.apps import assert_no_exception, find_by_label, get_page_text, open_page
from tests.support.helpers import TINY_RECIPE, make_textures, make_unbalanced_digits


@pytest.mark.parametrize("page", ["train", "teach", "results", "report"])
def test_unbalanced_run_displays_baseline_and_untested_class(page):
    images, labels = make_unbalanced_digits(4)
    samples = [Sample.from_images(int(y), x[None]) for x, y in zip(images, labels, strict=True)]
    collection = Collection({4: "four", 9: "nine"}).add_samples(samples[-24:])
    data, store = collection.to_dataset(), Store.from_token("")
    run = store.runs.add_run(train(TINY_RECIPE.adapt_to_dataset(data.shape, 2), data).to_bytes())
    store.documents.edit_collection(lambda _: replace(collection, runs=(run,)))
    text = render_report(store, "", "") if page == "report" else get_page_text(open_page(page))
    assert "always predicting “four” scores 100.0%" in text
    assert " of 3)" in text
    assert "no test image" in text


def test_data_tab_displays_recipe_split():
    data_id = Store.from_token("").datasets.add_dataset(resolve_dataset(make_textures(60)))
    recipe = RECIPE.adapt_to_dataset((28, 28, 1), 3)
    app = open_page("train", setup="Data", data=data_id, recipe=recipe.to_link())
    assert "**51 / 0 / 9**" in get_page_text(app)


def test_classifier_head_is_displayed_and_can_be_overridden():
    store = Store.from_token("")
    data_id = store.datasets.add_dataset(resolve_dataset(make_textures(30)))
    app = open_page("train", setup="Data", data=data_id, base="mlp-128-64")
    assert "trains a new head, because these images do not show the digits" in get_page_text(app)
    new_head_job = plan_job(store, "run", TINY_RECIPE, data_id, "mlp-128-64")
    assert (new_head_job.inputs.head, new_head_job.inputs.sampling) == ("new", "balanced")

    assert_no_exception(find_by_label(app.radio, "Head").set_value("Keep classes").run())
    assert "keeps the model's classes" in get_page_text(app)
    extending_job = plan_job(store, "run", TINY_RECIPE, data_id, "mlp-128-64", "extend")
    assert extending_job.parameters - new_head_job.parameters == 7 * 65  # Seven more outputs.
