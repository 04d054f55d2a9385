"""`predict`: a CSV row with a label and a confidence for each image of a dataset."""

import sys
from argparse import Namespace

from ...common.downloads import display_download_progress
from ...common.outputs import OutputFile
from ...models.model import Model
from ...models.prediction import PredictionTable, predict_dataset, predict_test_split
from ...training.arguments import load_data_for_model
from ..model_argument import load_model_argument


def run(options: Namespace) -> int:
    """Write the predictions as CSV. Return 1 if any image has no predicted label."""
    output = OutputFile(options.out, "predict", options.force) if options.out else None
    if output:
        output.check()
    model = load_model_argument(options.model, options)
    table = _predict_data_argument(model, options)
    for line in (*(f"Skipped {file}: {reason}" for file, reason in table.skipped), *table.notes):
        print(line, file=sys.stderr)
    if output:
        path = output.write(table.encode_csv())
        print(f"Wrote {len(table.predictions):,} predictions to {path}.", file=sys.stderr)
    else:
        print(table.format_csv(), end="")
    return int(not all(prediction.label for prediction in table.predictions))


def _predict_data_argument(model: Model, options: Namespace) -> PredictionTable:
    """Predict the images at the path DATA, or else the test split of the dataset of that name."""
    if options.data.exists():
        return predict_dataset(model, options.data, options.labels, options.transpose)
    given = {k: v for k in ("labels", "transpose") if (v := getattr(options, k)) is not None}
    with display_download_progress(str(options.data)) as on_progress:
        data = load_data_for_model(options.data, None, None, on_progress, **given)
    return predict_test_split(model, data)
