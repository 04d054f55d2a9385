from contextlib import suppress

import numpy as np
import pytest
from PIL import Image, ImageDraw

from core.common.errors import LabError
from core.data.mnist import load_mnist
from core.handwriting.page import segment_image
from core.handwriting.reader import recognize_image, recognize_pages
from core.images.image_files import read_image
from core.images.ink.digit import crop_to_ink, prepare_digit
from core.images.ink.ink_segmentation import find_ink
from core.models.explain import compute_occlusion_sensitivity
from core.models.model import load_model
from tests.support import photos
from tests.support.handwriting_cases import CaseGenerator
from tests.support.helpers import draw_characters, encode_image


def recognize_encoded_image(image):
    return recognize_image(read_image(encode_image(image), 1600), load_model("handwriting-cnn"))


@pytest.mark.parametrize("character", ["0", "1", "4", "5", "7", "crossed 7", "flagged 1"])
@pytest.mark.parametrize(
    "left, top, height, stroke_width",
    [(8, 8, 40, 4), (230, 225, 45, 8), (50, 20, 240, 2), (60, 30, 220, 26)],
)
def test_digit_is_recognized_at_any_size_position_and_stroke_width(
    character, left, top, height, stroke_width
):
    assert recognize_encoded_image(
        draw_characters((character, left, top, height), stroke_width=stroke_width)
    ).rows == [character[-1]]


@pytest.mark.parametrize(
    "background, ink",
    [
        ("black", "white"),
        ("white", "gold"),
        ("#888", "#555"),
        ("navy", "pink"),
        ((0, 0, 0, 0), "white"),
        ((0, 0, 0, 0), "black"),
    ],
)
def test_digit_is_recognized_in_any_colours(background, ink):
    assert recognize_encoded_image(
        draw_characters(("5", 90, 60, 150), background=background, ink=ink, mode="RGBA")
    ).rows == ["5"]


def test_thin_stroke_in_large_photo_is_recognized():
    assert recognize_encoded_image(
        draw_characters(("4", 1500, 900, 1200), size=(4000, 3000), stroke_width=4, mode="L")
    ).rows == ["4"]


def test_digits_on_shadowed_grid_paper_are_recognized():
    background = Image.new("RGB", (900, 700), "#f4f0e6")
    draw = ImageDraw.Draw(background)
    for offset in range(0, 900, 60):
        draw.line([0, offset, 900, offset + 25], "#9db8dd", 2)
        draw.line([offset, 0, offset - 20, 700], "#9db8dd", 2)
    draw.polygon([0, 0, 70, 0, 30, 700, 0, 700], "#4a3220")
    draw_characters(
        ("4", 250, 250, 200),
        ("7", 430, 250, 200),
        background=background,
        stroke_width=6,
        ink="#555",
    )
    shadow = np.interp(range(900), [400, 460], [1, 0.6])[:, None]
    assert recognize_encoded_image((np.asarray(background) * shadow).astype(np.uint8)).rows == [
        "47"
    ]


def test_rows_are_returned_in_reading_order():
    items = [
        ("4", 20, 30, 80),
        ("0", 95, 34, 80),
        ("7", 260, 40, 80),
        ("1", 30, 180, 80),
        ("5", 85, 175, 80),
    ]
    result = recognize_encoded_image(draw_characters(*items, size=(400, 300), stroke_width=6))
    assert result.rows == ["40 7", "15"]
    assert [prediction.component.left for prediction in result.predictions] == pytest.approx(
        [20, 95, 260, 52, 85], abs=6
    )


def test_touching_digits_are_split_and_fragments_are_merged():
    assert recognize_encoded_image(
        draw_characters(("4", 30, 60, 150), ("0", 133, 60, 150))
    ).rows == ["40"]
    fragmented = draw_characters(("0", 80, 40, 200))
    ImageDraw.Draw(fragmented).rectangle([0, 135, 280, 143], "white")
    assert recognize_encoded_image(fragmented).rows == ["0"]


