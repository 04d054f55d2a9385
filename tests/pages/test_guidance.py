"""The pages' navigation, messages and labels."""

import re

import numpy as np
import pytest

import core
from core.data.mnist import load_mnist
from core.models.analysis import SHIFTS, predict_transformed_images
from pages.components.figures import BoundingBox, format_boxes
from pages.session.context import CONTEXT_KEY
from tests.support.apps import click_button, get_page_text, open_page
from tests.support.lessons import STEPS
from tests.support.session import get_state


def test_home_links_to_the_first_four_pages():
    markup = "".join(element.proto.body for element in open_page("home").get("html"))
    assert {"filters", "shapes", "train", "draw"} <= set(re.findall(r'href="\./(\w+)"', markup))


@pytest.mark.parametrize(
    ("step_id", "has_next_part"), [("confidence-5", True), ("transfer-5", False)]
)
def test_last_step_of_each_part_links_to_report(step_id, has_next_part):
    page, settings = STEPS[step_id].view
    app = open_page(page, lesson=step_id, **settings)
    assert (
        any("lesson=channels-1" in x.body and "Next part" in x.body for x in app.get("html"))
        == has_next_part
    )
    click_button(app, "Finish, and get my report")
    assert app.session_state[CONTEXT_KEY].command.url == "course"
    assert "Download my report" in [button.label for button in open_page("course").button]


def test_playground_link_preserves_valid_settings():
    app = open_page("playground", data="xor", rate="-1")
    assert "It must be greater than 0, got '-1'." in get_page_text(app)
    assert (get_state(app).setup.data, get_state(app).setup.rate) == ("xor", 0.1)


@pytest.mark.parametrize("kernel, has_result", [("1_0_0_1", True), ("_".join("1" * 49), False)])
def test_filters_page_download_requires_result(kernel, has_result):
    app = open_page("filters", picture="8×6, bright top", filters="Your own", grid=kernel)
    assert ("Download at full size" in [button.label for button in app.button]) == has_result


@pytest.mark.parametrize("row_spacing, expected_labels", [(60, "123"), (24, "13")])
def test_label_is_omitted_if_it_overlaps_digit(row_spacing, expected_labels):
    boxes = [BoundingBox(100 + n * row_spacing, 50, 20, 12, str(n + 1)) for n in range(3)]
    assert "".join(re.findall(r">(\d)</text>", format_boxes(boxes, 700))) == expected_labels


def test_transformed_predictions_match_shifting_and_rotating_the_array():
    model, image = core.load("mlp-128-64"), load_mnist().test.images[0]
    transformed = predict_transformed_images(model, image, 0, 90)
    assert np.array_equal(transformed.image, np.rot90(image))
    expected = model.probabilities(np.roll(image, 3, axis=1)[None])[0, 7]
    assert transformed.get_curves(7)[0][SHIFTS.index(3)] == pytest.approx(expected, abs=1e-4)
