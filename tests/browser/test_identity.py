"""Tests that a visitor's identity persists across reloads, disconnections and restarts."""

import pytest
from playwright.sync_api import expect

from core.storage.store import Store
from tests.support import driving
from tests.support.driving import click_control, locate_by_key, switch_page, visit_url
from tests.support.helpers import TINY_RECIPE, wait_until

TOKEN = "0123456789abcdef" * 2
OLD_RUN = driving.ROOT / "tests/fixtures/format-1.safetensors"
NOTICE_EXPRESSION = "getComputedStyle(document.querySelector('.stApp'), '::after').content"
# Records whether the table of runs was ever rendered without the visitor's run.
OBSERVER_SCRIPT = """new MutationObserver(() => {
    const text = document.body?.textContent ?? "";
    window.wasStranger ||= text.includes("handwriting-cnn") && !text.includes("format 1");
}).observe(document, {childList: true, subtree: true})"""
RECORD_SOCKETS_SCRIPT = """window.sockets = [];
window.WebSocket = class extends WebSocket {
    constructor(...given) { super(...given); sockets.push(this); }
}"""
BLOCK_STORAGE_SCRIPT = """Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("Access is denied", "SecurityError"); }
})"""


@pytest.mark.slow
def test_open_tab_retains_runs_and_role_after_server_restart(page, serve):
    Store.from_token(TOKEN).runs.add_run(OLD_RUN.read_bytes())
    port = driving.find_free_port()
    server = serve(port=port, presenter_key="sesame")
    page.add_init_script(f"localStorage.setItem('digit-lab-visitor', '{TOKEN}'); {OBSERVER_SCRIPT}")
    visit_url(page, f"{server.url}/results?presenter=sesame")
    expect(page.get_by_role("row", name="format 1")).to_be_visible()
    assert not page.evaluate("window.wasStranger")

    visit_url(page, f"{server.url}/train?recipe={TINY_RECIPE.replace(rate=0.004).to_link()}")
    server.process.kill()
    server.process.wait()
    expect(page.locator("[data-test-connection-state=CONNECTED]")).to_have_count(0)
    page.wait_for_function(f"{NOTICE_EXPRESSION}.includes('connection is lost')")
    serve(port=port, presenter_key="sesame")
    expect(page.locator("[data-test-connection-state=CONNECTED]")).to_have_count(1, timeout=90_000)
    driving.wait_for_rerun(page)
    assert page.evaluate(NOTICE_EXPRESSION) == "none"
    expect(locate_by_key(page, "bring")).to_be_visible()
    click_control(page, "Start training")
    expect(locate_by_key(page, "run-status")).to_contain_text("my MLP · Finished")
    newest, _ = Store.from_token(TOKEN).runs.list_runs().values()
    assert newest.last_phase.recipe.rate == 0.004


@pytest.mark.slow
def test_pages_render_with_warning_when_local_storage_is_blocked(page, url):
    page.add_init_script(BLOCK_STORAGE_SCRIPT)
    visit_url(page, f"{url}/filters")
    switch_page(page, "Layer shapes")
    expect(page.get_by_test_id("stAlert")).to_contain_text("blocks storage")
    expect(page.get_by_test_id("stBidiComponentError")).to_have_count(0)


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.slow
def test_first_click_after_session_expiry_is_handled(shared, page, serve, set_limits):
    set_limits(shared=shared)
    Store.from_token(TOKEN).runs.add_run(OLD_RUN.read_bytes())
    server = serve((*driving.SHARED_SERVER, "--server.disconnectedSessionTTL=0"), shared=shared)
    page.add_init_script(
        f"localStorage.setItem('digit-lab-visitor', '{TOKEN}'); {RECORD_SOCKETS_SCRIPT}"
    )
    visit_url(page, f"{server.url}/results")
    page.evaluate("sockets[0].close()")
    page.wait_for_function("sockets[1]?.readyState === WebSocket.OPEN")
    driving.wait_for_rerun(page)
    click_control(page, "Delete")
    click_control(page, "Delete this run for good")
    wait_until(lambda: not Store.from_token(TOKEN).runs.list_runs())
