"""`import`: save an ONNX network or a pretrained model as a model file."""

import json
from argparse import Namespace

from ...common.errors import LabError
from ...common.outputs import OutputFile
from ...models.model import SUFFIX
from ..model_argument import load_model_argument


def run(options: Namespace) -> int:
    """Import a network, write its model file, and print the path and a summary as JSON."""
    if options.file.suffix.lower() != SUFFIX:
        raise LabError(f"Cannot import to {options.file}. End it with {SUFFIX}.")
    output = OutputFile(options.file, "import", options.force)
    output.check()
    model = load_model_argument(options.model, options)
    summary = {
        "file": str(output.write(model.to_bytes())),
        "input_shape": model.card.input_shape,
        "classes": len(model.classes),
        "parameters": model.card.parameters,
        "handwriting": model.card.preparation == "digit",
    }
    print(json.dumps(summary))
    return 0
