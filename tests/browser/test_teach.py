"""Browser tests of Teach with pen, camera and drag-and-drop input."""

import re
from base64 import b64encode

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.driving import (
    click_control,
    double_click_element,
    draw_strokes,
    locate_by_key,
    locate_control,
    visit_url,
)
from tests.support.helpers import STROKES, draw_characters, encode_image

# Mocks the camera with a video filled with window.colour.
MOCK_CAMERA_SCRIPT = """navigator.mediaDevices.getUserMedia = async () => {
    const canvas = document.createElement("canvas"), context = canvas.getContext("2d");
    setInterval(() => ((context.fillStyle = window.colour), context.fillRect(0, 0, 300, 150)), 50);
    return (window.stream = canvas.captureStream());
}"""
DATA_TRANSFER_SCRIPT = """(files) => {
    const dragged = new DataTransfer();
    for (const [name, text] of Object.entries(files))
        dragged.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt())], name));
    return dragged;
}"""


def locate_class_card(page, index):
    return page.locator("[class*=st-key-card-]").nth(index)


def locate_saved_samples(page):
    return page.locator(".sample:enabled")


def train_to_completion(page):
    locate_by_key(page, "start-training").get_by_role("button").click()
    expect(locate_by_key(page, "run-status")).to_contain_text("Finished", timeout=120_000)


@pytest.mark.slow
def test_drawn_samples_are_trained_persisted_restored_and_opened_in_train(page, url):
    visit_url(page, f"{url}/teach")
    rng = np.random.default_rng(0)
    for number, name in enumerate("7X"):
        locate_class_card(page, number).get_by_role("textbox").fill(name)
        for _ in range(2):
            draw_strokes(page, [rng.normal(stroke, 0.02) for stroke in STROKES[name]])
            locate_class_card(page, number).get_by_text("Add drawing").click()
    expect(locate_saved_samples(page)).to_have_count(4)
    train_to_completion(page)

    page, first = page.context.new_page(), page
    visit_url(page, first.url)
    expect(page.get_by_text("24 hours after your last change")).to_be_visible()
    draw_strokes(page, STROKES["X"])
    expect(locate_by_key(page, "prediction")).to_have_text("X")
    double_click_element(
        locate_saved_samples(page).first,
        locate_by_key(page, "run-status").filter(has_text="Train again"),
    )
    draw_strokes(first, STROKES["1"])
    expect(locate_saved_samples(first)).to_have_count(3)
    click_control(page, "Start again")
    expect(locate_saved_samples(page)).to_have_count(0)
    click_control(page, "Put back the cards")
    click_control(page, "Put back the example")
    expect(locate_class_card(page, 0).get_by_role("textbox")).to_have_value("7")
    expect(locate_by_key(page, "run-status")).to_contain_text("Finished")

    click_control(page, "Score models")
    expect(page.get_by_role("row", name="best-cnn")).to_contain_text("2 of 4")
    page.keyboard.press("Escape")
    click_control(page, "Open in Train")
    expect(page.get_by_text("on my examples")).to_be_visible()
    click_control(page, "Data")
    click_control(page, "Use my 4 examples")
    click_control(page, "Mixed with MNIST")
    expect(page.get_by_text("11 classes at 28×28")).to_be_visible()


@pytest.mark.slow
def test_camera_records_while_button_is_held_and_predictions_update(page, url):
    page.add_init_script(MOCK_CAMERA_SCRIPT)
    page.goto(f"{url}/teach?by=Camera")
    expect(page.locator(".chances")).to_be_visible()
    for number, colour in enumerate(["#f00", "#00f"]):
        page.evaluate("(colour) => (window.colour = colour)", colour)
        locate_class_card(page, number).get_by_text("Hold to record").hover()
        page.mouse.down()
        expect(locate_class_card(page, number).locator("output")).to_have_text(re.compile(r"\d\d"))
        page.mouse.up()
    expect(locate_saved_samples(page)).to_have_count(2)
    train_to_completion(page)
    expect(locate_by_key(page, "prediction")).to_have_text("Class 2")
    page.evaluate("window.colour = '#f00'")
    expect(locate_by_key(page, "prediction")).to_have_text("Class 1")
    locate_control(page, "Doodle").click()
    page.wait_for_function("!window.stream.active")


def test_missing_camera_displays_error_and_dropped_images_are_accepted(page, url):
    page.add_init_script(
        "navigator.mediaDevices.getUserMedia = async () => "
        "{ throw new DOMException('', 'NotFoundError') }"
    )
    visit_url(page, f"{url}/teach?by=Camera")
    expect(page.get_by_text("finds no camera")).to_be_visible()
    expect(page.get_by_text("Add images")).to_have_count(2)
    files = {f"{name}.png": encode_image(draw_characters((name, 40, 40, 190))) for name in "47"}
    files = {name: b64encode(x).decode() for name, x in (files | {"notes.txt": b"text"}).items()}
    dragged = {"dataTransfer": page.evaluate_handle(DATA_TRANSFER_SCRIPT, files)}
    locate_class_card(page, 1).locator(".uploader").dispatch_event("drop", dragged)
    expect(page.get_by_text("notes.txt: This file is not an image")).to_be_visible()
    expect(locate_saved_samples(locate_class_card(page, 1))).to_have_count(2)
