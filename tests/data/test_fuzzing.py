"""Seeded mutations of valid files. Any outcome but a dataset or a LabError is a bug.

FUZZ_MUTATION_COUNT=2000 makes it a long run.
"""

import os
import re
from contextlib import suppress

import numpy as np
import pytest

from core.common.errors import LabError
from core.data.loading import load_data
from tests.support import sample_datasets as forms
from tests.support.encoders import encode_idx, encode_npy, encode_npz, format_table
from tests.support.helpers import corrupt_bytes, encode_zip
from tests.support.sample_tables import TABLE_VARIANTS

pytestmark = pytest.mark.filterwarnings("error::pandas.errors.ParserWarning")  # A dropped cell.

MUTATION_COUNT = int(os.environ.get("FUZZ_MUTATION_COUNT", 8))
TOKENS = [
    *("", " ", "\n", "\r", "\0", '"', "'", ",", ";", "\t", "/", ".", "-", "?", "%", "[]", "{}"),
    *("nan", "inf", "-1", "1e999", "1e30", "9" * 5000, "0.5", "²", "٣", "null", '"\\ud800"'),
    *("label", "id", "train", "test", "val", "y", "classes", "recordings", "-!-", "@data", "True"),
]
IMAGES, LABELS = forms.IMAGES[:12], forms.LABELS[:12]
IMAGE_FILES = forms.make_image_files("train/batch{b}/{n}.png", range(12))
SAMPLES = {
    "table": {
        "train.csv": TABLE_VARIANTS["kaggle"],
        "test.csv": format_table(IMAGES.reshape(-1, 16)),
    },
    "bare table": {"a.csv": TABLE_VARIANTS["decimal commas"]},
    "one-hot table": {"a.data": TABLE_VARIANTS["one-hot last"]},
    "indexed table": {"a.csv": TABLE_VARIANTS["pandas"]},
    "labels apart": {
        "x.csv": format_table(forms.ROWS),
        "labels.csv": forms.format_label_lines("{n},{c}"),
    },
    "arff": {"a.arff": forms.encode_arff(forms.STRING_LABELS)},
    "idx": {"a-idx3-ubyte": encode_idx(IMAGES), "y-idx1-ubyte": encode_idx(LABELS)}
    | {"mapping.txt": "0 65\n1 66\n2 67"},
    "npy": {"x.npy": encode_npy(IMAGES), "y.npy": encode_npy(LABELS), "classes.txt": "a\nb\nc"},
    "cifar": {
        "train.bin": forms.encode_cifar(forms.LABELS, rows=slice(9)),
        "a.meta.txt": "a\nb\nc",
    },
    "json": IMAGE_FILES | {"train/metadata.jsonl": forms.METADATA["metadata.jsonl"][:600]},
    "list": IMAGE_FILES
    | {"a.csv": "file,a,b\n" + forms.format_label_lines("{n}.png,{b},0", range(12))},
    "paths": forms.make_image_files("train/{c}/{c}_{n}.png", range(9))
    | forms.make_image_files("val/{c}-!-{n}.png", range(9, 12)),
}


def choose_item(items, rng):
    return list(items)[rng.integers(len(items))]


def mutate_text(text, rng):
    """Replace a token, delete a run of tokens, or repeat one."""
    tokens = re.split(r"(\W)", text)
    start = int(len(tokens) * rng.random() ** 3)
    end = start + choose_item([0, 1, 1, 1, 5, 40, len(tokens)], rng)
    tokens[start:end] = choose_item([[choose_item(TOKENS, rng)], [], tokens[start:end] * 2], rng)
    return "".join(tokens)


def mutate_files(files, rng):
    files = dict(files)
    for _ in range(rng.integers(1, 4)):
        name = choose_item([n for n in files if "png" not in n or rng.random() < 0.1] or files, rng)
        if rng.random() < 0.25:
            files[mutate_text(name, rng)[:200] or "a"] = files.pop(name)
        elif isinstance(files[name], str):
            files[name] = mutate_text(files[name], rng)
        elif files[name]:
            files[name] = corrupt_bytes(files[name], rng)
    return files


def mutate_array(array, rng):
    mutations = [
        lambda: array[: rng.integers(3)],
        lambda: array[..., : rng.integers(4)],
        lambda: array.T,
        lambda: array[None],
        lambda: array[..., None],
        lambda: array.ravel(),
        lambda: array.ravel()[0],
        lambda: array * 0,
        lambda: array * choose_item([-1, 1e30, np.nan, np.inf, 1e-30], rng),
        lambda: array.astype(
            choose_item(["?", "i1", "u8", "f2", "c8", "U", "S", "M8[s]", "V8"], rng)
        ),
        lambda: array.astype(choose_item([object, "i4,f4", ">f8"], rng)),
    ]
    with suppress(ValueError, TypeError, IndexError, OverflowError), np.errstate(all="ignore"):
        return np.asarray(choose_item(mutations, rng)())
    return array


def assert_dataset_or_lab_error(files, rng):
    options = choose_item([{}, {}, {"skip_unused": True}, {"labels": "y"}, {"test": "test"}], rng)
    with suppress(LabError):
        data = load_data(files, **options)
        assert len(set(data.classes)) == len(data.classes) > 1
        assert data.pool.images.dtype == np.uint8
        assert len(data.train) > 0


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files_load_or_raise_lab_error(name):
    for seed in range(MUTATION_COUNT):
        rng = np.random.default_rng([seed, len(name)])
        assert_dataset_or_lab_error({"a.zip": encode_zip(mutate_files(SAMPLES[name], rng))}, rng)


def test_mutated_arrays_load_or_raise_lab_error():
    for seed in range(10 * MUTATION_COUNT):
        rng = np.random.default_rng(seed)
        arrays = {k: np.asarray(v) for k, v in choose_item(forms.ARRAY_FORMS.values(), rng).items()}
        for _ in range(rng.integers(1, 4)):
            name = choose_item(arrays, rng)
            new_name = choose_item(
                [name, name, choose_item(TOKENS[-11:], rng), f"{name}_test"], rng
            )
            arrays[new_name] = mutate_array(arrays[name], rng)
        assert_dataset_or_lab_error({"a.npz": encode_npz(**arrays)}, rng)
