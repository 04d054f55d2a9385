"""Tests that a click acts on the displayed state, whatever the server or network latency."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from core import read_image
from core.recipes.presets import PRESETS
from core.recipes.recipe import Recipe
from tests.support import driving
from tests.support.driving import (
    click_control,
    fill_field,
    locate_by_key,
    locate_control,
    switch_page,
    visit_url,
    wait_for_rerun,
)
from tests.support.helpers import TINY_RECIPE
from tests.support.lessons import STEPS
from tests.support.network import delay_connection, open_link, wait_until_idle


@contextmanager
def suspend_server(server):
    """Suspend the server process, so that messages sent within the context queue up."""
    process = psutil.Process(server.process.pid)
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def locate_field(page, label):
    return page.get_by_label(label, exact=True)


def test_start_button_applies_all_pending_edits(page, server):
    visit_url(page, f"{server.url}/train?recipe={TINY_RECIPE.to_link()}")
    with suspend_server(server):
        locate_field(page, "Learning rate").fill("0.02")
        locate_field(page, "Batch size").fill("50")
        locate_field(page, "Epochs").fill("2")
        locate_by_key(page, "start-training").get_by_role("button").click()
    expect(locate_by_key(page, "run-status")).to_contain_text("Finished", timeout=120_000)
    expected = TINY_RECIPE.replace(rate=0.02, batch_size=50, epochs=2)
    assert driving.get_query_params(page)["recipe"] == expected.to_link()

    driving.select_option(page, "recipe-preset", "mlp-30")
    expect(locate_field(page, "Learning rate")).to_have_value("0.1")
    fill_field(page, "Learning rate", 0.02)  # Typed again on purpose, the old value is an edit.
    expect(locate_by_key(page, "recipe-preset").get_by_role("combobox")).to_have_value("Your own")


@pytest.fixture
def hold_replies(page):
    """Return a context manager that buffers the server's messages until it exits."""
    queue, is_holding = [], False

    def relay_messages(socket):
        socket.connect_to_server().on_message(
            lambda message: queue.append((socket, message)) if is_holding else socket.send(message)
        )

    def wait_for_reply(content):
        while not any(content in message for _, message in queue):
            page.wait_for_timeout(50)

    @contextmanager
    def buffer_messages():
        nonlocal is_holding
        is_holding = True
        yield wait_for_reply
        is_holding = False
        while queue:
            socket, message = queue.pop(0)
            socket.send(message)

    page.route_web_socket("**/stream", relay_messages)
    return buffer_messages


def wait_for_query(page, **expected):
    page.wait_for_url(lambda url: dict(parse_qsl(urlsplit(url).query)) == expected)


# Streamlit sends an edit from a zero-delay timer, which a slow CPU runs after other messages.
DEFER_TIMERS = """() => {
  const schedule = (window.originalSetTimeout = setTimeout);
  window.deferredTimers = [];
  window.setTimeout = (run, ms) => (ms ? schedule(run, ms) : -deferredTimers.push(run));
}"""
RUN_TIMERS = """() => {
  window.setTimeout = originalSetTimeout;
  for (const run of deferredTimers) run();
}"""


def test_delayed_url_update_preserves_next_edit(page, server, hold_replies):
    visit_url(page, f"{server.url}/filters?size=64")
    locate_control(page, "Size and shading").click()
    with hold_replies() as wait_for_reply:
        locate_control(page, "Scaled").click()
        wait_for_reply(b"view=Scaled")
        page.evaluate(DEFER_TIMERS)
        locate_by_key(page, "stride").get_by_test_id("stNumberInputStepUp").click()
        page.wait_for_function("deferredTimers.length")
    page.wait_for_url(re.compile("view=Scaled"))
    page.evaluate(RUN_TIMERS)
    expect(page.get_by_text("31×31")).to_be_visible()
    wait_for_rerun(page)
    wait_for_query(page, size="64", stride="2", view="Scaled")


def test_back_navigation_restores_unacknowledged_edit(page, server):
    visit_url(page, f"{server.url}/shapes?scope=A+whole+network&network=quick-cnn")
    with suspend_server(server):
        locate_field(page, "Kernel rows").fill("3")
        locate_control(page, "Train this network").click()
    expect(page.locator("h1")).to_have_text("Train")
    wait_for_rerun(page)
    expect(locate_field(page, "Kernel rows")).to_have_value("3")
    with suspend_server(server):
        locate_field(page, "Epochs").fill("7")
        driving.click_navigation_link(page, "Backpropagation")
    expect(page.locator("h1")).to_have_text("Backpropagation")
    page.go_back()
    expect(locate_field(page, "Epochs")).to_have_value("7")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Layer shapes")
    wait_for_rerun(page)
    expect(locate_field(page, "Kernel rows")).to_have_value("3")
    assert Recipe.from_link(driving.get_query_params(page)["network"]).layers[0].kernel == (3, 3)


