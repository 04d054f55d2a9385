"""The Results page's Predict tab: labelling an uploaded dataset with the selected model."""

from collections import Counter
from pathlib import PurePath

import streamlit as st

from core.common.limits import limits
from core.data.readers.ambiguity import DatasetAmbiguityError
from core.models.memory import estimate_analysis_bytes
from core.models.prediction import PredictionTable, predict_dataset

from ...components.ambiguity import Answer, render_ambiguity_choices
from ...components.files import (
    estimate_dataset_memory,
    read_files,
    render_download_button,
    render_skipped_files,
    render_uploader,
)
from ...session import live, visitor
from ...session.tasks import run_task
from ...session.text import escape_markdown, make_file_name, render_captured_error

MAX_VISIBLE_ROW_COUNT = 1000


def render_panel(run: str) -> None:
    """Render the uploader, and the predictions of `run` for the uploaded dataset."""
    state = live.get_tab().state
    render_uploader(
        "Upload images to label",
        "predict-files",
        lambda files: files,
        lambda files: state.update({"predict-request": (files, {})}),
        error_scope="predict",
        max_file_mb=limits.data_upload_mb,
        estimate_memory=lambda _: 0,  # They stay on disk until the task below reads them.
        hint="Any form that Train reads, such as Kaggle's test.csv. It needs no labels.",
        is_multiple=True,
    )
    render_captured_error("predict")
    if not (request := state.get("predict-request")):
        return
    files, options = request
    model = visitor.get_store().runs.load_run(run)
    try:
        table = run_task(
            "predictions",
            (run, files, options),
            lambda: predict_dataset(model, read_files(files), **options),
            f"Labelling them with {escape_markdown(model.card.name)}",
            estimate_analysis_bytes(model)
            + estimate_dataset_memory(files, max(model.card.input_shape[:2])),
        )
    except DatasetAmbiguityError as ambiguity:
        render_ambiguity_choices(ambiguity, _store_load_option)
    else:
        _render_predictions(table, min(file.name for file in files))


def _render_predictions(table: PredictionTable, source_name: str) -> None:
    """Render the prediction table, its download button and any skipped files."""
    counts = Counter(prediction.label for prediction in table.predictions if prediction.label)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"Labelled **{counts.total():,}** images in {escape_markdown(source_name)}.")
        name = make_file_name(f"{PurePath(source_name).stem}-predictions", ".csv")
        render_download_button(
            "Download CSV", table.encode_csv, name, "download-predictions", type="primary"
        )
    notes = list(table.notes)
    if len(table.predictions) > MAX_VISIBLE_ROW_COUNT:
        notes.append(f"The first {MAX_VISIBLE_ROW_COUNT:,} rows are shown. The file has them all.")
    if notes:
        st.caption(escape_markdown(" ".join(notes)))
    confidence = st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent")
    st.dataframe(
        [prediction._asdict() for prediction in table.predictions[:MAX_VISIBLE_ROW_COUNT]],
        column_order=table.headings,
        column_config={"confidence": confidence},
    )
    render_skipped_files(table.skipped)


def _store_load_option(answer: Answer) -> None:
    """Add `answer` to the load options of the pending upload."""
    state = live.get_tab().state
    files, options = state["predict-request"]
    state["predict-request"] = files, options | answer
