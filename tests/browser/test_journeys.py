import re

import numpy as np
import pytest
from playwright.sync_api import expect

from core import read_image
from core.images.display import encode_data_url
from tests.support.driving import (
    SEVEN,
    click_control,
    draw_strokes,
    fill_field,
    locate_by_key,
    locate_control,
    select_option,
    switch_page,
    upload_file,
    visit_url,
    wait_for_rerun,
)
from tests.support.helpers import (
    LONG_RUNNING_RECIPE,
    TINY_RECIPE,
    draw_characters,
    encode_image,
    encode_zip,
    make_shape_files,
)

# Mocks the camera with a video of one static image.
MOCK_CAMERA_SCRIPT = """(source) => navigator.mediaDevices.getUserMedia = async () => {
    const picture = Object.assign(new Image(), {src: source});
    await picture.decode();
    const {width, height} = picture;
    const canvas = Object.assign(document.createElement("canvas"), {width, height});
    setInterval(() => canvas.getContext("2d").drawImage(picture, 0, 0), 50);
    return canvas.captureStream();
}"""


def train_to_completion(page):
    click_control(page, "Start training")
    expect(locate_by_key(page, "run-status")).to_contain_text("Finished", timeout=120_000)
    wait_for_rerun(page)


def expect_prediction(page, text, key="prediction"):
    expect(locate_by_key(page, key).locator(".answer")).to_have_text(text)
    wait_for_rerun(page)


def download_file(page, name):
    """Click the control labelled `name` and return the downloaded bytes."""
    with page.expect_download() as download:
        locate_control(page, name).click()
    return download.value.path().read_bytes()


def test_upload_filter_train_and_draw_flow_succeeds(page, url):
    visit_url(page, f"{url}/filters")
    upload_file(
        page,
        "photo.jpg",
        encode_image(draw_characters(("7", 200, 100, 400), size=(1024, 768)), "JPEG"),
    )
    fill_field(page, "Stride", 2)
    expect(page.get_by_text("Result 191×255")).to_be_visible()
    assert "stride=2" in page.url
    assert read_image(download_file(page, "Download at full size")).shape[:2] == (383, 511)
    upload_file(page, "notes.png", b"not an image")
    expect(page.get_by_text("not an image that can be read")).to_be_visible()
    expect(page.get_by_text("Result 191×255")).to_be_visible()

    switch_page(page, "Train")
    train_to_completion(page)
    expect(locate_by_key(page, "run-status")).to_contain_text(
        re.compile(r"Test accuracy.*9\d\.\d\d%.*Validation accuracy")
    )
    switch_page(page, "Draw")
    expect(locate_by_key(page, "prediction")).to_have_count(0)
    draw_strokes(page, SEVEN, left=15, top=15, size=60)
    expect_prediction(page, "7")
    expect_prediction(page, "7", "second-prediction")

    switch_page(page, "Filters")
    expect(page.get_by_text("Result 191×255")).to_be_visible()
    switch_page(page, "Draw")
    expect_prediction(page, "7")


@pytest.mark.slow
def test_output_pixel_is_selectable_by_pointer_and_keyboard(page, url):
    visit_url(page, f"{url}/filters?picture=8×6,+bright+left")
    locate_by_key(page, "result").locator("image").click(position={"x": 10, "y": 10})
    expect(page.locator(".sum b").last).to_have_text("0")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".sum b").last).to_have_text("735")
    expect(locate_by_key(page, "input").locator(".box")).to_have_attribute("x", "1")


