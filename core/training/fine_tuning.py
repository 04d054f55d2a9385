"""Fine-tune a trained model on new data, with replay against catastrophic forgetting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..common.arrays import Shape
from ..common.errors import LabError
from ..data import mnist
from ..data.dataset import DOWNSCALED_NOTE, Dataset
from ..data.examples import Examples
from ..data.training_hashes import TrainingSetHashes
from ..models.metadata import Head, ModelMetadata
from ..models.model import Model
from ..models.provenance import list_original_examples
from ..nn.network import Network
from ..nn.stack import infer_shapes
from ..recipes.recipe import Recipe, find_head_index
from .transfer import select_input_shape

# A small network loses over a point of accuracy unless most of its images are replayed ones.
MAX_REPLAY_RATIO = 15
REPLAY_MAC_BUDGET = 300_000_000_000  # About ten seconds' worth.


def to_fine_tuning_recipe(recipe: Recipe, metadata: ModelMetadata, head: Head = "extend") -> Recipe:
    """Return `recipe` with a lower learning rate, to limit catastrophic forgetting.

    A new `head` needs the full learning rate.
    """
    if head == "new":
        return recipe
    return recipe.reduce_learning_rate().replace(
        label_smoothing=metadata.last_phase.recipe.label_smoothing
    )


def from_fine_tuning_recipe(recipe: Recipe, head: Head = "extend") -> Recipe:
    """Invert `to_fine_tuning_recipe`: return `recipe` with its original learning rate."""
    if head == "new":
        return recipe
    return recipe.replace(rate=min(float(f"{recipe.rate * 10:.12g}"), 1e6))


def adapt_recipe_to_base(
    metadata: ModelMetadata, recipe: Recipe, data: Dataset, head: Head
) -> tuple[Recipe, Shape, int]:
    """Return the recipe, input shape and class count for fine-tuning a model on `data`.

    The layers and the loss are the base model's. Depending on `head`, the output layer is extended
    with the classes of `data`, or replaced by one that has only those classes.
    """
    if (
        head == "extend"
        and metadata.preparation == "digit" != data.preparation
        and DOWNSCALED_NOTE in data.notes
    ):
        raise LabError(
            "This model needs the writing cropped out of each image, and these were shrunk too"
            " far for that. Load them again, now that it is chosen, or as handwriting."
        )
    retained_classes = metadata.classes if head == "extend" else ()
    class_count, base_recipe = len({*retained_classes, *data.classes}), metadata.last_phase.recipe
    shape = select_input_shape(metadata, data.shape) if head == "new" else metadata.input_shape
    recipe = recipe.replace(layers=base_recipe.layers, loss=base_recipe.loss)
    return recipe.adapt_to_dataset(shape, class_count), shape, class_count


def copy_and_extend_weights(source: Network, target: Network) -> None:
    """Copy the weights of `source` into `target`, which may have more outputs."""
    tensors = target.tensors()
    for name, array in source.tensors().items():
        if name not in tensors or array.shape[1:] != tensors[name].shape[1:]:
            raise LabError("This model cannot take new classes. Train a new network instead.")
        # A new class starts at the mean of the old ones, so it changes no prediction.
        tensors[name][len(array) :] = array.mean(axis=0)
        tensors[name][: len(array)] = array


def copy_backbone(source: Network, target: Network) -> None:
    """Copy the layers before the head, which is the last layer that has weights."""
    head_index, tensors = find_head_index(source.plans), source.tensors().items()
    target.load({name: array for name, array in tensors if int(name.split(".")[0]) < head_index})


def select_replay_sources(
    base: Model, earlier: Sequence[Dataset], has_mnist: bool
) -> list[Dataset]:
    """Return the datasets, among `earlier` and MNIST, that trained the current head of `base`."""
    card, digits = base.card, mnist.load_mnist()
    sources = [data for data in earlier if data.fingerprint != digits.fingerprint]
    if (phases := card.head_phases) != card.stages:
        sources = [data for data in sources if any(x.matches_dataset(data) for x in phases)]
        has_mnist = has_mnist and any(mnist.is_mnist_name(phase.data) for phase in phases)
    return [digits] * has_mnist + sources


def collect_training_hashes(
    base: Model, data: Dataset, previous_datasets: Sequence[Dataset]
) -> TrainingSetHashes:
    """Return the content hashes of the training images of `base`.

    For a model in format 1, infer them from the datasets.
    """
    hashes = base.trained_on
    for phase in base.card.stages:
        for originals in list_original_examples(phase, data):
            hashes = hashes.add_examples(originals)
        if phase.fingerprint or phase.data == mnist.NAME:
            continue
        if stored := next(
            (other for other in previous_datasets if phase.matches_dataset(other)), None
        ):
            hashes = hashes.add_examples(stored.get_splits(*phase.recipe.sizes)[0])
        elif data.name == phase.data:  # Possibly the same images, with a different split.
            hashes = hashes.add_examples(data.pool).add_examples(data.test)
    return hashes


def compute_replay_count(recipe: Recipe, shape: Shape, new_count: int) -> int:
    """Return the replay images per epoch: a multiple of `new_count`, capped by a MAC budget."""
    mac_count = (
        recipe.epochs
        * new_count
        * sum(plan.mac_count for plan in infer_shapes(recipe.layers, shape))
    )
    return new_count * min(max(REPLAY_MAC_BUDGET // mac_count, 1), MAX_REPLAY_RATIO)


def sample_replay_examples(
    sources: Sequence[Dataset], trained_hashes: TrainingSetHashes, data: Dataset, max_count: int
) -> list[Examples]:
    """Sample up to `max_count` trained-on images per source, preprocessed like `data`."""
    rng, samples = np.random.default_rng(0), []
    for source in sources:
        trained_indices = np.flatnonzero(source.pool.match_hashes(trained_hashes.keys))
        selected = source.pool[np.sort(rng.permutation(trained_indices)[:max_count])]
        sample = replace(source, pool=selected, test=source.test[:0])
        samples.append(sample.preprocess_for(data.preparation, data.shape, data.classes).pool)
    return [sample for sample in samples if sample]


def find_original_test_set(
    base: Model, previous_datasets: Sequence[Dataset], fingerprint: str, data: Dataset
) -> Examples | None:
    """Return the test set of the head's first dataset, if available and not the current one."""
    first_phase = base.card.head_phases[0]
    candidates = [mnist.load_mnist()] if mnist.is_mnist_name(first_phase.data) else []
    candidates += [other for other in previous_datasets if first_phase.matches_dataset(other)]
    if not candidates or candidates[0].fingerprint == fingerprint:
        return None
    return candidates[0].preprocess_test_split(data.preparation, data.shape, data.classes)
