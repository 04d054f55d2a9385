"""The class cards: renaming classes, and adding and removing their examples."""

from collections.abc import Callable
from functools import partial

import numpy as np
import streamlit as st
from pydantic import Base64Bytes, BaseModel

from core.common.errors import LabError
from core.common.limits import limits
from core.common.tasks import report_progress
from core.data.assembly import MAX_CLASS_NAME_LENGTH
from core.data.collection import Collection, Sample, check_example_count
from core.images.display import encode_data_url
from core.images.resize import resize_images
from core.storage.store import Store
from core.teaching import teachable

from ...components.figure_export import register_figure
from ...components.files import Files, render_uploader
from ...components.pen import InkMessage, get_max_ink_bytes
from ...components.text_drafts import bind_text
from ...components.uploads import estimate_image_memory
from ...server.tabs import Json, Tab
from ...session import live, visitor
from ...session.modules import mount_module
from ...session.tasks import wait_for_task
from ...session.text import capture_errors, render_captured_error
from ...session.undo import push_undo, render_undo_button
from .live import CANVAS

MAX_VISIBLE_FRAMES = 4  # Of each recording.
THUMBNAIL_SHAPE = 32, 32, 3
MAX_FRAME_BYTES = 32_000  # The browser sends JPEGs of 128×128, in base64.


class NewExample(BaseModel):
    """A doodle or a recording. Sending one twice, as a retry can, adds it once."""

    card: int
    strokes: list[object] = []
    frames: list[Base64Bytes] = []


def rerun_on_change() -> None:
    """Rerun the page when the collection changes, in this tab or another."""
    live.rerun_on_change("cards", visitor.get_store().documents.get_collection_version)


def render_class_editors(source: str) -> None:
    """Render an editor for each class, and register the handler that adds an example."""
    store = visitor.get_store()
    collection = store.documents.load_collection()
    max_bytes = max(get_max_ink_bytes(), MAX_FRAME_BYTES * limits.recording_frames)
    live.register_call(
        "add-example", NewExample, partial(_add_example, live.get_tab(), store), max_bytes
    )
    sample_data = _get_sample_data(collection)
    with st.container(key=f"cards-{source}"):
        for card in collection.names:
            with st.container(key=f"card-{card}"):
                samples = [sample_data[sample.key] for sample in collection.get_samples(card)]
                _render_class_editor(card, collection, source, samples)
        st.button("Add a class", "add-class", icon=":material/add:", on_click=_add_class)
    if collection:
        register_figure(f"cards-{source}", "Examples of each class")
    render_captured_error("cards")


def apply_undoable_removal(edit: Callable[[Collection], Collection], description: str) -> None:
    """Apply `edit` to the collection, and record an undo entry for what it removes."""
    removed = visitor.get_store().documents.edit_collection(edit)
    if removed.names:
        push_undo("cards", f"Put back {description}", partial(_restore_examples, removed))


def render_collection_undo_button() -> None:
    render_undo_button("cards")


def _render_class_editor(
    card_id: int, collection: Collection, source: str, samples: list[Json]
) -> None:
    """Render one class's name field, examples and uploader."""
    name = collection.names[card_id]
    st.text_input(
        "Class name",
        max_chars=MAX_CLASS_NAME_LENGTH,
        label_visibility="collapsed",
        autocomplete="off",
        **bind_text(f"name-{card_id}", name, partial(_rename_class, card_id), "cards"),
    )
    st.button(
        "Remove this class",
        f"remove-card-{card_id}",
        type="tertiary",
        icon=":material/delete:",
        on_click=_remove_class,
        args=(card_id,),
    )
    data = {
        "card": card_id,
        "name": name,
        "source": source,
        "canvas": CANVAS.name,
        "room": limits.drawings - len(collection),
        "longest": limits.recording_frames,
        "samples": samples,
    }
    mount_module("features/teach/browser", data, f"samples-{card_id}", remove=_remove_examples)
    render_uploader(
        "Images of this class",
        f"drop-{card_id}",
        partial(_add_images, visitor.get_store(), card_id),
        lambda _: None,
        error_scope="cards",
        max_file_mb=limits.picture_mb,
        estimate_memory=partial(estimate_image_memory, longest_side=teachable.MAX_DECODE_SIZE),
        hint="Drop images here",
        is_multiple=True,
        is_private=True,
    )


def _get_sample_data(collection: Collection) -> dict[int, Json]:
    """Return each sample's component data by key. It is built only for a new sample."""
    state = live.get_tab().state
    cached = state.get("sample-data", {})
    data = {x.key: cached.get(x.key) or _build_sample_data(x) for x in collection.samples}
    state["sample-data"] = data
    return data


def _build_sample_data(sample: Sample) -> Json:
    """Return the component's data for `sample`: its key, image count and thumbnails."""
    count = len(sample.images)
    visible_images = sample.images[
        np.linspace(0, count - 1, min(count, MAX_VISIBLE_FRAMES), dtype=int)
    ]
    if not sample.is_drawing:
        visible_images = resize_images(visible_images, THUMBNAIL_SHAPE)
    thumbnails = list(map(encode_data_url, visible_images))
    # A key has more digits than a browser's numbers hold.
    return {"key": str(sample.key), "count": count, "pictures": thumbnails}


def _add_example(tab: Tab, store: Store, example: NewExample) -> Json:
    """Add the drawing or recording in `example` to the collection, and return its key."""
    if ink := CANVAS.rasterise(InkMessage(strokes=example.strokes)):
        sample = teachable.create_drawing_sample(example.card, ink.pixels)
    elif example.frames:
        decode = partial(teachable.create_recording_sample, example.card, example.frames)
        sample = wait_for_task(tab, f"recording-{id(example)}", decode)
    else:
        raise LabError("That example has no strokes and no frames. Add it again.")
    store.documents.edit_collection(lambda collection: collection.add_samples([sample]))
    return {"key": str(sample.key)}


@capture_errors("cards")
def _remove_examples(keys: list[str]) -> None:
    """Remove the examples with `keys` from the collection.

    `keys` lists all unacknowledged removals, because click events can be coalesced.
    """
    for key in keys:
        apply_undoable_removal(
            partial(Collection.remove_classes_and_samples, keys=[int(key)]), "the example"
        )


def _add_images(store: Store, card: int, files: Files) -> None:
    """Add the readable `files` to the class, then raise LabError naming any unreadable ones."""
    samples, errors = [], []
    check_example_count(len(store.documents.load_collection()) + len(files))
    for index, file in enumerate(files):
        report_progress(index / len(files))
        try:
            samples.append(teachable.create_recording_sample(card, [file.read()]))
        except LabError as error:
            errors.append(f"{file.name}: {error}")
    store.documents.edit_collection(lambda collection: collection.add_samples(samples))
    if errors:
        raise LabError(f"{len(errors)} of {len(files)} left out. {' '.join(errors[:3])}")


@capture_errors("cards")
def _add_class() -> None:
    visitor.get_store().documents.edit_collection(Collection.add_class)


def _rename_class(card: int, name: str) -> None:
    visitor.get_store().documents.edit_collection(
        lambda collection: collection.rename_class(card, name)
    )


@capture_errors("cards")
def _remove_class(card: int) -> None:
    apply_undoable_removal(
        lambda collection: collection.remove_classes_and_samples(cards=[card]), "the class"
    )


def _restore_examples(removed: Collection) -> None:
    visitor.get_store().documents.edit_collection(
        lambda collection: collection.restore_classes_and_samples(removed)
    )
