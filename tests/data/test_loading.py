import bz2
import gzip
import hashlib
import pickle

import numpy as np
import pytest

from core.common.errors import LabError
from core.data.loading import load_data
from core.data.mnist import load_mnist
from core.data.readers import table_cells
from core.data.readers.ambiguity import DatasetAmbiguityError
from tests.support.encoders import encode_idx, encode_npy, encode_npz, encode_tar, format_table
from tests.support.helpers import corrupt_bytes, encode_image, encode_zip, make_shape_files
from tests.support.sample_tables import (
    HEADER,
    LABELS,
    PIXELS,
    ROWS,
    TABLE_VARIANTS,
)


def get_examples(data):
    """Return the sorted (image bytes, class name) pairs of all splits of `data`."""
    examples = data.pool + data.test
    return sorted(
        (x.tobytes(), data.classes[y])
        for x, y in zip(examples.images, examples.labels, strict=True)
    )


EXPECTED = sorted((x.tobytes(), str(y)) for x, y in zip(PIXELS, LABELS, strict=True))


@pytest.mark.parametrize("name", TABLE_VARIANTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_table_variants_load_identical_examples(name, encoding, monkeypatch):
    monkeypatch.setattr(table_cells, "CHUNK_CELLS", 17 * 4)
    text = TABLE_VARIANTS[name] if encoding == "utf-8" else TABLE_VARIANTS[name].lstrip("\ufeff")
    data = load_data({"digits.CSV": text.encode(encoding)})
    assert data.shape == (4, 4, 1)
    assert get_examples(data) == EXPECTED


@pytest.mark.parametrize(
    "rows, message",
    [
        ([[*row[:-1], row[0]] for row in ROWS], "first column or the last"),
        ([row[1:] for row in ROWS], "no label column"),
        ([["label", *"abcdefghijklmno"], *(row[:-1] for row in ROWS)], "15 pixel columns"),
        ([*ROWS, ROWS[0][:9]], "Line 91, column 10 .* empty cell"),
        ([*ROWS, [*ROWS[0], 5]], "Line 91 .* too many"),
        ([*ROWS, [*ROWS[0], 5, 6, 7]], "too many|different lengths"),
        ([*ROWS, [1, 2, "x", *ROWS[0][3:]]], 'Line 91, column 3 .* "x"'),
        ([*ROWS, [1, 300, *ROWS[0][2:]]], "0 to 255"),
        ([HEADER, *ROWS, ["seven", *ROWS[0][1:]]], 'Row 91 .* label "seven"'),
        ([HEADER], "not a table"),
        ([*([f"kind {r[0]}", *r[1:]] for r in ROWS), ["Total", *[200] * 16]], "Line 91 .* total"),
        (
            [["id", *HEADER], *([n, *r] for n, r in enumerate(ROWS)), ["Sum", "", *[900] * 16]],
            "total",
        ),
        ([*([f"kind {r[0]}", *r[1:]] for r in ROWS), ["kind 1.", *ROWS[0][1:]]], "Row 91 .* stray"),
    ],
)
def test_invalid_table_error_names_cause(rows, message):
    with pytest.raises(LabError, match=message):
        load_data({"digits.csv": format_table(rows).encode()})


@pytest.mark.parametrize("row_index", [0, 1, 4, 5, 89])  # 4 is the first row of a chunk.
@pytest.mark.parametrize("extra_cells", [[9], ["", 9], ["", "", "", "note"]])
def test_cell_beyond_last_column_is_never_dropped(row_index, extra_cells, monkeypatch):
    monkeypatch.setattr(table_cells, "CHUNK_CELLS", 17 * 4)
    rows = [row + extra_cells * (index == row_index) for index, row in enumerate(ROWS)]
    with pytest.raises(LabError, match=rf"(?i)line {row_index + 1}\b"):
        load_data({"digits.csv": format_table(rows).encode()})


def test_narrow_value_range_is_rescaled_consistently_across_files():
    levels = np.column_stack([PIXELS % 17, LABELS])
    levels[60:, :16] //= 2
    levels[:, 0] = 0
    files = {
        "digits.tra": format_table(levels[:60]),
        "digits.tes": format_table(levels[60:]),
        "README": "Hello",
    }
    data = load_data({name: text.encode() for name, text in files.items()})
    assert (len(data.pool), len(data.test)) == (60, 30)
    assert (data.pool.images.max(), data.test.images.max()) == (255, 128)
    assert "Values from 0 to 16 are read as black to white." in data.notes


def test_label_column_is_inferred_from_longest_table():
    short = [[1, *ROWS[10][1:-1], 7], [2, *ROWS[11][1:-1], 8]]
    files = {"train.csv": format_table(ROWS).encode(), "test.csv": format_table(short).encode()}
    data = load_data(files | {"scores.csv": format_table([[1, 2, 3, 4, 5]] * 9).encode()})
    assert sorted(data.classes[label] for label in data.test.labels) == ["1", "2"]
    assert [file for file, _ in data.skipped] == ["scores.csv"]


@pytest.mark.parametrize(
    "files, answers",
    [
        (
            {"a.csv": format_table([[*row[:-1], row[0] % 2] for row in ROWS])},
            {"first": 3, "last": 2},
        ),
        (
            {
                "a.csv": format_table(
                    [["kind", "who", *HEADER[1:]], *([r[0] % 2, *r] for r in ROWS)]
                )
            },
            {"kind": 2, "who": 3},
        ),
        ({"a.npz": encode_npz(x=PIXELS, kind=LABELS % 2, who=LABELS)}, {"kind": 2, "who": 3}),
    ],
)
def test_multiple_label_candidates_raise_ambiguity(files, answers):
    files = {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}
    with pytest.raises(DatasetAmbiguityError) as raised:
        load_data(files)
    values = [choice.value for choice in raised.value.choices]
    assert {value: len(load_data(files, labels=value).classes) for value in values} == answers


@pytest.mark.parametrize(
    "files",
    [
        {"X.npy": encode_npy(PIXELS), "Y.npy": encode_npy(np.eye(3)[LABELS])},
        {f"full_bitmap_{n}.npy": encode_npy(PIXELS[n == LABELS]) for n in range(3)},
        {
            f"{n}_{p}.npy": encode_npy(PIXELS[n + 3 * k :: 6])
            for n in range(3)
            for k, p in enumerate(["train", "test"])
        },
        {"a.npz": encode_npz(**{str(n): PIXELS[n == LABELS] for n in range(3)})},
        {"a.npz": encode_npz(images=PIXELS / 127.5 - 1, labels=LABELS, writers=LABELS % 2)},
        {"a.npz": encode_npz(x=PIXELS, y=2 - LABELS, class_names=["2", "1", "0"])},
        {
            "a.npz": encode_npz(x=PIXELS[:45], y=LABELS[:45]),
            "b.npz": encode_npz(x=PIXELS[45:], y=LABELS[45:]),
        },
        {"a.npz": encode_npz(trainX=PIXELS, trainY=LABELS, testX=PIXELS[:9])},
        {f"{n}.csv": format_table(PIXELS[n == LABELS]).encode() for n in range(3)},
        {
            "csvImages.csv": format_table(PIXELS).encode(),
            "csvLabel.csv": format_table([["y"], *LABELS[:, None]]).encode(),
        },
        {
            "a.zip": encode_zip(
                {f"{n % 3}/{n}.npy": encode_npy(PIXELS[n].reshape(4, 4)) for n in range(90)}
            )
        },
        {"pictures": encode_idx(PIXELS), "answers": encode_idx(LABELS)},
        {"zip.train.gz": gzip.compress(format_table(ROWS, " ").encode())},
        {
            "a.zip": encode_zip(
                {"inner.zip": encode_zip({"a.csv": format_table(ROWS)}), "README.txt": "Hello"}
            )
        },
        {"a.tgz": encode_tar({"./a/a.npz": encode_npz(x=PIXELS, y=LABELS)})},
    ],
    ids=lambda files: " ".join(files),
)
def test_array_containers_load_identical_examples(files):
    assert get_examples(load_data(files)) == EXPECTED


def test_per_class_array_may_be_named_train():
    files = {
        f"{name}.npy": encode_npy(PIXELS[n::3])
        for n, name in enumerate(["car", "hot dog", "train"])
    }
    assert load_data(files).classes == ("car", "hot dog", "train")


@pytest.mark.parametrize(
    "name, stored_turned, shift, transpose",
    [
        ("emnist-digits", True, 0, None),
        ("renamed", True, 0, None),
        ("emnist-mended", False, 0, None),
        ("emnist-letters", True, 10, None),
        ("letters", False, 10, None),
        ("letters", True, 10, True),
    ],
)
def test_column_major_images_load_upright(name, stored_turned, shift, transpose):
    digits = load_mnist().pool[:200]
    stored = digits.images.swapaxes(1, 2) if stored_turned else digits.images
    files = {
        f"{name}-train-images-idx3-ubyte": encode_idx(stored[..., 0]),
        f"{name}-train-labels-idx1-ubyte": encode_idx(digits.labels + shift),
    }
    actual = {image for image, _ in get_examples(load_data(files, transpose=transpose))}
    assert actual == {image.tobytes() for image in digits.images}


def test_idx_file_loads_its_sibling_files_and_mapping(tmp_path):
    for family in "emnist-a", "emnist-b":
        (tmp_path / f"{family}-train-images-idx3-ubyte").write_bytes(encode_idx(PIXELS))
        (tmp_path / f"{family}-train-labels-idx1-ubyte").write_bytes(encode_idx(LABELS))
    (tmp_path / "emnist-a-mapping.txt").write_text("0 65 97\n1 66 98\n2 67 99\n")
    data = load_data(tmp_path / "emnist-a-train-images-idx3-ubyte")
    assert (data.classes, len(data.pool + data.test)) == (("A", "B", "C"), 90)


def test_handwriting_preprocessing_does_not_modify_mnist():
    digits = load_mnist().test[:50]
    files = {"a.npz": encode_npz(x=digits.images, y=digits.labels)}
    assert get_examples(load_data(files, handwriting=True)) == get_examples(load_data(files))


def test_class_names_are_case_insensitive_strings():
    names = ["NA", "=cat()", "Dog", "dog "]
    rows = [[names[n % 4], *row[1:]] for n, row in enumerate(ROWS)]
    assert load_data({"a.csv": format_table(rows).encode()}).classes == ("=cat()", "Dog", "NA")


def test_idx_and_npz_preserve_test_split(tmp_path):
    images, parts = PIXELS.reshape(-1, 4, 4), {"train": slice(60), "t10k": slice(60, None)}
    for part, rows in parts.items():
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(encode_idx(images[rows]))
        )
        (tmp_path / f"{part}-labels.idx1-ubyte").write_bytes(encode_idx(LABELS[rows]))
    keras = encode_npz(
        x_train=images[:60] / 255, y_train=LABELS[:60, None], x_test=images[60:], y_test=LABELS[60:]
    )
    for source in tmp_path, tmp_path / "train-images-idx3-ubyte.gz", {"keras.npz": keras}:
        data = load_data(source)
        assert get_examples(data) == EXPECTED
        assert {x.tobytes() for x in data.test.images} == {x.tobytes() for x in PIXELS[60:]}


