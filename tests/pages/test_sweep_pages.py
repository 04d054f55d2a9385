"""Sweeps on Train and Results."""

import re

import pytest

from core.storage.store import Store
from core.training.arguments import resolve_dataset
from core.training.sweep import Sweep
from core.training.sweep_results import SweepRecord
from core.workshop.report import render_report
from tests.support.apps import assert_no_exception, get_page_text, get_payloads, open_page
from tests.support.helpers import TINY_RECIPE, make_noise_arrays
from tests.support.session import update_state
from tests.support.stored_runs import make_run_id, save_run


def save_sweep(runs):
    """Record a sweep of train_size. `runs` maps each run's id to its value."""
    sweep = Sweep.from_user_input(TINY_RECIPE, {"train_size": runs.values()}, 1)
    values = {run: {"train_size": size} for run, size in runs.items()}
    Store.from_token("").runs.add_sweep(
        make_run_id(9), SweepRecord(name="sizes", sweep=sweep, runs=values)
    )


def test_suggested_values_update_with_dataset_until_edited():
    def select_dataset(data_id):
        update_state(app, dataset_id=data_id)
        return assert_no_exception(app.run()).text_input(key="vary-train_size")

    data_id = Store.from_token("").datasets.add_dataset(resolve_dataset(make_noise_arrays(), None))
    app = open_page("train", setup="Sweep", vary="Train size")
    assert select_dataset(None).value == "100, 1000, 10000"
    assert select_dataset(data_id).value == "21, 42, 84"
    assert "<b>9</b> runs" in get_page_text(app)
    assert_no_exception(app.text_input(key="vary-train_size").set_value("10, 1000").run())
    assert "only 102 images for train_size" in get_page_text(app)
    assert select_dataset(None).value == "10, 1000"


def test_run_without_validation_images_has_a_row():
    save_sweep({
        save_run(1, "small", train_images=50): 50,
        save_run(2, "all", train_images=102, validation=None): 102,
    })  # fmt: skip
    assert "<tr><td>102</td><td>102 / 0</td><td>–</td>" in get_page_text(open_page("results"))


@pytest.mark.parametrize(
    "saved_count, expected",
    [(3, "Finished 3 runs, 1 deleted"), (2, "Stopped after 2 of 3 runs, 1 deleted")],
)
def test_run_deletion_preserves_sweep_outcome(saved_count, expected):
    save_sweep({make_run_id(index): 10 + index for index in range(3)})
    runs = [save_run(index, f"run {index}") for index in range(saved_count)]
    assert "deleted" not in get_page_text(open_page("train"))
    Store.from_token("").runs.delete_run(runs[0])
    assert expected in get_page_text(open_page("train"))
    assert expected in get_page_text(open_page("results"))


def test_decimal_comma_is_rejected_and_not_split_into_two_values():
    query = {"vary": "Weight decay", "vary-weight_decay": "0,001"}
    assert 'got "0,001". Write decimals' in get_page_text(
        open_page("train", setup="Sweep", **query)
    )


def test_report_has_one_table_for_a_sweep():
    save_sweep({save_run(1, "first"): 50, save_run(2, "second"): 102})
    save_run(3, "single")
    html = render_report(Store.from_token(""), "", "http://localhost:8501")
    assert re.findall("<h3>(.*)</h3>", html) == ["sizes", "single"]
    assert re.findall(r"<tr><td>(\d+)\s", html) == ["50", "102"]
    assert html.count(">seed 0</a>") == 2 and "<b>3</b> runs" in html


def test_rejected_sweep_has_one_error_after_an_event():
    app = open_page("train", setup="Sweep", **{"vary-too": "Rate"})
    assert len(app.button(key="start-sweep").click().run().error) == 1
    app.session_state["is-event-rerun"] = True
    assert len(app.run().error) == 1


def test_heatmap_cell_is_at_its_values_on_the_titled_axes():
    sweep = Sweep.from_user_input(TINY_RECIPE, {"epochs": [1, 2], "batch_size": [8, 16]}, 1)
    runs = {save_run(1, "one"): {"epochs": 2, "batch_size": 8}}
    record = SweepRecord(name="grid", sweep=sweep, runs=runs)
    Store.from_token("").runs.add_sweep(make_run_id(9), record)
    chart = get_payloads(open_page("results"))["sweep"]
    x, y = (chart["layout"][name] for name in ("xaxis", "yaxis"))
    assert (x["title"]["text"], x["ticktext"]) == ("Epochs", ["1", "2"])
    assert (y["title"]["text"], y["ticktext"]) == ("Batch size", ["8", "16"])
    is_scored = [[z is not None for z in row] for row in chart["traces"][0]["z"]]
    assert is_scored == [[False, True], [False, False]]
