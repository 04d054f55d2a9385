"""Loading the model that a command names, with the command's import options."""

from argparse import Namespace

from ..models.imports.options import ImportOptions
from ..models.imports.report import load_with_report
from ..models.model import Model


def read_import_options(options: Namespace) -> ImportOptions:
    return ImportOptions.from_user_input(
        options.scaling,
        options.mean,
        options.std,
        options.class_names,
        options.input_size,
        getattr(options, "model_handwriting", None),
    )


def load_model_argument(source: str, options: Namespace) -> Model:
    """Load the model `source`, printing download progress and sample predictions to stderr."""
    return load_with_report(source, read_import_options(options))
