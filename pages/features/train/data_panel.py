"""The Train page's Data tab: named and custom datasets."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from core.common.limits import MB, limits
from core.data import mnist
from core.data.assembly import mix_with_mnist
from core.data.dataset import DOWNSCALED_NOTE, Dataset
from core.data.named_datasets import NAMED_DATASETS
from core.jobs.planning import plan_split
from core.nn.layer import format_shape
from core.storage.retention import describe_retention
from core.teaching.teachable import downscale_dataset
from core.training.arguments import load_data_for_model
from core.training.task import compute_epoch_indices, describe_class_coverage
from core.training.transfer import select_input_shape

from ...components.ambiguity import Answer
from ...components.downloads import describe_download, ensure_resource_downloaded
from ...components.figures import render_gallery, render_table
from ...components.files import (
    Files,
    estimate_dataset_memory,
    read_files,
    render_skipped_files,
    render_uploader,
)
from ...session import live, visitor
from ...session.binding import bind_widget
from ...session.notices import retain_notice
from ...session.tasks import run_task, wait_for_task
from ...session.text import (
    capture_errors,
    catch_and_render_errors,
    escape_markdown,
    render_captured_error,
)
from ...session.undo import push_undo, render_confirmation, render_undo_button
from . import base_model, upload_ambiguity
from .state import TRAINING_DRAFT, TrainState, get_dataset, get_dataset_id

MNIST_MIX_BYTES = 170 * MB  # Three copies of MNIST.
COLOURS = {"As they are": None, "Grey": False, "Colour": True}
MAX_TRANSFER_HINT_IMAGES = 5000  # With more photos, a network from random weights does well too.
RESIZED_UPLOAD_KEY = "resized-upload"


def open_dataset() -> None:
    """Download the selected dataset if necessary. If it no longer exists, select MNIST."""
    notice, dataset_id = None, TrainState.get().dataset_id
    if dataset_id and dataset_id in NAMED_DATASETS:
        ensure_resource_downloaded(dataset_id, "data", "MNIST and your own images still work.")
    elif dataset_id and not get_dataset_id():
        notice = f"The data that was chosen {visitor.NOT_FOUND_REASON}, so this is MNIST."
        TrainState.update(dataset_id=None)
    if notice := retain_notice("dataset", notice):
        st.warning(notice)


def reload_upload_for_transfer() -> None:
    """Reload the last upload if it was downscaled below the `transfer` preset's input size."""
    state = live.get_tab().state
    if not (upload := state.get(RESIZED_UPLOAD_KEY)):
        return
    if upload.dataset_id != get_dataset_id():
        del state[RESIZED_UPLOAD_KEY]  # This deletes its files.
    elif side := _get_upscaled_input_side():
        loader = _create_loader(f" at {side} px")
        load = partial(loader.load, upload.files, upload.answers)
        label, memory_bytes = "Loading your images larger", loader.estimate_memory(upload.files)
        with catch_and_render_errors():
            _select_dataset(run_task("reload", (upload, side), load, label, memory_bytes))
            del state[RESIZED_UPLOAD_KEY]


def _get_upscaled_input_side() -> int | None:
    """Return the input side that transfer learning would enlarge the images to, or else None."""
    if not (TrainState.get().is_transfer and (base := base_model.find_base_model())):
        return None
    side = max(select_input_shape(base.card, get_dataset().shape)[:2])
    return side if side > max(get_dataset().shape[:2]) else None


def render_panel() -> None:
    """Render the dataset picker, the fine-tuning controls, the uploader and a preview."""
    _render_dataset_picker()
    base_model.render_fine_tuning_controls()  # Before the upload, which is prepared for that model.
    _render_dataset_upload()
    render_captured_error("data")
    upload_ambiguity.render_pending_ambiguity(_select_upload)
    if TrainState.get().dataset_id == get_dataset_id():  # Otherwise its download has failed.
        with st.empty():
            _render_transfer_hint(get_dataset())
        _render_preview(get_dataset())


