"""Tests that Train's dataset and base model persist, stay private and never change implicitly."""

import pytest
from playwright.sync_api import expect

from core.models.model import load_model
from tests.support.driving import (
    click_control,
    locate_by_key,
    locate_control,
    select_option,
    switch_page,
    upload_file,
    visit_url,
)
from tests.support.helpers import encode_zip, make_shape_files


@pytest.mark.slow
def test_custom_dataset_and_base_model_persist_and_are_private(page, new_page, url):
    visit_url(page, f"{url}/train?setup=Data")
    upload_file(page, "shapes.zip", encode_zip(make_shape_files(8, ["circle", "square"])))
    expect(locate_by_key(page, "start-bar")).to_contain_text("on shapes")
    click_control(page, "Fine-tune a model")
    select_option(page, "base", "mlp-128-64")
    click_control(page, "Settings")
    page.reload()
    expect(locate_by_key(page, "start-bar")).to_contain_text("on shapes")
    click_control(page, "Data")
    expect(locate_by_key(page, "base").get_by_role("combobox")).to_have_value("mlp-128-64")

    switch_page(page, "Layer shapes")
    page.reload()
    switch_page(page, "Train")
    expect(locate_by_key(page, "start-bar")).to_contain_text("on shapes")
    expect(locate_by_key(page, "base").get_by_role("combobox")).to_have_value("mlp-128-64")

    other_page = new_page()
    visit_url(other_page, page.url)
    expect(other_page.get_by_text("so this is MNIST")).to_be_visible()
    expect(other_page.get_by_text("shapes", exact=True)).to_have_count(0)


@pytest.mark.slow
def test_deleted_base_model_is_not_replaced_and_shapes_disables_fine_tuning(page, url):
    visit_url(page, f"{url}/results")
    click_control(page, "Upload")
    upload_file(
        page, "mine.safetensors", load_model("mlp-128-64").copy_with_name("mine").to_bytes()
    )
    page.keyboard.press("Escape")
    switch_page(page, "Train")
    click_control(page, "Data")
    click_control(page, "Fine-tune a model")
    select_option(page, "base", "mine")
    switch_page(page, "Results")
    click_control(page, "Delete")
    click_control(page, "Delete this run for good")
    switch_page(page, "Train")
    expect(locate_by_key(page, "start-bar")).to_contain_text("The model to fine-tune was deleted")
    expect(locate_control(page, "Start training")).to_be_disabled()
    click_control(page, "Data")
    expect(locate_by_key(page, "base").get_by_role("combobox")).to_have_value("")
    select_option(page, "base", "mlp-128-64")
    expect(locate_by_key(page, "start-bar")).to_contain_text("109,386 parameters")

    switch_page(page, "Layer shapes")
    click_control(page, "A whole network")
    click_control(page, "Train this network")
    expect(locate_by_key(page, "start-bar")).to_contain_text("137,004 parameters")
