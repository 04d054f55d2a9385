"""Each page's script, without a browser."""

import pytest

from core.models.model import load_model
from core.storage.store import Store
from core.teaching.experiments import EXPERIMENTS
from pages.session import visitor
from pages.session.text import escape_markdown, make_file_name
from tests.support.apps import (
    assert_no_exception,
    click_button,
    find_by_label,
    get_page_text,
    get_payloads,
    open_page,
)
from tests.support.helpers import TINY_RECIPE, wait_until


@pytest.mark.parametrize(
    "page, query_params, expected",
    [
        ("home", {}, "This 5 is 28×28"),
        ("home", {"topic": "One neuron"}, "= **0.65**"),
        ("filters", {}, "Result</b> 510×510"),
        ("filters", {"picture": "8×6, bright left"}, "6×4, from 0 to 735"),
        ("filters", {"picture": "Cat", "colour": "true", "pool": "Max"}, "three colours add up"),
        ("filters", {"filters": ["Blur", "Sobel magnitude"], "stride": "2"}, "255×255×2"),
        ("filters", {"filters": "Learned by a network"}, "508×508×20"),
        ("filters", {"filters": "Your own", "grid": "1_0_0_-1"}, "Result</b> 511×511"),
        ("filters", {"filters": "Your own", "grid": "1_0"}, "link is damaged"),
        ("shapes", {"step": "2"}, "No window reaches **row 8**"),
        ("shapes", {"scope": "A whole network"}, "<td>4×4×50</td>"),
        ("backprop", {}, "exp(−0.6)) ≈ 0.646"),
        ("backprop", {"lesson": "Nudge a weight"}, "(0.45285 − 0.41882) / 0.5"),
        ("backprop", {"lesson": "A real digit"}, "After one step"),
        ("train", {}, "<b>73,914</b> parameters"),
        ("train", {"recipe": "cnn-20-50", "setup": "Settings"}, "<b>137,004</b> parameters"),
        ("train", {"recipe": "nonsense"}, "link is damaged"),
        ("train", {"setup": "Data"}, "50,000 / 10,000 / 10,000"),
        ("train", {"setup": "Experiments"}, EXPERIMENTS["MLP against CNN"].question),
        ("results", {}, "<b>best-cnn</b>"),
        ("results", {"look": "Confusion"}, "Click any cell"),
        ("results", {"look": "Mistakes"}, "mistakes, the most confident first"),
        ("results", {"look": "Filters"}, "first layer's weights"),
        ("results", {"look": "Shift and turn"}, "256 test images"),
        ("draw", {"source": "Photo"}, "Your answer will appear here"),
    ],
)
def test_link_renders_expected_content(page, query_params, expected):
    assert expected in get_page_text(open_page(page, **query_params))


@pytest.mark.parametrize("page", ["train", "shapes", "filters"])
def test_number_inputs_default_to_their_current_values(page):
    fields = [x for x in open_page(page, stride="3").number_input if x.key != "receipt"]
    assert fields and [x.proto.default for x in fields] == [x.value for x in fields]


def test_invalid_shape_displays_error_and_preserves_settings():
    app = open_page("shapes", step="2")
    assert_no_exception(app.number_input(key="window").set_value(9).run())
    assert "9×9 kernel is larger than its 8×6 input" in get_page_text(app)
    assert_no_exception(app.selectbox(key="pad").set_value("same").run())
    assert app.metric[0].value == "4×3×1"


def test_invalid_network_disables_training_until_fixed():
    app = open_page("train")
    assert_no_exception(find_by_label(app.number_input, "Kernel rows").set_value(40).run())
    assert "Layer 1 (Conv 40×40×8) does not fit" in get_page_text(app)
    assert app.button(key="start-training").disabled
    assert_no_exception(find_by_label(app.number_input, "Kernel rows").set_value(5).run())
    assert not app.button(key="start-training").disabled


def test_linked_recipe_trains_and_displays_accuracy():
    app = open_page("train", recipe=TINY_RECIPE.to_link())
    assert_no_exception(app.button(key="start-training").click().run())
    wait_until(lambda: "Finished" in get_page_text(assert_no_exception(app.run())))
    (metadata,) = Store.from_token("").runs.list_runs().values()
    assert metadata.last_phase.recipe == TINY_RECIPE
    assert [metric.value for metric in app.metric[:2]] == [
        f"{metadata.last_phase.test.accuracy:.2%}",
        f"{metadata.last_phase.validation.accuracy:.2%}",
    ]


def test_results_page_reports_corrupt_run_and_deletes_valid_run():
    store = Store.from_token("")
    store.runs.upload_run(load_model("mlp-128-64").copy_with_name("<i>mine</i>").to_bytes())
    store.runs.add_run(b"junk")
    app = open_page("results")
    assert "<b>&lt;i&gt;mine&lt;/i&gt;</b>" in get_page_text(app)
    assert "damaged" in app.warning[0].value
    click_button(app, "Delete this run for good")
    assert list(store.runs.list_runs().values()) == [None]


def test_user_text_is_escaped():
    assert escape_markdown("![a](b) **c**") == r"\!\[a\](b) \*\*c\*\*"
    assert escape_markdown(" WWW.example.com\n") == "WWW\u2060.example.com"
    assert make_file_name("../../a b", ".csv") == "a-b.csv"


def test_edited_recipe_persists_across_sessions_but_not_into_links():
    def get_learning_rate(**query_params):
        return open_page("train", **query_params).number_input("setting-rate").value

    default_learning_rate = get_learning_rate()
    assert_no_exception(open_page("train").number_input("setting-rate").set_value(0.123).run())
    assert get_learning_rate(setup="Network") == default_learning_rate
    assert get_learning_rate() == 0.123


@pytest.mark.slow
def test_history_chart_continues_after_further_training():
    app = open_page("train", recipe=TINY_RECIPE.to_link())
    assert_no_exception(app.button("start-training").click().run())
    wait_until(lambda: "Finished" in get_page_text(app.run()))
    click_button(app, "Train further")
    wait_until(lambda: not visitor.get_scheduler().has_active_job(Store.from_token("")))
    chart = get_payloads(assert_no_exception(app.run()))["live-chart"]
    metadata = next(iter(Store.from_token("").runs.list_runs().values()))
    assert len(metadata.stages) == 2
    assert chart["traces"][0]["x"] == pytest.approx([x.epoch for x in metadata.curve], abs=1e-5)
    assert chart["layout"]["xaxis"]["range"] == [0, 2 * TINY_RECIPE.epochs]
