import pytest
from playwright.sync_api import expect

from tests.support.driving import (
    click_control,
    fill_field,
    get_query_params,
    locate_by_key,
    locate_control,
    select_option,
    switch_page,
    upload_file,
    visit_url,
    wait_for_rerun,
)
from tests.support.helpers import draw_characters, encode_image


def remove_image(page):
    click_control(page, "Remove your image")
    click_control(page, "Remove it")


def expect_filter_result(page, name):
    expect(
        page.get_by_role("img", name=f"The result of the filter {name}", exact=True)
    ).to_be_visible()


@pytest.mark.slow
def test_selected_filter_and_model_persist_across_stride_change_and_reload(page, url):
    visit_url(page, f"{url}/filters?filters=Learned+by+a+network&size=64")
    select_option(page, "learned-by", "best-cnn")
    select_option(page, "show", "Learned 2")
    fill_field(page, "Stride", 2)
    expect_filter_result(page, "Learned 2")
    page.reload()
    expect_filter_result(page, "Learned 2")
    expect(locate_by_key(page, "learned-by").get_by_role("combobox")).to_have_value("best-cnn")
    with page.expect_download() as download:
        locate_control(page, "Download at full size").click()
    assert download.value.suggested_filename == "photographer-learned-2-stride-2.png"


@pytest.mark.slow
def test_missing_upload_does_not_fall_back_to_another_image(page, url):
    photo, result = encode_image(draw_characters(size=(50, 40))), locate_by_key(page, "result")
    visit_url(page, f"{url}/filters")
    upload_file(page, "a.png", photo)
    page.reload()
    expect(page.get_by_text("Add your image")).to_be_visible()
    expect(result).to_have_count(0)
    upload_file(page, "a.png", photo)
    expect(page.get_by_text("Result 38×48")).to_be_visible()
    remove_image(page)
    expect(result).to_have_count(0)
    upload_file(page, "a.png", photo)
    switch_page(page, "Layer shapes")
    switch_page(page, "Filters")
    remove_image(page)
    expect(result).to_have_count(0)


@pytest.mark.slow
def test_remove_button_clears_photo_on_draw_page(page, url):
    visit_url(page, f"{url}/draw?source=Photo")
    upload_file(page, "four.png", encode_image(draw_characters(("4", 20, 60, 130))))
    expect(locate_by_key(page, "prediction")).to_contain_text("4")
    remove_image(page)
    expect(locate_by_key(page, "prediction").get_by_text("4")).to_have_count(0)


@pytest.mark.slow
def test_kernel_editor_parses_input_and_preserves_values_on_resize(page, url):
    visit_url(page, f"{url}/filters?filters=Your+own&size=64")
    page.get_by_label("Row 1, column 1").click()
    for text in ".5", "1/9", "0,5", "oops":
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    kernel = page.get_by_role("table", name="Kernel").locator("td")
    typed = ["0.5", "0.111", "0.5", "−1", "5", "−1", "0", "−1", "0"]
    expect(kernel).to_have_text(typed)
    expect(locate_by_key(page, "kernel-editor")).to_contain_text("Row 2, column 1: Type a number")
    size = locate_by_key(page, "grid-side").get_by_role("slider")
    size.press("Home")
    expect(kernel).to_have_text(["5"])
    size.press("ArrowRight")
    expect(kernel).to_have_count(4)
    wait_for_rerun(page)
    size.press("ArrowRight")
    expect(kernel).to_have_text(typed)
    wait_for_rerun(page)
    assert get_query_params(page)["grid"].startswith(".5_1/9_0.5_-1_")
    page.reload()
    expect(page.get_by_label("Row 1, column 2")).to_have_value("1/9")


def test_convolution_sum_fits_mobile_viewport(new_page, url):
    page = new_page(viewport={"width": 390, "height": 760})
    visit_url(page, f"{url}/filters")
    expect(page.locator(".sum")).to_be_in_viewport(ratio=1)
