"""Browser tests of runs and sweeps."""

import csv
import threading
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from core.models.model import load_model
from tests.support import driving
from tests.support.driving import (
    click_control,
    locate_by_key,
    locate_control,
    switch_page,
    visit_url,
    wait_for_rerun,
)
from tests.support.helpers import LONG_RUNNING_RECIPE, TINY_RECIPE, wait_until


@contextmanager
def throttle_server(process):
    """Suspend the server for half of the time, so that messages interleave as under load."""
    server, done = psutil.Process(process.pid), threading.Event()

    def suspend_process_periodically():
        while not done.wait(0.35):
            server.suspend()
            done.wait(0.35)
            server.resume()

    thread = threading.Thread(target=suspend_process_periodically)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.slow
def test_paused_learning_rate_edit_applies_once_and_run_persists_on_restart(page, serve, tmp_path):
    port = driving.find_free_port()
    url, process = serve(port=port)
    visit_url(page, f"{url}/train?recipe={LONG_RUNNING_RECIPE.to_link()}")
    status, rate = (
        locate_by_key(page, "run-status"),
        page.get_by_label("New learning rate", exact=True),
    )
    locate_control(page, "Start training").click()
    expect(status).to_contain_text("Training: epoch")
    with throttle_server(process):
        for typed in "0.002", "0.0005":
            locate_control(page, "Pause").click()
            expect(status).to_contain_text("Paused")
            rate.fill(typed)
            locate_control(page, "Resume").click()
            expect(status).to_contain_text("Training: epoch")
            expect(status).not_to_have_text(status.text_content())
            expect(rate).to_have_value(typed)
    locate_control(page, "Pause").click()
    expect(status).to_contain_text("Paused")
    process.terminate()
    process.wait()

    serve(port=port)
    visit_url(page, f"{url}/train")
    expect(status).to_contain_text("Paused")
    expect(rate).to_have_value("0.0005")
    locate_control(page, "Stop").click()
    expect(status).to_contain_text("Stopped")
    (saved,) = wait_until(lambda: list((tmp_path / "saved").rglob("runs/*.safetensors")))
    assert [new for _, new in load_model(saved).card.rate_changes] == [0.002, 0.0005]


@pytest.mark.slow
def test_sweep_starts_once_and_has_one_results_entry(page, url):
    visit_url(page, f"{url}/train?setup=Sweep&seeds=2&recipe={TINY_RECIPE.to_link()}")
    status, values = locate_by_key(page, "run-status"), page.get_by_label("Values", exact=True)
    values.fill("0.01, fast")
    locate_control(page, "Start sweep").click()
    expect(page.get_by_text("With rate fast")).to_have_count(1)
    values.fill("0.001, 0.01")  # Without Enter.
    locate_control(page, "Start sweep").click()
    expect(status).to_contain_text("Finished 4 runs")
    wait_for_rerun(page)

    second_setting = locate_by_key(page, "vary-too").get_by_role("combobox")
    second_setting.click()
    second_setting.fill("Activation")  # The list renders only the options that are in view.
    click_control(page, "Activation")
    values.last.fill("tanh")
    locate_control(page, "Start sweep").click()
    expect(status).to_contain_text("by learning rate and activation · Finished 4 runs")
    page.wait_for_function("document.querySelector('.js-plotly-plot').data[0].type == 'heatmap'")

    switch_page(page, "Results")
    expect(page.locator("tr[data-run]", has_text="my MLP by")).to_have_count(2)
    expect(page.locator("tr[data-run]", has_text="seed")).to_have_count(0)
    with page.expect_download() as download:
        locate_control(page, "Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert sorted((x["rate"], x["activation"], x["seed"]) for x in rows) == [
        (rate, "tanh", seed) for rate in ("0.001", "0.01") for seed in "01"
    ]
    page.get_by_role("combobox", name="Open a run").click()
    page.get_by_role("option", name="rate 0.01, activation tanh, seed 1").click()
    click_control(page, "Confusion")
    expect(page.locator("tr.chosen")).to_contain_text("rate 0.01, activation tanh, seed 1")