@pytest.mark.slow
def test_shapes_page_animates_window_and_passes_network_to_train(page, url):
    visit_url(page, f"{url}/shapes")
    diagram = locate_by_key(page, "sliding")
    expect(diagram.get_by_text(re.compile("Output row 2"))).to_be_visible()
    box = diagram.locator(".input").bounding_box()
    page.mouse.move(box["x"] + 3, box["y"] + box["height"] - 3)
    diagram.get_by_text("Output row 6, column 1").wait_for()
    diagram.get_by_role("button", name="Step").press("Enter")
    expect(diagram.get_by_text("Output row 6, column 2")).to_be_visible()

    click_control(page, "A whole network")
    fill_field(page, "Filters", 8)
    click_control(page, "Add")
    page.get_by_role("menuitem", name="Tanh").click()
    expect(page.get_by_role("button", name="2 · Tanh")).to_be_visible()
    click_control(page, "Later")
    expect(page.get_by_role("button", name="3 · Tanh")).to_be_visible()
    wait_for_rerun(page)
    page.reload()
    click_control(page, "Train this network")
    expect(page.locator("h1")).to_have_text("Train")
    for layer in "1 · Conv 5×5×8", "3 · Tanh":
        expect(page.get_by_role("button", name=layer)).to_be_visible()
    expect(page.get_by_text("121,692 parameters")).to_be_visible()


@pytest.mark.slow
def test_run_persists_across_pause_navigation_and_reload(page, new_page, url):
    visit_url(page, f"{url}/train?recipe={LONG_RUNNING_RECIPE.to_link()}")
    locate_control(page, "Start training").dblclick()
    status, chart = locate_by_key(page, "run-status"), page.locator(".js-plotly-plot").first
    expect(status).to_contain_text("Training: epoch")
    wait_for_rerun(page)
    chart.evaluate("chart => chart.marked = true")
    box = chart.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 30, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + 120, box["y"] + 120, steps=4)
    page.mouse.up()
    zoom, points = chart.evaluate("c => [c.layout.xaxis.range, c.data[0].x.length]")
    page.wait_for_function(f"document.querySelector('.js-plotly-plot').data[0].x.length > {points}")
    click_control(page, "Pause")
    expect(status).to_contain_text("Paused")
    now = chart.evaluate("c => [c.marked, c.layout.xaxis.autorange, c.layout.xaxis.range]")
    assert now == [True, False, zoom]

    other_page = new_page()
    visit_url(other_page, page.url)
    expect(locate_by_key(other_page, "run-status")).to_have_count(0)

    fill_field(page, "New learning rate", 0.002)
    click_control(page, "Resume")
    switch_page(page, "Layer shapes")
    switch_page(page, "Train")
    page.reload()
    expect(status).to_contain_text("Training: epoch")
    click_control(page, "Stop")
    expect(status).to_contain_text(re.compile("Stopped.*Test accuracy"))
    expect(page.get_by_text("The learning rate was changed to 0.002")).to_have_count(1)


@pytest.mark.slow
def test_playground_recovers_from_failed_asset_requests(page, url):
    files = re.compile(r"playground/browser/(plane\.js|style\.css)")
    page.route(files, lambda route: route.abort())
    with page.expect_event("requestfailed"):
        visit_url(page, f"{url}/playground")
    page.unroute(files)
    expect(page.locator(".tile").first).to_be_visible()


@pytest.mark.slow
def test_charts_recover_from_failed_plotly_request(page, url):
    page.route("**/plotly-cartesian.min.js*", lambda route: route.abort())
    visit_url(page, f"{url}/results")
    expect(page.get_by_text("Loading the chart")).to_have_count(1)
    page.unroute("**/plotly-cartesian.min.js*")
    expect(page.locator(".js-plotly-plot .scatterlayer").first).to_be_visible()
    expect(page.get_by_text("Loading the chart")).to_have_count(0)


