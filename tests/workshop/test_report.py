import numpy as np
import pytest

import core
from core.models.metadata import HistoryEntry, Metrics
from core.recipes.recipe import Recipe
from core.storage.store import Store
from core.teaching.progress import CourseProgress
from core.training.fine_tuning import to_fine_tuning_recipe
from core.training.training_phase import train
from core.workshop.report.chart import HEIGHT, WIDTH, Chart
from tests.support.helpers import TINY_RECIPE
from tests.support.lessons import QUESTIONS
from tests.support.reports import ReportParser

MARKUP = '<script>alert("x")</script> **&amp;'


def test_report_is_escaped_and_self_contained():
    store, step = Store.from_token("a"), next(iter(QUESTIONS.values()))
    wrong_answer = next(iter(step.question.replies))
    with CourseProgress.edit_file(store.directory) as progress:
        progress.record_answer(step, wrong_answer)
        progress.write_note(step.lesson, f"note {MARKUP}")
    store.runs.add_run(core.load("mlp-128-64").copy_with_name(f"run {MARKUP}").to_bytes())
    page = ReportParser(store, f"name {MARKUP}")
    for expected in (
        *(f"{x} {MARKUP}" for x in ("name", "note", "run")),
        wrong_answer,
        "0 of 1",
        "109,386",
    ):
        assert expected in page.text
    assert "polyline" in page.tags and not {"script", "link", "img", "iframe"} & set(page.tags)
    assert "0 runs" in ReportParser(Store.from_token("somebody else")).text


def test_report_links_reproduce_runs():
    store, first = Store.from_token("a"), train(TINY_RECIPE.replace(seed=77))
    base = store.runs.add_run(first.to_bytes(), "1000000000000-00000000")
    tuned = core.train(TINY_RECIPE.replace(seed=5), start_from=first, cores=1, progress=False)
    store.runs.add_run(tuned.to_bytes())
    base_link, fine_tuning_link = ReportParser(store).links
    repeated_model = train(Recipe.from_link(base_link["recipe"]))
    assert np.array_equal(
        repeated_model.network.parameters[1]["weight"], first.network.parameters[1]["weight"]
    )
    assert fine_tuning_link["base"] == base
    repeated = to_fine_tuning_recipe(Recipe.from_link(fine_tuning_link["recipe"]), first.card)
    assert repeated.rate == pytest.approx(tuned.card.last_phase.recipe.rate)
    assert repeated.replace(rate=tuned.card.last_phase.recipe.rate) == tuned.card.last_phase.recipe


@pytest.mark.parametrize("accuracies", [(0.0,), (1.0,), (0.1, 0.9, 0.99), (0.5, 1.0)])
def test_chart_points_are_within_bounds(accuracies):
    scores = (Metrics(loss=1, accuracy=x, count=10**7) for x in accuracies)
    chart = Chart.from_history(
        [HistoryEntry(epoch=n, rate=1, train=x, validation=None) for n, x in enumerate(scores)]
    )
    positions = np.array([point.split(",") for point in chart.lines["train"].split()], float)
    assert (positions >= 0).all() and (positions <= (WIDTH, HEIGHT)).all()
    assert (np.diff(positions[:, 1]) > 0).all()  # Less error is lower down.
