"""Browser tests of the lesson bar."""

import pytest
from playwright.sync_api import expect

from tests.support import driving
from tests.support.driving import (
    SEVEN,
    click_control,
    draw_strokes,
    fill_field,
    get_query_params,
    locate_by_key,
    switch_page,
    visit_url,
    wait_for_rerun,
)
from tests.support.lessons import STEPS


def click_step_link(page, link, step):
    """Click `link` and assert that the lesson displays `step`."""
    page.locator("a.go", has_text=link).click()
    expect(locate_by_key(page, "strip")).to_contain_text(STEPS[step].text.replace("*", "")[:40])
    wait_for_rerun(page)
    assert get_query_params(page)["lesson"] == step


def expect_explanation_visible(page):
    expect(locate_by_key(page, "strip-explanation")).to_be_visible()
    wait_for_rerun(page)


@pytest.mark.slow
def test_lesson_state_persists_across_navigation_reload_and_restart(page, tmp_path):
    port = driving.find_free_port()
    with driving.run_server(tmp_path, port=port) as server:
        visit_url(page, server.url)
        click_step_link(page, "Start the course", "pixels-1")
        draw_strokes(page, SEVEN)
        expect_explanation_visible(page)

        visit_url(page, f"{server.url}/draw?lesson=shapes")  # Redirects to the step's page.
        page.go_back()
        expect(page.locator("h1")).to_have_text("Digit Lab")
        page.go_forward()
        size = page.get_by_label("Kernel size", exact=True)
        expect(size).to_have_css("pointer-events", "none")
        size.press("ArrowUp")
        size.press("7")
        expect(size).to_have_value("3")
        click_control(page, "3×1")
        fill_field(page, "Kernel size", 5)
        expect(locate_by_key(page, "strip")).to_contain_text("The first place counts too")
        click_step_link(page, "Continue", "shapes-2")
        expect(size).to_have_value("3")  # A step starts from its own settings.

        click_control(page, "8×6")
        switch_page(page, "Backpropagation")
        page.get_by_role("link", name="Back to the lesson").click()
        expect(locate_by_key(page, "strip")).to_contain_text("You predict: 8×6")
        click_control(page, "Notes")
        page.get_by_label("This lesson in your own words").fill("<b>Rings</b> of zeros")
        click_control(page, "Show me")
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("8×6×1")
        last = page.url
        page.goto("about:blank")
    with driving.run_server(tmp_path, port=port):
        visit_url(page, last)
        expect(locate_by_key(page, "strip")).to_contain_text("Yes: “8×6”")
        click_control(page, "Notes")
        expect(page.get_by_label("This lesson in your own words")).to_have_value(
            "<b>Rings</b> of zeros"
        )
        click_control(page, "Exit course")
        expect(page.get_by_text("Try this:")).to_be_visible()
        assert get_query_params(page) == {"pad": "1"}
        page.goto("about:blank")


@pytest.mark.slow
def test_mobile_playground_lesson_requires_prediction_and_detects_completion(new_page, url):
    page = new_page(viewport={"width": 390, "height": 844}, is_mobile=True, has_touch=True)
    visit_url(page, url)
    expect(page.get_by_role("link", name="Start the course")).to_be_in_viewport()
    visit_url(page, f"{url}/?lesson=neuron-4")
    play = page.get_by_role("button", name="Play", exact=True, include_hidden=True)
    expect(play).to_have_count(0)
    click_control(page, "A straight line")
    expect(locate_by_key(page, "strip-task")).to_be_in_viewport(ratio=1)
    play.click()
    expect_explanation_visible(page)
    click_control(page, "Notes")
    expect(page.get_by_label("This lesson in your own words")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    click_step_link(page, "Next lesson", "layers-1")
    expect(play).to_be_visible()
    click_step_link(page, "Skip", "layers-2")
