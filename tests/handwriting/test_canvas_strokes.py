import pytest

from core.common.errors import LabError
from core.handwriting.page import get_segmentation_style, segment_pen_input
from core.handwriting.reader import recognize_pages
from core.images.strokes import parse_strokes, rasterise_strokes
from core.models.model import PRETRAINED, load_model
from core.teaching.demo_animation import CONTROL_POINTS, sample_digit_stroke


def recognize_strokes(strokes, single=True):
    model = load_model(PRETRAINED[0])
    page = segment_pen_input(
        rasterise_strokes(strokes, 16, (320, 320)),
        get_segmentation_style(model),
        model,
        single=single,
    )
    return recognize_pages([page], model)[0].rows


@pytest.mark.parametrize("digit", CONTROL_POINTS)
def test_demo_digits_are_recognized(digit):
    assert recognize_strokes([320 * sample_digit_stroke(digit)]) == [digit]


def test_single_digit_mode_never_splits_strokes():
    one_with_detached_upstroke = [[(60, 200), (150, 70)], [(190, 40), (190, 280)]]
    assert recognize_strokes(one_with_detached_upstroke) == ["1"]
    far_apart = [[(60, 60), (60, 260)], [(250, 60), (250, 260)]]
    assert len(recognize_strokes(far_apart)[0]) == 1


def test_strokes_outside_canvas_produce_no_prediction():
    assert recognize_strokes([[(-90, -90), (-60, -50)]]) == []


@pytest.mark.parametrize("payload", [None, [[]], [[[1]]], [[[1, "x"]]], [[[1e9, 0]]]])
def test_malformed_strokes_are_rejected(payload):
    with pytest.raises(LabError, match="could not be read"):
        parse_strokes(payload)


def test_strokes_above_point_limit_are_rejected(set_limits):
    set_limits(pen_points=3)
    assert parse_strokes([[[1, 2]], [[3, 4], [5, 6]]]) == [[(1, 2)], [(3, 4), (5, 6)]]
    with pytest.raises(LabError, match="may have 3 points"):
        parse_strokes([[[1, 2]] * 4])
