import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import core
from core.data.mnist import load_mnist
from core.handwriting.decoding_trace import trace_decoding
from core.handwriting.page import segment_image
from core.handwriting.pipeline import transcribe
from core.handwriting.reader import recognize_pages
from core.models.evaluation import predict_probabilities
from tests.support import photos
from tests.support.handwriting_cases import CaseGenerator
from tests.support.helpers import draw_characters

# Each symbol's line segment (x1, y1, x2, y2) and advance width, in units of digit height.
SYMBOLS = {
    ".": ((0.05, 0.96, 0.09, 0.99), 0.35),
    ",": ((0.14, 0.88, 0, 1.2), 0.35),
    "-": ((0, 0.52, 0.5, 0.5), 0.75),
    "/": ((0.6, -0.15, 0, 1.15), 0.75),
    " ": (None, 1),
}


def draw_row(text, pitch=0.9, height=100, stroke_width=8, **colours):
    """Draw `text` in one row. `pitch` is the advance per digit, as a fraction of `height`."""
    image, left = (
        draw_characters(size=(int(height * pitch * len(text)) + 160, height + 120), **colours),
        50,
    )
    for character in text:
        line, advance = SYMBOLS.get(character, (None, pitch))
        if line:
            points = np.array(line) * height + (left, 50, left, 50)
            ImageDraw.Draw(image).line(
                points.tolist(), "black", stroke_width + 3 * (character == ".")
            )
        elif character != " ":
            draw_characters(
                (character, left, 50, height),
                background=image,
                stroke_width=stroke_width,
                ink=colours.get("ink", "black"),
            )
        left += advance * height
    return image


def recognize_image(image, model=None):
    return core.read(np.asarray(image), model)


@pytest.mark.parametrize("text", ["7.14", "-5", "0.5", "17,50", "4/7", ".5", "-0.75 40"])
def test_symbols_and_spaces_are_recognized(text):
    page = segment_image(np.asarray(draw_row(text, mode="L")), "digits")
    for model in "handwriting-cnn", "cnn-20-50":
        (reading,) = recognize_pages([page], core.load(model))
        assert (reading.rows, "".join(reading.labels)) == ([text], text.replace(" ", ""))


@pytest.mark.parametrize("pitch", [0.66, 0.9, 1.4, 1.9])
def test_evenly_spaced_digits_form_one_number(pitch):
    assert recognize_image(draw_row("40757", pitch)).rows == ["40757"]


def draw_row_with_gaps(gaps):
    """Draw 0s that are 60 pixels high, with `gaps` in digit heights between them."""
    lefts = 30 + np.cumsum([0, *(40 + 60 * np.array(gaps))])
    return draw_characters(
        *(("0", x, 30, 60) for x in lefts), size=(int(lefts[-1]) + 80, 120), stroke_width=5
    )


@pytest.mark.parametrize("seed", range(4))
def test_uneven_gaps_are_classified_uniformly_or_lower_confidence(seed):
    gaps = np.random.default_rng(seed).permutation(np.geomspace(0.4, 2.4, 9))
    reading = recognize_image(draw_row_with_gaps(gaps))
    assert reading.labels == ["0"] * 10
    assert reading.rows[0].count(" ") in (0, 9) or not all(reading.sure)


def test_distinct_spaces_are_recognized_with_confidence():
    reading = recognize_image(draw_row_with_gaps([0.3, 0.45, 1.4, 0.25, 1.8, 0.35]))
    assert (reading.rows, all(reading.sure)) == (["000 00 00"], True)


def test_small_zeros_are_recognized():
    digits = [("7", 30, 40, 150), ("5", 160, 70, 100), ("0", 250, 110, 50), ("0", 300, 110, 50)]
    assert recognize_image(
        draw_characters(*digits, ("7", 355, 40, 150), size=(520, 240), stroke_width=4)
    ).rows == ["75007"]


def test_non_digit_is_flagged_as_not_confident():
    reading = recognize_image(draw_row("47X05", pitch=1.1))
    assert (reading.rows, reading.sure[::2]) == (["47?05"], [True, False, True])
    assert reading.predictions[2].component.left == pytest.approx(270, abs=6)


