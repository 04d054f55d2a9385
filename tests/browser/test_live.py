"""Tests of the call and event routes, with valid and unauthorised requests."""

import json
import sys

import pytest
from playwright.sync_api import expect

from core.common.limits import MB, limits
from pages.server.middleware import BATCHING_SCRIPT
from pages.session.binding import RECEIPT_LABEL
from tests.support import driving
from tests.support.driving import (
    SEVEN,
    click_control,
    draw_strokes,
    expect_prediction,
    locate_by_key,
    upload_file,
    visit_url,
)
from tests.support.helpers import LONG_RUNNING_RECIPE, draw_characters, encode_image, wait_until

DOT = json.dumps({"stamp": "1", "strokes": [[[100, 50], [110, 250]]]})


def open_page(page, url):
    """Open `url`, and return the HTTP headers of the tab's API requests."""
    with page.expect_request("**/api/events") as poll:
        visit_url(page, url)
    return {name: poll.value.headers[name] for name in ("x-tab", "x-visitor")}


def record_reruns(page):
    """Record each message that `page` sends to Streamlit, and return the list of records."""
    messages = []
    page.on("websocket", lambda socket: socket.on("framesent", messages.append))
    return messages


def test_routes_validate_token_payload_and_size(new_page, url):
    page, other_page = new_page(), new_page()
    headers, other_headers = open_page(page, f"{url}/draw"), open_page(other_page, f"{url}/shapes")

    def post_request(path, body, headers=headers):
        return page.request.post(f"{url}/api/{path}", data=body.encode(), headers=headers)

    assert ">1<" in post_request("calls/pen-digit", DOT).json()["updates"]["answers"]["markup"]
    mismatched_headers = headers | {"x-visitor": other_headers["x-visitor"]}
    for path in "calls/pen-digit", "events", "uploads/photo-file", "downloads/1":
        assert post_request(path, DOT, {}).status == 401
        assert post_request(path, DOT, mismatched_headers).status == 403
        assert post_request(path, DOT, headers | {"x-tab": "0" * 32}).status == 410
    assert (
        post_request("calls/pen-digit", DOT, other_headers).status == 410
    )  # Shapes has no canvas.
    assert post_request("calls/pen-digit", '{"strokes": 3}').status == 400
    assert post_request("events", '{"cursor": -1}').status == 400
    assert post_request("calls/pen-digit", " " * 50 * limits.pen_points).status == 413


def test_asset_route_serves_only_scripts_and_style_sheets(page, url):
    script = page.request.get(f"{url}/assets/1/components/browser/client.js")
    assert "immutable" in script.headers["cache-control"]
    assert script.headers["content-encoding"] == "gzip"
    assert page.request.get(f"{url}/assets/1/server/routes.py").status == 404


@pytest.mark.slow
def test_stroke_and_training_progress_cause_no_rerun(page, url):
    messages = record_reruns(page)
    visit_url(page, f"{url}/draw")
    page.locator("canvas.upper-canvas").wait_for()
    messages.clear()
    draw_strokes(page, SEVEN)
    expect_prediction(page, "7")
    assert messages == []

    visit_url(page, f"{url}/train?recipe={LONG_RUNNING_RECIPE.to_link()}")
    click_control(page, "Start training")
    progress = locate_by_key(page, "job-progress")
    expect(progress).to_contain_text("Training: epoch")
    messages.clear()
    for _ in range(3):
        expect(progress).not_to_have_text(progress.text_content())
    assert messages == []
    click_control(page, "Stop")
    expect(locate_by_key(page, "run-status")).to_contain_text("Stopped")


@pytest.mark.slow
def test_upload_limit_setting_overrides_streamlit_limit(page, serve):
    """Verify that an upload limit above Streamlit's 1 MB limit takes precedence."""
    headers = open_page(page, f"{(url := serve(picture_mb=3).url)}/filters")
    image = encode_image(draw_characters(size=(50, 40)))
    upload_file(page, "padded.png", image.ljust(2 * MB, b"\0"))
    expect(page.get_by_text("Result 38×48")).to_be_visible()

    large = {"name": "large.png", "mimeType": "", "buffer": image.ljust(4 * MB, b"\0")}
    page.locator("input[type=file]").set_input_files(large)
    expect(page.get_by_text("large.png has 4.0 MB, and the limit is 3 MB")).to_be_visible()
    body = f'[["large.png", {4 * MB}]]\n'.encode() + large["buffer"]  # Without the page's check.
    response = page.request.post(f"{url}/api/uploads/photo-file", data=body, headers=headers)
    assert (response.status, "the limit is 3 MB" in response.text()) == (400, True)
    expect(page.get_by_text("Result 38×48")).to_be_visible()


@pytest.mark.slow
def test_closed_tabs_session_is_freed_without_a_new_connection(page, new_page, serve, tmp_path):
    marker = tmp_path / "freed"
    script = f"""
import pathlib, weakref, streamlit.web.cli
from pages.server import lifespan, tabs
lifespan.SESSION_TIMEOUT_SECONDS = lifespan.EXPIRY_INTERVAL_SECONDS = 0.2
tabs.Tab.end_rerun = lambda tab: weakref.finalize(tab, pathlib.Path({str(marker)!r}).touch)
streamlit.web.cli.main()
"""
    url = serve((sys.executable, "-c", script, *driving.SHARED_SERVER[3:])).url
    visit_url(page, f"{url}/draw")
    visit_url(
        new_page(), f"{url}/shapes"
    )  # Streamlit's loop keeps a reference to the newest session.
    assert not marker.exists()
    page.goto("about:blank")
    wait_until(marker.exists)


ALWAYS_BUSY_SERVER = """
import streamlit.web.cli
from pages.server.rerun_queue import RerunQueue

RerunQueue.is_busy = True
streamlit.web.cli.main()
"""
RECORD_TEXT_SCRIPT = """new MutationObserver(() => {
    const line = document.querySelector(".st-key-cost-of-run").textContent;
    window.wasAcknowledged ||= /Starting|Waiting|Training/.test(line);
}).observe(document.body, {childList: true, characterData: true, subtree: true})"""


@pytest.mark.slow
def test_start_under_load_is_acknowledged_before_deferred_rerun(page, serve):
    server = serve((sys.executable, "-c", ALWAYS_BUSY_SERVER, *driving.SHARED_SERVER[3:]))
    open_page(page, f"{server.url}/train?recipe={LONG_RUNNING_RECIPE.to_link()}")
    page.evaluate(RECORD_TEXT_SCRIPT)
    click_control(page, "Start training")
    expect(locate_by_key(page, "run-status")).to_contain_text("epoch")
    assert page.evaluate("window.wasAcknowledged")
    expect(locate_by_key(page, "cost-of-run")).to_contain_text("parameters")
    click_control(page, "Pause")
    click_control(page, "Resume")
    click_control(page, "Stop")
    expect(locate_by_key(page, "run-status")).to_contain_text("Train further")


def test_batching_script_contains_receipt_label():
    assert f'END_MARKER = "{RECEIPT_LABEL}"' in BATCHING_SCRIPT.read_text(encoding="utf-8")
