"""The Draw page's embeddings of the pixels and of one layer, in which the input is located."""

import secrets
from contextlib import suppress
from functools import partial
from types import NoneType
from typing import NamedTuple

import streamlit as st

from core.common.errors import LabError
from core.common.tasks import Task
from core.data.dataset import Dataset
from core.data.mnist import load_mnist
from core.data.named_datasets import NAMED_DATASETS
from core.images.display import encode_data_url
from core.images.resize import resize_images
from core.models.embedding.layer_embedding import Method
from core.models.features import has_hidden_weights, list_layer_names
from core.models.model import Model, list_model_names
from core.visualization.embedding_plot import (
    PIXEL_LAYER,
    EmbeddingPlot,
    build_embedding_plot,
    count_layer_values,
    estimate_plot_bytes,
    estimate_result_bytes,
    find_default_layer,
)
from core.visualization.sprites import MAX_SPRITE_SIDE

from ...components.controls import render_segmented_control
from ...components.downloads import is_downloaded
from ...components.figure_export import register_figure
from ...components.inference import run_inference
from ...components.model_dataset import find_model_dataset
from ...components.recognition import RecognitionResult
from ...server.tabs import Json, Updates
from ...session import live, visitor
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from ...session.modules import BROWSER_DIRECTORY, mount_module
from ...session.tasks import memoize_in_session, start_task, wait_with_progress
from ...session.text import escape_markdown
from .state import DrawState

VIEW_NAME, KEY = "Embedding", "embedding"
METHODS: dict[str, Method] = {"PCA": "pca", "t-SNE": "tsne"}
METHOD_NOTES = {
    "pca": "PCA shows the two directions in which they vary most.",
    "tsne": "t-SNE keeps neighbours together: the sizes of clusters and the gaps mean little.",
}
MNIST_ID = "mnist"


class EmbeddingView(NamedTuple):
    """The selected settings, and the queued tasks that compute their plots."""

    id: str  # It changes whenever the plots do.
    model: Model
    data: Dataset
    method: Method
    has_thumbnails: bool
    tasks: dict[int, Task[EmbeddingPlot]]  # By layer number, PIXEL_LAYER first.

    @property
    def is_ready(self) -> bool:
        """Whether every plot has been computed. `render_embedding` reports a task's error."""
        with suppress(LabError):
            return all(task.wait(0) and task.result() for task in self.tasks.values())
        return False

    def build_updates(self, result: RecognitionResult | None) -> Updates:
        """Return the component's data, with the input of `result` located if the plots are ready.

        It does not use Streamlit, so it can follow the pen.
        """
        located = None
        if result and self.is_ready:
            image = result.selected_prediction.input
            height, width, channels = image.shape
            shape = min(height, MAX_SPRITE_SIDE), min(width, MAX_SPRITE_SIDE), channels
            located = {
                "url": encode_data_url(resize_images(image[None], shape)[0]),
                "queries": [task.result().describe_query(image) for task in self.tasks.values()],
            }
        return {KEY: {"id": self.id, "hasThumbnails": self.has_thumbnails, "input": located}}

    def describe_scene(self, _: None) -> Json:
        """Return the plots, which the browser fetches once for each `id`."""
        if not self.is_ready:
            return {}
        network, pixel_plot = self.model.network, self.tasks[PIXEL_LAYER].result()
        names = list_layer_names(network)
        panels = [
            task.result().describe_points()
            | {
                "title": f"Layer {names[layer]}" if layer else "Pixels",
                "subtitle": f"{count_layer_values(network, layer):,} dimensions",
            }
            for layer, task in self.tasks.items()
        ]
        scene = {
            "id": self.id,
            "classes": self.data.classes,
            "labels": pixel_plot.labels.tolist(),
            "sheet": pixel_plot.sheet and pixel_plot.sheet.model_dump(),
            "panels": panels,
        }
        return {"scene": scene}