def test_digits_at_image_edge_are_recognized():
    assert recognize_image(draw_row("147").crop((72, 0, 430, 220))).rows == ["147"]
    page = Image.new("RGB", (1400, 300), "white")
    for top in 0, 140:
        page.paste(
            draw_row("54 70 45 57 40 75 47", height=60, stroke_width=5).crop((49, 30, 1200, 140)),
            (0, top),
        )
    assert recognize_image(page).rows == ["54 70 45 57 40 75 47"] * 2


def test_small_isolated_digits_are_recognized():
    page = draw_characters(("4", 40, 30, 160), ("7", 190, 30, 160), size=(700, 500))
    draw_characters(("5", 500, 420, 22), ("0", 520, 420, 22), background=page, stroke_width=2)
    assert recognize_image(page).rows == ["47", "50"]


@pytest.mark.parametrize("left, top, rows", [(220, 40, ["4750"]), (40, 260, ["47", "50"])])
def test_faint_digits_beside_dark_digits_are_recognized(left, top, rows):
    page = draw_characters(("4", 40, 40, 100), ("7", 130, 40, 100), size=(500, 400), stroke_width=6)
    draw_characters(
        ("5", left, top, 100),
        ("0", left + 90, top, 100),
        background=page,
        stroke_width=6,
        ink="#ddd",
    )
    assert recognize_image(page).rows == rows


