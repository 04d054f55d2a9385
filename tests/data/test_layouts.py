"""Image files in every supported directory layout, naming scheme and archive format."""

import io
import itertools
import struct
import unicodedata
import zipfile
import zlib

import numpy as np
import pytest

from core.common.errors import LabError
from core.data.loading import load_data
from core.data.readers.ambiguity import DatasetAmbiguityError
from tests.support.helpers import encode_image, encode_zip

IMAGE_COUNT = 48
# The grey value of each image is its index, which identifies it in the loaded dataset.
IMAGE_FILES = [encode_image(np.full((4, 4), n, np.uint8)) for n in range(IMAGE_COUNT)]
ANIMALS = "cat", "dog", "fox"


def is_test_index(n):
    return n >= 36


def make_layout(pattern, classes=ANIMALS, splits=("train", "test")):
    """Return a dict from paths formatted with `pattern` to the contents in IMAGE_FILES."""
    return {
        pattern.format(
            c=classes[n % 3], s=splits[is_test_index(n)], n=n, k=n // 3, w="AB"[n % 2]
        ): file
        for n, file in enumerate(IMAGE_FILES)
    }


def load_zip(files, **options):
    return load_data({"data.zip": encode_zip(files)}, **options)


def assert_labels_and_split(data, classes=ANIMALS, split=False):
    examples = data.pool + data.test
    actual = dict(
        zip(examples.images[:, 0, 0, 0], (data.classes[y] for y in examples.labels), strict=True)
    )
    assert actual == {n: classes[n % 3] for n in range(IMAGE_COUNT)}
    if split:
        assert set(data.test.images[:, 0, 0, 0]) == set(filter(is_test_index, range(IMAGE_COUNT)))


@pytest.mark.parametrize(
    "pattern",
    [
        *(
            "{c}/{n}.png",
            "a/b/{c}/{k}.png",
            "{c}/images/{n}.png",
            "{c}/{c}_all/{n}",
            "{c}/{w}_{n}.png",
        ),
        *("{s}/{c}/{n}.png", "{c}/{s}/{n}.png", "x/{s}/{s}/{c}/{n}.png", "{s}/images/{c}/{n}.png"),
        *("{c}_{n}.png", "{c}{k}.png", "all/{c}.{k}.png", "img-{n:05}-{c}.png", "{c} ({k}).png"),
        *("{s}/{c}.{k}.png", "{s}_{c}_{n}.png", "{c}/{s}_{n}.png", "{c}_{n}a{k}f{n}.png"),
    ],
)
@pytest.mark.parametrize("classes", [ANIMALS, ("car", "test", "train")])
def test_loader_infers_labels_from_paths(pattern, classes):
    splits = ("train", "test") if classes == ANIMALS else ("Training", "Testing")
    assert_labels_and_split(
        load_zip(make_layout(pattern, classes, splits)), classes, "{s}" in pattern
    )


@pytest.mark.parametrize(
    "splits",
    [
        *(("training_set", "test_set"), ("seg_train", "seg_test"), ("TrainImages", "TestImages")),
        *(("trainset", "testset"), ("Training Data", "holdout"), ("TRAIN", "eval")),
        ("train/train", "test1"),
    ],
)
def test_loader_recognizes_split_aliases(splits):
    data = load_zip(
        make_layout("kaggle/{s}/{c}/{n}.png", splits=splits) | {"kaggle/pred/1.png": IMAGE_FILES[0]}
    )
    assert_labels_and_split(data, split=True)
    assert data.skipped == (("kaggle/pred/1.png", "It has no label."),)


def test_loader_finds_split_in_or_beside_class_directories():
    assert_labels_and_split(load_zip(make_layout("{c}_{s}/{k}.png")), split=True)
    assert_labels_and_split(
        load_zip(make_layout("{s}{c}/{n}.png", splits=("", "test/"))), split=True
    )


def test_unlabelled_images_never_form_a_class():
    training = make_layout("train/{c}/{n}.png")
    assert_labels_and_split(
        load_zip(training | {f"test/unknown/{n}.png": IMAGE_FILES[n] for n in range(9)})
    )
    with_unlabelled = training | {f"new/{n}.png": IMAGE_FILES[n] for n in range(20)}
    with pytest.raises(DatasetAmbiguityError, match="cat, dog, fox"):
        load_zip(with_unlabelled)
    with pytest.raises(DatasetAmbiguityError, match=r"20 images \(new/0.png.* get no label"):
        load_zip(with_unlabelled, labels="folder2")
    assert_labels_and_split(load_zip(with_unlabelled, labels="folder2", skip_unused=True))
    assert_labels_and_split(
        load_zip(training | {f"predict/{n}.png": IMAGE_FILES[n] for n in range(20)})
    )


def test_loader_parses_multiword_and_numeric_class_names():
    breeds = "great dane", "pug", "old english sheepdog"
    assert_labels_and_split(
        load_zip(make_layout("{c}_{k}.png", [b.replace(" ", "_") for b in breeds])), breeds
    )
    for signs in ("+", "-", "="), ("-1", "0", "1"):
        assert_labels_and_split(load_zip(make_layout("{c}_{k}.png", signs)), signs)
    for pattern in "{c}-{n:04}.png", "digit{c}_{k}.png", "{n}_label_{c}.png":
        assert_labels_and_split(load_zip(make_layout(pattern, "789")), "789")


