"""Uploading a model on Results. An ONNX file is previewed with its options before it is saved."""

import secrets
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any

import streamlit as st

from core.common.errors import LabError
from core.common.limits import limits
from core.models.capacity import get_max_file_mb
from core.models.imports.class_names import MAX_FILE_MB as MAX_NAMES_MB
from core.models.imports.class_names import parse_class_names, read_class_names
from core.models.imports.options import SCALINGS, ImportOptions
from core.models.imports.samples import SamplePrediction, predict_samples
from core.models.memory import estimate_opening_bytes
from core.models.metadata import MAX_NAME_LENGTH, ModelMetadata
from core.models.model import is_onnx, load_model
from core.nn.layer import format_shape

from ...components.figures import render_gallery
from ...components.files import Files, render_uploader
from ...server.uploaded_files import UploadedFile
from ...session import live, visitor
from ...session.binding import bind_widget
from ...session.tasks import run_task, wait_for_task
from ...session.text import capture_errors, escape_markdown, render_captured_error, render_error

STATE_KEY = "pending-import"
HANDWRITING = {"Automatic": None, "As handwriting": True, "As photos": False}
SCALINGS_BY_DESCRIPTION = {scaling.description: scaling for scaling in SCALINGS.values()}


@dataclass(eq=False)
class PendingImport:
    """An ONNX file that stays on disk until it is saved, and the values of its form."""

    file: UploadedFile
    name: str
    scaling: str = SCALINGS["0..1"].description
    class_names: str = ""
    input_size: int | None = None
    handwriting: str = "Automatic"
    id: str = field(default_factory=partial(secrets.token_hex, 4))

    def parse_options(self) -> ImportOptions:
        return ImportOptions(
            SCALINGS_BY_DESCRIPTION[self.scaling],
            parse_class_names(self.class_names) if self.class_names.strip() else None,
            self.input_size,
            HANDWRITING[self.handwriting],
        )

    def bind_field(self, name: str) -> dict[str, Any]:
        """Return the keyword arguments of a widget that displays and edits the field `name`."""
        key = f"import-{name}-{self.id}"
        return bind_widget(key, getattr(self, name), partial(setattr, self, name))


def get_pending_import() -> PendingImport | None:
    return live.get_tab().state.get(STATE_KEY)


def render_model_uploader() -> None:
    """Render the uploader. A model file is stored at once, and an ONNX file opens the form."""
    store, state = visitor.get_store(), live.get_tab().state

    def receive_file(files: Files) -> PendingImport | None:
        if is_onnx(content := files[0].read()):
            return PendingImport(files[0], PurePath(files[0].name).stem[:MAX_NAME_LENGTH])
        store.runs.upload_run(content)  # The newest run takes over the selection.
        return None

    render_uploader(
        "Choose a model file",
        "model-file",
        receive_file,
        lambda pending: state.update({STATE_KEY: pending}),
        error_scope="runs",
        max_file_mb=get_max_file_mb(),
        estimate_memory=lambda files: estimate_opening_bytes(files[0].size),
        hint="Digit Lab's own, or an ONNX classifier from PyTorch or Keras",
    )


def render_import_form(pending: PendingImport) -> None:
    """Render the form for an ONNX file's unspecified options, and the resulting predictions."""
    st.markdown(
        f"**Import {escape_markdown(pending.file.name)}.** An ONNX file does not say how its input "
        "was scaled, or what its classes are called."
    )
    fields, preview = st.columns([2, 3], gap="medium")
    with fields:
        _render_import_fields(pending)
    with preview:
        result = st.container(gap="xsmall")
        with st.container(horizontal=True):
            st.button("Save model", "save-import", type="primary", on_click=_save_import)
            st.button("Cancel", "cancel-import", on_click=_discard_import)
    with result:
        try:
            _render_preview(pending)
            render_captured_error("import")
        except LabError as error:
            st.session_state.pop("problem-import", None)  # Saving fails for the same reason.
            render_error(str(error))


def render_sample_predictions(samples: list[SamplePrediction]) -> None:
    render_gallery(((x.image, f"{x.title}\n→ {x.label}\n{x.confidence:.0%}") for x in samples), 6)


def _render_import_fields(pending: PendingImport) -> None:
    st.selectbox(
        "Input scaling",
        SCALINGS_BY_DESCRIPTION,
        help="The pixel values that it was trained on. PyTorch's ToTensor gives 0 to 1, and "
        "Normalize standardises that. A Keras model with a Rescaling layer takes 0 to 255.",
        **pending.bind_field("scaling"),
    )
    st.text_area(
        "Class names",
        placeholder="cat, dog",
        help="In the order of the outputs: with commas, one on each line, or as JSON. Without "
        "any, the classes are numbered from 0.",
        **pending.bind_field("class_names"),
    )
    with st.expander("More options"):
        render_uploader(
            "Open a file of class names",
            "import-names",
            lambda files: "\n".join(read_class_names(files[0].read())),
            partial(setattr, pending, "class_names"),
            error_scope="import-names",
            max_file_mb=MAX_NAMES_MB,
        )
        render_captured_error("import-names")
        st.text_input("Name", max_chars=MAX_NAME_LENGTH, **pending.bind_field("name"))
        st.number_input(
            "Input size",
            4,
            limits.input_side,
            None,
            placeholder="As in the file",
            help="The side of the image in pixels, for a network that takes any size.",
            **pending.bind_field("input_size"),
        )
        st.selectbox(
            "Preprocess images",
            HANDWRITING,
            help="Handwriting is cropped and centred like MNIST's digits, and photos are resized. "
            "Automatic takes handwriting if the network recognises those digits.",
            **pending.bind_field("handwriting"),
        )


def _render_preview(pending: PendingImport) -> None:
    options = pending.parse_options()

    def compute_import_preview() -> tuple[ModelMetadata, list[SamplePrediction]]:
        model = load_model(pending.file.read(), options)
        return model.card, predict_samples(model)

    memory_bytes = estimate_opening_bytes(pending.file.size)
    metadata, samples = run_task(
        "import", (pending.id, options), compute_import_preview, "Importing it", memory_bytes
    )
    st.markdown(
        f"{format_shape(metadata.input_shape)} → {len(metadata.classes):,} classes, with "
        f"{metadata.parameters:,} parameters. It predicts:"
    )
    render_sample_predictions(samples)
    st.caption("If it should know these and is wrong, check the scaling and the class names.")


@capture_errors("import")
def _save_import() -> None:
    if not (pending := get_pending_import()):  # Ignore the second click of a double click.
        return
    runs, options = visitor.get_store().runs, pending.parse_options()
    wait_for_task(
        live.get_tab(),
        "save-import",
        lambda: runs.upload_run(pending.file.read(), options, pending.name),
        estimate_opening_bytes(pending.file.size),
    )
    _discard_import()


def _discard_import() -> None:
    live.get_tab().state.pop(STATE_KEY, None)
