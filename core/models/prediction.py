"""Labelling a whole dataset with a model, in any form that the dataset readers accept."""

import csv
import io
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..common.arrays import Array
from ..common.errors import LabError
from ..common.escaping import escape_formula
from ..data.dataset import Dataset
from ..data.loading import DataSource, describe_files, translate_read_errors
from ..data.preprocessors import Preprocessor, load_images
from ..data.readers.ambiguity import DatasetAmbiguityError, LoadOptions
from ..data.readers.labelling import infer_labelling
from ..data.readers.manifest import Values
from ..data.readers.orientation import TRANSPOSE_CHOICES, orient_arrays
from .analysis import predict_in_chunks
from .evaluation import predict_probabilities
from .model import Model

MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 10, 200  # For comparing the two orientations.
MIN_CONFIDENCE_GAIN = 0.1  # Of the transposed images, for the orientation to be in doubt.


class Prediction(NamedTuple):
    file: str
    id: str  # The row's own id, or else its number from 1. Empty for an image file.
    label: str  # Empty if the image is unreadable, which `PredictionTable.skipped` explains.
    confidence: float | None


@dataclass(frozen=True)
class PredictionTable:
    predictions: list[Prediction]
    skipped: list[tuple[str, str]]
    notes: list[str]

    @property
    def headings(self) -> list[str]:
        """The column names.

        `id` is included if any prediction has one, and `file` if none has or if there are several
        files.
        """
        has_ids = any(prediction.id for prediction in self.predictions)
        has_files = not has_ids or len({prediction.file for prediction in self.predictions}) > 1
        return [*["file"] * has_files, *["id"] * has_ids, "label", "confidence"]

    def format_csv(self) -> str:
        """Format the predictions as CSV, with spreadsheet formulas escaped."""
        file, headings = io.StringIO(), self.headings
        rows = [[escape_formula(getattr(row, h)) for h in headings] for row in self.predictions]
        # Where a spreadsheet splits at semicolons, text after an unquoted one could be a formula.
        has_separator = any(";" in str(cell) for row in rows for cell in row)
        quoting: Literal[0, 2] = csv.QUOTE_NONNUMERIC if has_separator else csv.QUOTE_MINIMAL
        csv.writer(file, quoting=quoting, lineterminator="\n").writerows([headings, *rows])
        return file.getvalue()

    def encode_csv(self) -> bytes:
        """Encode as UTF-8, with the byte-order mark that Excel needs if the text is not ASCII."""
        text = self.format_csv()
        return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def predict_dataset(
    model: Model, source: DataSource, labels: str | None = None, transpose: bool | None = None
) -> PredictionTable:
    """Predict a label for each image in `source`, in order.

    Args:
        model: Its input shape and preprocessing are applied to the images.
        source: A path, or uploaded files by name. It need not have labels.
        labels: "first" or "last", for a table whose label column cannot be told from its pixels.
        transpose: Whether arrays are in column-major order. By default it is inferred.
    """
    with translate_read_errors():
        manifest = describe_files(source, labels)
        notes, arrays = list(manifest.notes), manifest.arrays
        given_labels: Values = [None] * len(manifest.files)
        with suppress(LabError):  # They only help to infer the orientation.
            given_labels = infer_labelling(manifest, LoadOptions(labels)).column.values
        manifest.notes = notes
        orient_arrays(manifest, given_labels, transpose)
        indices = np.arange(len(manifest.files))
        if arrays and manifest.arrays is arrays and transpose is None:
            _check_orientation(model, arrays[0])
        row_ids = manifest.row_ids or [""] * len(indices)
        predictions = [
            Prediction(*row, "", None) for row in zip(manifest.files, row_ids, strict=True)
        ]
        preprocessor = Preprocessor(model.card.input_shape, model.prepare)
        for rows, images, _ in load_images(manifest, indices, preprocessor):
            scores = predict_probabilities(model, images)
            results = zip(rows, scores.argmax(axis=1), scores.max(axis=1).tolist(), strict=True)
            for row, index, confidence in results:
                file, row_id, *_ = predictions[row]
                predictions[row] = Prediction(
                    file, row_id, model.classes[index], round(confidence, 4)
                )
    return PredictionTable(predictions, manifest.rejected + manifest.skipped, notes)


def predict_test_split(model: Model, data: Dataset) -> PredictionTable:
    """Predict a label for each test image of `data`, in order."""
    rows = zip(*predict_in_chunks(model, data.test.images, model.prepare), strict=True)
    predictions = [
        Prediction(data.name, str(number), model.classes[index], round(float(confidence), 4))
        for number, (index, confidence) in enumerate(rows, start=1)
    ]
    return PredictionTable(predictions, [], [f"The rows are the test images of {data.name}."])


def _check_orientation(model: Model, images: Array) -> None:
    """Raise `DatasetAmbiguityError` if the model is much more confident on transposed `images`."""
    sample = images[:: len(images) // MAX_SAMPLE_SIZE + 1]
    if len(sample) < MIN_SAMPLE_SIZE:
        return
    stored, transposed = (
        predict_probabilities(model, model.prepare(batch)).max(axis=1).mean()
        for batch in (sample, sample.swapaxes(1, 2))
    )
    if transposed > stored + MIN_CONFIDENCE_GAIN:
        raise DatasetAmbiguityError(
            f"These images may be in column-major order: the model's mean confidence is "
            f"{stored:.0%} as they are stored, and {transposed:.0%} transposed.",
            TRANSPOSE_CHOICES,
        )
