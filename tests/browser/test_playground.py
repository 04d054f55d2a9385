import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.driving import get_query_params, switch_page, visit_url

PAUSED = {"reduced_motion": "reduce"}  # It then waits for Play.


def locate_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


@pytest.mark.slow
def test_playground_autoplays_fits_viewport_and_stores_setup_in_url(page, url):
    visit_url(page, f"{url}/playground?data=xor&layers=4")
    expect(page.locator(".epoch")).to_have_text(re.compile(r"[1-9]"))
    locate_button(page, "Pause").click()
    page.emulate_media(**PAUSED)
    box = page.locator(".playground").bounding_box()
    assert box["y"] + box["height"] <= 768
    locate_button(page, "Add a layer").click()
    locate_button(page, "Input x₁x₂").click()
    page.locator("[name=activation]").select_option("relu")
    page.wait_for_url(re.compile("relu"))
    expected = {"data": "xor", "layers": "4-4", "inputs": "x1-x2-x1x2", "activation": "relu"}
    assert get_query_params(page) == expected
    page.reload()
    expect(locate_button(page, "Layer 2, unit 4")).to_be_visible()
    switch_page(page, "Layer shapes")
    switch_page(page, "Playground")
    expect(locate_button(page, "Layer 2, unit 4")).to_be_visible()
    assert get_query_params(page) == expected


@pytest.mark.slow
def test_playground_supports_stepping_seeking_and_manual_weights(new_page, url):
    page = new_page(**PAUSED)
    visit_url(page, f"{url}/playground?data=own&layers=0&batch=all&rate=1")
    expect(page.locator(".notice")).to_contain_text("Click in the plane")
    page.locator(".plane").click(position={"x": 300, "y": 100})
    locate_button(page, "Blue points").click()
    page.locator(".plane").click(position={"x": 50, "y": 100})
    page.wait_for_url(re.compile(r"own=o\d{4}-b\d{4}"))
    for _ in range(9):
        locate_button(page, "One epoch").click()
    expect(page.locator(".epoch")).to_have_text("9")
    expect(page.locator(".losses .training")).to_contain_text("100% right")
    page.locator(".scrub").fill("3")
    expect(page.locator(".epoch")).to_have_text("3")
    for name in "Weight of x₁", "Weight of x₂", "Bias":
        page.get_by_role("slider", name=name).fill("0")
    expect(page.locator(".losses .training")).to_contain_text("0.693")  # ln 2: chance level.
    expect(page.locator(".epoch")).to_have_text("3")


def test_divergence_is_reported_and_lower_learning_rate_restarts_training(new_page, url):
    page = new_page(viewport={"width": 390, "height": 844})
    visit_url(page, f"{url}/playground?data=slope&layers=0&batch=all&rate=100")
    expect(page.locator(".notice")).to_contain_text("blown up")
    page.locator("[name=rate]").select_option("0.3")
    expect(page.locator(".losses .training")).to_contain_text("loss 0.00")
    assert page.locator(".playground").evaluate("box => box.scrollWidth <= box.clientWidth + 2")


def test_undo_restores_discarded_custom_points(new_page, url):
    page, expected = new_page(**PAUSED), {"data": "own", "own": "o1010-b3030", "layers": "2"}
    visit_url(page, f"{url}/playground?{urlencode(expected)}")
    expect(locate_button(page, "Undo")).to_be_disabled()
    locate_button(page, "Your own").click()  # The selected tile changes nothing.
    expect(locate_button(page, "Undo")).to_be_disabled()
    for discard_points in (
        locate_button(page, "XOR").click,
        locate_button(page, "Clear").click,
        lambda: page.locator("[name=example]").select_option("Spirals"),
    ):
        discard_points()
        page.wait_for_url(lambda current_url: "own=" not in current_url)
        locate_button(page, "Undo").click()
        page.wait_for_url(
            lambda current_url: dict(parse_qsl(urlsplit(current_url).query)) == expected
        )
        expect(locate_button(page, "Undo")).to_be_disabled()
