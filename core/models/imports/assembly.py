"""Building a model from layers and weights that were trained elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...common.arrays import Shape
from ...common.errors import LabError
from ...data import mnist
from ...data.dataset import Preprocessing
from ...data.training_hashes import TrainingSetHashes
from ...images.resize import resize_images
from ...nn.layer import Arrays, Layer
from ...nn.losses import LossName
from ...nn.network import Network
from ...nn.residual import Residual
from ...recipes.recipe import Recipe
from ..capacity import check_network_loadable
from ..evaluation import predict_probabilities
from ..metadata import MAX_NAME_LENGTH, ModelMetadata, TrainingPhase
from ..model import Model
from .class_names import deduplicate_class_names

UNKNOWN_DATASET = "unknown data"
DIGIT_SAMPLE_SIZE, MAX_DIGIT_SIDE = 50, 64
MIN_DIGIT_ACCURACY = 0.4  # Chance is 0.1. A wrong scaling rarely costs a digit model this much.


@dataclass(frozen=True, eq=False)
class TrainedLayer:
    """A layer with its parameters and running statistics."""

    layer: Layer
    arrays: Arrays = field(default_factory=dict)


def join_branches(
    layers: Sequence[TrainedLayer], shortcut: Sequence[TrainedLayer] = ()
) -> TrainedLayer:
    """Return the residual block that adds the outputs of `layers` and `shortcut`."""
    block = Residual(
        layers=tuple(x.layer for x in layers), shortcut=tuple(x.layer for x in shortcut)
    )
    return TrainedLayer(
        block,
        _collect_named_arrays(layers, "layers.") | _collect_named_arrays(shortcut, "shortcut."),
    )


def assemble_model(
    layers: Sequence[TrainedLayer],
    input_shape: Shape,
    class_names: Sequence[str],
    *,
    name: str,
    credit: str,
    dataset_name: str = UNKNOWN_DATASET,
    loss: LossName = "cross_entropy",
    preprocessing: Preprocessing | None = None,
    handwriting: bool | None = None,
    crop_fraction: float | None = None,
) -> Model:
    """Check the limits and build a model from `layers`, with one phase and no history or metrics.

    Args:
        preprocessing: By default, "digit" if the network recognises MNIST's digits.
        handwriting: Whether the preprocessing is "digit". It overrides `preprocessing`.
        crop_fraction: Of a photo's shorter side, for the centre crop. None stretches the photo.
    """
    recipe = Recipe(layers=tuple(x.layer for x in layers), loss=loss)
    check_network_loadable(recipe.layers, input_shape, len(class_names))
    network = Network(recipe.layers, input_shape)
    arrays, targets = _collect_named_arrays(layers), network.tensors()
    if misfit := next((k for k, array in arrays.items() if array.shape != targets[k].shape), None):
        raise LabError(f"This network's weights do not fit its layers, at {misfit}.")
    with np.errstate(over="ignore"):
        network.load(arrays)
    if not all(np.isfinite(array).all() for array in targets.values()):
        raise LabError("This network has weights that are infinite or NaN. Export it again.")
    phase = TrainingPhase(
        recipe=recipe,
        data=dataset_name,
        outcome="finished",
        curve=(),
        train_images=0,
        train_seconds=0,
        images_per_second=0,
        validation=None,
        test=None,
        credit=credit,
        prepared_inputs=True,
        centre_crop=crop_fraction is not None,
        crop_fraction=crop_fraction or 1,
    )
    resizing = "resize_light" if input_shape[2] == 3 else "resize_dark"
    card = ModelMetadata.model_validate(
        {
            "name": " ".join(name.split())[:MAX_NAME_LENGTH] or "imported model",
            "input_shape": input_shape,
            "classes": deduplicate_class_names(class_names),
            "preparation": resizing if preprocessing in {None, "digit"} else preprocessing,
            "stages": (phase,),
        }
    )
    model = Model(card, network, TrainingSetHashes())
    if handwriting is None:
        handwriting = preprocessing == "digit" if preprocessing else _is_mnist_classifier(model)
    if not handwriting:
        return model
    uncropped = phase.model_copy(update={"centre_crop": False, "crop_fraction": 1})
    changes = {"preparation": "digit", "stages": (uncropped,)}
    return replace(model, card=card.model_copy(update=changes))


def _collect_named_arrays(layers: Sequence[TrainedLayer], prefix: str = "") -> Arrays:
    """Return all arrays of `layers`, named as `Network.tensors` names them."""
    return {
        f"{prefix}{index}.{name}": array
        for index, trained in enumerate(layers)
        for name, array in trained.arrays.items()
    }


def _is_mnist_classifier(model: Model) -> bool:
    """Return whether `model` has ten classes and classifies MNIST digits accurately."""
    shape = model.card.input_shape
    if len(model.classes) != len(mnist.DIGITS) or max(shape) > MAX_DIGIT_SIDE:
        return False
    sample = mnist.load_mnist().validation[:DIGIT_SAMPLE_SIZE]
    predictions = predict_probabilities(model, resize_images(sample.images, shape)).argmax(axis=1)
    return bool(np.mean(predictions == sample.labels) >= MIN_DIGIT_ACCURACY)
