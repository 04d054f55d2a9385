"""Measure page latencies in a real browser, optionally against another checkout.

The checkouts alternate, and each case of each round has a new server and a new browser cache.
Usage: python -m benchmarks.pages [DIRECTORY] [--only CASE...] [--rounds N]
"""

import argparse
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from playwright.sync_api import Browser

from tests.support import driving
from tests.support.photos import generate_large_photo

from .common import ROOT, print_heading
from .stopwatch import Stopwatch, Times

IS_CANVAS_READY = """[...document.querySelectorAll("[class*=st-key-paper-] *")].some((host) =>
  host.shadowRoot?.querySelector("canvas.upper-canvas")?.onpointerdown
  && host.checkVisibility({opacityProperty: true}))"""
HAS_CHART = "document.querySelector('.scatterlayer .trace')"
IS_RUNNING = "document.body.textContent.includes('Pause')"
HAS_POINT = "document.querySelector('.js-plotly-plot')?.calcdata?.[0]?.[0].y >= 0"
# The browser reports no task under 50 ms.
OBSERVE_LONG_TASKS = """() => {
  window.longestTaskMs = 50;
  new PerformanceObserver((tasks) => {
    longestTaskMs = Math.max(longestTaskMs, ...tasks.getEntries().map(({duration}) => duration));
  }).observe({type: "longtask"});
}"""
WIFI = {"latency": 50, "downloadThroughput": 10e6 / 8, "uploadThroughput": 10e6 / 8}
READING_MS = 4000  # A pause on a page, where a person would read.
ESTIMATE_MS = 700  # A worker's timing of a network arrives within this.


class Trial(NamedTuple):
    """One checkout in one browser, and the times that have been measured for it."""

    browser: Browser
    checkout: Path
    times: Times

    @contextmanager
    def open_tab(self) -> Iterator[Stopwatch]:
        """Yield a `Stopwatch` for a page in a new browser context."""
        with self.browser.new_context(viewport={"width": 1366, "height": 768}) as context:
            yield Stopwatch(context.new_page(), self.times)

    @contextmanager
    def run_server(self, command: Sequence[str] = driving.LAUNCHER) -> Iterator[str]:
        """Run the checkout's server with an empty data directory, and yield its URL."""
        with (
            TemporaryDirectory() as directory,
            driving.run_server(Path(directory), command, self.checkout) as server,
        ):
            yield server.url

    @contextmanager
    def open_home(self) -> Iterator[Stopwatch]:
        """Yield a tab that displays Home, on a new server."""
        with self.run_server() as url, self.open_tab() as stopwatch:
            stopwatch.page.goto(url)
            stopwatch.page.wait_for_function(IS_CANVAS_READY, polling=100)
            stopwatch.page.wait_for_timeout(READING_MS)
            yield stopwatch


def measure_startup(trial: Trial) -> None:
    """Measure from starting the server to Home's visible canvas, and to a chart on Results."""
    for milestone, path, condition in (
        ("a usable page", "", IS_CANVAS_READY),
        ("a chart", "/results", HAS_CHART),
    ):
        with trial.open_tab() as stopwatch:
            started = time.perf_counter()
            with trial.run_server() as url:
                stopwatch.page.goto(url + path, wait_until="commit")
                stopwatch.page.wait_for_function(condition, polling=20)
                elapsed_ms = 1000 * (time.perf_counter() - started)
        trial.times[f"From starting the server to {milestone}"].append(elapsed_ms)


def measure_first_chart(trial: Trial) -> None:
    """Measure a first visit to a shared server, over an emulated 10 Mbit/s connection."""
    with trial.run_server(driving.SHARED_SERVER) as url:
        with trial.open_tab() as presenter:
            presenter.page.goto(url)
            presenter.page.wait_for_function(IS_CANVAS_READY, polling=100)
        with trial.open_tab() as learner:
            measure_throttled_visit(learner, url)


