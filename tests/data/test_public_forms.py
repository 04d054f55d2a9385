"""The formats in which public datasets are distributed, and validation of the loaded result."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from core.common.errors import LabError
from core.data.loading import load_arrays, load_data
from core.data.mnist import load_mnist
from core.data.readers.ambiguity import DatasetAmbiguityError
from core.images.resize import resize_images
from tests.support.encoders import encode_idx, encode_npy, encode_npz, format_table
from tests.support.helpers import encode_zip
from tests.support.sample_datasets import (
    ARRAY_FORMS,
    IMAGE_COUNT,
    IMAGES,
    LABELS,
    METADATA,
    NAMES,
    PIXEL_HEADINGS,
    PNGS,
    RECORDS,
    ROWS,
    TEST,
    TRAIN,
    TRAIN_COUNT,
    encode_arff,
    encode_cifar,
    format_label_lines,
    make_image_files,
)

TEST_INDICES = set(range(TRAIN_COUNT, IMAGE_COUNT))


def load_zip(files, **options):
    return load_data({"data.zip": encode_zip(files)}, **options)


def decode_image_indices(examples):
    return set(examples.images[:, 0, 0, 0].tolist())


def assert_labels(data, names=NAMES, indices=range(IMAGE_COUNT)):
    examples = data.pool + data.test
    pairs = zip(examples.images[:, 0, 0, 0].tolist(), examples.labels, strict=True)
    actual = sorted((index, data.classes[label]) for index, label in pairs)
    assert actual == [(index, names[index % 3]) for index in indices]


@pytest.mark.parametrize("symbol", "–&#@")
def test_symbol_shared_by_file_names_is_ignored(symbol):
    assert_labels(load_zip(make_image_files(f"{{c}}/sample {symbol} {{n}}.png")))


@pytest.mark.parametrize("names", [("Class 1", "Class 2", "Class 3"), ("a-b", "big dog", "7")])
@pytest.mark.parametrize("file_name", ["project.tm", "project.zip"])
def test_teachable_machine_project_loads(file_name, names):
    files = make_image_files("{c}-!-{n}.jpg", names=names) | {"manifest.json": '{"type": "image"}'}
    assert_labels(load_data({file_name: encode_zip(files)}), names)


@pytest.mark.parametrize("id_heading", ["id", "ImageId", "", "serial", None])
def test_kaggle_test_table_with_ids_is_unlabelled(id_heading):
    train = [["label", *PIXEL_HEADINGS], *np.column_stack([LABELS, ROWS])]
    test = [[id_heading, *PIXEL_HEADINGS], *np.column_stack([np.arange(12), ROWS[TEST] // 2])]
    start = id_heading is None
    files = {"train.csv": format_table(train[start:]), "test.csv": format_table(test[start:])}
    data = load_zip(files | {"sample_submission.csv": "id,label\n" + format_label_lines("{n},0")})
    assert_labels(data, "012")
    assert "12 images are unlabelled" in dict(data.skipped)["test.csv"]


def test_tiny_imagenet_layout_loads():
    files = make_image_files("t/train/{c}/images/{c}_{n}.JPEG", range(TRAIN_COUNT))
    files |= make_image_files("t/val/images/val_{n}.JPEG", TEST_INDICES)
    files |= make_image_files("t/test/images/test_{n}.JPEG", range(5))
    files["t/val/val_annotations.txt"] = format_label_lines(
        "val_{n}.JPEG\t{c}\t0\t{b}\t{y}\t63", TEST_INDICES
    )
    for label, name in enumerate(NAMES):
        boxes = format_label_lines("{c}_{n}.JPEG\t{b}\t0\t{n}\t63", range(label, TRAIN_COUNT, 3))
        files[f"t/train/{name}/{name}_boxes.txt"] = boxes
    data = load_zip(files | {"t/wnids.txt": "\n".join(NAMES), "t/words.txt": "zero\tnothing"})
    assert_labels(data)
    assert decode_image_indices(data.validation) == TEST_INDICES


def test_numeric_train_directories_combine_with_test_list():
    files = make_image_files("Train/{c}/{n}.png", range(TRAIN_COUNT), "012")
    files |= make_image_files("Test/{n}.png", TEST_INDICES)
    files["Test.csv"] = "Roi.Y1,ClassId,Path\n" + format_label_lines(
        "{b},{y},Test/{n}.png", TEST_INDICES
    )
    data = load_zip(files)
    assert_labels(data, "012")
    assert decode_image_indices(data.test) == TEST_INDICES


def test_path_lists_define_splits():
    files = make_image_files("images/{c}/{n}.png")
    files["meta/train.txt"] = format_label_lines("{c}/{n}", range(TRAIN_COUNT))
    data = load_zip(files | {"meta/test.txt": format_label_lines("{c}/{n}", TEST_INDICES)})
    assert_labels(data)
    assert decode_image_indices(data.test) == TEST_INDICES


@pytest.mark.parametrize("name", METADATA)
def test_hugging_face_metadata_overrides_the_directories(name):
    files = make_image_files("train/batch{b}/{n}.png")
    assert_labels(load_zip(files | {f"train/{name}": METADATA[name]}))


def test_list_without_label_header_is_ambiguous_with_directories():
    files = make_image_files("batch{b}/{n}.png") | {"a.txt": format_label_lines("{n}.png {c}")}
    with pytest.raises(DatasetAmbiguityError, match=r"(?s)column2: .*zero.*folder1: .*batch0"):
        load_zip(files)
    assert_labels(load_zip(files, labels="column2"))


def test_qmnist_loads_from_directory_or_single_file(tmp_path):
    def write_idx(name, *arguments):
        (tmp_path / f"qmnist-{name}.gz").write_bytes(gzip.compress(encode_idx(*arguments)))

    details = np.column_stack([LABELS, np.arange(7 * IMAGE_COUNT).reshape(IMAGE_COUNT, 7)])
    for split, rows in ("train", TRAIN), ("test", TEST):
        write_idx(f"{split}-images-idx3-ubyte", IMAGES[rows])
        write_idx(f"{split}-labels-idx2-int", details[rows], 12, ">i4")
    write_idx("test-labels-idx1-ubyte", LABELS[TEST])
    for source in tmp_path, tmp_path / "qmnist-train-images-idx3-ubyte.gz":
        assert_labels(data := load_data(source), "012")
        assert decode_image_indices(data.test) == TEST_INDICES


@pytest.mark.parametrize("side, margin, is_inverted", [(20, 4, 0), (16, 0, 0), (40, 2, 1)])
@pytest.mark.parametrize("order", "FC")
def test_matlab_digits_are_upright_at_any_size(order, side, margin, is_inverted):
    digits = load_mnist().pool[:200]
    cropped = digits.images[:, margin : 28 - margin, margin : 28 - margin]
    images = resize_images(255 - cropped if is_inverted else cropped, (side, side, 1))
    rows = np.stack([image.ravel(order) for image in images]) / 255
    data = load_data(
        {"a.npz": encode_npz(X=rows, y=np.where(digits.labels, digits.labels, 10)[:, None])}
    )
    examples = data.pool + data.test
    assert data.classes == tuple("0123456789")
    assert dict(zip(map(bytes, examples.images), examples.labels, strict=True)) == dict(
        zip(map(bytes, images), digits.labels, strict=True)
    )


def test_transposed_digit_subset_raises_ambiguity():
    digits = load_mnist().pool[:200]
    digits = digits[digits.labels < 4]
    with pytest.raises(DatasetAmbiguityError, match="--no-transpose"):
        load_data({"a.npz": encode_npz(x=digits.images.swapaxes(1, 2), y=digits.labels)})


def test_resampling_overshoot_does_not_shift_background_level():
    fractions = IMAGES / 255
    fractions[0, 1, :2] = -0.13, 1.13
    assert_labels(load_data({"a.npz": encode_npz(x=fractions, y=LABELS)}), "012")


def replace_test_labels(values, replacement, dtype=None):
    return np.array([*values[TRAIN], *[replacement] * 12], dtype)


MISSING_LABELS = {
    "nan": replace_test_labels(LABELS, np.nan),
    "none": replace_test_labels(LABELS, None),
    "empty": replace_test_labels(LABELS.astype(str), ""),
    "spreadsheet": replace_test_labels(LABELS.astype(str), "#N/A"),
    "minus one": replace_test_labels(LABELS, -1),
    "one-hot": replace_test_labels(np.eye(3)[LABELS], np.zeros(3)),
    "one-hot of a square width": replace_test_labels(np.eye(9)[LABELS], np.zeros(9)),
    "pandas": pd.Series(replace_test_labels(LABELS, None), dtype="Int64"),
}


@pytest.mark.parametrize("name", MISSING_LABELS)
def test_missing_labels_are_skipped_and_counted(name):
    labels = MISSING_LABELS[name]
    datasets = [load_arrays(IMAGES, labels)]
    if np.asarray(labels).dtype != object:
        datasets.append(load_data({"a.npz": encode_npz(x=IMAGES, y=labels)}))
    for data in datasets:
        assert_labels(data, "012", range(TRAIN_COUNT))
        assert data.skipped[0][1].startswith("12 of its 48 rows have no label: 37, 38")


@pytest.mark.parametrize("marker", ["", "nan", "#N/A", "?", "NULL"])
def test_table_rows_with_missing_labels_are_skipped(marker):
    rows = np.column_stack([replace_test_labels(LABELS, marker), ROWS])
    data = load_data({"a.csv": format_table([["label", *PIXEL_HEADINGS], *rows]).encode()})
    assert_labels(data, "012", range(TRAIN_COUNT))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3)])
@pytest.mark.parametrize("train_count", [TRAIN_COUNT, IMAGE_COUNT // 2])
def test_unnamed_arrays_raise_test_set_ambiguity(order, train_count):
    indices = np.arange(IMAGE_COUNT)
    train, test = indices[:train_count], indices[train_count:][::-1]
    arrays = IMAGES[train], LABELS[train], IMAGES[test], LABELS[test]
    files = {"a.npz": encode_npz(**{f"arr_{n}": arrays[index] for n, index in enumerate(order)})}
    with pytest.raises(DatasetAmbiguityError) as raised:
        load_data(files)
    separate, pooled = (load_data(files, test=choice.value) for choice in raised.value.choices)
    assert_labels(separate, "012")
    assert_labels(pooled, "012")
    assert decode_image_indices(separate.test) == set(test) != decode_image_indices(pooled.test)


@pytest.mark.parametrize("name", ARRAY_FORMS)
def test_npz_array_conventions_load(name):
    assert_labels(load_data({"a.npz": encode_npz(**ARRAY_FORMS[name])}))


def test_array_labels_are_loaded_from_table():
    assert_labels(
        load_zip(
            {
                "x.npy": encode_npy(IMAGES),
                "labels.csv": "id,label\n" + format_label_lines("{n},{c}"),
            }
        )
    )


@pytest.mark.parametrize("images", [ROWS, IMAGES, IMAGES / 255, IMAGES.astype(float)])
def test_array_pair_equals_its_npz_file(images):
    labels = np.eye(3)[LABELS]
    assert load_arrays(images, labels).equals(load_data({"a.npz": encode_npz(x=images, y=labels)}))


@pytest.mark.parametrize("convert", [lambda x: x // 16, lambda x: x.swapaxes(1, 2)])
def test_array_pair_that_predict_accepts_is_neither_rescaled_nor_transposed(convert):
    digits = load_mnist().test[:200]
    images = convert(digits.images)
    data = load_arrays(images, digits.labels)
    assert set(map(bytes, (data.pool + data.test).images)) == set(map(bytes, images))


def test_per_class_arrays_load_with_test_arrays():
    arrays = {name: IMAGES[TRAIN][n::3] for n, name in enumerate(NAMES)}
    arrays |= {f"{name}_test": IMAGES[TEST][n::3] for n, name in enumerate(NAMES)}
    assert_labels(data := load_data({"a.npz": encode_npz(**arrays)}))
    assert decode_image_indices(data.test) == TEST_INDICES


def test_table_sorted_by_last_column_loads():
    rows = np.column_stack(
        [np.zeros(480, int), np.tile(ROWS[:, 1:], (10, 1)), np.arange(480) // 160]
    )
    assert load_data({"a.csv": format_table(rows).encode()}).classes == ("0", "1", "2")


def test_label_beside_colour_pixels_is_not_parsed_as_pixel():
    rows = np.column_stack([LABELS, IMAGES[:, :4, :4].reshape(IMAGE_COUNT, -1).repeat(3, axis=1)])
    assert_labels(load_data({"a.csv": format_table(rows).encode()}), "012")


def test_file_numbers_that_recur_only_across_splits_are_not_classes():
    files = {f"{split}/{n}.png": PNGS[n] for split in ("train", "test") for n in range(8)}
    with pytest.raises(DatasetAmbiguityError, match="sounds like a split"):
        load_zip(files)


def test_roboflow_untagged_image_is_skipped():
    rows = [[f"{n}.png", *np.eye(3, dtype=int)[n % 3] * (n > 0)] for n in range(IMAGE_COUNT)]
    files = make_image_files("train/{n}.png")
    data = load_zip(
        files | {"train/_classes.csv": format_table([["filename", *NAMES], *rows], ", ")}
    )
    assert_labels(data, indices=range(1, IMAGE_COUNT))
    assert data.skipped == (("train/0.png", "It has no label."),)


def test_cifar_10_binary_loads():
    files = {
        f"c/data_batch_{n + 1}.bin": encode_cifar(LABELS, rows=slice(n, 36, 2)) for n in (0, 1)
    }
    files["c/test_batch.bin"] = encode_cifar(LABELS, rows=TEST)
    data = load_zip(files | {"c/batches.meta.txt": "zero\none\ntwo\n\n", "c/readme.html": "<p>"})
    assert_labels(data)
    assert decode_image_indices(data.test) == TEST_INDICES
    assert data.shape == (32, 32, 3)
    assert (data.pool.images[..., 2] == 7).all()
    with pytest.raises(LabError, match=r"test_batch\.bin is cut short"):
        load_zip(files | {"c/test_batch.bin": files["c/test_batch.bin"][:-1]})


def test_cifar_100_binary_requires_coarse_or_fine_labels():
    files = {"train.bin": encode_cifar(np.arange(IMAGE_COUNT) % 2, LABELS)}
    files |= {"coarse_label_names.txt": "even\nodd", "fine_label_names.txt": "\n".join(NAMES)}
    with pytest.raises(DatasetAmbiguityError, match="coarse"):
        load_zip(files)
    assert_labels(load_zip(files, labels="fine"))
    assert load_zip(files, labels="coarse").classes == ("even", "odd")


def test_arff_loads_quoted_and_missing_labels():
    names = "a", "b, c", "d"
    labels = replace_test_labels(np.array(["a", "'b, c'", "'d'"])[LABELS], "?")
    data = load_data({"a.arff": encode_arff(labels).encode()})
    assert_labels(data, names, range(TRAIN_COUNT))


MULTI_HOT = np.eye(16, dtype=int)[LABELS] + np.eye(16, dtype=int)[np.arange(IMAGE_COUNT) % 2 + 5]


@pytest.mark.parametrize(
    "files",
    [
        {"a.npz": encode_npz(train_images=IMAGES, train_labels=MULTI_HOT[:, :14])},
        {"a.npz": encode_npz(x=IMAGES, y=MULTI_HOT)},
        make_image_files("{n}.png")
        | {"a.csv": "file,a,b,c\n" + format_label_lines("{n}.png,1,{b},0")},
        make_image_files("{n}.png")
        | {"a.csv": "file,class\n" + format_label_lines("{n}.png,{c}\n{n}.png,other")},
    ],
)
def test_multi_label_data_is_rejected(files):
    with pytest.raises(LabError, match="images have several labels"):
        load_zip(files)


def test_semicolon_table_allows_comma_in_class_name():
    names = "ring, big", "one", "two"
    rows = [[names[n % 3], *row] for n, row in enumerate(ROWS)]
    assert_labels(load_data({"a.csv": format_table(rows, ";").encode()}), names)


def test_similar_class_names_are_not_merged():
    versions = "1.1", "1.10", "1.100"
    assert_labels(load_zip(make_image_files("{c}/{n}.png", names=versions)), versions)
    assert_labels(load_arrays(IMAGES, np.array(versions)[LABELS]), versions)
    names = ["a" * 70 + name + "z" * 70 for name in "123"]
    data = load_zip(make_image_files("{c}/{n}.png", names=names))
    assert_labels(data, data.classes)
    assert len(set(data.classes)) == 3
    assert max(map(len, data.classes)) <= 60


KERAS = {"x_train": IMAGES[TRAIN], "y_train": LABELS[TRAIN], "x_test": IMAGES[TEST]}
LABELLED_TABLE = format_table(np.column_stack([LABELS, ROWS]))
UNUSED_DATA = {
    "classes that training lacks: 7": {
        "a.npz": encode_npz(**KERAS, y_test=replace_test_labels(LABELS, 7)[24:][::2])
    },
    "training lacks: 8": {"a.npz": encode_npz(**KERAS, y_test=[8] * 12)},
    "placeholder": {"a.npz": encode_npz(**KERAS, y_test=[0] * 12)},
    "y_test.* 11 labels": {"a.npz": encode_npz(**KERAS, y_test=LABELS[:11])},
    "y_test.* Python objects": {"a.npz": encode_npz(**KERAS, y_test=LABELS[TEST].astype(object))},
    "48 images .*masks": {"a.npz": encode_npz(masks=IMAGES // 2, images=IMAGES, y=LABELS)},
    "train.csv cannot be used": {"train.csv": "1,2,3\n" * 9, "test.csv": LABELLED_TABLE},
    "b.csv cannot be used": {"a.csv": LABELLED_TABLE, "b.csv": format_table(ROWS[:, :17])},
    "coco.json does not label": make_image_files("batch{b}/{n}.png")
    | {"_annotations.coco.json": json.dumps({"images": RECORDS})},
    "val_labels.xml does not label": make_image_files("train/{c}/{n}.png", range(TRAIN_COUNT))
    | make_image_files("val/{n}.png", TEST_INDICES)
    | {"val_labels.xml": format_label_lines("<image name='{n}.png'>{c}</image>", TEST_INDICES)},
    "18 images .* get no label": make_image_files("{n}.png")
    | {"a.csv": format_label_lines("{n}.png,{c}", range(30))},
}


@pytest.mark.parametrize("message", UNUSED_DATA)
def test_unused_data_raises_ambiguity_unless_skip_unused_is_set(message):
    with pytest.raises(DatasetAmbiguityError, match=message) as raised:
        load_zip(UNUSED_DATA[message])
    assert raised.value.choices[-1].format_argument() == "--skip-unused"
    data = load_zip(UNUSED_DATA[message], skip_unused=True)
    assert data.skipped
    assert set(data.train.labels) == set(range(len(data.classes)))


def test_labelled_test_set_never_replaces_an_unlabelled_training_set():
    with pytest.raises(LabError, match="x_train"):
        load_zip(
            {"a.npz": encode_npz(x_train=IMAGES[TRAIN], x_test=IMAGES[TEST], y_test=LABELS[TEST])}
        )


@pytest.mark.parametrize("labels", [np.arange(IMAGE_COUNT), np.linspace(0, 1, IMAGE_COUNT)])
def test_row_numbers_and_measurements_are_not_classes(labels):
    with pytest.raises(LabError, match="row numbers or measurements"):
        load_arrays(IMAGES, labels)
