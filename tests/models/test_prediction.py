import csv
import io
from dataclasses import replace

import numpy as np
import pytest

import core
from core import nn
from core.__main__ import main
from core.data.readers.ambiguity import DatasetAmbiguityError
from core.handwriting.reader import recognize_files
from core.models.prediction import predict_dataset
from core.recipes.recipe import Recipe
from tests.support.encoders import encode_npz, format_table
from tests.support.helpers import encode_image, encode_zip
from tests.support.random_networks import create_untrained_model

MODEL = core.load("mlp-128-64")
DIGITS = core.mnist().test[:40]
IMAGES, ROWS = DIGITS.images[..., 0], DIGITS.images.reshape(40, -1)
HEADINGS = [f"pixel{n}" for n in range(784)]
EXPECTED = MODEL.predict(IMAGES).tolist()
ROW_NUMBERS, IDS = [str(n + 1) for n in range(40)], [f"{99 - n:04}" for n in range(40)]


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def predict_rows(files, model=MODEL, **options):
    return parse_csv(predict_dataset(model, files, **options).format_csv())


@pytest.mark.parametrize(
    "name, content, expected_ids",
    [
        ("test.csv", format_table([HEADINGS, *ROWS]), ROW_NUMBERS),
        ("ids.csv", format_table([["id", *HEADINGS], *np.column_stack([IDS, ROWS])]), IDS),
        ("labelled.csv", format_table(np.column_stack([ROWS, DIGITS.labels])), ROW_NUMBERS),
        ("fractions.npz", encode_npz(x=IMAGES / 255), ROW_NUMBERS),
        ("two-labels.npz", encode_npz(x=IMAGES, a=DIGITS.labels, b=DIGITS.labels % 2), ROW_NUMBERS),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_prediction_preserves_row_order_and_ids(name, content, expected_ids):
    rows = predict_rows({name: content.encode() if isinstance(content, str) else content})
    assert list(rows[0]) == ["id", "label", "confidence"]
    assert [row["id"] for row in rows] == expected_ids
    assert [row["label"] for row in rows] == EXPECTED
    confidences = [float(row["confidence"]) for row in rows]
    np.testing.assert_allclose(confidences, MODEL.probabilities(IMAGES).max(axis=1), atol=1e-4)


def test_image_files_use_model_preprocessing():
    scans = 255 - np.pad(IMAGES[:4].repeat(3, 1).repeat(3, 2), [(0, 0), (5, 60), (40, 9)])
    files = {f"{n + 8}.png": encode_image(scan) for n, scan in enumerate(scans)}
    rows = predict_rows({"a.zip": encode_zip(files)})
    assert [(row["file"], row["label"]) for row in rows] == list(zip(files, "7210", strict=True))


def test_predict_classify_and_read_decode_a_large_photo_alike(tmp_path):
    model = create_untrained_model(Recipe(layers=[nn.Flatten(), nn.Dense(10)]), (32, 32, 3))
    phase = model.card.last_phase.model_copy(update={"centre_crop": True, "crop_fraction": 0.1})
    model = replace(model, card=model.card.model_copy(update={"stages": (phase,)}))
    path = tmp_path / "photo.png"
    path.write_bytes(
        encode_image(np.random.default_rng(0).integers(256, size=(400, 700, 3), dtype="B"))
    )
    (expected,) = predict_dataset(model, tmp_path).predictions
    for reading in core.read(path, model), *recognize_files([str(path)], model):
        assert reading.labels == [expected.label]
        assert reading.confidences == pytest.approx([expected.confidence], abs=1e-4)


def test_rows_from_multiple_files_include_file_name():
    rows = predict_rows({"a.npz": encode_npz(x_train=IMAGES[:3], x_test=IMAGES[3:5])})
    assert {(row["file"], row["id"]): row["label"] for row in rows} == {
        **{("x_train", str(n + 1)): EXPECTED[n] for n in range(3)},
        **{("x_test", str(n + 1)): EXPECTED[3 + n] for n in range(2)},
    }


def test_unlabelled_transposed_images_are_reported_as_ambiguous():
    model, files = core.load("quick-cnn"), {"a.npz": encode_npz(x=IMAGES.swapaxes(1, 2))}
    with pytest.raises(DatasetAmbiguityError, match="--transpose"):
        predict_rows(files, model)
    rows = predict_rows(files, model, transpose=True)
    assert [row["label"] for row in rows] == model.predict(IMAGES).tolist()


def test_csv_output_escapes_formulas():
    metadata = MODEL.card.model_copy(update={"classes": (*"01", "-1", *"3456", "=é()", *"89")})
    files = {"+1;=2.png": encode_image(IMAGES[0]), "b.png": encode_image(IMAGES[1])}
    content = predict_dataset(replace(MODEL, card=metadata), files).encode_csv()
    assert content.startswith(b'\xef\xbb\xbf"file"')
    rows = parse_csv(content.decode("utf-8-sig"))
    assert [(row["file"], row["label"]) for row in rows] == [
        ("'+1;=2.png", "'=é()"),
        ("b.png", "-1"),
    ]


def test_predict_command_writes_row_for_unreadable_image(tmp_path, capsys):
    (tmp_path / "a.zip").write_bytes(
        encode_zip({"a.png": b"junk", "b.png": encode_image(IMAGES[0])})
    )
    assert main(["predict", "mlp-128-64", str(tmp_path / "a.zip")]) == 1
    output = capsys.readouterr()
    assert [row["label"] for row in parse_csv(output.out)] == ["", "7"]
    assert "Skipped a.png" in output.err


def test_predict_command_overwrites_only_its_unedited_output(tmp_path):
    data, output = tmp_path / "test.csv", tmp_path / "labels.csv"
    data.write_text(format_table([HEADINGS, *ROWS[:10]]))
    arguments = ["predict", "mlp-128-64", str(data), "--out", str(output)]
    assert main(arguments) == main(arguments) == 0
    output.write_text("edited")
    assert (main(arguments), output.read_text()) == (1, "edited")
    assert main([*arguments, "--force"]) == 0
    assert [row["label"] for row in parse_csv(output.read_text())] == EXPECTED[:10]