@pytest.mark.parametrize("size", [(400, 400), (440, 400)])  # Full and half resolution.
@pytest.mark.parametrize(
    "text, height, ink",
    [
        ("50", 6, "black"),
        ("50745", 6, "black"),
        ("4", 7, "black"),
        ("1", 7, "black"),
        ("1", 12, "black"),
        ("1", 12, "#ddd"),
        ("1", 60, "#eee"),
        ("111", 60, "#eee"),
        ("4", 7, "#ddd"),
        ("X", 12, "black"),
        ("50", 60, "#f6f6f6"),
        ("X", 60, "#eee"),
        ("50", 150, "#eee"),
    ],
)
def test_small_or_faint_writing_is_recognized_or_lowers_confidence(text, height, ink, size):
    page = draw_characters(("4", 40, 40, 70), ("7", 110, 40, 70), size=size, stroke_width=5)
    items = [(character, 60 + height * n, 220, height) for n, character in enumerate(text)]
    reading = recognize_image(
        draw_characters(*items, background=page, stroke_width=1 + height // 20, ink=ink)
    )
    if reading.rows != ["47", text]:
        assert (reading.rows[0], all(reading.sure)) == ("47", False)


def test_specks_and_smudges_do_not_lower_confidence():
    page = draw_characters(("4", 40, 40, 70), ("7", 110, 40, 70), size=(400, 400), stroke_width=5)
    for x, radius, colour in (60, 1, "black"), (160, 4, "black"), (260, 12, "#f0f0f0"):
        ImageDraw.Draw(page).circle((x, 300), radius, colour)
    reading = recognize_image(page)
    assert (reading.rows, reading.sure) == (["47"], [True, True])


def test_row_inside_image_margins_is_recognized_with_confidence():
    page = draw_characters(("4", 40, 40, 100), ("7", 130, 40, 100), size=(500, 400), stroke_width=6)
    assert recognize_image(page).sure == [True, True]


@pytest.mark.parametrize("visible_height", [15, 25, 35, 50, 70])
def test_truncated_row_is_flagged_as_not_confident(visible_height):
    page = draw_characters(("4", 40, 40, 100), ("7", 130, 40, 100), size=(500, 400), stroke_width=6)
    draw_characters(
        *((d, 40 + 90 * n, 400 - visible_height, 100) for n, d in enumerate("050")),
        background=page,
        stroke_width=6,
    )
    reading = recognize_image(page)
    uncertain_regions = [
        *reading.unread,
        *(
            prediction.component
            for prediction in reading.predictions
            if not prediction.is_confident
        ),
    ]
    assert reading.rows[0] == "47"
    assert not all(reading.sure)
    assert any(component.bottom == 400 for component in uncertain_regions)


@pytest.mark.parametrize("edge", [230, 330])
def test_row_crossing_shadow_is_recognized(edge):
    photo = draw_characters(size=(640, 480), background="#dcd8cc")
    draw_characters(
        *((d, 150 + 55 * n, 200, 60) for n, d in enumerate("47507")),
        background=photo,
        stroke_width=3,
    )
    illumination = np.interp(range(640), [edge, edge + 6], [1, 0.33])[:, None]
    assert recognize_image((np.asarray(photo) * illumination).astype(np.uint8)).rows == ["47507"]


@pytest.mark.parametrize("background, ink", [("white", "black"), ("black", "white")])
@pytest.mark.parametrize("character", "057")
def test_bold_digit_filling_image_is_recognized(character, background, ink):
    image = draw_characters(
        (character, 30, 30, 60), size=(120, 120), stroke_width=17, background="black", ink="white"
    )
    shape = image.crop(image.getbbox()).convert("L")
    assert recognize_image(ImageOps.colorize(shape, background, ink)).rows == [character]


def test_digits_in_form_boxes_are_recognized():
    form = draw_characters(size=(330, 90))
    for n, digit in enumerate("47150"):
        ImageDraw.Draw(form).rectangle([15 + 60 * n, 15, 76 + 60 * n, 75], outline="black", width=2)
        draw_characters((digit, 32 + 60 * n, 26, 38), background=form, stroke_width=3)
    assert recognize_image(form).rows == ["47150"]


def test_underlined_digits_are_recognized():
    image = draw_row("4750", height=36, stroke_width=2, background="#bbb").crop((42, 45, 190, 93))
    ImageDraw.Draw(image).line([0, 40, 150, 42], "#333", 2)
    assert recognize_image(image).rows == ["4750"]


@pytest.mark.parametrize("shadow", [(130, 560, 1100, 900), (500, 300, 800, 600)])
def test_small_digits_beside_shadow_edge_are_recognized(shadow):
    photo = Image.new("RGB", (960, 720), "#bba")
    photo.paste(
        draw_row("4705", height=50, stroke_width=2, background="#bba", ink="#554"), (40, 60)
    )
    ImageDraw.Draw(photo).rounded_rectangle(shadow, 120, "#221")
    assert recognize_image(photo).rows[0] == "4705"


def test_low_contrast_red_ink_is_recognized():
    image = np.asarray(draw_row("4705", background=(120, 120, 116), ink=(124, 106, 104)))
    noise_image = np.random.default_rng(0).normal(0, 1.5, image.shape)
    assert recognize_image((image + noise_image).astype(np.uint8)).rows == ["4705"]


def test_rotated_row_is_recognized():
    assert recognize_image(
        draw_row("75407", 1.1).rotate(-30, expand=True, fillcolor="white")
    ).rows == ["75407"]


def test_tightly_cropped_bold_digit_is_recognized():
    image = Image.new("L", (64, 64), "white")
    ImageDraw.Draw(image).ellipse([0, 0, 63, 63], outline="black", width=18)
    assert recognize_image(image.reduce(4)).rows == ["0"]


@pytest.mark.parametrize(
    "path, stroke_width",
    [([15, 80, 58, 12, 66, 75], 2), ([10, 65, 60, 10, 58, 85], 4), ([48, 10, 44, 85], 26)],
)
def test_isolated_one_is_not_split(path, stroke_width):
    image = Image.new("L", (93, 93), "white")
    ImageDraw.Draw(image).line(path, "black", stroke_width)
    assert recognize_image(image).rows == ["1"]


@pytest.mark.parametrize("row_count", [6, pytest.param(20, marks=pytest.mark.slow)])
def test_full_page_is_recognized(row_count):
    page = draw_characters(size=(1000, 40 * row_count + 20), mode="L")
    for top, left in np.ndindex(row_count, 25):
        draw_characters(("7", 30 + 36 * left, 20 + 38 * top, 24), background=page, stroke_width=2)
    assert recognize_image(page).rows == ["7" * 25] * row_count


def test_custom_model_classifies_each_segmented_digit():
    model = core.train("quick-mlp", train_size=20, epochs=1, progress=False)
    reading = recognize_image(draw_row("4705.75"), model)
    predicted_labels = model.predict(
        np.array([prediction.input for prediction in reading.predictions])
    )
    assert reading.labels == [*predicted_labels[:4], ".", *predicted_labels[5:]]
    assert reading.rows != ["4705.75"]


@pytest.mark.parametrize("count", [15, pytest.param(40, marks=pytest.mark.slow)])
def test_cheque_photos_reach_minimum_accuracy(count):
    cases = CaseGenerator(validation=True).generate_file_cases(
        photos.generate_cheque, count, (-0.06, 0.2)
    )
    assert sum(core.read(image).rows == [text] for image, text in cases) >= 0.8 * count


def test_confidence_is_calibrated():
    digits, model = load_mnist().test[:500], core.load("handwriting-cnn")
    class_probabilities = predict_probabilities(model, digits.images)
    accuracy = np.mean(class_probabilities.argmax(axis=1) == digits.labels)
    assert class_probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.01)
    assert recognize_image(draw_characters(("7", 60, 60, 150))).confidences[0] > 0.99


