"""Analyses and uploads go through the fair queue, and end when their visitor leaves."""

import gc
import threading
import time

import pytest

from core.common.limits import MB
from core.common.tasks import TaskCancelledError, report_progress
from pages.server.services import get_services
from pages.server.tabs import Tab
from pages.server.tasks import MAX_SHARED_BYTES, SharedTasks, TrackedTask
from tests.support.apps import (
    assert_no_exception,
    click_button,
    find_by_label,
    get_page_text,
    open_page,
    upload_file,
)
from tests.support.helpers import draw_characters, encode_image, wait_until

SEVEN = encode_image(draw_characters(("7", 60, 40, 190)))


def submit_endless_task(owner="visitor"):
    def run_task_body():
        while True:
            report_progress()
            time.sleep(0.005)

    return TrackedTask(get_services().tasks.submit(owner, run_task_body, memory_bytes=MB))


def create_waiting_tab(tracked):
    tab = Tab("token")
    tab.begin_rerun()
    tab.track_task("analysis", tracked, tab.revision)
    tab.end_rerun()
    return tab


def test_task_is_cancelled_on_navigation_to_another_page():
    tab = create_waiting_tab(tracked := submit_endless_task())
    assert not tracked.is_cancelled
    tab.begin_rerun()
    tab.end_rerun()
    with pytest.raises(TaskCancelledError):
        tracked.task.result()


def test_shared_task_is_cancelled_when_its_last_visitor_disconnects():
    shared = SharedTasks()
    first, second = (
        create_waiting_tab(shared.get_or_submit_task("key", submit_endless_task)) for _ in range(2)
    )
    tracked = first.find_task("analysis")
    assert second.find_task("analysis") is tracked
    first.disconnect()
    assert not tracked.is_cancelled
    second.disconnect()
    with pytest.raises(TaskCancelledError):
        tracked.task.result()
    assert shared.get_or_submit_task("key", submit_endless_task) is not tracked


def test_oldest_shared_result_is_evicted_above_memory_limit():
    shared = SharedTasks()

    def request_result(key):
        def submit_task():
            return TrackedTask(get_services().tasks.submit("visitor", int, memory_bytes=MB))

        return shared.get_or_submit_task(key, submit_task, MAX_SHARED_BYTES // 2)

    first, second, _ = map(request_result, "abc")
    assert request_result("b") is second and request_result("a") is not first


def test_upload_is_processed_while_all_task_slots_are_occupied():
    analyses = [submit_endless_task(owner) for owner in range(4)]
    app = assert_no_exception(
        upload_file(open_page("draw", source="Photo"), "handwriting-file", "7.png", SEVEN)
    )
    assert ">7<" in get_page_text(app)
    assert not any(tracked.task.wait(0) for tracked in analyses)


@pytest.mark.parametrize(
    "page, query, function",
    [
        ("results", {"look": "Confusion"}, "core.models.analysis.PredictionSet.from_model"),
        ("results", {"look": "Shift and turn"}, "core.models.analysis.measure_robustness"),
        (
            "draw",
            {"source": "Photo", "closer": "What decided"},
            "pages.features.draw.attribution_panel.compute_occlusion_sensitivity",
        ),
        (
            "draw",
            {"source": "Photo", "closer": "Fool it"},
            "pages.features.draw.adversarial_panel.find_adversarial_example",
        ),
    ],
)
def test_analysis_runs_in_the_queue_with_its_timeout(page, query, function, monkeypatch):
    def report_progress_until_cancelled(*_):
        while threading.current_thread().name != "ScriptRunner.scriptThread":
            report_progress()
            time.sleep(0.005)

    submit = get_services().tasks.submit
    monkeypatch.setattr(function, report_progress_until_cancelled)
    if page == "draw":
        app = upload_file(open_page(page, source="Photo"), "handwriting-file", "7.png", SEVEN)
    monkeypatch.setattr(
        get_services().tasks, "submit", lambda *x, **y: submit(*x, **y, timeout_seconds=0.1)
    )
    if page == "draw":
        app.segmented_control(key="closer").set_value(query["closer"]).run()
        wait_until(lambda: app.run().error)  # A rerun does not wait for streamed maps.
    else:
        app = open_page(page, **query)
    assert "exceeded the timeout" in get_page_text(assert_no_exception(app))


def test_photo_counts_towards_memory_budget_until_removed():
    app, budget = open_page("draw", source="Photo"), get_services().tasks._budget
    assert_no_exception(upload_file(app, "handwriting-file", "7.png", SEVEN.ljust(MB, b"\0")))
    assert budget.upload_bytes > MB
    click_button(app, "Remove it")
    wait_until(lambda: gc.collect() >= 0 and budget.upload_bytes == 0)


def test_valid_photo_is_recognized_after_component_limit_error(set_limits):
    set_limits(digits_per_picture=2)
    crowded = encode_image(
        draw_characters(*(("7", 20 + 60 * n, 40, 60) for n in range(4)), stroke_width=6)
    )
    app = upload_file(open_page("draw", source="Photo"), "handwriting-file", "many.png", crowded)
    assert assert_no_exception(app).error
    assert_no_exception(find_by_label(app.toggle, "Compare").set_value(True).run())
    assert_no_exception(upload_file(app, "handwriting-file", "7.png", SEVEN))
    assert not app.error and ">7<" in get_page_text(app)
