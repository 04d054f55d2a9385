"""Measure the Playground's frame rate in a browser, alone and with 30 other visitors."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from playwright.sync_api import Page

from core.teaching.playground.setup import EXAMPLES, Setup
from tests.support import driving

from .common import print_heading
from .visitor import Visitor

VISITOR_COUNT, DURATION_SECONDS = 30, 8
PREFETCH_SECONDS = 1  # A browser requests a chunk this long before its buffer is empty.
FIRST_CHUNK_FRAMES = 6  # As in the browser's player.js.
SETUPS = {
    "default": Setup(),
    "one neuron": Setup(**EXAMPLES["One neuron"]),
    "largest": Setup(data="spirals", points=400, layers=(8,) * 6, optimiser="adam", rate=0.003),
}
# Counts the animation frames per second in which the playback position advanced.
COUNT_FRAMES = """(root, seconds) => new Promise((done) => {
  let [count, last, end] = [0, root.player.position, performance.now() + 1000 * seconds];
  requestAnimationFrame(function tick(now) {
    count += root.player.position !== last;
    last = root.player.position;
    now < end ? requestAnimationFrame(tick) : done(count / seconds);
  });
})"""


def measure_frame_rate(page: Page, url: str, setup: Setup) -> float:
    """Open the Playground with `setup`, and return its frames per second."""
    query = "&".join(f"{name}={value}" for name, value in setup.to_query_params().items())
    driving.visit_url(page, f"{url}/playground?{query}")
    page.locator(".tile").first.wait_for()
    return float(page.locator(".root:has(.playground)").evaluate(COUNT_FRAMES, DURATION_SECONDS))


def simulate_playback(url: str, seed: int, stop_event: threading.Event) -> list[float]:
    """Request chunks until `stop_event` is set, and return the response times.

    Each visitor has a distinct seed, so that no request hits the server's cache.
    """
    visitor, latencies = Visitor(url), list[float]()
    visitor.open_page("playground")
    choices = list(EXAMPLES.values())[seed % len(EXAMPLES)] | {"seed": 100 + seed}
    request: dict[str, object] = {"setup": choices, "frames": FIRST_CHUNK_FRAMES}
    pause = seed / VISITOR_COUNT * 2
    while not stop_event.wait(pause):
        started_at = time.perf_counter()
        chunk = visitor.call_handler("playground", request)["chunk"]
        latencies.append(latency := time.perf_counter() - started_at)
        last = (
            {} if chunk["ending"] else {key: chunk["frames"][-1][key] for key in ("epoch", "state")}
        )
        request = {"setup": choices, **last}
        pause = max(sum(frame["seconds"] for frame in chunk["frames"][1:]) - latency, 0)
    visitor.disconnect()
    return latencies


def main() -> None:
    print_heading("Playground")
    with (
        TemporaryDirectory() as directory,
        driving.run_server(Path(directory)) as server,
        driving.launch_browser() as browser,
    ):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        for name, setup in SETUPS.items():
            print(
                f"Alone, {name}: {measure_frame_rate(page, server.url, setup):.0f} frames a second"
            )

        process, stop_event = psutil.Process(server.process.pid), threading.Event()
        with ThreadPoolExecutor(VISITOR_COUNT) as pool:
            futures = [
                pool.submit(simulate_playback, server.url, seed, stop_event)
                for seed in range(VISITOR_COUNT)
            ]
            try:
                time.sleep(5)  # While they all arrive.
                process.cpu_percent()
                for name, setup in SETUPS.items():
                    rate = measure_frame_rate(
                        page, server.url, setup.model_copy(update={"seed": 1})
                    )
                    print(f"With {VISITOR_COUNT} others, {name}: {rate:.0f} frames a second")
                print(f"The server used {process.cpu_percent():.0f}% of a core")
            finally:
                stop_event.set()
            latencies = np.concatenate([visitor.result() for visitor in futures])
    median, p95 = np.percentile(latencies, [50, 95]) * 1000
    late_fraction = np.mean(latencies > PREFETCH_SECONDS)
    print(
        f"{len(latencies)} chunks: median {median:.0f} ms, p95 {p95:.0f} ms; "
        f"{late_fraction:.1%} came too late"
    )


if __name__ == "__main__":
    main()
