"""Loading a model for a terminal or a notebook, with what its user should see on stderr."""

import sys

from ...common.downloads import display_download_progress
from ...common.files import Source
from ..model import Model, load_model
from .options import ImportOptions
from .samples import predict_samples


def load_with_report(source: Source, options: ImportOptions) -> Model:
    """Load the model at `source`, printing download progress and ONNX sample predictions."""
    with display_download_progress(source if isinstance(source, str) else "") as on_progress:
        return load_model(source, options, on_progress, _print_sample_predictions)


def _print_sample_predictions(model: Model) -> None:
    lines = [f"  {x.title}: {x.label} ({x.confidence:.0%})" for x in predict_samples(model)]
    advice = "If it should know these and is wrong, check its scaling and its class names."
    print(f"Imported {model!r}. It predicts:", *lines, advice, sep="\n", file=sys.stderr)
