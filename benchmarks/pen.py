"""Measure latency from pen input to the updated network view, in a browser and under load."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Page

from core.teaching.demo_animation import CONTROL_POINTS, POINT_COUNT, sample_digit_stroke
from tests.support import driving

from .common import print_heading
from .visitor import Visitor

VISITOR_COUNT, ROUNDS = 30, 4
WRITING_SECONDS, PAUSE_SECONDS = 1.2, 1.0  # For one digit, and before the next.
BUSY_SECONDS, BACKOFF_FACTOR, MAX_BACKOFF_SECONDS = 0.12, 3, 2  # As in components/canvas/ink.js.
# Records when the pen moves, when its points are sent, and when a frame has been painted.
TIMING_SCRIPT = """window.times = {moved: [], sent: [], shown: []};
const note = (list) => times[list].push(performance.now());
addEventListener("pointermove", ({buttons}) => buttons && note("moved"), true);
addEventListener("network-shown", () => requestAnimationFrame(() => note("shown")));
const send = fetch;
window.fetch = (url, options) => (String(url).includes("calls/pen-") && note("sent"), send(url, options));"""  # noqa: E501
MIN_LATENCY_MS = 5  # A frame painted sooner than this belongs to the previous request.


def report_latency(title: str, milliseconds: list[float]) -> None:
    """Print the median, 95th percentile and maximum of `milliseconds`."""
    median, p95, maximum = np.percentile(milliseconds, [50, 95, 100])
    print(f"{title}: median {median:.0f} ms, p95 {p95:.0f} ms, worst {maximum:.0f} ms")


def measure_stroke_latency(page: Page, digit: str, seconds: float) -> list[float]:
    """Draw `digit`. Return the milliseconds from each pen move to the frame that includes it."""
    box = page.locator("canvas.upper-canvas").bounding_box()
    assert box
    points = (sample_digit_stroke(digit) * box["width"] + (box["x"], box["y"])).tolist()
    driving.click_control(page, "Clear")
    page.evaluate("times = {moved: [], sent: [], shown: []}")
    page.mouse.move(*points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*point)
        time.sleep(seconds / POINT_COUNT)
    page.mouse.up()
    driving.wait_for_rerun(page)
    times = page.evaluate("times")
    sent = [
        next(timestamp for timestamp in times["sent"] if timestamp >= moved)
        for moved in times["moved"]
    ]
    painted = [
        next(timestamp for timestamp in times["shown"] if timestamp > sent_at + MIN_LATENCY_MS)
        for sent_at in sent
    ]
    return list(np.subtract(painted, times["moved"]))


def simulate_drawing(visitor: Visitor, visitor_index: int) -> tuple[list[float], int]:
    """Draw digits. Return each pen-up latency in ms, and the count of intermediate frames."""
    latencies, frame_count = [], 0
    time.sleep(visitor_index / VISITOR_COUNT * PAUSE_SECONDS)
    for digit in np.resize(list(CONTROL_POINTS), ROUNDS):
        stroke, started_at = sample_digit_stroke(digit), time.perf_counter()
        pen_up_at = started_at + WRITING_SECONDS
        while (now := time.perf_counter()) < pen_up_at:
            point_count = 1 + int(POINT_COUNT * (now - started_at) / WRITING_SECONDS)
            response_seconds = visitor.send_stroke(stroke[:point_count], down=True)
            elapsed_seconds, frame_count = (
                response_seconds or BUSY_SECONDS,
                frame_count + bool(response_seconds),
            )
            backoff_seconds = (
                min(BACKOFF_FACTOR * elapsed_seconds, MAX_BACKOFF_SECONDS)
                if elapsed_seconds >= BUSY_SECONDS
                else 0
            )
            time.sleep(max(min(backoff_seconds, pen_up_at - time.perf_counter()), 0))
        visitor.send_stroke(stroke)
        latencies.append(1000 * (time.perf_counter() - pen_up_at))
        time.sleep(PAUSE_SECONDS)
    return latencies, frame_count


def main() -> None:
    print_heading("The pen, with the default model")
    with TemporaryDirectory() as directory, driving.run_server(Path(directory)) as server:
        with driving.launch_browser() as browser:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.add_init_script(TIMING_SCRIPT)
            driving.visit_url(page, f"{server.url}/draw")
            page.locator("canvas.upper-canvas").wait_for()
            measure_stroke_latency(page, "3", WRITING_SECONDS)  # A warm-up.
            report_latency(
                "One move of the pen, to the painted network",
                measure_stroke_latency(page, "8", POINT_COUNT / 5),
            )
            moving = [
                ms
                for digit in CONTROL_POINTS
                for ms in measure_stroke_latency(page, digit, WRITING_SECONDS)
            ]
            report_latency("A moving pen, whose points also wait for the frame before", moving)

        visitors = [Visitor(server.url) for _ in range(VISITOR_COUNT)]
        with ThreadPoolExecutor(VISITOR_COUNT) as pool:
            list(pool.map(lambda visitor: visitor.open_page("draw"), visitors))
            latencies, frames = zip(
                *pool.map(simulate_drawing, visitors, range(VISITOR_COUNT)), strict=True
            )
        for visitor in visitors:
            visitor.disconnect()
        all_latencies = [ms for visitor_latencies in latencies for ms in visitor_latencies]
        report_latency(
            f"{VISITOR_COUNT} people at once, from lifting the pen to the answer", all_latencies
        )
        print(
            f"    with {sum(frames) / len(all_latencies):.1f} frames while each digit was written"
        )


if __name__ == "__main__":
    main()
