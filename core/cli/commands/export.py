"""`export`: write a model for another framework, selected by the file extension."""

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...common.errors import LabError
from ...common.outputs import OutputFile
from ...models.model import SUFFIX, Model, load_model
from ..model_argument import load_model_argument


def run(options: Namespace) -> int:
    """Write the exported files, and print their paths as JSON."""
    build_files = {".onnx": _build_onnx_files, ".py": _build_pytorch_files}.get(
        options.file.suffix.lower()
    )
    if not build_files:
        raise LabError(f"Cannot export to {options.file}. End it with .onnx, or .py for PyTorch.")
    model = load_model_argument(options.model, options)
    is_finished = model.card.last_phase.outcome == "finished"
    outputs = {}
    for path, content in build_files(model, options.file).items():
        # A model file may be the only copy of its weights, even if `export` wrote it.
        if path.suffix == SUFFIX and path.exists() and not options.force:
            raise LabError(
                f"The script would read {path}, which is another model. "
                "Move that away, give the script another name, or pass --force."
            )
        output = OutputFile(path, "export", options.force)
        if _contains_bytes(path, content):
            output.record_ownership(is_finished)
        output.check(is_finished)
        outputs[output] = content
    paths = [str(output.write(content, is_finished)) for output, content in outputs.items()]
    print(json.dumps({"files": paths}))
    return 0


def _build_onnx_files(model: Model, path: Path) -> dict[Path, bytes]:
    from ...models.exports.onnx import export_onnx

    return {path: export_onnx(model)}


def _build_pytorch_files(model: Model, path: Path) -> dict[Path, bytes]:
    """Return the script and, unless it already exists, the model file that the script loads."""
    from ...models.exports.pytorch import generate_pytorch_script

    if path.stem == "torch":
        raise LabError("A script named torch.py would hide PyTorch from itself. Use another name.")
    files, model_path = {path: generate_pytorch_script(model).encode()}, path.with_suffix(SUFFIX)
    return files if _contains_model(model_path, model) else files | {model_path: model.to_bytes()}


def _contains_bytes(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.stat().st_size == len(content) and path.read_bytes() == content
    return False


def _contains_model(path: Path, model: Model) -> bool:
    with suppress(LabError):
        stored = load_model(path)
        has_same_weights = np.array_equal(stored.network.weights, model.network.weights)
        return has_same_weights and stored.card == model.card
    return False
