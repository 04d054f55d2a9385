"""Embedded pages in an iframe of another site, and the Share dialog."""

import pytest
from playwright.sync_api import expect

from core.models.model import SUFFIX, load_model
from tests.support import frames
from tests.support.driving import (
    click_control,
    get_query_params,
    locate_by_key,
    upload_file,
    visit_url,
)

PAGE_URLS = [
    "?",
    "?topic=One+neuron",
    "course?",
    "room?",
    "playground?",
    "filters?",
    "shapes?",
    "shapes?scope=A+whole+network",
    "backprop?",
    "train?",
    "results?",
    "results?look=Confusion",
    "draw?",
    "draw?source=Numbers",
    "teach?",
]
# Chromium treats localhost as secure, so this imitates plain HTTP from another host.
INSECURE_CONTEXT_SCRIPT = """
    delete Navigator.prototype.clipboard;
    Object.defineProperty(window, "isSecureContext", { value: false });
"""
BLOCKED_STORAGE_SCRIPT = """for (const name of ["localStorage", "sessionStorage"]) {
    Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } });
}"""


@pytest.fixture
def host_page(browser):
    """Return a page that may load 127.0.0.1, which is another site than localhost."""
    with browser.new_context() as context:
        yield context.new_page()


def open_embedded(page, server_url, page_url):
    url = f"{server_url}/{page_url}&embed=true"
    return frames.open_in_frame(page, url, server_url.replace("localhost", "127.0.0.1"))


def paste_clipboard(page):
    """Return the clipboard's text, by pasting it into a new field of the open dialog."""
    page.locator("dialog[open]").evaluate("x => x.append(document.createElement('input'))")
    field = page.locator("dialog[open] input").last
    field.press("ControlOrMeta+v")
    return field.input_value()


@pytest.mark.slow
def test_no_embedded_page_scrolls(host_page, serve):
    server_url, failures = serve(presenter_key="key").url, []
    for page_url in PAGE_URLS:
        frame = open_embedded(host_page, server_url, page_url)
        expect(frame.locator(".stAlert, .stException, h1")).to_have_count(0)
        for size in frames.FRAME_SIZES:
            fit = frames.measure_fit(frame, size)
            has_shrunk = size == (400, 400) and fit["fontPixels"] < 12
            if fit["overflow"] > 0 or fit["fill"] < 0.5 or has_shrunk:
                failures.append((page_url, size, fit))
    assert not failures


@pytest.mark.slow
def test_embed_mode_survives_edit_and_reload_without_storage(host_page, url):
    host_page.add_init_script(BLOCKED_STORAGE_SCRIPT)
    frame = open_embedded(host_page, url, "playground?data=xor")
    frame.locator("[name=activation]").select_option("relu")
    link = frame.get_by_role("link", name="Open in Digit Lab")
    expect(link).to_have_attribute("href", f"{url}/playground?data=xor&activation=relu")
    frame.wait_for_url("**activation=relu**")
    assert get_query_params(frame) == {"embed": "true", "data": "xor", "activation": "relu"}
    with frame.expect_navigation():
        frame.evaluate("location.reload()")
    frames.wait_for_embedded_page(frame)
    expect(frame.locator("[name=activation]")).to_have_value("relu")
    expect(frame.locator(".stAlert, h1")).to_have_count(0)


@pytest.mark.slow
def test_withdrawal_ends_an_open_frame(page, host_page, url):
    visit_url(page, f"{url}/results")
    click_control(page, "Upload")
    upload_file(page, f"model{SUFFIX}", load_model("quick-cnn").to_bytes())
    page.keyboard.press("Escape")
    click_control(page, "Publish")
    click_control(page, "Publish a link")
    frame = open_embedded(host_page, url, page.locator("button.share").get_attribute("value"))
    expect(frame.locator("canvas.upper-canvas")).to_be_visible()
    click_control(page, "Withdraw")
    expect(frame.get_by_text("This model is not published")).to_be_visible()
    expect(frame.locator("canvas")).to_have_count(0)


@pytest.mark.slow
def test_share_and_download_over_plain_http(page, serve):
    server_url = serve(presenter_key="key", join_address="http://lecture.test:8501/lab").url
    page.add_init_script(INSECURE_CONTEXT_SCRIPT)
    visit_url(page, f"{server_url}/filters?presenter=key")
    page.get_by_label("Stride", exact=True).fill("2")  # Without Enter.
    page.get_by_role("button", name="Share").click()
    page.get_by_role("button", name="Copy link").click()
    assert paste_clipboard(page) == "http://lecture.test:8501/lab/filters?stride=2"
    page.get_by_role("button", name="Copy iframe tag").click()
    expected_tag = '<iframe src="http://lecture.test:8501/lab/filters?stride=2&amp;embed=true"'
    assert paste_clipboard(page).startswith(expected_tag)
    page.get_by_role("button", name="Close", exact=True).click()

    with page.expect_download():
        locate_by_key(page, "download").get_by_role("button").click()
    expect(page.locator(".download-notice")).to_have_count(0)  # Chrome allows a PNG.
    visit_url(page, f"{server_url}/course")
    locate_by_key(page, "download-report").get_by_role("button").click()
    expect(page.locator(".download-notice")).to_contain_text("Chrome will ask whether to keep")