@pytest.mark.slow
def test_navigation_command_loads_presenter_recipe_and_saves_learner_edits(new_page, serve):
    url = serve(presenter_key="sesame", workers=1).url
    presenter, learner = new_page(), new_page()
    visit_url(presenter, f"{url}/train?presenter=sesame")
    visit_url(learner, f"{url}/train")
    default_epochs = locate_field(learner, "Epochs").input_value()
    fill_field(learner, "Batch size", 17)
    locate_field(learner, "Epochs").fill("9")
    click_control(presenter, "Bring everyone here")
    expect(learner.get_by_text("The network that you built is kept")).to_be_visible()
    expect(locate_by_key(learner, "recipe-preset").get_by_role("combobox")).to_have_value(
        "quick-cnn"
    )
    expect(locate_field(learner, "Epochs")).to_have_value(default_epochs)
    wait_for_query(learner)
    driving.select_option(
        learner, "recipe-preset", f"Earlier 1: {len(PRESETS['quick-cnn'].layers)} layers"
    )
    expect(locate_field(learner, "Epochs")).to_have_value("9")


@pytest.mark.slow
def test_learning_rate_set_during_lesson_playback_persists(page, server):
    step = STEPS["descent-4"]
    delay_connection(page, 150)
    visit_url(page, f"{server.url}/{step.url}")
    click_control(page, step.question.correct_answer)
    page.get_by_role("button", name="Play", exact=True).click()
    # Past the task's 15 epochs, the change of rate itself solves it.
    expect(page.locator(".epoch")).to_have_text(re.compile(r"[2-9]\d|\d{3}"))
    page.locator("[name=rate]").select_option("30")
    expect(locate_by_key(page, "strip-explanation")).to_contain_text("zigzags")
    wait_until_idle(page)
    expect(page.locator("[name=rate]")).to_have_value("30")
    assert driving.get_query_params(page)["rate"] == "30"


@pytest.mark.slow
def test_page_renders_after_rapid_step_navigation(page, server):
    """Verify that the page renders when each link interrupts the previous link's rerun.

    `new_page` fails the test on any browser error.
    """
    first, second = STEPS["descent-1"], STEPS["descent-2"]
    delay_connection(page, 30)
    visit_url(page, f"{server.url}/{second.url}")
    click_control(page, "Down")  # The step's page is hidden until it has an answer.
    for pause_ms in range(0, 200, 25):
        for step in first, second:
            open_link(page, step.url)
            page.wait_for_timeout(pause_ms)
    wait_until_idle(page)
    expect(page.get_by_text("Measured slope")).to_be_attached()
    wait_for_query(page, lesson=second.id, part="Nudge a weight")


@pytest.mark.slow
def test_back_navigation_supersedes_pending_tab_click(page, server):
    visit_url(page, f"{server.url}/backprop")
    open_link(page, "backprop?step=3")
    expect(page.get_by_role("heading", name=re.compile("^3"))).to_be_visible()
    with suspend_server(server):
        page.get_by_role("tab", name="Nudge a weight").click()
        page.go_back()
    expect(page.get_by_role("heading", name=re.compile("^1"))).to_be_visible()
    wait_for_query(page)


@pytest.mark.slow
def test_navigation_succeeds_in_iframe_with_url_prefix_and_fast_reruns(page, serve):
    options = "--server.baseUrlPath=lab", "--runner.fastReruns=true"
    url = serve((*driving.SHARED_SERVER, *options)).url
    markup = '<iframe src="/lab/shapes?step=2" width="1340" height="740"></iframe>'
    page.route(f"{url}/host", lambda route: route.fulfill(body=markup, content_type="text/html"))
    page.goto(f"{url}/host", wait_until="commit")
    frame = page.locator("iframe").element_handle().content_frame()
    stride = locate_field(frame, "Stride")
    expect(stride).to_have_value("2")
    stride.fill("3")
    stride.press("Enter")
    wait_for_query(frame, step="3")
    open_link(frame, "?topic=One+neuron")
    expect(frame.get_by_text("Bias b")).to_be_visible()
    assert urlsplit(frame.url).path == "/lab/"
    frame.evaluate("history.back()")
    expect(stride).to_have_value("3")
    open_link(frame, "shapes?pad=1")
    expect(stride).to_have_value("1")
    assert frame.url == f"{url}/lab/shapes?pad=1"


