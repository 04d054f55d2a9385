"""MobileNetV2 and ResNet-18 as layers of this engine, from weights with timm's tensor names."""

import json
import threading
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.numpy

from ...common.downloads import ProgressCallback
from ...common.errors import LabError
from ...common.files import compute_sha256, get_file_version, read_source
from ...nn import BatchNorm, Conv, Dense, Normalise, Residual
from ...nn.layer import Arrays, Layer
from ...recipes.architectures import (
    ARCHITECTURES,
    IMAGENET_CLASS_COUNT,
    IMAGENET_SHAPE,
    MOBILENET_STAGES,
    RESNET_STAGES,
)
from ..capacity import get_max_file_mb
from ..model import Model
from ..pretrained import (
    CONFIG_FILE_NAME,
    HUB_MODELS,
    IMAGENET_CLASSES,
    WEIGHTS_FILE_NAME,
    download_files,
)
from .assembly import UNKNOWN_DATASET, TrainedLayer, assemble_model, join_branches
from .class_names import MAX_FILE_MB, read_class_names, shorten_synonym_lists
from .options import SCALINGS, ImportOptions


class WeightReader:
    """Pairs layers with named tensors. The layers' widths follow from the tensors' shapes."""

    def __init__(self, tensors: Arrays, module_names: Iterator[str]) -> None:
        self.unread = {k: v for k, v in tensors.items() if not k.endswith("num_batches_tracked")}
        self.module_names = module_names

    def read_layer(self, layer: Layer) -> TrainedLayer:
        if isinstance(layer, Residual):
            branches = layer.layers, layer.shortcut
            return join_branches(*([self.read_layer(x) for x in branch] for branch in branches))
        if isinstance(layer, Conv):
            arrays = self._read_module("weight")
            filters, _, size, _ = arrays["weight"].shape
            groups = filters if layer.groups > 1 else 1
            settings = {"filters": filters, "size": size, "padding": size // 2, "groups": groups}
            return TrainedLayer(Conv(stride=layer.stride, **settings), arrays)
        if isinstance(layer, BatchNorm):
            names = "weight", "bias", "running_mean", "running_var"
            return TrainedLayer(layer, self._read_module(*names))
        if isinstance(layer, Dense):
            arrays = self._read_module("weight", "bias")
            return TrainedLayer(Dense(units=len(arrays["bias"])), arrays)
        return TrainedLayer(layer)

    def _read_module(self, *names: str) -> Arrays:
        module = next(self.module_names)
        return {name: self.unread.pop(f"{module}.{name}") for name in names}


def _iter_mobilenet_names() -> Iterator[str]:
    yield from ("conv_stem", "bn1")
    for index, stage in enumerate(MOBILENET_STAGES):
        convs = ("pw", "dw", "pwl") if stage.expansion > 1 else ("dw", "pw")
        for block, (number, conv) in product(range(stage.block_count), enumerate(convs, start=1)):
            yield from (f"blocks.{index}.{block}.{x}" for x in (f"conv_{conv}", f"bn{number}"))
    yield from ("conv_head", "bn2", "classifier")


def _iter_resnet_names() -> Iterator[str]:
    yield from ("conv1", "bn1")
    for number, stage in enumerate(RESNET_STAGES, start=1):
        for block in range(stage.block_count):
            names = ["conv1", "bn1", "conv2", "bn2"]
            if stage.first_stride > 1 and not block:
                names += ["downsample.0", "downsample.1"]
            yield from (f"layer{number}.{block}.{name}" for name in names)
    yield "fc"


class TimmArchitecture(NamedTuple):
    name: str  # In ARCHITECTURES.
    timm_name: str  # How the `architecture` in config.json starts.
    iter_module_names: Callable[[], Iterator[str]]  # Of the layers with parameters, in order.
    crop_fraction: float  # As timm evaluates the pinned weights.


MOBILENET = TimmArchitecture("mobilenet-v2", "mobilenetv2", _iter_mobilenet_names, 0.875)
RESNET = TimmArchitecture("resnet-18", "resnet18", _iter_resnet_names, 0.95)

_load_lock = threading.Lock()


def load_directory(
    directory: Path, options: ImportOptions, on_progress: ProgressCallback | None = None
) -> Model:
    """Load the weights in `directory`. All threads share one copy until the file changes."""
    path = directory.resolve() / WEIGHTS_FILE_NAME
    if not path.is_file():
        raise LabError(
            f"The directory {directory} has no {WEIGHTS_FILE_NAME}. Name a model file, or a "
            "directory with timm's weights of MobileNetV2 or ResNet-18."
        )
    try:
        with _load_lock:
            return _load_weights(path, get_file_version(path), options)
    except _MissingClassNamesError:  # Download outside the lock, which other threads need.
        download_files("mobilenet-v2", (IMAGENET_CLASSES,), on_progress)
        return load_directory(directory, options)


class _MissingClassNamesError(Exception):
    """The network has ImageNet's classes, whose names are not downloaded."""


@lru_cache(maxsize=len(HUB_MODELS) + 1)
def _load_weights(path: Path, version: object, options: ImportOptions) -> Model:
    config = _read_config(path.with_name(CONFIG_FILE_NAME))
    architecture, layers = _read_layers(path, str(config.get("architecture", "")))
    class_count = len(layers[-1].arrays["bias"])
    scaling, side = options.scaling or SCALINGS["imagenet"], options.input_size or IMAGENET_SHAPE[0]
    checksum = compute_sha256(path)
    pinned_name = next((k for k, v in HUB_MODELS.items() if v.weights.sha256 == checksum), None)
    return assemble_model(
        [TrainedLayer(Normalise(mean=scaling.mean, std=scaling.std)), *layers],
        (side, side, 3),
        options.class_names or _find_class_names(config, class_count),
        name=pinned_name or path.parent.name,
        credit=HUB_MODELS[pinned_name].credit if pinned_name else "Imported from timm weights.",
        dataset_name="ImageNet-1k" if pinned_name else UNKNOWN_DATASET,
        handwriting=bool(options.handwriting),
        crop_fraction=architecture.crop_fraction,
    )


def _read_layers(
    path: Path, stated_architecture: str
) -> tuple[TimmArchitecture, list[TrainedLayer]]:
    content = read_source(path, get_max_file_mb(), "model file")
    try:
        tensors: Arrays = safetensors.numpy.load(content)
    except safetensors.SafetensorError, KeyError, TypeError, ValueError:
        raise LabError(
            f"{path} is cut short or damaged. Delete it, and download it again."
        ) from None
    architecture = MOBILENET if "conv_stem.weight" in tensors else RESNET
    reader = WeightReader(tensors, architecture.iter_module_names())
    try:
        layers = [reader.read_layer(x) for x in ARCHITECTURES[architecture.name].build_layers()]
        is_stated = stated_architecture.partition("_")[0] in {"", architecture.timm_name}
        if is_stated and not reader.unread:
            return architecture, layers
    except KeyError, TypeError, ValueError:
        pass
    raise LabError(
        f"{path} has neither timm's MobileNetV2 nor its ResNet-18. "
        "Export another network to ONNX, and open that file."
    )


def _read_config(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    content = read_source(path, MAX_FILE_MB, "configuration file")
    try:
        return dict(json.loads(content))
    except TypeError, ValueError, RecursionError:
        raise LabError(f"{path} is not a JSON object. Repair it, or delete it.") from None


def _find_class_names(config: dict[str, Any], class_count: int) -> tuple[str, ...]:
    """Return the names in `config`, or else ImageNet's, or else the class indices."""
    if names := config.get("label_names") or config.get("id2label"):
        return shorten_synonym_lists(
            read_class_names(names if isinstance(names, list | dict) else [])
        )
    if class_count != IMAGENET_CLASS_COUNT:
        return tuple(map(str, range(class_count)))
    if not IMAGENET_CLASSES.path.is_file():
        raise _MissingClassNamesError
    return shorten_synonym_lists(read_class_names(IMAGENET_CLASSES.path))
