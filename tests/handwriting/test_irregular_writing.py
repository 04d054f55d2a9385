"""Allographs, descenders, offset columns, and other ink beside the writing."""

import numpy as np
import pytest
from PIL import ImageDraw

import core
from core.handwriting.page import segment_pen_input
from core.handwriting.reader import recognize_pages
from tests.support.allographs import ALLOGRAPH_POINTS, sample_allographs
from tests.support.helpers import draw_characters
from tests.support.strokes import rasterise_scaled_strokes

DIGIT_HEIGHT, PITCH = 40, 38
# The strokes without the tail, and the tail's start, in digit heights.
DESCENDERS = {
    "7": [(0, 0), (0.65, 0)],
    "9": [(0.6, 0.1), (0.35, 0), (0.08, 0.12), (0.02, 0.38), (0.28, 0.5), (0.6, 0.3), (0.62, 0.05)],
}


def draw_page(*numbers, tail_length=0.0, size=(260, 230)):
    """Draw each (text, left, top) of `numbers`. 7s and 9s hang `tail_length` below the line."""
    page = draw_characters(size=size, mode="L")
    for text, start, top in numbers:
        for index, digit in enumerate(text):
            left = start + PITCH * index
            if digit in DESCENDERS:
                points = np.array([*DESCENDERS[digit], (0.3, 1 + tail_length)])
                path = (DIGIT_HEIGHT * points + (left, top)).ravel().tolist()
                ImageDraw.Draw(page).line(path, "black", 3, joint="curve")
            else:
                draw_characters((digit, left, top, DIGIT_HEIGHT), background=page, stroke_width=3)
    return page


def recognize_rows(page):
    return core.read(np.asarray(page)).rows


@pytest.mark.parametrize("name", ALLOGRAPH_POINTS)
def test_allographs_are_recognized_on_canvas(name):
    model, digits = core.load("handwriting-cnn"), sample_allographs(name, np.random.default_rng(0))
    inks = (rasterise_scaled_strokes(s, 90, 7, np.array([10, 10]), side=110) for _, s in digits)
    pages = [segment_pen_input(ink, "digits", model, single=True) for ink in inks]
    assert [reading.rows for reading in recognize_pages(pages, model)] == [[name[0]]] * len(digits)


def test_row_with_long_descenders_is_recognized():
    assert recognize_rows(draw_page(("47905", 30, 50), tail_length=1.1)) == ["47905"]


def test_descenders_between_digits_of_next_row_do_not_join_rows():
    page = draw_page(("47590", 20, 30), ("50404", 39, 90), tail_length=0.65)
    assert recognize_rows(page) == ["47590", "50404"]


def test_offset_columns_with_descenders_form_one_row_per_line():
    left_column = ("479", 20, 20), ("507", 20, 90), ("940", 20, 160)
    right_column = ("505", 250, 42), ("474", 250, 112), ("400", 250, 182)
    page = draw_page(*left_column, *right_column, tail_length=0.6, size=(400, 270))
    assert recognize_rows(page) == ["479 505", "507 474", "940 400"]


@pytest.mark.parametrize("elevation", [25, 44])
def test_raised_digit_stays_in_its_row(elevation):
    page = draw_page(("40", 30, 100), ("5", 30 + 2 * PITCH, 100 - elevation), ("04", 144, 100))
    assert recognize_rows(page) == ["40504"]


@pytest.mark.parametrize("x", [30, 215])
def test_vertical_rule_beside_digits_is_not_a_digit(x):
    page = draw_page(("4050", 50, 90))
    ImageDraw.Draw(page).line([x, 74, x, 146], "black", 3)
    assert recognize_rows(page) == ["4050"]


def test_close_slanted_ones_are_not_merged():
    page = draw_page(("40", 20, 90), ("50", 150, 90))
    for left in 96, 111:
        ImageDraw.Draw(page).line([left + 15, 90, left, 130], "black", 6)
    assert "".join(recognize_rows(page)).replace(" ", "") == "401150"