@pytest.mark.parametrize("text", ["7", "7.00"])
def test_sliding_window_decodes_recognized_text(text):
    line_image, steps = trace_decoding(transcribe(np.asarray(draw_row(text))))
    assert (steps[0].text, steps[-1].text, len(steps)) == (
        "",
        text,
        -(-line_image.shape[1] // 4),
    )


def test_page_where_most_gaps_are_spaces_is_split():
    rows = ["4 7 5 0 47 5 7 50", "0 4 75 7 0 5 4 7", "7 5 0 4 40 7 5 0"]
    page = draw_characters(size=(480, 175), stroke_width=2, mode="L")
    for index, row in enumerate(rows):
        lefts = np.cumsum([10, *(25 if character == " " else 26 for character in row)])
        digits = [(c, x, 10 + 55 * index, 30) for c, x in zip(row, lefts, strict=False) if c != " "]
        draw_characters(*digits, background=page, stroke_width=2)
    assert recognize_image(page).rows == rows


def test_narrow_number_with_point_is_not_merged_into_one_digit():
    assert recognize_image(draw_row("1.1", 0.4, 50, 4, mode="L")).rows == ["1.1"]


def test_digit_clipped_by_image_edge_is_not_confident():
    digits = ("4", 200, 40, 70), ("0", 270, 40, 70), ("7", 335, 40, 70)
    reading = recognize_image(draw_characters(*digits, size=(382, 150), stroke_width=5, mode="L"))
    assert (reading.rows, reading.sure) == (["407"], [True, True, False])


def test_one_faint_digit_joins_adjacent_row():
    digits = ("4", 40, 40, 70), ("7", 105, 40, 70), ("0", 170, 40, 70)
    page = draw_characters(*digits, size=(380, 150), stroke_width=5, mode="L")
    draw_characters(("1", 235, 40, 70), background=page, stroke_width=5, ink="#ddd")
    assert recognize_image(page).rows == ["4701"]


def test_digits_of_steep_row_are_rotated_upright():
    row = draw_row("70707", 1.1, 50, 4, mode="L")
    upright, rotated = (
        np.array([prediction.input for prediction in recognize_image(image).predictions], float)
        for image in (row, row.rotate(-30, expand=True, fillcolor="white"))
    )
    assert np.corrcoef(upright.ravel(), rotated.ravel())[0, 1] > 0.7


def test_neighbours_with_small_vertical_overlap_form_one_row():
    digits = ("4", 20, 20, 60), ("7", 75, 25, 60), ("0", 125, 72, 60), ("5", 180, 80, 60)
    image = draw_characters(*digits, size=(260, 170), stroke_width=4, mode="L")
    assert recognize_image(image).rows == ["4705"]