@pytest.mark.parametrize(
    "pattern, labels_option",
    [
        ("writer{w}/{c}/{n}.png", "folder2"),
        ("{c}/{w}/{n}.png", "folder1"),
        ("{s}/{w}/{c}/{n}.png", "folder3"),
        ("{w}_{c}_{n}.png", "name2"),
    ],
)
def test_ambiguous_layout_lists_both_label_sources(pattern, labels_option):
    with pytest.raises(
        DatasetAmbiguityError, match=f"--labels {labels_option}: .*cat, dog, fox"
    ) as raised:
        load_zip(make_layout(pattern))
    assert "A, " in str(raised.value)
    assert_labels_and_split(
        load_zip(make_layout(pattern), labels=labels_option), split="{s}" in pattern
    )
    with pytest.raises(DatasetAmbiguityError, match='no labels in "nonsense"'):
        load_zip(make_layout(pattern), labels="nonsense")


def test_unrecognized_split_name_raises_ambiguity_with_test_set_choice():
    files = make_layout("{s}/{c}/{n}.png", splits=("lernen", "prüfen"))
    with pytest.raises(DatasetAmbiguityError) as raised:
        load_zip(files)
    assert raised.value.choices[-1][:2] == ("test", "prüfen")
    assert_labels_and_split(load_zip(files, test="prüfen"), split=True)


def test_split_names_are_classes_only_when_requested():
    with pytest.raises(DatasetAmbiguityError, match="sounds like a split"):
        load_zip(make_layout("{s}/{n}.png"))
    assert load_zip(make_layout("{s}/{n}.png"), labels="folder1").classes == ("test", "train")


@pytest.mark.parametrize(
    "header, row",
    [
        ("image,label", "img/{n}.png,{c}"),
        ("", "{n}.png {c}"),
        ("My list\n\nbreed;id", "{c};{n}"),
        (",file,width,Class", "{n},C:\\photos\\{n}.PNG,{w},{c}"),
        ("file\tset\tkind", "{n}.png\t{s}\t{c}"),
        ("filename, cat, dog, fox", "{n}.png, {hot}"),
    ],
)
def test_loader_reads_labels_from_file_list(header, row):
    hot = "1, 0, 0", "0, 1, 0", "0, 0, 1"
    lines = [
        row.format(
            n=n, c=ANIMALS[n % 3], w=n % 2, s=("train", "test")[is_test_index(n)], hot=hot[n % 3]
        )
        for n in range(IMAGE_COUNT)
    ]
    text = "\r\n".join([header, *lines]).encode("utf-8-sig")
    data = load_data({"img.zip": encode_zip(make_layout("img/{n}.png")), "labels.csv": text})
    assert_labels_and_split(data, split="{s}" in row)
    assert not data.skipped


def test_per_split_lists_resolve_duplicate_file_names():
    files, lists = {}, {"train": "id,label", "test": "id,label"}
    for n, image in enumerate(IMAGE_FILES):
        split = "test" if is_test_index(n) else "train"
        files[f"{split}_images/{n % 36}.png"] = image
        lists[split] += f"\n{n % 36},{'012'[n % 3]}"
    data = load_zip(files | {f"{split}.csv": text for split, text in lists.items()})
    assert_labels_and_split(data, "012", split=True)


def test_class_names_are_unicode_normalized():
    names = [unicodedata.normalize(form, "café") for form in ("NFC", "NFD")]
    assert load_zip(make_layout("{c}/{n}.png", [*names, "tea"])).classes == ("café", "tea")
    rows = (
        f"{n}.png,{name}" for n, name in zip(range(IMAGE_COUNT), itertools.cycle([*names, "tea"]))
    )
    assert load_zip(make_layout("{n}.png") | {"a.csv": "\n".join(rows)}).classes == ("café", "tea")


def test_symlinked_directories_are_read_once_or_skipped(tmp_path):
    for name, content in make_layout("{c}/{n}.png").items():
        path = tmp_path / ("elsewhere" if "fox" in name else "data") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for name, target in ("fox", "elsewhere/fox"), ("cat/loop", "data"), ("gone", "nowhere"):
        (tmp_path / "data" / name).symlink_to(tmp_path / target)
    data = load_data(tmp_path / "data")
    assert_labels_and_split(data)
    assert [file for file, _ in data.skipped] == ["cat/loop", "gone"]


def test_zip_unicode_path_field_is_used():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in make_layout("{c}/{n}.png", ("cães", "dog", "fox")).items():
            info, unicode_name = zipfile.ZipInfo(name.replace("ã", "?")), name.encode()
            checksum = zlib.crc32(info.filename.encode())
            info.extra = (
                struct.pack("<HHBI", 0x7075, 5 + len(unicode_name), 1, checksum) + unicode_name
            )
            archive.writestr(info, content)
    assert load_data({"a.zip": file.getvalue()}).classes == ("cães", "dog", "fox")


def test_unsupported_zip_compression_is_reported_in_error():
    content = bytearray(encode_zip(make_layout("{c}/{n}.png")))
    content[content.index(b"PK\x01\x02") + 10] = 9
    with pytest.raises(LabError, match="Deflate64"):
        load_data({"a.zip": bytes(content)})


def test_content_hash_ignores_size_and_channel_count():
    grey = make_layout("{c}/{n}.png")
    rgb = {name: encode_image(np.full((4, 4, 3), n, np.uint8)) for n, name in enumerate(grey)}
    first, second = load_zip(grey), load_zip(rgb, size=9, colour=True)
    assert set(first.test.keys[:, 0]) == set(second.test.keys[:, 0])
