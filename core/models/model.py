"""A model is a trained network with its metadata, stored as one safetensors file."""

import json
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from pydantic import ValidationError

from ..common.arrays import Array
from ..common.downloads import ProgressCallback
from ..common.errors import LabError
from ..common.files import Source, compute_sha256, get_file_version, read_source, write_file
from ..common.limits import limits
from ..data import mnist
from ..data.assembly import infer_preprocessing
from ..data.dataset import prepare_images, to_network_input
from ..data.examples import Examples
from ..data.pixels import to_class_names, to_uint8_images, validate_images
from ..data.training_hashes import TrainingSetHashes
from ..images.resize import crop_centre
from ..nn.layer import format_shape
from ..nn.losses import LOSSES, Loss
from ..nn.network import Network
from ..nn.passes import trace
from ..nn.stack import require_built_in_layers
from ..recipes.recipe import describe_validation_error
from . import evaluation, features, tables
from .capacity import check_network_loadable, get_max_file_mb
from .embedding.layer_embedding import Embedding, Method, check_embedding_settings, embed_features
from .imports.options import ImportOptions
from .interpretability import attribution, feature_visualisation, patches
from .interpretability.features import find_feature
from .metadata import FORMAT, MAX_NAME_LENGTH, Metrics, ModelMetadata, TrainingPhase
from .pretrained import HUB_MODELS, download_hub_model, get_hub_model_directory

if TYPE_CHECKING:
    import pandas as pd

