"""Save figure gives the same white slide from any window, in each of its formats."""

from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence
from playwright.sync_api import expect

from tests.support.driving import locate_by_key, visit_url


def open_dialog(page):
    page.get_by_role("button", name="Save figure").press("Enter")
    return page.get_by_role("dialog", name="Save figure")


def save_file(dialog, button_name):
    """Click the button, and return the name and the content of the downloaded file."""
    with dialog.page.expect_download(timeout=120_000) as download:
        dialog.get_by_role("button", name=button_name).click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_dark_phone_saves_chart_as_light_svg_with_title_as_text(new_page, url):
    page = new_page(viewport={"width": 390, "height": 844}, color_scheme="dark")
    visit_url(page, f"{url}/results?chosen=quick-cnn")
    locate_by_key(page, "run-chart").locator(".main-svg").first.wait_for()
    dialog, title = open_dialog(page), "<b>学习曲线</b> / Über 0.5"
    expect(dialog.get_by_label("Title")).to_have_value("Learning curves of quick-cnn")
    dialog.get_by_label("Title").fill(title)
    name, content = save_file(dialog, "Save SVG")
    texts = {x.text: x for x in ElementTree.fromstring(content).findall(".//{*}text")}
    assert name == "b-学习曲线-b-über-0.5.svg"
    assert {title, "Epoch", "Training", "Validation"} <= set(texts)
    assert "fill: rgb(27, 29, 42)" in texts["Epoch"].get("style")  # The light theme's text.


@pytest.mark.slow
@pytest.mark.parametrize("path", ["playground", "filters", "draw?source=Dataset"])
def test_png_is_independent_of_window_size_and_theme(new_page, url, path):
    images = []
    for width, height, scheme in (1920, 1080, "light"), (390, 844, "dark"):
        viewport = {"width": width, "height": height}
        page = new_page(viewport=viewport, color_scheme=scheme, reduced_motion="reduce")
        visit_url(page, f"{url}/{path}")
        page.locator(".tile, .st-key-result image, .answers .best").first.wait_for()
        dialog = open_dialog(page)
        if path.startswith("draw"):
            dialog.get_by_label("Inside").check()
        image = Image.open(BytesIO(save_file(dialog, "Save PNG")[1])).convert("RGB")
        assert (image.size, image.getpixel((0, 0))) == ((3840, 2160), (255, 255, 255))
        images.append(np.asarray(image.reduce(4), np.int16))
    assert (images[0] < 250).any(axis=2).mean() > 0.1
    assert np.abs(images[0] - images[1]).mean() < 0.1


@pytest.mark.slow
def test_sliding_window_gif_has_a_frame_for_each_output_cell(page, url):
    visit_url(page, f"{url}/shapes?height=4&width=5")
    expect(locate_by_key(page, "sliding")).to_contain_text("Output 2×3")
    gif = Image.open(BytesIO(save_file(open_dialog(page), "Save animation")[1]))
    assert gif.size == (1920, 1080)
    assert [x.info["duration"] for x in ImageSequence.Iterator(gif)] == [550] * 5 + [2000]