@pytest.mark.slow
def test_results_page_compares_renames_downloads_and_uploads_models(page, new_page, url):
    visit_url(page, f"{url}/train?recipe={TINY_RECIPE.to_link()}")
    train_to_completion(page)
    fill_field(page, "Learning rate", 0.01)
    click_control(page, "Start training")
    expect(locate_by_key(page, "run-status")).to_contain_text("my MLP 2 · Finished")
    switch_page(page, "Results")
    name = "<b>*x*</b> :smile: a@b.co"
    click_control(page, "Rename")
    fill_field(page, "Name", name)
    page.keyboard.press("Escape")
    expect(page.get_by_role("row", name=name)).to_be_visible()
    click_control(page, "Download")
    model_file = download_file(page, "Model file")
    assert download_file(page, "Curves as CSV").startswith(b"epoch,rate,train_loss")
    page.keyboard.press("Escape")
    click_control(page, "Confusion")
    cells = page.locator(".js-plotly-plot .nsewdrag")
    cells.hover(position={"x": 12, "y": 12})
    cells.click(position={"x": 10, "y": 10})
    expect(page.locator(".gallery figure").first).to_contain_text("0 → 0")
    page.get_by_role("checkbox", name="Compare my MLP", exact=True).click()
    expect(page.locator(".listing").last.locator("tr")).to_have_text(
        [f"What differs{name}my MLP", "rate0.010.006"]
    )
    expect(page.locator(".legendtext").first).to_have_text(name)

    other, predictions = new_page(), []
    visit_url(other, f"{url}/results")
    click_control(other, "Upload")
    upload_file(other, "model.safetensors", model_file)
    expect(other.get_by_role("row", name=name)).to_be_visible()
    other.keyboard.press("Escape")
    for visitor in page, other:
        switch_page(visitor, "Draw")
        draw_strokes(visitor, SEVEN)
        expect_prediction(visitor, "7")
        expect(locate_by_key(visitor, "second-reader").get_by_role("combobox")).to_have_value(name)
        expect(locate_by_key(visitor, "second-network").locator(".result").first).to_be_attached()
        predictions.append(
            locate_by_key(visitor, "second-network").locator(".answers").inner_text()
        )
    assert predictions[0] == predictions[1]


@pytest.mark.parametrize("name", ["filters", "shapes"])
@pytest.mark.slow
def test_control_and_result_are_both_in_mobile_viewport(name, new_page, url):
    page = new_page(viewport={"width": 390, "height": 760})
    visit_url(page, f"{url}/{name}")
    expect(locate_by_key(page, "pinned")).to_be_in_viewport(ratio=0.99)
    page.get_by_label("Stride", exact=True).evaluate("e => e.scrollIntoView({block: 'end'})")
    fill_field(page, "Stride", 2)
    expect(locate_by_key(page, "pinned")).to_be_in_viewport(ratio=0.99)


@pytest.mark.slow
def test_draw_and_filters_pages_accept_camera_input(page, url):
    photo = encode_data_url(
        np.asarray(draw_characters(("4", 20, 60, 130), ("7", 140, 60, 130)).convert("RGB"))
    )
    page.add_init_script(f"({MOCK_CAMERA_SCRIPT})({photo!r})")
    visit_url(page, f"{url}/draw?source=Camera")
    capture_camera_photo(page)
    expect_prediction(page, "47")
    switch_page(page, "Filters")
    select_option(page, "picture", "Your camera")
    capture_camera_photo(page)
    expect(page.get_by_text(re.compile(r"Input \d+×"))).not_to_contain_text("512×512")


def capture_camera_photo(page):
    page.wait_for_function("document.querySelector('video')?.currentTime > 0")
    with page.expect_response(lambda response: "api/uploads" in response.url):
        page.get_by_role("button", name="Take a photo").click()
    wait_for_rerun(page)


@pytest.mark.slow
def test_model_trained_on_uploaded_zip_classifies_drawing(page, url):
    visit_url(page, f"{url}/train?setup=Data")
    upload_file(
        page, "shapes.zip", encode_zip(make_shape_files(40, ["circle", "square", "<triangle>"]))
    )
    expect(page.get_by_text("3 classes at 32×32×1")).to_be_visible()
    upload_file(page, "bad.zip", encode_zip({"../a.png": b""}))
    expect(page.get_by_text("leaves its directory")).to_be_visible()
    expect(page.get_by_text("3 classes at 32×32×1")).to_be_visible()
    train_to_completion(page)
    locate_by_key(page, "run-status").get_by_role("link", name="Draw").click()
    expect(page.locator("h1")).to_have_text("Draw")
    wait_for_rerun(page)
    draw_strokes(page, [[(0.5, 0), (1, 0.87), (0, 0.87), (0.5, 0)]], left=55, top=40, size=210)
    expect_prediction(page, "<triangle>")


@pytest.mark.slow
def test_train_loads_plotly_before_its_first_chart(page, url):
    visit_url(page, f"{url}/train")
    page.wait_for_function("'Plotly' in window")
    expect(page.locator(".js-plotly-plot")).to_have_count(0)