@pytest.mark.slow
def test_stale_message_does_not_revert_preset(page, server, hold_replies):
    visit_url(page, f"{server.url}/train")
    with hold_replies() as wait_for_reply:
        driving.select_option(page, "recipe-preset", "mlp-30")
        wait_for_reply(b"recipe=mlp-30")
        fill_field(
            page, "Epochs", 3
        )  # This message still has the rate, batch and URL of quick-cnn.
    page.wait_for_url(lambda url: "recipe=" in url and "mlp-30" not in url)
    wait_for_rerun(page)
    assert [
        locate_field(page, name).input_value() for name in ("Learning rate", "Batch size", "Epochs")
    ] == [
        "0.1",
        "10",
        "3",
    ]


def test_download_applies_pending_edit(page, server):
    visit_url(page, f"{server.url}/filters")
    with page.expect_download() as download, suspend_server(server):
        locate_field(page, "Stride").fill("3")
        locate_control(page, "Download at full size").click()
    assert read_image(download.value.path().read_bytes()).shape[:2] == (170, 170)


def test_out_of_range_input_blocks_start_button(page, server):
    visit_url(page, f"{server.url}/train?recipe={TINY_RECIPE.to_link()}")
    locate_field(page, "Epochs").fill("0")
    click_control(page, "Start training")
    expect(locate_field(page, "Epochs")).to_have_attribute("aria-invalid", "true")
    expect(locate_by_key(page, "run-status")).to_have_count(0)


@pytest.mark.slow
def test_history_navigation_restores_page_settings(page, server):
    visit_url(page, f"{server.url}/filters")
    fill_field(page, "Stride", 2)
    switch_page(page, "Layer shapes")
    fill_field(page, "Stride", 3)
    switch_page(page, "Filters")
    fill_field(page, "Stride", 4)
    for move, title, stride in (
        (page.go_back, "Layer shapes", "3"),
        (page.go_back, "Filters", "2"),
        (page.go_forward, "Layer shapes", "3"),
    ):
        move()
        expect(page.locator("h1")).to_have_text(title)
        wait_for_rerun(page)
        expect(locate_field(page, "Stride")).to_have_value(stride)


@pytest.mark.slow
def test_back_after_reload_restores_previous_page_settings(page, server):
    visit_url(page, f"{server.url}/shapes")
    fill_field(page, "Stride", 3)
    switch_page(page, "Course")
    page.reload()
    wait_for_rerun(page)
    page.go_back()
    expect(locate_field(page, "Stride")).to_have_value("3")


@pytest.mark.slow
def test_navigation_closes_menu_of_narrow_window(new_page, server):
    page = new_page(viewport={"width": 390, "height": 844})
    visit_url(page, f"{server.url}/shapes")
    page.get_by_test_id("stExpandSidebarButton").click()
    page.get_by_test_id("stSidebarNavLink").filter(has_text="Course").click()
    expect(page.locator("h1")).to_have_text("Course")
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
    for navigate in page.reload, page.go_back:
        page.get_by_test_id("stExpandSidebarButton").click()
        expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "false")
        navigate()
        wait_for_rerun(page)
        expect(page.locator("[data-testid=stSidebar][data-collapsed=false]")).to_have_count(0)


# While `late` is a list, the server's messages wait in it, as on a slow network.
DELAY_MESSAGES_SCRIPT = """
const listen = WebSocket.prototype.addEventListener;
WebSocket.prototype.addEventListener = function (type, hear) {
  listen.call(this, type, (event) => (window.late ? late.push(() => hear(event)) : hear(event)));
};
"""
DELIVER_MESSAGES_SCRIPT = """async () => {
  while (late.length) late.shift()(), await new Promise((done) => setTimeout(done));
  late = null;
}"""


@pytest.mark.slow
def test_delayed_responses_can_reference_cached_images(page, server):
    page.add_init_script(DELAY_MESSAGES_SCRIPT)
    visit_url(page, f"{server.url}/filters")
    first = locate_by_key(page, "result").locator("image").get_attribute("href")
    fill_field(page, "Stride", 2)
    page.evaluate("window.late = []")
    for stride in 3, 4, 5, 1:
        fill_field(page, "Stride", stride)
    page.evaluate(DELIVER_MESSAGES_SCRIPT)
    expect(locate_by_key(page, "result").locator("image")).to_have_attribute("href", first)
    expect(page.get_by_test_id("stApp")).to_have_attribute(
        "data-test-connection-state", "CONNECTED"
    )