def _render_dataset_picker() -> None:
    """Render the dataset picker, its Delete button, and a warning for each corrupt dataset."""
    store, selected_id = visitor.get_store(), TrainState.get().dataset_id
    names = store.datasets.list_dataset_names()
    ids, name = {name: key for key, name in names.items()}, names.get(selected_id, mnist.NAME)
    dataset_id = selected_id if selected_id and store.datasets.is_owned(selected_id) else None
    downloads = " and ".join(map(describe_download, NAMED_DATASETS))
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        st.selectbox(
            "Train on",
            ids,
            help=f"{downloads} are downloaded once, when they are first chosen.",
            **bind_widget("data-name", name, lambda new: _select_dataset(ids.get(new))),
        )
        if dataset_id:
            st.button(
                "Delete", f"delete-{dataset_id}", on_click=_delete_dataset, args=(dataset_id, name)
            )
    with st.container():
        render_undo_button("data")
        for corrupt_id in store.datasets.list_corrupt_datasets():
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.warning("One saved dataset is damaged. Load its files again.")
                warning = "This deletes its files."
                delete = partial(capture_errors("data")(store.datasets.delete_dataset), corrupt_id)
                render_confirmation("Remove", warning, "Remove it", f"remove-{corrupt_id}", delete)
        if dataset_id and (note := describe_retention("your datasets", expires=store.is_temporary)):
            st.caption(note)


def _render_transfer_hint(data: Dataset) -> None:
    """Suggest transfer learning for a small photo dataset, or warn if its resolution is too low."""
    is_few_photos = data.shape[2] == 3 and len(data.pool) <= MAX_TRANSFER_HINT_IMAGES
    if is_few_photos and not base_model.get_base_model_id():
        st.button(
            "Use transfer learning",
            "use-transfer",
            icon=":material/move_up:",
            help="A few photos are too few to learn from random weights. This reuses a network "
            "that has seen a million.",
            on_click=base_model.enable_transfer,
        )
    elif DOWNSCALED_NOTE in data.notes and (side := _get_upscaled_input_side()):
        st.info(f"Upload these images again, and they are loaded at {side} pixels for this base.")


def _render_dataset_upload() -> None:
    """Render the dataset uploader, its load options, and the button for Teach's examples."""
    uploader = st.container()
    widget_options: dict[str, Any] = {"persist_state": "session"}
    with st.container(horizontal=True):
        with st.popover("How to load them"):
            st.caption("These apply to the next data that you load.")
            st.number_input(
                "Size",
                4,
                limits.input_side,
                None,
                placeholder="As they are, or 32",
                key="data-size",
                **widget_options,
            )
            st.radio("Colours", COLOURS, key="data-colours", horizontal=True, **widget_options)
            st.toggle("Crop and centre as handwriting", key="data-handwriting", **widget_options)
            st.toggle("Mix with MNIST", key="data-mixed", **widget_options)
            upload_ambiguity.render_load_options()
        if count := len(visitor.get_store().documents.load_collection()):
            options = ["Alone", "Mixed with MNIST"]
            st.menu_button(
                f"Use my {count} examples", options, key="use-examples", on_click=_load_examples
            )
    with uploader:  # After the options, which its upload is loaded with.
        loader = _create_loader()
        render_uploader(
            "Upload your own images",
            "data-files",
            partial(upload_ambiguity.try_load_dataset, loader),
            partial(upload_ambiguity.apply_load_result, _select_upload),
            error_scope="data",
            max_file_mb=limits.data_upload_mb,
            estimate_memory=loader.estimate_memory,
            hint="A zip with a folder for each class, IDX, CSV or .npz",
            is_multiple=True,
        )


