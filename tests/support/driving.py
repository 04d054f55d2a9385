"""Drive a real server and browser, for the tests, the benchmarks and the README's animation."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import psutil
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

ROOT = Path(__file__).parents[2]
BROWSERS = "chromium-headless-shell", "chromium", "google-chrome"  # The first is the lightest.
CHROMIUM = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
STREAMLIT = sys.executable, "-m", "streamlit", "run", "app.py", "--server.headless=true"
SHARED_SERVER = (*STREAMLIT, "--server.address=127.0.0.1", "--server.port={port}")
LAUNCHER = sys.executable, "-m", "core", "--port={port}"
NAVIGATION_GROUPS = {
    "Concepts": ["Playground", "Filters", "Layer shapes", "Backpropagation"],
    "Training": ["Train", "Results"],
    "Recognition": ["Draw", "Custom classes"],
}
SEVEN = [[(0, 0), (0.7, 0), (0.25, 1)]]

expect.set_options(timeout=30_000)


class Server(NamedTuple):
    url: str
    process: subprocess.Popen[bytes]


def find_free_port() -> int:
    """Return an unused TCP port on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def run_server(
    data_dir: Path,
    command: Sequence[str] = SHARED_SERVER,
    cwd: Path = ROOT,
    port: int = 0,
    **settings: object,
) -> Iterator[Server]:
    """Run a server for the duration of the context, and yield its URL and process.

    `settings` become DIGIT_LAB_* environment variables. {port} in `command` is substituted.
    """
    port = port or find_free_port()
    settings["data_dir"] = data_dir
    environment = os.environ | {f"DIGIT_LAB_{k.upper()}": str(v) for k, v in settings.items()}
    environment["BROWSER"] = "true"  # A no-op command, so the launcher opens no browser.
    arguments = [argument.replace("{port}", str(port)) for argument in command]
    with subprocess.Popen(
        arguments, cwd=cwd, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield Server(f"http://localhost:{port}", process)
        finally:
            children = psutil.Process(process.pid).children(True) if process.poll() is None else []
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(3)
            process.kill()
            psutil.wait_procs(children, 2)  # Their data directory is deleted next.


@contextmanager
def launch_browser() -> Iterator[Browser]:
    """Launch headless Chromium for the duration of the context."""
    with sync_playwright() as playwright:
        # A headless browser would only emulate the GPU, and font hinting distorts letter spacing.
        flags = ["--disable-gpu", "--font-render-hinting=none"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def wait_for_rerun(page: Page) -> None:
    """Wait until the page's script has finished and its widgets have loaded."""
    page.locator("h1").wait_for()
    for _ in range(2):
        page.wait_for_timeout(150)
        page.locator("html:not([data-is-batching]) [data-test-script-state=notRunning]").wait_for()
    # Widgets load on first use, which is slow on busy cores.
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0, timeout=120_000)


def visit_url(page: Page, url: str) -> None:
    """Navigate to `url` and wait for the rerun."""
    page.goto(url)
    wait_for_rerun(page)


def get_query_params(page: Page) -> dict[str, str]:
    """Return the query parameters of the page's URL."""
    return dict(parse_qsl(urlsplit(page.url).query))


def click_navigation_link(page: Page, title: str, timeout_ms: float | None = None) -> None:
    """Click the navigation link `title`, after opening its group if it has one."""
    links = page.get_by_test_id("stTopNavLink")
    for group, titles in NAVIGATION_GROUPS.items():
        if title in titles:
            sections = page.get_by_test_id("stTopNavSection")
            sections.filter(has_text=group).first.click(timeout=timeout_ms)
            links = page.get_by_test_id("stTopNavDropdownLink")
    links.filter(has_text=title).first.click(timeout=timeout_ms)


def switch_page(page: Page, title: str) -> None:
    """Click the navigation link `title` and wait for that page."""
    click_navigation_link(page, title)
    expect(page.locator("h1")).to_have_text("Digit Lab" if title == "Home" else title)
    wait_for_rerun(page)


def locate_by_key(page: Page, key: str) -> Locator:
    """Locate the Streamlit element that has `key`."""
    return page.locator(f".st-key-{key}")


def locate_control(page: Page, name: str) -> Locator:
    """Locate a visible button, tab or option by its label, ignoring its icon."""
    controls = page.locator("button, [role=tab], [role=menuitem], [role=option], label, summary")
    return controls.filter(visible=True).filter(has=page.get_by_text(name, exact=True)).first


def click_control(page: Page, name: str) -> None:
    """Click the control labelled `name` and wait for the rerun."""
    locate_control(page, name).click()
    wait_for_rerun(page)


def double_click_element(target: Locator, response: Locator) -> None:
    """Double-click `target`, waiting for the `response` element between the two clicks.

    This simulates a low-latency server, which responds before the second click.
    """
    target.click()
    response.wait_for()
    wait_for_rerun(target.page)
    target.page.mouse.down(click_count=2)
    target.page.mouse.up(click_count=2)
    wait_for_rerun(target.page)


def fill_field(page: Page, label: str, value: object) -> None:
    """Enter `value` in the field named `label` and wait for the rerun."""
    field = page.get_by_label(label, exact=True)
    field.fill(str(value))
    field.press("Enter")
    wait_for_rerun(page)


def select_option(page: Page, key: str, option: str) -> None:
    """Select `option` in the selectbox that has `key` and wait for the rerun."""
    locate_by_key(page, key).get_by_role("combobox").click()
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")
    wait_for_rerun(page)


def upload_file(page: Page, name: str, content: bytes) -> None:
    """Upload `content` through the page's first file input and wait for the rerun."""
    with page.expect_response(lambda response: "api/uploads" in response.url):
        page.locator("input[type=file]").first.set_input_files(
            {"name": name, "mimeType": "", "buffer": content}
        )
    wait_for_rerun(page)


def download_file(button: Locator) -> bytes:
    """Click `button`, and return the content of the file that it downloads."""
    with button.page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def expect_prediction(page: Page, text: str, key: str = "prediction") -> None:
    expect(locate_by_key(page, key).locator(".answer")).to_have_text(text)


def draw_strokes(
    page: Page,
    strokes: Sequence[Sequence[tuple[float, float]]],
    left: float = 70,
    top: float = 40,
    size: float = 190,
) -> None:
    """Draw `strokes`, given in a unit square, on the canvas with the mouse."""
    canvas = page.locator("canvas.upper-canvas")
    canvas.wait_for()
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    assert box
    for stroke in strokes:
        points = [(box["x"] + left + x * size, box["y"] + top + y * size) for x, y in stroke]
        page.mouse.move(*points[0])
        page.mouse.down()
        for point in points[1:]:
            page.mouse.move(*point, steps=max(24 // len(points), 1))
        page.mouse.up()
