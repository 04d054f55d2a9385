import pytest
from playwright.sync_api import expect

from core.models.metadata import HistoryEntry, Metrics
from tests.support.driving import click_control, visit_url
from tests.support.stored_runs import save_run


@pytest.mark.slow
def test_runs_are_ranked_on_validation_and_compared_on_a_log_scale(page, url, offline):
    visit_url(page, f"{url}/results")
    names = page.locator(".ranking b").all_inner_texts()
    assert names.index("best-cnn") < names.index("mlp-128-64") < names.index("cnn-20-50")

    # A checkbox click made offline must not be replayed with the next click.
    with offline():
        page.get_by_role("checkbox", name="Compare quick-cnn").click()

    checkbox = page.get_by_role("checkbox", name="Compare best-cnn")
    checkbox.press("Space")
    expect(checkbox).to_be_checked()
    expect(checkbox).to_be_focused()
    expect(page.locator(".legendtext")).to_have_text(["mlp-128-64", "best-cnn"])
    chart = page.locator(".js-plotly-plot")
    assert chart.evaluate("chart => chart.layout.yaxis.type") == "log"
    _, errors, rates = chart.evaluate("chart => chart.data.slice(0, 3).map(trace => trace.y)")
    assert 0.01 < errors[-1] < 0.03
    assert rates[-1] < max(rates) / 10
    click_control(page, "Accuracy")
    page.wait_for_function("document.querySelector('.js-plotly-plot').data[1].y.at(-1) > 0.97")
    page.get_by_role("row", name="cnn-20-50").click()
    expect(page.get_by_text("How cnn-20-50 was trained")).to_be_visible()
    page.wait_for_url("**chosen=cnn-20-50*")


@pytest.mark.slow
def test_accuracy_axis_is_capped_at_100_percent(page, serve, set_limits):
    set_limits(shared=False)
    perfect = Metrics(loss=0, accuracy=1, count=20)
    curve = tuple(
        HistoryEntry(epoch=n, rate=1, train=perfect, validation=perfect) for n in range(3)
    )
    save_run(1, "perfect", curve=curve)
    visit_url(page, f"{serve(shared=False).url}/results?run-plot=Accuracy")
    expect(page.locator(".ytick").last).to_have_text("100%")
    assert page.locator(".js-plotly-plot").evaluate("plot => plot.layout.yaxis.range") == [0, 1]
