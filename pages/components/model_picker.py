"""A selectbox of models, bound to a model ID in a page's state."""

from typing import Any

import streamlit as st

from core.models.metadata import ModelMetadata
from core.models.pretrained import HUB_MODELS

from ..session import visitor
from ..session.binding import bind_widget
from ..session.notices import retain_notice
from ..session.page_state import PageState
from ..session.text import escape_markdown


def render_model_picker(
    label: str,
    key: str,
    state_type: type[PageState],
    field_name: str,
    metadata_by_id: dict[str, ModelMetadata],
    default_id: str | None,
    *,
    include_hub_models: bool = False,
    excluded_id: str | None = None,
    **extra: Any,
) -> str:
    """Render the model picker, and return the selected ID, which is stable across renames.

    If that model no longer exists, select `default_id` and render a caption. Without a
    `default_id`, the picker is empty until the visitor selects another model. With
    `include_hub_models`, call `ensure_resource_downloaded` on the result before loading it.
    """
    # The store keeps the names unique.
    names = {model_id: metadata.name for model_id, metadata in metadata_by_id.items()}
    if include_hub_models:
        names |= {name: name for name in HUB_MODELS}
    names.pop(excluded_id or "", None)
    selected_id = getattr(state_type.get(), field_name) or default_id

    def select_model(name: str | None) -> None:
        if model_id := next((x for x in names if names[x] == name), None):
            state_type.set_field(field_name, model_id)

    visible_id = selected_id if selected_id in names else default_id
    binding = bind_widget(key, names.get(visible_id or ""), select_model)
    st.selectbox(label, list(names.values()), 0 if default_id else None, **binding, **extra)
    notice = None
    if default_id and visible_id != selected_id:
        notice = (
            f"The model that was chosen {visitor.NOT_FOUND_REASON}, so this is "
            f"{escape_markdown(names[default_id])}."
        )
        state_type.set_field(field_name, None)
    if notice := retain_notice(key, notice):
        st.caption(notice)
    return str(visible_id or selected_id)
