"""Tests of server startup and termination."""

import psutil
import pytest
from playwright.sync_api import expect

from core.jobs.journal import Journal
from core.jobs.planning import plan_job
from core.jobs.pool import WORKER_MODULE
from core.storage.store import Store
from pages.shell.page_table import PAGE_TITLES
from tests.support import driving
from tests.support.driving import click_control, locate_by_key, visit_url
from tests.support.helpers import LONG_RUNNING_RECIPE, TINY_RECIPE, has_exited, wait_until


@pytest.mark.parametrize("name", ["", "train", "filters", "shapes", "backprop", "results", "draw"])
@pytest.mark.slow
def test_deep_link_opens_page_on_first_request(name, page, serve):
    visit_url(page, f"{serve().url}/{name}")
    expect(page.locator("h1")).to_have_text(PAGE_TITLES.get(name, "Digit Lab"))
    expect(page.get_by_test_id("stTopNavLink").filter(has_text="Course").first).to_be_visible()
    expect(page.get_by_test_id("stAlert")).to_have_count(0)


@pytest.mark.parametrize("command", [driving.LAUNCHER, driving.SHARED_SERVER])
@pytest.mark.slow
def test_killing_server_terminates_workers_and_preserves_runs(command, page, serve):
    port = driving.find_free_port()
    server = serve(command, port=port)
    for recipe, expected_status in (
        (TINY_RECIPE, "Finished"),
        (LONG_RUNNING_RECIPE, "Training: epoch"),
    ):
        visit_url(page, f"{server.url}/train?recipe={recipe.to_link()}")
        click_control(page, "Start training")
        expect(locate_by_key(page, "run-status")).to_contain_text(expected_status)
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert any(WORKER_MODULE in child.cmdline() for child in children)
    page.goto("about:blank")
    server.process.kill()
    server.process.wait()
    wait_until(lambda: all(map(has_exited, children)))
    visit_url(page, f"{serve(command, port=port).url}/results")
    expect(page.get_by_role("row", name="my MLP")).to_contain_text("Finished")


@pytest.mark.parametrize("command", [driving.LAUNCHER, driving.SHARED_SERVER])
@pytest.mark.slow
def test_run_resumes_before_any_page_is_opened(command, serve, tmp_path, set_limits):
    set_limits(data_dir=tmp_path / "saved", shared=False)
    job = plan_job(Store.from_token(""), "left over", TINY_RECIPE)
    journal = Journal.create(job)
    journal.release_lock()
    server = serve(command, shared=False)
    wait_until(lambda: job.store.runs.list_runs())
    assert server.process.poll() is None