def measure_throttled_visit(stopwatch: Stopwatch, url: str) -> None:
    """Open Home and then Results, and record the longest task that could have stalled a stroke."""
    page = stopwatch.page
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", WIFI | {"offline": False})
    page.goto(url, wait_until="commit")
    stopwatch.record_latency(
        "10 Mbit/s: a first visit, to a usable Home", f"({IS_CANVAS_READY}) && performance.now()"
    )
    page.evaluate(OBSERVE_LONG_TASKS)
    page.wait_for_timeout(READING_MS)
    stopwatch.times["10 Mbit/s: the longest stall on Home"].append(page.evaluate("longestTaskMs"))
    stopwatch.measure_actions(
        "10 Mbit/s: Results, with the first chart", stopwatch.make_navigation_action("Results")
    )


def measure_training(trial: Trial) -> None:
    """Measure starting, pausing, resuming and stopping a visitor's first run."""
    with trial.open_home() as stopwatch:
        stopwatch.run_action(stopwatch.make_navigation_action("Train"))
        stopwatch.run_action(stopwatch.make_fill_actions("Epochs", 20)[0])
        stopwatch.page.wait_for_timeout(READING_MS)
        stopwatch.make_click_action("Start training")()
        stopwatch.record_latency(
            "Train: Start, to the first point", f"{IS_RUNNING} && {HAS_POINT} && performance.now()"
        )
        stopwatch.page.get_by_text(": epoch").wait_for()
        for title, button, expected_text in (
            ("Pause", "Pause", "Paused"),
            ("Resume", "Resume", ": epoch"),
            ("Stop, to the scores", "Stop", "Train further"),
        ):
            stopwatch.page.wait_for_timeout(1000)
            stopwatch.measure_until_text(
                f"Train: {title}", stopwatch.make_click_action(button), expected_text
            )


def measure_photo(trial: Trial) -> None:
    """Measure a server's first photo on Draw."""
    with trial.open_home() as stopwatch:
        stopwatch.run_action(stopwatch.make_navigation_action("Draw"))
        stopwatch.run_action(stopwatch.make_click_action("Photo"))
        upload = stopwatch.make_upload_action(generate_large_photo())
        stopwatch.measure_actions("Draw: upload 12 megapixels", upload)


def measure_controls(trial: Trial) -> None:
    """Measure each page's first opening and its other controls."""
    with trial.open_home() as stopwatch:
        measure_main_pages(stopwatch)
        measure_other_views(stopwatch)


def measure_main_pages(stopwatch: Stopwatch) -> None:
    """Measure the main interactions on Home, Filters, Shapes, Backprop, Train, Results and Draw."""
    measure, clicks, fills = (
        stopwatch.measure_actions,
        stopwatch.make_click_actions,
        stopwatch.make_fill_actions,
    )

    def open_page(title: str) -> None:
        measure(f"{title}: first opening", stopwatch.make_navigation_action(title))

    measure("Home: choose a digit", *clicks("4", "7"))
    open_page("Filters")
    stopwatch.page.wait_for_timeout(READING_MS)
    measure("Filters: upload 12 megapixels", stopwatch.make_upload_action(generate_large_photo()))
    measure("Filters: stride, on that photo", *fills("Stride", 2, 1))
    measure("Filters: add a kernel", stopwatch.make_select_action("filters", "Blur"))
    stopwatch.page.keyboard.press("Escape")
    result = driving.locate_by_key(stopwatch.page, "result").locator("image")
    measure("Filters: click a pixel", partial(result.click, position={"x": 90, "y": 50}))
    open_page("Layer shapes")
    measure("Shapes: height", *fills("Height", 512, 100))
    measure("Shapes: a whole network", stopwatch.make_click_action("A whole network"))
    measure("Shapes: edit a layer", *fills("Filters", 8, 32))
    open_page("Backpropagation")
    measure("Backprop: next step", *clicks("Next", "Train 20 steps"))
    measure("Backprop: a real digit", stopwatch.make_click_action("A real digit"))
    open_page("Train")
    measure_train_page(stopwatch)
    open_page("Results")
    checkbox = stopwatch.page.get_by_role("row", name="best-cnn").locator(".tick")
    for name in "Confusion", "Mistakes", "Filters", "Shift and turn":
        measure(f"Results: {name}", stopwatch.make_click_action(name))
    measure("Results: add best-cnn", checkbox.click)
    stopwatch.page.keyboard.press("Escape")
    measure("Results: best-cnn's Shift and turn", stopwatch.make_click_action("Shift and turn"))
    open_page("Draw")
    stopwatch.run_action(partial(driving.draw_strokes, stopwatch.page, driving.SEVEN))
    measure("Draw: Preprocessing", stopwatch.make_click_action("Preprocessing"))
    measure(
        "Back to a page", *map(stopwatch.make_navigation_action, ["Layer shapes", "Train", "Draw"])
    )