METADATA_KEY = "digit_lab"
TRAINED_ON_KEY = "digit_lab_trained_on"
SUFFIX = ".safetensors"
# The first is the default model.
DIGIT_MODELS = ("handwriting-cnn", "best-cnn", "quick-cnn", "cnn-20-50", "mlp-128-64")
PRETRAINED = (*DIGIT_MODELS, "best-resnet")
MAX_LISTED_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Model:
    """A trained network with its metadata.

    Images are (N, H, W) or (N, H, W, C): integers from 0 to 255, or floats from 0 to 1.

    >>> model, digits = load_model("mlp-128-64"), mnist.load_mnist().test
    >>> model.predict(digits.images[:3]).tolist()
    ['7', '2', '1']
    >>> model.evaluate(digits.images, digits.labels).count
    10000
    """

    card: ModelMetadata
    network: Network
    trained_on: TrainingSetHashes

    def __repr__(self) -> str:
        card, test = self.card, self.card.last_phase.test
        shapes = f"{format_shape(card.input_shape)} → {len(card.classes)} classes"
        score = f", {test.accuracy:.2%} on its test set" if test else ""
        return f"Model({card.name}: {shapes}, {card.parameters:,} parameters{score})"

    def _repr_svg_(self) -> str:
        """Return the architecture figure, which a notebook displays as a cell's value."""
        from ..visualization import architecture  # That package builds on this one.

        title = architecture.format_architecture_title(self.card.name)
        return architecture.format_architecture_svg(
            self.network.layers, self.network.input_shape, title
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    @property
    def credit(self) -> str:
        """The attribution for the imported weights of this model or its base, or else empty."""
        return self.card.stages[0].credit

    @property
    def loss(self) -> Loss:
        return LOSSES[self.card.last_phase.recipe.loss]

    @property
    def history(self) -> pd.DataFrame:
        """The learning curves, with a row for each history entry."""
        return tables.to_data_frame(tables.list_history_rows(self.card))

    def summary(self) -> pd.DataFrame:
        """Return a row for each layer, with its output shape, parameter count and cost."""
        return tables.to_data_frame(tables.list_layer_rows(self.network.plans))

    def probabilities(self, images: ArrayLike) -> Array:
        """Return the (N, classes) probabilities of `images`, in the order of `classes`."""
        return evaluation.predict_probabilities(self, self._validate_input(images))

    def predict(self, images: ArrayLike) -> Array:
        """Return the name of each image's most probable class."""
        return np.array(self.classes)[self.probabilities(images).argmax(axis=1)]

    def extract_features(self, images: ArrayLike, layer: int | str | None = None) -> Array:
        """Return the (N, F) activations of `layer`: its number from 1, or its name in `trace`.

        The default is the last hidden layer, whose activations are the input of the head.
        """
        return features.extract_features(self.network, self._validate_input(images), layer)

    def compute_embedding(
        self,
        images: ArrayLike,
        layer: int | str | None = None,
        method: Method = "pca",
        seed: int = 0,
    ) -> Embedding:
        """Embed `images` in two dimensions, by their `extract_features` for `layer`.

        Args:
            method: "pca", or "tsne", which keeps neighbours together but distorts distances.
            seed: Of the noise in t-SNE's initial positions.
        """
        pixels = self._validate_input(images)
        check_embedding_settings(len(pixels), method, seed)
        activations = features.extract_features(self.network, pixels, layer)
        return embed_features(
            activations, partial(self.extract_features, layer=layer), method, seed
        )

    def compute_grad_cam(
        self, image: ArrayLike, class_name: str | None = None, layer: int | str | None = None
    ) -> Array:
        """Return the (h, w) Grad-CAM of one `image`, at the layer's resolution, from 0 to 1.

        Args:
            class_name: The class to explain. The default is the predicted one.
            layer: A number from 1, one inside a block such as "4.2", or a name in `trace`. The
                default is the last layer that outputs feature maps.
        """
        pixels, class_index = self._validate_image(image), self._find_class_index(class_name)
        return attribution.compute_grad_cam(self.network, pixels, class_index, layer)

    def compute_saliency(
        self, image: ArrayLike, class_name: str | None = None, layer: int | str | None = None
    ) -> Array:
        """Return the (h, w) magnitude of a class's gradient for one `image`, from 0 to 1.

        The arguments are those of `compute_grad_cam`, but the default `layer` is the input.
        """
        pixels, class_index = self._validate_image(image), self._find_class_index(class_name)
        return attribution.compute_saliency(self.network, pixels, class_index, layer)

    def find_top_patches(
        self, images: ArrayLike, layer: int | str, channel: int
    ) -> list[patches.Patch]:
        """Return the nine patches of `images` that most activate `channel` (from 0) of `layer`."""
        feature = find_feature(self.network, layer, channel)
        return patches.find_top_patches(feature, self._validate_input(images))

    def visualise_feature(self, layer: int | str, channel: int, seed: int = 0) -> Array:
        """Return a uint8 (h, w, C) image, optimised to activate `channel` (from 0) of `layer`."""
        feature = find_feature(self.network, layer, channel)
        *_, image = feature_visualisation.iter_feature_images(feature, seed)
        return image

    def evaluate(self, images: ArrayLike, labels: ArrayLike) -> Metrics:
        """Compute metrics on `images`. `labels` are class names, or indices into `classes`."""
        pixels = self._validate_input(images)
        if not len(pixels):
            raise LabError("There are no images to score.")
        indices = self._get_class_indices(to_class_names(labels, len(pixels)))
        batches = (to_uint8_images(batch) for batch in self._split_batches(images))
        examples = (Examples.from_arrays(batch, np.zeros(len(batch), int)) for batch in batches)
        if leaked_count := sum(x.match_hashes(self.trained_on.keys).sum() for x in examples):
            warnings.warn(
                f"The model has trained on {leaked_count:,} of these images.", stacklevel=2
            )
        outputs = evaluation.Predictor(self.network).compute_outputs(pixels)
        return evaluation.compute_metrics(outputs, indices, self.loss, self.classes)

    def prepare(self, images: ArrayLike) -> Array:
        """Crop or resize images of any sizes as training would, to uint8 (N, H, W, C)."""
        batches = [
            self._prepare_batch(to_uint8_images(batch)) for batch in self._split_batches(images)
        ]
        return batches[0] if len(batches) == 1 else np.concatenate(batches)

    def trace(self, image: ArrayLike) -> dict[str, Array]:
        """Run one `image` forward, and return the input and each layer's output by name."""
        values = trace(self.network, to_network_input(self._validate_image(image)[None])).values
        names = features.list_layer_names(self.network)
        return {name: v[..., 0] for name, v in zip(names, values, strict=True)}

    def copy_with_name(self, name: str) -> Model:
        """Return a copy called `name`, stripped and truncated to MAX_NAME_LENGTH."""
        if not name.strip():
            raise LabError("A name cannot be empty. Type at least one letter.")
        card = self.card.model_copy(update={"name": name.strip()[:MAX_NAME_LENGTH]})
        return replace(self, card=card)

    def to_bytes(self) -> bytes:
        """Serialise the weights and metadata as a safetensors file."""
        require_built_in_layers(self.network.layers, "saved")
        # The tensors are contiguous, which matters: safetensors would scramble any that were not.
        metadata = {
            METADATA_KEY: self.card.model_dump_json(),
            TRAINED_ON_KEY: self.trained_on.model_dump_json(),
        }
        return safetensors.numpy.save(self.network.tensors(), metadata)

    def save(self, path: str | Path) -> None:
        """Write the model file to `path` atomically."""
        write_file(Path(path), self.to_bytes())

    def save_figure(self, path: str | Path) -> None:
        """Write the architecture figure to the SVG file `path` atomically."""
        if Path(path).suffix.lower() != ".svg":
            raise LabError(
                f"path must end in .svg, got {str(path)!r}. For a PNG, use Save figure on a page."
            )
        write_file(Path(path), self._repr_svg_())

    def _split_batches(self, images: ArrayLike) -> list[ArrayLike]:
        """Split `images` into batches of one size each. One (H, W, 3) photo becomes a batch."""
        if isinstance(images, list | tuple) and len({getattr(x, "shape", ()) for x in images}) > 1:
            return [[image] for image in images]
        is_photo = isinstance(images, np.ndarray) and images.shape[2:] in {(3,), (4,)}
        if is_photo and np.shape(images)[1:] != self.card.input_shape[:2]:
            return [np.asarray(images)[None]]
        return [images]

    def _prepare_batch(self, pixels: Array) -> Array:
        card, phase = self.card, self.card.last_phase
        if not len(pixels):
            return np.empty((0, *card.input_shape), np.uint8)
        if phase.centre_crop and pixels.shape[1:3] != card.input_shape[:2]:
            pixels = np.stack([crop_centre(image, phase.crop_fraction) for image in pixels])
        return prepare_images(
            pixels, infer_preprocessing(pixels), card.preparation, card.input_shape
        )

    def _validate_input(self, images: ArrayLike) -> Array:
        """Convert `images` to input pixels: apply the preprocessing, or else check the shape."""
        if any(phase.prepared_inputs for phase in self.card.head_phases):
            batches = self._split_batches(images)
            is_ready = self.card.last_phase.is_imported and len(batches) == 1
            if (
                is_ready
                and (pixels := validate_images(batches[0])).shape[1:] == self.card.input_shape
            ):
                return pixels  # Not even rounded, so that the result is the other framework's.
            return self.prepare(images)
        pixels = validate_images(images)
        if pixels.shape[1:] != self.card.input_shape:
            raise LabError(
                f"The model takes N images of {format_shape(self.card.input_shape)}, and these are "
                f"{len(pixels):,} of {format_shape(pixels.shape[1:])}. Put a single image in a "
                "list, and use model.prepare or core.read for another size."
            )
        return pixels

    def _validate_image(self, image: ArrayLike) -> Array:
        """Convert one `image` to the (H, W, C) input pixels."""
        pixels: Array = self._validate_input(np.asarray(image)[None])[0]
        return pixels

    def _find_class_index(self, class_name: str | None) -> int | None:
        return None if class_name is None else int(self._get_class_indices([str(class_name)])[0])

    def _get_class_indices(self, names: list[str]) -> Array:
        """Convert `names`, which are class names or indices as text, to class indices."""
        indices = {name: index for index, name in enumerate(self.classes)}
        # With classes 1, 2 and 3, the label 1 can only be a name.
        if all(name == str(index) or not name.isdecimal() for name, index in indices.items()):
            indices |= {str(index): index for index in range(len(self.classes))}
        if unknown := next((repr(name) for name in names if name not in indices), None):
            listed = ", ".join(self.classes[:MAX_LISTED_CLASSES])
            ending = ", and more in model.classes" * (len(self.classes) > MAX_LISTED_CLASSES)
            raise LabError(f"The model has no class {unknown}. It has {listed}{ending}.")
        return np.array([indices[name] for name in names])


def list_model_names() -> list[str]:
    """Return the names of the shipped models, and then of those that are downloaded on demand."""
    return [*PRETRAINED, *HUB_MODELS]


def load_model(
    source: Source,
    options: ImportOptions | None = None,
    on_progress: ProgressCallback | None = None,
    on_onnx_import: Callable[[Model], None] | None = None,
) -> Model:
    """Load a model by name, or from a model file, an ONNX file or a directory of timm's weights.

    Args:
        source: A name, a path, or a file's bytes. A named model is loaded once for each process.
        options: What an ONNX file or timm's weights leave open, such as the input's scaling.
        on_progress: Called while a named model is downloaded, which happens on its first use.
        on_onnx_import: Called with a model from ONNX, whose options may have been guessed.
    """
    options = options or ImportOptions()
    if source in PRETRAINED:
        options.require_no_options()
        return _load_pretrained(source)
    if isinstance(source, str) and not os.path.exists(source):
        if source not in HUB_MODELS:
            names = ", ".join(list_model_names())
            raise LabError(f"There is no model {source}. Name a file, or {names}.")
        if not HUB_MODELS[source].is_downloaded:
            download_hub_model(source, on_progress)
        source = get_hub_model_directory(source)
    # The importers build on this module, and ONNX is slow to import.
    if not isinstance(source, bytes) and os.path.isdir(source):
        from .imports.timm import load_directory

        return load_directory(Path(source), options, on_progress)
    content = read_source(source, get_max_file_mb(), "model file")
    if is_onnx(content):
        from .imports.onnx.conversion import import_onnx

        model = import_onnx(
            content, options, "" if isinstance(source, bytes) else Path(source).stem
        )
        if on_onnx_import:
            on_onnx_import(model)
        return model
    options.require_no_options()
    return _parse_model_file(content)


def get_named_model_path(name: str) -> Path:
    """Return the file path of the model `name`, for a worker process.

    A downloaded model is converted to a model file once.
    """
    if name in PRETRAINED:
        return mnist.ASSETS / "models" / f"{name}{SUFFIX}"
    model = load_model(name)
    weights_path = HUB_MODELS[name].weights.path
    checksum = _compute_sha256_cached(weights_path, get_file_version(weights_path))
    path = limits.cache_dir / "models" / f"{name}-{FORMAT}-{checksum[:16]}{SUFFIX}"
    if not path.exists():
        model.save(path)
    return path


def is_onnx(content: bytes) -> bool:
    """Return whether `content` is an ONNX file, whose first field is its version.

    A safetensors file starts with the length of its JSON header instead.
    """
    return content[:1] == b"\x08" and content[4:9] != b"\0\0\0\0{"


def _parse_model_file(content: bytes) -> Model:
    card, trained_on = _read_metadata(content)
    recipe = card.last_phase.recipe
    check_network_loadable(recipe.layers, card.input_shape, len(card.classes))
    network = Network(recipe.layers, card.input_shape)
    try:
        tensors = safetensors.numpy.load(content)
    except safetensors.SafetensorError, KeyError, TypeError, ValueError:
        raise LabError("This model file is cut short or damaged. Download it again.") from None
    expected = {name: (array.shape, array.dtype) for name, array in network.tensors().items()}
    if {name: (array.shape, array.dtype) for name, array in tensors.items()} != expected:
        raise LabError("This model file's weights do not fit its layers. Download it again.")
    if not all(np.isfinite(array).all() for array in tensors.values()):
        raise LabError("This model file's weights are damaged. Download it again.")
    network.load(tensors)
    return Model(card, network, trained_on)


def _read_metadata(content: bytes) -> tuple[ModelMetadata, TrainingSetHashes]:
    """Parse the metadata from the JSON header, since safetensors reads it only from a path."""
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        metadata = header["__metadata__"]
        card = json.loads(metadata[METADATA_KEY])
        is_newer = card["format"] > FORMAT
    except ValueError, KeyError, TypeError, RecursionError:
        raise LabError(
            "This is not a Digit Lab model file, or it is damaged. "
            "Use a file from the Results page or from the train command, or an ONNX file."
        ) from None
    if is_newer:
        raise LabError("This model file comes from a newer Digit Lab. Update yours to open it.")
    try:
        validated = ModelMetadata.model_validate(card | {"format": FORMAT})
        if TRAINED_ON_KEY in metadata:
            return validated, TrainingSetHashes.model_validate_json(metadata[TRAINED_ON_KEY])
        return validated, TrainingSetHashes(mnist=max(map(_count_mnist_images, validated.stages)))
    except ValidationError as error:
        raise LabError(f"This model file is damaged. {describe_validation_error(error)}") from None


def _count_mnist_images(phase: TrainingPhase) -> int:
    """Return the length of the MNIST prefix that a format 1 `phase` may have trained on.

    Format 1 records only the dataset's name. A mix is shuffled, so any image may have been used.
    """
    if phase.data == mnist.NAME:
        return phase.train_images
    return (60_000 if phase.recipe.train_size else 50_000) if mnist.is_mnist_name(phase.data) else 0


@cache
def _compute_sha256_cached(path: Path, version: object) -> str:
    return compute_sha256(path)


@cache
def _load_pretrained(name: str) -> Model:
    return load_model(get_named_model_path(name))
