"""The Confusion and Mistakes tabs: a run's predictions for its test images."""

from functools import partial

import numpy as np
import streamlit as st

from core.common.arrays import Array
from core.common.tasks import Task
from core.data.examples import Examples
from core.models.analysis import PredictionSet
from core.models.metadata import ModelMetadata
from core.models.provenance import find_original_dataset

from ...components.charts import create_line_trace, escape_label, render_chart
from ...components.figure_export import register_figure
from ...components.figures import render_gallery
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from ...session.tasks import wait_with_progress
from .analysis_tasks import ensure_test_images, load_test_examples, start_analysis

MAX_VISIBLE_IMAGES = 40
MAX_EMBEDDED_IMAGES = 12
MAX_MATRIX_CLASSES = 100
CHART_HEIGHT = "max(19rem, min(var(--screen) - 4.5rem, 90vw))"


def render_confusion_matrix(run: str, metadata: ModelMetadata) -> None:
    """Render the confusion matrix, and the test images in its selected cell."""
    if not ensure_test_images(run):
        return
    predictions, examples = _wait_for_predictions(run)
    class_indices = predictions.select_frequent_classes(MAX_MATRIX_CLASSES)
    counts = predictions.compute_confusion_matrix()[np.ix_(class_indices, class_indices)]
    classes = [metadata.classes[index] for index in class_indices]
    errors = counts * (1 - np.eye(len(classes), dtype=int))
    worst = divmod(int(errors.argmax()), len(classes))
    cell = list(st.session_state.get(f"cell-{run}", worst))

    def select_cell(new: list[int]) -> None:
        st.session_state[f"cell-{run}"] = new

    def select_class(axis: int, name: str) -> None:
        cell[axis] = classes.index(name)
        select_cell(cell)

    matrix, image_column = st.columns([3, 2], gap="medium")
    with matrix:
        ticks = {
            "tickvals": list(range(len(classes))),
            "ticktext": [escape_label(c) for c in classes],
        }
        ticks |= {"showgrid": False, "zeroline": False, "fixedrange": True}
        heatmap = {
            "type": "heatmap",
            "z": np.log1p(counts).round(2).tolist(),
            "text": [[str(count or "") for count in row] for row in counts],
            "texttemplate": "%{text}" if len(classes) <= 20 else "",
            "hovertemplate": "%{text}<extra></extra>",
            "colour": "primary",
            "showscale": False,
            "xgap": 2,
            "ygap": 2,
        }
        y = ticks | {"autorange": "reversed"}
        render_chart(
            "confusion",
            [heatmap],
            ("Predicted class", "True class"),
            height=CHART_HEIGHT,
            x=ticks,
            y=y,
            on_click=select_cell,
            subject=run,
        )
        register_figure(
            "confusion",
            f"Confusion matrix of {metadata.name}",
            "Counts of test images. Darker cells hold more, on a log scale.",
        )
    with image_column:
        with st.container(horizontal=True, wrap=False):
            for axis, title in enumerate(("True class", "Predicted class")):
                change = partial(select_class, axis)
                st.selectbox(
                    title, classes, **bind_widget(f"cell-{run}-{axis}", classes[cell[axis]], change)
                )
        indices = predictions.find_cell_examples(*class_indices[cell])
        st.caption(f"{len(indices):,} of the test images. Click any cell to see its own.")
        title = f"Test images of {classes[cell[0]]} predicted as {classes[cell[1]]}"
        _render_test_images(indices[:25], predictions, examples, metadata, title)
        if len(classes) < len(metadata.classes):
            st.caption(
                f"The matrix has the {len(classes)} of {len(metadata.classes):,} classes that "
                "occur most among the labels and predictions."
            )
        if name := find_original_dataset(metadata.last_phase):
            st.caption(
                f"These are the test images of {name}. The model was trained and scored on a "
                "re-encoded copy of that dataset, so its recorded accuracy differs a little."
            )


def render_misclassifications(run: str, metadata: ModelMetadata) -> None:
    """Render the most confident misclassifications, and each class's accuracy."""
    if not ensure_test_images(run):
        return
    predictions, examples = _wait_for_predictions(run)
    image_column, by_class = st.columns([3, 2], gap="medium")
    with image_column:
        mistake_indices = predictions.find_misclassified_indices()
        st.caption(
            f"{len(mistake_indices):,} mistakes, the most confident first: true → predicted "
            "class, and confidence."
        )
        title = f"The most confident mistakes of {metadata.name}"
        _render_test_images(
            mistake_indices[:MAX_VISIBLE_IMAGES], predictions, examples, metadata, title
        )
    with by_class:
        accuracies = predictions.compute_class_accuracy()
        dots = create_line_trace(
            accuracies.values(), range(len(accuracies)), mode="markers", marker={"size": 14}
        )
        dots["colour"] = "primary"
        y = {
            "tickvals": dots["y"],
            "ticktext": [escape_label(metadata.classes[n]) for n in accuracies],
        }
        y |= {"autorange": "reversed", "zeroline": False}
        height = f"max({CHART_HEIGHT}, {1.2 * len(accuracies)}rem)"
        render_chart(
            "classes",
            [dots],
            ("Accuracy", "Class"),
            height=height,
            x={"tickformat": ".2~%"},
            y=y,
            subject=run,
        )
    register_figure("classes", f"Test accuracy of {metadata.name} by class")


def _render_test_images(
    indices: Array,
    predictions: PredictionSet,
    examples: Examples,
    metadata: ModelMetadata,
    title: str,
) -> None:
    """Render the test images at `indices`, with their true and predicted classes."""
    indices = indices[:MAX_EMBEDDED_IMAGES] if is_embedded() else indices

    def format_caption(index: int) -> str:
        true_class = metadata.classes[predictions.labels[index]]
        predicted_class = metadata.classes[predictions.predictions[index]]
        return f"{true_class} → {predicted_class}\n{predictions.confidences[index]:.0%}"

    size = 6.5 if len(indices) <= 9 else 4.1
    render_gallery(
        ((examples.images[index], format_caption(index)) for index in indices),
        size,
        title if len(indices) else "",
        "True class → predicted class, and the confidence.",
    )


def _wait_for_predictions(run: str) -> tuple[PredictionSet, Examples]:
    """Wait for the test predictions of `run`, and return them with the test examples."""
    predictions = wait_with_progress(start_predictions(run), "Reading the test images")
    return predictions, load_test_examples(run)


def start_predictions(run: str) -> Task[PredictionSet]:
    """Start the task that predicts the test set of `run`."""
    return start_analysis("answers", run, PredictionSet.from_model)
