import numpy as np
import pytest
from PIL import Image, ImageDraw

import core
from tests.support import photos
from tests.support.handwriting_cases import CaseGenerator
from tests.support.helpers import draw_characters

PITCH, CELL_HEIGHT, MARGIN = 44, 52, 20


def draw_comb(
    cells, tick_height=CELL_HEIGHT, frame="baseline", line_width=2, offset=10, ink="#000"
):
    """Draw one digit per cell, `offset` pixels from its left tick. A space is an empty cell."""
    right, bottom = MARGIN + PITCH * len(cells), MARGIN + CELL_HEIGHT
    image = draw_characters(size=(right + MARGIN, bottom + MARGIN), mode="L")
    for index, digit in enumerate(cells):
        if digit != " ":
            left = MARGIN + PITCH * index + offset
            draw_characters(
                (digit, left, MARGIN + 10, 34), background=image, stroke_width=3, ink=ink
            )
    canvas = ImageDraw.Draw(image)
    for x in range(MARGIN, right + 1, PITCH):
        canvas.line([x, bottom - tick_height, x, bottom], "black", line_width)
    if frame == "baseline":
        canvas.line([MARGIN, bottom, right, bottom], "black", line_width)
    elif frame == "box":
        canvas.rectangle([MARGIN, MARGIN, right, bottom], outline="black", width=line_width)
    return image


def recognize_image(image, model=None):
    return core.read(np.asarray(image), model)


@pytest.mark.parametrize("frame", ["none", "baseline", "box"])
@pytest.mark.parametrize("tick_height, line_width", [(12, 2), (28, 1), (CELL_HEIGHT, 3)])
def test_comb_ticks_are_ignored_and_digit_one_is_recognized(tick_height, line_width, frame):
    reading = recognize_image(draw_comb(" 417015    ", tick_height, frame, line_width))
    assert (reading.rows, reading.unread) == (["417015"], ())


@pytest.mark.parametrize("model", [None, "cnn-20-50"])
def test_ticks_are_removed_from_digits_that_touch_them(model):
    reading = recognize_image(draw_comb("40750  ", offset=1), model)
    assert reading.rows == ["40750"]
    assert max(prediction.component.height for prediction in reading.predictions) < 42


def test_rotated_comb_on_large_page_is_recognized():
    page = Image.new("RGB", (1000, 500), "white")
    page.paste(draw_comb("75140     ", tick_height=20), (150, 200))
    rotated = page.rotate(3, Image.Resampling.BILINEAR, fillcolor="white")
    assert recognize_image(rotated).rows == ["75140"]


def test_faint_digits_in_black_comb_are_recognized():
    assert recognize_image(draw_comb("47105   ", ink="#aaa")).rows == ["47105"]


@pytest.mark.parametrize(
    "cells, expected", [("47 105  ", ["47 105"]), ("  7    ", ["7"]), (" " * 8, [])]
)
def test_empty_cell_between_digits_is_a_space(cells, expected):
    assert recognize_image(draw_comb(cells)).rows == expected


@pytest.mark.parametrize("text", ["1111", "71114", "10101"])
def test_evenly_spaced_ones_are_not_classified_as_ticks(text):
    assert recognize_image(draw_comb(text, tick_height=0, frame="none", line_width=0)).rows == [
        text
    ]


@pytest.mark.parametrize("count", [5, pytest.param(15, marks=pytest.mark.slow)])
def test_scanned_combs_reach_minimum_accuracy(count):
    cases = CaseGenerator(validation=True).generate_comb_fields(photos.generate_form_scan, count)
    assert sum(core.read(image).rows == [text] for image, text in cases) >= 0.8 * count
