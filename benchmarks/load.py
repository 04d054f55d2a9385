"""Load-test a real server with simulated visitors and one real browser, all on loopback.

Usage: python -m benchmarks.load [MINUTES of soak, 2 by default [VISITORS, 30 by default]]
"""

import io
import itertools
import sys
import threading
import time
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Page, expect

from core.common.arrays import Array
from core.data.mnist import load_mnist
from core.images.display import encode_image
from core.images.resize import resize_image
from core.teaching.demo_animation import CONTROL_POINTS, sample_digit_stroke
from tests.support import driving
from tests.support.photos import generate_large_photo

from .common import measure_seconds, print_heading, sample_memory
from .visitor import Visitor


def cycle_digit_strokes() -> Iterator[Array]:
    """Return an endless iterator over the demo digits' strokes."""
    return itertools.cycle(map(sample_digit_stroke, CONTROL_POINTS))


def time_training(visitor: Visitor) -> tuple[float, float]:
    """Start a run. Return the seconds until its first status update, and until it finishes."""
    started = time.perf_counter()
    visitor.click_button("start-training")
    status_texts = "in the queue", "Finished"
    visitor.wait_until(
        lambda: _displays_active_run(visitor) or any(x in visitor.text for x in status_texts)
    )
    first_update_seconds = time.perf_counter() - started
    visitor.wait_until(lambda: "Finished" in visitor.text)
    return first_update_seconds, time.perf_counter() - started


def _displays_active_run(visitor: Visitor) -> bool:
    """Return whether `visitor`'s page displays a run that is training or being evaluated."""
    return "Training: epoch" in visitor.text or "Scoring" in visitor.text


def measure_interactions(url: str, page: str, stop_event: threading.Event) -> list[float]:
    """Interact with `page` until `stop_event` is set, and return the response times."""
    visitor, times = Visitor(url), list[float]()
    visitor.open_page(page)
    for stride, ink in zip(itertools.cycle([2, 1, 3]), cycle_digit_strokes()):
        if stop_event.wait(0.7):
            break
        times.append(
            visitor.send_stroke(ink) or 0
            if page == "draw"
            else visitor.set_widget("stride", double_value=stride)
        )
    visitor.disconnect()
    return times


def benchmark_concurrent_training(
    url: str, visitors: list[Visitor], page: Page, pool: ThreadPoolExecutor
) -> None:
    """Start a run for every visitor at once, and measure other pages' latency meanwhile."""
    list(pool.map(lambda visitor: visitor.open_page("train"), visitors))
    done, browser_times = threading.Event(), []
    interactions = {
        name: pool.submit(measure_interactions, url, name, done) for name in ("filters", "draw")
    }
    runs = [pool.submit(time_training, visitor) for visitor in visitors]
    for stride, side in itertools.cycle([(2, 255), (3, 170)]):
        if all(run.done() for run in runs):
            break
        page.get_by_label("Stride", exact=True).fill(str(stride))
        started = time.perf_counter()
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"Result {side}×{side}")).to_be_visible()
        browser_times.append(time.perf_counter() - started)
        time.sleep(2)
    done.set()
    first_updates, finished = np.array([run.result() for run in runs]).T
    print(f"All press Start: everyone is informed within {first_updates.max():.1f} s")
    print(
        "    first, median and last finish after",
        np.percentile(finished, [0, 50, 100]).round(1),
        "s",
    )
    latencies = {name: interaction.result() for name, interaction in interactions.items()} | {
        "browser": browser_times
    }
    for name, times in latencies.items():
        print(
            f"    meanwhile, {name}: p95 {np.percentile(times, 95):.2f} s of {len(times)} answers"
        )


def benchmark_scheduling_fairness(visitors: list[Visitor]) -> None:
    """Measure how soon a short run starts while three long runs are active."""
    for visitor in visitors[:3]:
        visitor.set_widget("setting-epochs", double_value=200)
        visitor.click_button("start-training")
    time.sleep(3)
    short, started = visitors[3], time.perf_counter()
    short.click_button("start-training")
    short.wait_until(lambda: _displays_active_run(short))
    print(
        "Beside three long runs, a short one is training after"
        f" {time.perf_counter() - started:.1f} s"
    )


