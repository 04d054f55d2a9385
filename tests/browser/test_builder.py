from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.support.driving import double_click_element, fill_field, locate_control, visit_url


@pytest.mark.slow
def test_network_builder_adds_edits_and_removes_layers(page, url, offline):
    visit_url(page, f"{url}/train?recipe=quick-mlp")
    figures, warning = page.locator(".figures"), page.get_by_text("no activation between them")
    expect(figures).to_have_text(["28×28×1parameters:", "128100,480", "101,290"])

    page.get_by_label("Add a layer after layer 3").select_option("dense")
    expect(warning).to_contain_text("Layers 4 (Dense 64) and 5 (Dense 10)")
    fill_field(page, "Units", 20)
    expect(figures.nth(2)).to_have_text("202,580")
    page.locator(".adder.linear select").select_option("relu")
    expect(page.get_by_role("button", name="5 · ReLU")).to_have_attribute("aria-pressed", "true")
    expect(warning).to_have_count(0)

    flatten = page.get_by_role("button", name="1 · Flatten")
    with offline():  # The layer's fields cannot update offline.
        flatten.click()
        expect(flatten).to_have_attribute("aria-pressed", "false")
    flatten.click()
    double_click_element(
        locate_control(page, "Remove"), page.get_by_text("Put a Flatten layer before it")
    )
    expect(page.locator("button.unfit")).to_have_count(5)
    page.get_by_label("Add a layer after the input").select_option("flatten")
    expect(figures).to_have_count(4)
    expect(page.locator("button.unfit")).to_have_count(0)


@pytest.mark.slow
def test_builder_adds_and_edits_residual_block_with_shortcut(page, url):
    visit_url(page, f"{url}/train?recipe=quick-cnn")
    unfit, warning = page.locator("button.unfit"), page.get_by_text("cannot add")
    page.get_by_label("Add a layer after layer 3").select_option("residual")
    page.get_by_role("button", name="4.3 · Conv 3×3×8").click()
    expect(unfit).to_have_count(0)
    fill_field(page, "Stride", 2)
    expect(warning).to_contain_text("Block 4 cannot add 6×6×8 from its layers to 12×12×8")
    page.get_by_role("button", name="4 · Residual").click()
    page.get_by_role("button", name="Add to shortcut").click()
    page.get_by_role("menuitem", name="Convolution").click()
    expect(page.get_by_role("button", name="4.s1 · Conv 1×1×8")).to_be_visible()
    expect(unfit).to_have_count(0)


@pytest.mark.slow
def test_builder_shape_labels_do_not_overlap(page, url):
    visit_url(page, f"{url}/shapes?scope=A+whole+network&architecture=mobilenet-v2")
    locate_control(page, "Edit a copy").click()
    labels = page.locator(".figures")
    expect(labels.nth(1)).to_contain_text("112×112×32")
    boxes = labels.evaluate_all("labels => labels.map(label => label.getBoundingClientRect())")
    assert min(second["left"] - first["right"] for first, second in pairwise(boxes)) > 2
    expect(page.get_by_text("no activation between them")).to_have_count(0)
