"""Actions on the whole collection of examples: scoring models, exporting and clearing."""

import streamlit as st

from core.data.collection import PHOTO_SHAPE, Collection
from core.storage.retention import describe_retention
from core.teaching.teachable import evaluate_collection

from ...components.figures import render_table
from ...components.files import render_download_button
from ...session import visitor
from ...session.tasks import run_task
from ...session.text import capture_errors
from . import cards


def render_actions(source: str) -> None:
    """Render the collection's buttons, its storage notice and any corrupt files."""
    store = visitor.get_store()
    collection = store.documents.load_collection()

    # Callbacks outlive the rerun, so none of them holds the images.
    def export_examples() -> bytes:
        return store.documents.load_collection().export_npz()

    with st.container(key="keeping", horizontal=True, gap="xsmall"):
        if collection:
            scores = st.popover("Score models", key="scoring", on_change="rerun")
            render_download_button(
                "Export", export_examples, "my-examples.npz", "export", icon=None
            )
            st.button("Start again", on_click=_clear_collection, args=(collection.strip_images(),))
            if scores.open:
                with scores:
                    _render_model_scores(collection)
    storage_note = (
        f"Camera frames and images are saved with the cards, at {PHOTO_SHAPE[0]}×{PHOTO_SHAPE[1]}."
    )
    retention_note = describe_retention(
        "your cards", expires=store.is_temporary, since="your last change"
    )
    with st.empty():
        if caption := f"{storage_note * (source != 'Doodle')} {retention_note}".strip():
            st.caption(caption)
    for path in store.documents.list_corrupt_collections():
        st.warning("A file of your examples was damaged. It has been kept aside, as it was.")
        render_download_button("Download the damaged file", path.read_bytes, path.name, path.name)


def _render_model_scores(collection: Collection) -> None:
    """Render the score on `collection` of each model that shares a class with it."""
    store, models = visitor.get_store(), visitor.list_models()
    names = {run: metadata.name for run, metadata in models.items()}
    matching_runs = [
        run
        for run, metadata in models.items()
        if set(metadata.classes) & set(collection.nonempty_class_names)
    ]

    def build_row(run: str) -> dict[str, str]:
        correct_count, trained_on = evaluate_collection(store.runs.load_run(run), collection)
        score = f"{correct_count} of {len(collection)}"
        return {"Model": names[run], "Reads right": score, "Has trained on": str(trained_on)}

    inputs = collection.labels, [sample.key for sample in collection.samples], names
    if rows := run_task("scores", inputs, lambda: list(map(build_row, matching_runs)), "Scoring"):
        render_table(rows, title="Each model's score on your examples")
    st.caption("Only models that know one of your classes, such as 7, are listed.")


@capture_errors("cards")
def _clear_collection(visible_collection: Collection) -> None:
    """Remove the displayed classes and examples, and record an undo entry."""
    cards.apply_undoable_removal(
        lambda collection: collection.clear_visible_contents(visible_collection), "the cards"
    )