@pytest.mark.parametrize("wrapper", ["", "shapes/", "My data\\Train\\", "test images/shapes/"])
def test_zip_loader_ignores_system_files(wrapper):
    files = {wrapper + name: content for name, content in make_shape_files().items()}
    for system_file in ".DS_Store", "circle/Thumbs.db", "circle/._0.png", "desktop.ini":
        files[wrapper + system_file] = b"junk"
    files |= {"__MACOSX/circle/._1.png": b"junk", wrapper + "square/broken.png": b"junk"}
    data = load_data({"shapes.zip": encode_zip(files)})
    assert (data.classes, data.shape) == (("circle", "square", "triangle"), (32, 32, 1))
    assert data.preparation == "resize_light"
    assert [np.bincount(part.labels).tolist() for part in data.get_splits()] == [
        [14] * 3,
        [3] * 3,
        [3] * 3,
    ]
    assert [file.rpartition("/")[2] for file, _ in data.skipped] == ["broken.png"]


def test_directory_loader_applies_split_and_size(tmp_path):
    for n, (name, content) in enumerate(make_shape_files(10).items()):
        path = tmp_path / (f"test/{name.title()}" if n % 5 == 0 else f"train/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    data = load_data(tmp_path, size=20, colour=True)
    assert (len(data.classes), len(data.pool), len(data.test), data.shape) == (
        3,
        24,
        6,
        (20, 20, 3),
    )
    assert np.array_equal(load_data(tmp_path, size=20, colour=True).pool.images, data.pool.images)
    assert load_data(tmp_path, handwriting=True).shape == (28, 28, 1)


@pytest.mark.parametrize(
    "files, message",
    [
        ({"../a/1.png": b"", "b/1.png": b""}, "leaves its directory"),
        ({"/a/1.png": b""}, "leaves its directory"),
        ({"C:\\a\\1.png": b""}, "leaves its directory"),
        ({"a/1.png": bytes(3 * 2**20)}, "unpacks to 3 MB"),
        (make_shape_files(2, ["only"]), "only one class"),
        ({"1.png": b"", "2.png": b""}, "no classes"),
        ({"a.csv.gz": gzip.compress(bytes(3 * 2**20))}, "limit is 2 MB"),
        ({"a.tgz": encode_tar({"a/1.png": bytes(3 * 2**20)})}, "limit is 2 MB"),
        ({"a.tgz": encode_tar({"../1.png": b""})}, "leaves its directory"),
        ({"1.png": b"", "2.png": b"", "a.csv": b"1.png\n2.png"}, "a.csv does not label"),
        ({}, "no dataset"),
        ({f"{n}/1.png": b"" for n in range(101)}, "limit is 100 classes"),
    ],
)
def test_invalid_zip_is_rejected(files, message, set_limits):
    set_limits(data_unpacked_mb=2)
    with pytest.raises(LabError, match=message):
        load_data({"data.zip": encode_zip(files)})


def test_pickled_data_is_rejected():
    with pytest.raises(LabError, match="never loaded"):
        load_data({"a.npz": encode_npz(x=PIXELS, y=np.array(list(LABELS), object))})
    pickled = pickle.dumps((PIXELS, LABELS))
    cifar = encode_tar({"cifar/data_batch_1": pickled, "cifar/readme.txt": b"Hello"})
    for files in {"mnist.pkl.gz": gzip.compress(pickled)}, {"cifar.tar.gz": cifar}:
        with pytest.raises(LabError, match=r"pickle.*numpy\.savez"):
            load_data(files)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.csv", "a.csv.bz2", "a.npz", "a-ubyte"])
def test_corrupt_file_loads_or_raises_lab_error(name):
    text = TABLE_VARIANTS["kaggle"].encode()
    content = {
        "a.zip": encode_zip(make_shape_files(2)),
        "a.tar.gz": encode_tar(make_shape_files(2)),
        "a.csv": text,
        "a.csv.bz2": bz2.compress(text),
        "a.npz": encode_npz(x=PIXELS, y=LABELS),
        "a-ubyte": gzip.compress(encode_idx(PIXELS)),
    }[name]
    labels = {"labels-ubyte": encode_idx(LABELS)} if "ubyte" in name else {}

    def load_image_set(content):
        return {image for image, _ in get_examples(load_data({name: content} | labels))}

    rng, original_images, loaded_count, rejected_count = (
        np.random.default_rng(0),
        load_image_set(content),
        0,
        0,
    )
    for _ in range(100):
        try:
            actual = load_image_set(corrupt_bytes(content, rng))
        except LabError:
            rejected_count += 1
            continue
        loaded_count += 1
        # Plain text has no checksum, so up to four changed bytes can go unnoticed there.
        assert len(actual - original_images) <= (4 if name == "a.csv" else 0)
    assert rejected_count
    assert loaded_count or name.endswith(
        (".gz", ".bz2")
    )  # Their checksums cover nearly every byte.


def test_mnist_matches_published_checksum_and_split():
    data = load_mnist()
    digest = hashlib.md5(encode_idx(data.pool.images[..., 0])).hexdigest()
    assert digest == "6bbc9ace898e44ae57da46a324031adb"
    assert list(map(len, data.get_splits())) == [50_000, 10_000, 10_000]
    assert list(map(len, data.get_splits(train=60_000))) == [60_000, 0, 10_000]
    assert list(map(len, data.get_splits(55_000, 10_000, 7))) == [55_000, 5_000, 7]


PIXEL_CELLS = [str(16 * n) for n in range(16)]


@pytest.mark.parametrize("row", ["{},{},Training", '{},"[{}]"', "{};{}", "{}\t{}"])
def test_pixels_in_one_cell_are_rejected(row):
    text = "\n".join(row.format(n % 2, " ".join(PIXEL_CELLS)) for n in range(20))
    with pytest.raises(LabError, match="pixels in one cell"):
        load_data({"fer.csv": text.encode()})


@pytest.mark.parametrize("form", ["table", "any ending", "labels apart", "list of files"])
def test_utf_16_is_decoded_and_legacy_encoding_is_rejected(form):
    labels, pixels = ["café", "thé"] * 10, ",".join(PIXEL_CELLS)
    table = [f"{label},{pixels}" for label in labels]
    texts = {
        "table": {"a.csv": table},
        "any ending": {"a.data": table},
        "labels apart": {"x.csv": [pixels] * 20, "labels.csv": labels},
        "list of files": {"labels.csv": [f"é{n}.png,{x}" for n, x in enumerate(labels)]},
    }[form]
    count = 20 if form == "list of files" else 0
    images = {f"é{n}.png": encode_image(np.full((4, 4), n, np.uint8)) for n in range(count)}

    def load_encoded_table(encoding):
        files = {name: "\r\n".join(lines).encode(encoding) for name, lines in texts.items()}
        return load_data(files | images)

    assert load_encoded_table("utf-16").classes == ("café", "thé")
    with pytest.raises(LabError, match="is not UTF-8"):
        load_encoded_table("cp1252")


@pytest.mark.parametrize("odd_row", [0, 3, 4, 89])
def test_integer_table_accepts_floats_at_any_row(odd_row, monkeypatch):
    monkeypatch.setattr(table_cells, "CHUNK_CELLS", 17 * 4)
    rows = [*ROWS]
    rows[odd_row] = [f"{value}.0" for value in ROWS[odd_row]]
    assert (
        get_examples(load_data({"digits.csv": format_table([HEADER, *rows]).encode()})) == EXPECTED
    )


@pytest.mark.parametrize("label_index", [0, 5, 16])
def test_labels_in_integer_table_retain_leading_zeros(label_index):
    rows = [HEADER, *([f"0{row[0]}", *row[1:]] for row in ROWS)]
    moved = [[*row[1 : label_index + 1], row[0], *row[label_index + 1 :]] for row in rows]
    assert load_data({"digits.csv": format_table(moved).encode()}).classes == ("00", "01", "02")
