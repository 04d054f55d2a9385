"""Browser tests of Home and Draw with mouse, touch and stylus input."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.driving import (
    SEVEN,
    click_control,
    draw_strokes,
    expect_prediction,
    locate_by_key,
    locate_control,
    switch_page,
    upload_file,
    visit_url,
    wait_for_rerun,
)
from tests.support.helpers import STROKES, draw_characters, encode_image

# Crosses the canvas's top right corner, where a toolbar could intercept the pointer.
SEVEN_PATH = [*np.linspace((0.5, 0.03), (0.9, 0.03), 8), *np.linspace((0.9, 0.03), (0.6, 0.7), 10)]
BLOCK_CANVAS_READS_SCRIPT = """
for (const name of ["toDataURL", "toBlob"]) delete HTMLCanvasElement.prototype[name];
CanvasRenderingContext2D.prototype.getImageData = (x, y, w, h) => new ImageData(w, h);"""


def get_canvas_box(page):
    page.locator("canvas.upper-canvas").wait_for()
    return page.locator("canvas.upper-canvas").bounding_box()


def get_digit_seven_coordinates(box):
    """Return the page coordinates of a 7 drawn in `box`."""
    return [
        {"x": box["x"] + x * box["height"], "y": box["y"] + y * box["height"]}
        for x, y in SEVEN_PATH
    ]


def count_ink_pixels(page):
    """Count the nonzero values in the canvas's pixel data."""
    return page.locator(".dc-canvas.lower-canvas").evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.filter(Boolean).length"
    )


@pytest.mark.slow
def test_home_plays_demo_animation_until_visitor_draws(page, url):
    page.add_init_script(BLOCK_CANVAS_READS_SCRIPT)
    visit_url(page, url)
    expect(page.locator(".card .result").first).to_be_visible()
    expect(page.locator(".rehearsal")).to_be_visible()
    expect(locate_by_key(page, "prediction")).to_have_count(0)

    first, *others = get_digit_seven_coordinates(get_canvas_box(page))
    page.mouse.move(**first)
    page.mouse.down()
    for point in others:
        page.mouse.move(**point)
    expect_prediction(page, "7")  # The pen is still down.
    expect(page.locator(".answers .best b")).to_have_text("7")
    expect(page.locator(".rehearsal")).to_have_count(0)
    page.mouse.up()
    expect(page.locator("output")).to_have_text(re.compile(r"It reads 7\. \d+\.\d% confident"))
    assert locate_by_key(page, "prediction").inner_text().startswith("7")
    page.wait_for_function("performance.getEntries().some(({name}) => name.includes('cartesian'))")
    assert not page.evaluate("'Plotly' in window")  # Evaluating it would stall a stroke.

    expect(page.locator(".card.waiting")).to_have_count(0)
    page.context.set_offline(True)
    page.locator(".answers .best").hover(force=True)
    expect(page.locator(".card h4")).to_have_text("Softmax · 7")


@pytest.mark.slow
def test_magnifier_displays_pixel_values(page, url):
    visit_url(page, url)
    locate_by_key(page, "numbers").locator(".whole").hover(position={"x": 1, "y": 1})
    expect(page.locator(".piece span")).to_have_text(["0"] * 49)
    locate_by_key(page, "numbers").locator(".whole").hover()
    expect(page.locator(".piece span").filter(has_text="253").first).to_be_visible()
    click_control(page, "4")  # Its middle is blank, so the magnifier moves to its ink.
    expect(page.locator(".piece span").filter(has_text="232").first).to_be_visible()


@pytest.mark.slow
def test_undo_handles_every_click_without_layout_shift(page, url):
    visit_url(page, f"{url}/draw?source=Numbers")
    box = get_canvas_box(page)
    draw_strokes(page, SEVEN, left=30, top=40, size=90)
    expect_prediction(page, "7")
    seven = count_ink_pixels(page)
    for left in 130, 240:
        draw_strokes(page, STROKES["0"], left=left, top=40, size=90)
    expect_prediction(page, "700")
    switch_page(page, "Filters")
    switch_page(page, "Draw")
    expect_prediction(page, "700")
    assert get_canvas_box(page) == box
    locate_control(page, "Undo").dblclick()
    expect_prediction(page, "7")
    assert (get_canvas_box(page), count_ink_pixels(page)) == (box, pytest.approx(seven, rel=0.05))
    page.reload()
    expect_prediction(page, "7")
    click_control(page, "Clear")
    expect(locate_by_key(page, "prediction")).to_have_count(0)
    expect(page.locator(".answers .best")).to_have_count(0)
    assert count_ink_pixels(page) == 0


@pytest.mark.parametrize("source", ["One digit", pytest.param("Numbers", marks=pytest.mark.slow)])
def test_canvas_accepts_touch_input_on_mobile(source, new_page, url):
    page = new_page(viewport={"width": 390, "height": 664}, has_touch=True, is_mobile=True)
    visit_url(page, f"{url}/draw?source={source}")
    box, touch = get_canvas_box(page), page.context.new_cdp_session(page)
    assert box["x"] + box["width"] <= 390
    for n, point in enumerate(get_digit_seven_coordinates(box)):
        point["x"] += box["width"] - box["height"]
        kind = "touchMove" if n else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    expect_prediction(page, "7")
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_for_rerun(page)
    assert get_canvas_box(page) == box
    assert count_ink_pixels(page) > 0
    expect(locate_by_key(page, "prediction")).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_preprocessing_toggle_applies_to_stylus_drawing(page, url):
    visit_url(page, f"{url}/draw?closer=Preparation")
    points, pen = (
        get_digit_seven_coordinates(get_canvas_box(page)),
        page.context.new_cdp_session(page),
    )
    kinds = ["mousePressed", *["mouseMoved"] * (len(points) - 2), "mouseReleased"]
    for kind, point in zip(kinds, points, strict=True):
        event = {"type": kind, "button": "left", "pointerType": "pen", "force": 0.4}
        pen.send("Input.dispatchMouseEvent", event | point)
    expect_prediction(page, "7")
    expect(page.locator(".gallery figure")).to_have_count(4)
    click_control(page, "Preprocess")
    expect(page.locator(".gallery figure")).to_have_text([re.compile("Ink"), re.compile("Only")])


def test_truncated_text_in_photo_is_marked_unrecognized(page, url):
    tips = (("0", 40 + 90 * n, 375, 100) for n in range(3))
    photo = draw_characters(
        ("4", 40, 40, 100), ("7", 130, 40, 100), *tips, size=(500, 400), stroke_width=6
    )
    visit_url(page, f"{url}/draw?source=Photo")
    upload_file(page, "sheet.png", encode_image(photo))
    expect_prediction(page, "47")
    expect(locate_by_key(page, "prediction")).to_contain_text(
        "the marked writing could not be read"
    )
    expect(locate_by_key(page, "boxes").locator(".box")).to_have_count(3)


def test_uploaded_photo_is_recognized_and_analysis_panels_render(page, url):
    visit_url(page, f"{url}/draw?source=Photo")
    upload_file(
        page, "sheet.png", encode_image(draw_characters(("4", 20, 60, 130), ("7", 140, 60, 130)))
    )
    expect_prediction(page, "47")
    expect(locate_by_key(page, "boxes").locator(".box")).to_have_count(2)
    for panel, expected_text in (
        ("Preprocessing", "Centred by its mass"),
        ("Why this answer", "Covering an"),
        ("Adversarial", "+ the nudge"),
    ):
        click_control(page, panel)
        expect(page.get_by_text(expected_text).first).to_be_visible()