def test_blank_image_produces_no_prediction():
    noise_image = np.random.default_rng(0).normal(200, 4, (300, 400)).astype(np.uint8)
    for blank in (
        draw_characters(),
        draw_characters(background="black"),
        noise_image,
        np.zeros((1, 1), np.uint8),
    ):
        assert recognize_encoded_image(blank) == ([], [], ())


def test_prediction_for_letter_or_dot_is_not_confident():
    dot = draw_characters()
    ImageDraw.Draw(dot).circle((100, 100), 7, "black")
    for image in dot, draw_characters(("X", 60, 60, 150)):
        assert [
            prediction.is_confident for prediction in recognize_encoded_image(image).predictions
        ] == [False]
    assert recognize_encoded_image(draw_characters(("7", 60, 60, 150))).predictions[0].is_confident


@pytest.mark.parametrize(
    "generate",
    [
        photos.generate_form_scan,
        photos.generate_paint_file,
        photos.generate_phone_photo,
        photos.generate_close_crop,
        photos.generate_note_on_table,
    ],
)
@pytest.mark.slow
def test_difficult_photos_reach_minimum_accuracy(generate):
    model, cases = (
        load_model("handwriting-cnn"),
        CaseGenerator(validation=True).generate_file_cases(generate, 30),
    )
    assert sum(recognize_image(image, model).rows == [text] for image, text in cases) >= 27


def test_preprocessing_preserves_mnist_and_centres_other_digits():
    digits = load_mnist().test.images[:100, ..., 0]
    assert (
        np.mean([np.abs(prepare_digit(x / 255).centred - x.astype(int)).max() < 8 for x in digits])
        > 0.7
    )
    corner, model = np.asarray(draw_characters(("7", 8, 8, 50))), load_model("cnn-20-50")
    prepared, raw = recognize_pages(
        [segment_image(corner, s) for s in ("digits", "unprepared")], model
    )
    assert prepared.rows == ["7"]
    assert not raw.predictions[0].input[8:].any()


def test_occlusion_sensitivity_is_high_on_ink_and_zero_on_background():
    model, seven = load_model("cnn-20-50"), load_mnist().test.images[0]
    heatmap = compute_occlusion_sensitivity(model, seven)
    assert heatmap[0, 0] == pytest.approx(0, abs=1e-3)
    assert heatmap[seven[..., 0] > 128].mean() > 0.5


# scikit-image 0.26 assigns to an array's shape, which NumPy has deprecated.
@pytest.mark.filterwarnings("error", "ignore:Setting the shape:DeprecationWarning:skimage")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_random_image_returns_result_or_raises_lab_error(seed):
    rng, model = np.random.default_rng(seed), load_model("mlp-128-64")
    for _ in range(30):
        shape = np.exp(rng.uniform(0, 5.8, 2)).astype(int)
        blocks = np.kron(rng.integers(2, size=(3, 3)), np.ones(shape // 3 + 1)) * rng.integers(256)
        specks = 255 * (rng.random((*shape, 3)) < rng.random() ** 3)
        for image in blocks, specks:
            with suppress(LabError):
                result = recognize_image(image.astype(np.uint8), model)
                assert "".join(result.rows).replace(" ", "") == "".join(
                    p.label for p in result.predictions
                )


def test_dot_is_not_confident_for_model_without_non_digit_training():
    dot = draw_characters(mode="L")
    ImageDraw.Draw(dot).circle((100, 100), 7, "black")
    assert recognize_image(np.asarray(dot), load_model("cnn-20-50")).sure == [False]


def test_polarity_of_half_dark_image_is_selected_by_digit_score():
    train, model = load_mnist().train, load_model("handwriting-cnn")
    for eight in train.images[train.labels == 8][:10, ..., 0]:
        is_ink = np.asarray(Image.fromarray(crop_to_ink(eight)).resize((16, 16))) > 10
        assert recognize_image(255 * is_ink.astype(np.uint8), model).rows == ["8"]


def test_bar_of_tightly_cropped_sign_is_not_removed_as_ruling():
    image = Image.new("L", (100, 100), "white")
    for line in [0, 50, 99, 50], [50, 0, 50, 99]:
        ImageDraw.Draw(image).line(line, "black", 3)
    assert find_ink(np.asarray(image))[50].all()
