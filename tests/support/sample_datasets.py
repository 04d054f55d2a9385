"""One dataset of 6×6 images, in the formats in which public datasets are distributed."""

import json

import numpy as np

from core.images.resize import resize_images
from tests.support.encoders import format_table
from tests.support.helpers import encode_image

IMAGE_COUNT, TRAIN_COUNT = 48, 36
NAMES = "zero", "one", "two"
LABELS = np.arange(IMAGE_COUNT) % 3
# The first pixel of each image is its index, so a dataset shows what became of each image.
IMAGES = np.random.default_rng(0).integers(256, size=(IMAGE_COUNT, 6, 6), dtype=np.uint8)
IMAGES[:, 0, 0] = np.arange(IMAGE_COUNT)
ROWS, PNGS = IMAGES.reshape(IMAGE_COUNT, -1), list(map(encode_image, IMAGES))
PIXEL_HEADINGS = [f"pixel{n}" for n in range(36)]
TRAIN, TEST = slice(TRAIN_COUNT), slice(TRAIN_COUNT, None)


def make_image_files(pattern, indices=range(IMAGE_COUNT), names=NAMES):
    return {pattern.format(n=n, c=names[n % 3], b=n % 2): PNGS[n] for n in indices}


def format_label_lines(pattern, indices=range(IMAGE_COUNT)):
    return "".join(pattern.format(n=n, c=NAMES[n % 3], y=n % 3, b=n % 2) + "\n" for n in indices)


def encode_arff(labels):
    attributes = "".join(f"@ATTRIBUTE '{heading}' REAL\n" for heading in PIXEL_HEADINGS)
    rows = format_table([[*row, label] for row, label in zip(ROWS, labels, strict=True)])
    return f"% 1, 2, 3, 4\n@RELATION d\n{attributes}@ATTRIBUTE class {{a}}\n\n@DATA\n{rows}%\n%\n"


def encode_cifar(*label_columns, rows=slice(None)):
    planes = resize_images(IMAGES[..., None], (32, 32, 3)).transpose(0, 3, 1, 2).copy()
    planes[:, 0, 0, 0], planes[:, 2] = np.arange(IMAGE_COUNT), 7
    return (
        np.column_stack([*label_columns, planes.reshape(IMAGE_COUNT, -1)])[rows]
        .astype("B")
        .tobytes()
    )


RECORDS = [
    {"file_name": f"batch{n % 2}/{n}.png", "label": NAMES[n % 3]} for n in range(IMAGE_COUNT)
]
METADATA = {
    "metadata.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "metadata.csv": "file_name,label\n" + format_label_lines("batch{b}/{n}.png,{c}"),
    "records.json": json.dumps([record | {"label": [record["label"]]} for record in RECORDS]),
    "mapping.json": json.dumps(dict(record.values() for record in RECORDS)),
}
STRING_LABELS = np.array(NAMES)[LABELS]
ARRAY_FORMS = {
    "scikit-learn": {
        "data": ROWS,
        "target": LABELS,
        "frame": None,
        "feature_names": PIXEL_HEADINGS,
        "target_names": NAMES,
        "images": IMAGES,
        "DESCR": "Digits",
    },
    "float labels": {"x": IMAGES, "y": LABELS.astype("f4"), "class_names": NAMES},
    "one-based labels": {"x": IMAGES, "y": LABELS + 1, "classes": np.array(NAMES, "S")},
    "index last": {"X": np.moveaxis(IMAGES, 0, -1), "y": STRING_LABELS[None]},
    "SVHN": {"X": np.moveaxis(np.stack([IMAGES] * 3, -1), 0, -1), "y": STRING_LABELS[:, None]},
    "columns": {"X": ROWS.T, "Y": np.eye(3)[LABELS].T, "classes": NAMES},
    "row vectors": {
        "train_set_x": IMAGES[TRAIN],
        "train_set_y": LABELS[None, TRAIN],
        "list_classes": NAMES,
        "test_set_x": IMAGES[TEST],
        "test_set_y": LABELS[None, TEST],
    },
    "abbreviated splits": {
        "Xtr": IMAGES[TRAIN],
        "ytr": STRING_LABELS[TRAIN],
        "Xte": IMAGES[TEST],
        "yte": STRING_LABELS[TEST],
    },
    "extra fields": {
        "x": IMAGES,
        "y": STRING_LABELS,
        "ids": range(IMAGE_COUNT),
        "boxes": ROWS[:, :4],
    },
    "unlabelled test set": {
        "x_train": np.stack([IMAGES] * 3, -1),
        "y_train": LABELS,
        "class_names": NAMES,
        "x_test": np.zeros((5, 6, 6, 3), "B"),
    },
}