def measure_train_page(stopwatch: Stopwatch) -> None:
    """Measure editing a layer, and switching tabs."""
    for edit in stopwatch.make_fill_actions("Filters", 16, 12):
        stopwatch.run_action(edit, ESTIMATE_MS)
        stopwatch.record_latency("Train: edit a layer", "clock.refreshed || clock.change")
        stopwatch.record_latency("Train: edit a layer, to its measured time", "clock.change")
    stopwatch.measure_actions(
        "Train: tabs", *stopwatch.make_click_actions("Settings", "Data", "Sweep", "Network")
    )


def measure_other_views(stopwatch: Stopwatch) -> None:
    """Measure interaction latency in the views that `measure_main_pages` does not cover.

    Pen latency and the Playground's frame rate have separate benchmarks.
    """
    measure, click = stopwatch.measure_actions, stopwatch.make_click_action
    for name in "Why this answer", "Adversarial", "Network", "Numbers":
        measure(f"Draw: {name}", click(name))
    stopwatch.run_action(stopwatch.make_navigation_action("Backpropagation"))
    measure("Backprop: through many layers", click("Through many layers"))
    stopwatch.run_action(stopwatch.make_navigation_action("Train"))
    measure("Train: Sweep and Challenges", *stopwatch.make_click_actions("Sweep", "Challenges"))
    measure("Teach: first opening", stopwatch.make_navigation_action("Custom classes"))
    stopwatch.run_action(stopwatch.make_navigation_action("Home"))
    measure("Course: start", stopwatch.page.get_by_role("link", name="Start the course").click)
    measure("Course: next step", stopwatch.page.get_by_role("link", name="Step 2 of").click)
    stopwatch.run_action(click("Exit course"))
    stopwatch.make_navigation_action("Playground")()  # It autoplays, so it is never idle.
    stopwatch.page.locator(".scrub").wait_for()
    stopwatch.record_latency("Playground: first opening", "performance.now()")


CASES = {
    "startup": measure_startup,
    "first-chart": measure_first_chart,
    "training": measure_training,
    "photo": measure_photo,
    "controls": measure_controls,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, help="another checkout")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    other = f", here and in {options.directory}" if options.directory else ""
    print_heading(f"Pages, in Chromium: medians of {options.rounds} rounds in ms{other}")
    generate_large_photo()
    results: dict[Path, Times] = {x: defaultdict(list) for x in (ROOT, options.directory) if x}
    with driving.launch_browser() as browser:
        for name in options.only:
            for index in range(options.rounds):
                for checkout, times in list(results.items())[:: (-1) ** index]:
                    CASES[name](Trial(browser, checkout, times))
    for title in results[ROOT]:
        current_ms, *other_ms = (
            statistics.median(x[title]) for x in results.values() if title in x
        )
        print(
            f"{title:46} {current_ms:5.0f}",
            *(f"{ms:6.0f} {ms / current_ms:5.1f}×" for ms in other_ms),
        )


if __name__ == "__main__":
    main()
