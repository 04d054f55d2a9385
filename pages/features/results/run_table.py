"""The Results page's run selection, and the actions on the selected run."""

from functools import partial

import streamlit as st

from core.common.limits import limits
from core.models.exports.pytorch import generate_pytorch_script
from core.models.metadata import MAX_NAME_LENGTH, ModelMetadata
from core.models.model import PRETRAINED, SUFFIX
from core.models.tables import format_history_csv
from core.storage.retention import describe_retention

from ...components import report_download
from ...components.files import render_download_button
from ...components.text_drafts import bind_text
from ...session import visitor
from ...session.embedding import is_embedded
from ...session.text import escape_markdown, make_file_name, render_captured_error
from ...session.undo import render_confirmation
from . import model_upload, publishing, ranking, sweeps
from .state import MAX_COMPARED, ResultsState


def render_run_selector() -> dict[str, ModelMetadata]:
    """Render the ranking and its actions. Return the metadata of the selected runs or sweep."""
    store, models = visitor.get_store(), visitor.list_models()
    metadata_by_id, sweep_results = sweeps.group_sweep_runs(models)
    newest = max(metadata_by_id.keys() - PRETRAINED, default=PRETRAINED[0])
    selected_ids = _update_selection(newest)
    # A sweep's run is listed by itself only while it is open.
    metadata_by_id |= {run: models[run] for run in selected_ids if run in models}
    metadata_by_id = {
        x: metadata_by_id[x]
        for x in (*sorted(metadata_by_id.keys() - PRETRAINED, reverse=True), *PRETRAINED)
    }
    default = "mlp-128-64" if newest in PRETRAINED else newest
    visible_ids = [run for run in selected_ids if run in metadata_by_id] or [default]
    if is_embedded():
        _render_run_names(selected_ids, {run: metadata_by_id[run] for run in visible_ids})
        return {run: metadata_by_id[run] for run in visible_ids}

    def select_runs(runs: list[str]) -> None:
        run_ids = [run for run in runs if run in metadata_by_id and run not in sweep_results][
            -MAX_COMPARED:
        ]
        ResultsState.update(
            selected_ids=runs[-1:] if runs and runs[-1] in sweep_results else run_ids
        )

    ranking.render_ranking(
        metadata_by_id,
        visible_ids,
        select_runs,
        {x: len(results) for x, results in sweep_results.items()},
    )
    is_one_run = len(visible_ids) == 1 and visible_ids[0] not in sweep_results
    actions_container = st.container(key="run-actions", gap="xsmall")
    with actions_container.container(horizontal=True, gap="xsmall"):
        if is_one_run:
            _render_downloads(visible_ids[0], metadata_by_id[visible_ids[0]])
        # A new key closes it, so that it does not cover the form of an import.
        pending = model_upload.get_pending_import()
        with st.popover("Upload", key=f"upload-{pending.id if pending else 'model'}"):
            model_upload.render_model_uploader()
        if is_one_run and visible_ids[0] not in PRETRAINED:
            _render_edit_popover(visible_ids[0], metadata_by_id[visible_ids[0]])
            if limits.shared:
                publishing.render_publish_popover(visible_ids[0])
        report_download.render_popover()
    if retention_note := describe_retention("your runs", expires=store.is_temporary):
        actions_container.caption(retention_note)
    render_captured_error("runs")
    for run in (run for run, metadata in store.runs.list_runs().items() if metadata is None):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning("One saved run is damaged and cannot be opened. The others are fine.")
            render_confirmation(
                "Remove",
                "This deletes the damaged file.",
                "Remove it",
                f"remove-{run}",
                partial(store.runs.delete_run, run),
            )
    return {run: metadata_by_id[run] for run in visible_ids}


def _render_run_names(
    selected_ids: tuple[str, ...], visible_metadata: dict[str, ModelMetadata]
) -> None:
    """Render the names of the visible runs, in place of the ranking."""
    names = ", ".join(escape_markdown(metadata.name) for metadata in visible_metadata.values())
    is_missing = not visible_metadata.keys() >= set(selected_ids)
    st.markdown(f"**{names}**" + f" · A run in this link {visitor.NOT_FOUND_REASON}." * is_missing)


def _update_selection(newest_id: str) -> tuple[str, ...]:
    """Return the selected IDs. A new run replaces them, unless a link has just set them."""
    state = ResultsState.get()
    selected_ids, seen_id = state.selected_ids, state.newest_seen_id
    newest_id = "" if newest_id in PRETRAINED else newest_id
    is_linked = seen_id is None and selected_ids
    if (seen_id or "") < newest_id and not is_linked:
        selected_ids = (newest_id,)
    sweep_ids = visitor.get_store().runs.list_sweeps()  # A sweep is shown alone.
    selected_ids = tuple(x for x in selected_ids if x not in sweep_ids) or selected_ids[:1]
    if selected_ids != state.selected_ids:
        ResultsState.update(selected_ids=selected_ids)
    ResultsState.update(newest_seen_id=max(seen_id or "", newest_id))
    return selected_ids


def _render_downloads(run: str, metadata: ModelMetadata) -> None:
    """Render a popover with a download button for each export format."""
    model = visitor.get_store().runs.load_run(run)

    def create_onnx_file() -> bytes:
        from core.models.exports.onnx import export_onnx  # Slow to import, and seldom needed.

        return export_onnx(model)

    with st.popover("Download"):
        for label, create_content, name in (
            ("Model file", model.to_bytes, make_file_name(metadata.name, SUFFIX)),
            (
                "Curves as CSV",
                lambda: format_history_csv(metadata),
                make_file_name(metadata.name, ".csv"),
            ),
            (
                "PyTorch script",
                lambda: generate_pytorch_script(model),
                make_file_name(metadata.name, ".py"),
            ),
            ("ONNX", create_onnx_file, make_file_name(metadata.name, ".onnx")),
        ):
            render_download_button(
                label, create_content, name, f"download-{label}", width="stretch"
            )


def _render_edit_popover(run: str, metadata: ModelMetadata) -> None:
    """Render a popover that renames or deletes `run`."""
    store = visitor.get_store()
    with st.popover("Rename", key=f"edit-{run}"):
        binding = bind_text(
            f"name-{run}", metadata.name, partial(store.runs.rename_run, run), "runs", retry=True
        )
        st.text_input("Name", max_chars=MAX_NAME_LENGTH, **binding)
    render_confirmation(
        "Delete",
        f"This deletes **{escape_markdown(metadata.name)}**, with its weights and scores.",
        "Delete this run for good",
        f"delete-{run}",
        partial(store.runs.delete_run, run),
    )