def benchmark_concurrent_uploads(visitors: list[Visitor], pool: ThreadPoolExecutor) -> None:
    """Measure how long simultaneous photo uploads take on Filters and on Draw."""
    for page, key, expected_text in (
        ("filters", "photo-file", "384"),
        ("draw", "handwriting-file", "confident"),
    ):

        def upload_photo(
            visitor: Visitor, page: str = page, key: str = key, expected_text: str = expected_text
        ) -> None:
            visitor.open_page(page)
            if page == "draw":
                visitor.set_widget("source", string_array_value={"data": ["Photo"]})
            visitor.upload_file(key, generate_large_photo())
            if expected_text not in visitor.text:
                raise RuntimeError(f"Expected {expected_text!r} on page {page!r} after the upload.")

        elapsed_seconds = measure_seconds(lambda: list(pool.map(upload_photo, visitors)))
        print(f"All upload a 12-megapixel photo to {page}: served within {elapsed_seconds:.1f} s")


def benchmark_concurrent_datasets(url: str, visitor_count: int, pool: ThreadPoolExecutor) -> None:
    """Measure how long `visitor_count` visitors take to upload a dataset and train on it."""
    examples, file = load_mnist().pool[:1000], io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for n, (image, label) in enumerate(zip(examples.images, examples.labels, strict=True)):
            archive.writestr(f"{label}/{n}.png", encode_image(resize_image(image, (64, 64, 3))))
    visitors, started = [Visitor(url) for _ in range(visitor_count)], time.perf_counter()

    def upload_dataset_and_train(visitor: Visitor) -> tuple[float, float]:
        visitor.open_page("train?setup=Data")
        visitor.upload_file("data-files", file.getvalue(), "own.zip")
        if "on own" not in visitor.text:
            raise RuntimeError("The uploaded dataset own.zip was not loaded.")
        loaded = time.perf_counter() - started
        time_training(visitor)
        visitor.disconnect()
        return loaded, time.perf_counter() - started

    loaded, trained = np.max(list(pool.map(upload_dataset_and_train, visitors)), axis=0)
    print(f"All upload a zip of 1,000 images: loaded by {loaded:.1f} s, trained by {trained:.1f} s")


def run_soak_test(url: str, concurrency: int, minutes: float, pool: ThreadPoolExecutor) -> int:
    """Run `concurrency` loops of short visits for `minutes`, and return the visit count."""
    deadline, inks = time.monotonic() + 60 * minutes, cycle_digit_strokes()

    def run_visits(seed: int) -> int:
        rng, visits = np.random.default_rng(seed), 0
        while time.monotonic() < deadline:
            visitor, visits = Visitor(url), visits + 1
            for page in rng.permutation(
                ["", "filters", "shapes", "backprop", "train", "results", "draw"]
            ):
                time.sleep(rng.uniform(2, 12))
                visitor.open_page(str(page))
                if page == "filters" and rng.random() < 0.3:
                    visitor.upload_file("photo-file", generate_large_photo())
                elif page == "draw":
                    visitor.send_stroke(next(inks))
                elif page == "train" and rng.random() < 0.4:
                    time_training(visitor)
            visitor.disconnect()
        return visits

    return sum(pool.map(run_visits, range(concurrency)))


def main(minutes: str = "2", count: str = "30") -> None:
    soak_minutes, visitor_count = float(minutes), int(count)
    print_heading(f"Load: {visitor_count} visitors")
    generate_large_photo()
    with (
        TemporaryDirectory() as directory,
        driving.run_server(Path(directory)) as (url, server),
        ThreadPoolExecutor(visitor_count + 2) as pool,
        sample_memory(server.pid, interval_seconds=0.5) as memory,
    ):
        visitors = [Visitor(url) for _ in range(visitor_count)]
        with driving.launch_browser() as browser:
            page = browser.new_page()
            driving.visit_url(page, f"{url}/filters")
            benchmark_concurrent_training(url, visitors, page, pool)
        benchmark_concurrent_datasets(url, visitor_count, pool)
        benchmark_scheduling_fairness(visitors)
        benchmark_concurrent_uploads(visitors, pool)
        print(f"Peak memory of the server and its workers so far: {max(memory):.0f} MB", flush=True)
        for visitor in visitors:
            visitor.disconnect()
        before = len(memory)
        visits = run_soak_test(url, visitor_count, soak_minutes, pool)
        quarters = [
            f"{np.median(part):.0f}" for part in np.array_split(memory[before:] or memory, 4)
        ]
        print(
            f"Soak of {soak_minutes:g} min, {visits} visits: median MB by quarter"
            f" {', '.join(quarters)}"
        )
        print(f"Peak memory throughout: {max(memory):.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