def start_embedding(model: Model) -> EmbeddingView | None:
    """Render the controls and queue the plots. Return None if there is no dataset to embed."""
    if not (data := _select_dataset(model)):
        return None
    with st.container(key="embedding-controls", horizontal=True, vertical_alignment="center"):
        layer = _select_layer(model)
        method = METHODS[
            render_segmented_control("Method", METHODS, "projection", label_visibility="collapsed")
        ]
        has_thumbnails = st.toggle("Thumbnails", **DrawState.bind("has_thumbnails"))
    # A shared result would keep a visitor's own model or dataset in memory.
    is_shared = DrawState.get().model_id in {None, *list_model_names()} and data is load_mnist()
    network = model.network
    inputs = network, data, method
    tasks = {
        number: start_task(
            "layer-embedding" if number else "pixel-embedding",
            (*inputs, number),
            partial(build_embedding_plot, model, data, number, method),
            estimate_plot_bytes(network, number),
            is_shared=is_shared,
            result_bytes=estimate_result_bytes(network, number),
        )
        for number in (PIXEL_LAYER, layer)
    }
    view_id = memoize_in_session(KEY, (*inputs, layer), partial(secrets.token_hex, 8))
    return EmbeddingView(view_id, model, data, method, has_thumbnails, tasks)


def render_embedding(view: EmbeddingView, result: RecognitionResult | None) -> None:
    """Wait for the plots of `view`, and render them with the input of `result`."""
    live.register_call("embedding-scene", NoneType, view.describe_scene)
    with st.container(key="embedding-plots", gap=None):
        for layer, task in view.tasks.items():
            plot = wait_with_progress(task, f"Embedding the {'layer' if layer else 'pixels'}")
        updates = run_inference(
            live.get_tab(), [view.model.network], partial(view.build_updates, result)
        )
        mount_module(
            BROWSER_DIRECTORY / "embedding_view.js",
            live.register_live_components(updates)[KEY],
            KEY,
            styles="components/browser/embedding_view.css",
        )
    role = "training images" if plot.is_training_sample else "images"
    sample = f"{len(plot.labels):,} {role} of {view.data.name}."
    register_figure(KEY, f"Embeddings of {view.model.card.name}", sample)
    if not is_embedded():
        st.caption(
            f"{escape_markdown(sample)} {METHOD_NOTES[view.method]} Under each plot are those "
            "nearest to your input ★ in all the dimensions, which need not be nearest in these two."
        )


def _select_dataset(model: Model) -> Dataset | None:
    """Return the dataset of `model`. If it is not here, let the visitor select another."""
    with suppress(LabError):
        if data := find_model_dataset(model, download_key="embedding-download"):
            return data
    model_name, phase = escape_markdown(model.card.name), model.card.last_phase
    reason = (
        f"{model_name} was trained elsewhere, so its images are not here."
        if phase.is_imported
        else f"The dataset of {model_name} ({escape_markdown(phase.data)}) is not here."
    )
    repository = visitor.get_store().datasets
    ids_by_name = {
        name: dataset_id or MNIST_ID
        for dataset_id, name in repository.list_dataset_names().items()
        if dataset_id not in NAMED_DATASETS or is_downloaded(str(dataset_id))
    }
    dataset_id = DrawState.get().dataset_id
    selected_name = next((x for x in ids_by_name if ids_by_name[x] == dataset_id), None)
    st.selectbox(
        f"{reason} Choose other images, or load some on the Train page.",
        ids_by_name,
        None,
        placeholder="Dataset to embed",
        **bind_widget(
            "data", selected_name, lambda x: DrawState.update(dataset_id=ids_by_name.get(x))
        ),
    )
    if not (dataset_id and selected_name):
        return None
    return load_mnist() if dataset_id == MNIST_ID else repository.find_dataset(dataset_id)


def _select_layer(model: Model) -> int:
    """Render the layer picker, and return the selected layer's number, from 1."""
    names, default = list_layer_names(model.network), find_default_layer(model.network)
    if has_hidden_weights(model.network):
        names[default] += " (last hidden layer)"
    layer = DrawState.get().embedding_layer or default
    if layer >= len(names):  # It was selected for a deeper model.
        DrawState.update(embedding_layer=None)
        layer = default

    def select_layer(name: str) -> None:
        number = names.index(name) if name in names else default
        DrawState.update(embedding_layer=None if number == default else number)

    binding = bind_widget("embedding-layer", names[layer], select_layer)
    st.selectbox("Layer", names[1:], label_visibility="collapsed", width=340, **binding)
    return layer