def _render_preview(data: Dataset) -> None:
    """Render the dataset's split sizes, first images, class counts and skipped files."""
    run = base_model.get_base_model_id() if base_model.find_base_model() else None
    splits = train, _, test = plan_split(
        visitor.get_store(), base_model.get_recipe(), get_dataset_id(), run
    )
    sizes = " / ".join(f"{len(split):,}" for split in splits)
    st.markdown(
        f"{len(data.classes)} classes at {format_shape(data.shape)}. Training / validation / test:"
        f" **{sizes}**"
    )
    _, class_repeats = compute_epoch_indices(train, data)
    coverage = describe_class_coverage(data.classes, train, test, class_repeats)
    if notes := data.notes + coverage:
        st.caption(escape_markdown(" ".join(notes)))
    first_examples = data.pool[:16]
    render_gallery(
        (
            (x, data.classes[y])
            for x, y in zip(first_examples.images, first_examples.labels, strict=True)
        ),
        3.4,
        f"Images from {data.name}",
    )
    with st.expander("Images in each class"):
        counts = [np.bincount(split.labels, minlength=len(data.classes)) for split in splits]
        headings = "Class", "Training", "Validation", "Test"
        rows = zip(data.classes, *counts, strict=True)
        render_table(
            [dict(zip(headings, map(str, row), strict=True)) for row in rows],
            title="Images in each class",
        )
    render_skipped_files(data.skipped)


def _select_dataset(dataset_id: str | None) -> None:
    """Select the dataset, and adapt an edited recipe to its shape and class count."""
    TrainState.update(dataset_id=dataset_id)
    if not TRAINING_DRAFT.preset:
        data = get_dataset()
        TRAINING_DRAFT.replace(
            TRAINING_DRAFT.recipe.adapt_to_dataset(data.shape, len(data.classes))
        )


def _select_upload(upload: upload_ambiguity.StoredUpload) -> None:
    """Select the dataset of `upload`. If it was resized, retain the files for `transfer`."""
    _select_dataset(upload.dataset_id)
    if get_dataset().pool.is_prepared and get_dataset().preparation != "digit":
        live.get_tab().state[RESIZED_UPLOAD_KEY] = upload


@capture_errors("data")
def _delete_dataset(dataset_id: str, name: str) -> None:
    """Delete the dataset, select MNIST, and record an undo entry."""
    visitor.get_store().datasets.delete_dataset(dataset_id)
    _select_dataset(None)
    restore = partial(_restore_dataset, dataset_id)
    directory = visitor.get_store().datasets.get_dataset_directory(dataset_id)
    push_undo("data", f"Put back **{escape_markdown(name)}**", restore, is_valid=directory.exists)


def _restore_dataset(dataset_id: str) -> None:
    visitor.get_store().datasets.restore_dataset(dataset_id)
    _select_dataset(dataset_id)


def _create_loader(name_suffix: str = "") -> upload_ambiguity.Loader:
    """Return a dataset loader that uses the current options and appends `name_suffix` to names."""
    state, store = st.session_state, visitor.get_store()
    base, head = base_model.find_base_model(), base_model.get_requested_head()
    is_mixed = state.get("data-mixed", False)
    options = upload_ambiguity.get_load_options() | {
        "size": state.get("data-size"),
        "colour": COLOURS[state.get("data-colours", "As they are")],
        "handwriting": state.get("data-handwriting", False),
    }

    def import_dataset(files: Files, answers: Answer) -> str:
        data = load_data_for_model(read_files(files), base, head, **options | answers)
        data = replace(data, name=data.name + name_suffix)
        return store.datasets.add_dataset(mix_with_mnist(data) if is_mixed else data)

    side = options["size"] or (max(base.card.input_shape[:2]) if base else None)
    return upload_ambiguity.Loader(
        import_dataset, partial(estimate_dataset_memory, image_side=side)
    )


@capture_errors("data")
def _load_examples() -> None:
    """Store the Teach page's examples as a dataset, optionally mixed with MNIST, and select it."""
    store, is_mixed = visitor.get_store(), st.session_state["use-examples"] != "Alone"
    has_base = bool(base_model.get_base_model_id())

    def import_dataset() -> str:
        data = store.documents.load_collection().to_dataset()
        data = data if has_base else downscale_dataset(data)
        return store.datasets.add_dataset(mix_with_mnist(data) if is_mixed else data)

    _select_dataset(wait_for_task(live.get_tab(), "examples", import_dataset, MNIST_MIX_BYTES))
