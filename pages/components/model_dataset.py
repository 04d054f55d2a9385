"""Finding the dataset that a model trained on, to show its images."""

from core.common.errors import LabError
from core.data import mnist
from core.data.dataset import Dataset
from core.data.named_datasets import find_downloaded_dataset
from core.models.model import Model
from core.models.provenance import find_named_dataset, has_digit_classes

from ..session import visitor
from .download_offer import render_download_prompt


def find_model_dataset(
    model: Model, download_key: str = "download", *, allows_private: bool = True
) -> Dataset | None:
    """Return the dataset that `model` last trained on, or None to use the sample photos.

    The visitor's own datasets are searched only if `allows_private`.
    """
    phase, datasets = model.card.last_phase, visitor.get_store().datasets
    if allows_private and (dataset_id := datasets.find_phase_dataset(model, phase)):
        return datasets.find_dataset(dataset_id)
    if (name := find_named_dataset(phase)) and render_download_prompt(name, download_key):
        return find_downloaded_dataset(name)
    if mnist.is_mnist_name(phase.data) or has_digit_classes(model.card):
        return mnist.load_mnist()
    if model.card.input_shape[2] == 3:
        return None
    if not allows_private:
        raise LabError(f"The dataset of {model.card.name} is private to its owner.")
    raise LabError(
        f"The dataset of {model.card.name} ({phase.data}) is not here. Load it on the Train page."
    )
