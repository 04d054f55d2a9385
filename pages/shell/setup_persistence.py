"""Saving the setups of Train and Shapes, so that they survive a reload on another page.

A reload starts a new session, and the URL holds only the state of the open page.
"""

from contextlib import suppress
from functools import partial

import streamlit as st

from core.common import documents
from core.common.errors import LabError
from core.common.files import remove_path
from core.workshop.challenge_catalogue import find_challenge

from ..components.files import render_download_button
from ..features.shapes.state import SHAPES_DRAFT
from ..features.train.state import TRAINING_DRAFT
from ..session import visitor
from ..session.context import get_context
from ..session.draft import RecipeDraft
from ..session.undo import render_confirmation

# For each page, the field of its state that each field of a Setup stores.
SAVED_FIELDS: dict[RecipeDraft, dict[str, str]] = {
    TRAINING_DRAFT: {
        "recipe": "recipe",
        "data": "dataset_id",
        "base": "base_model_id",
        "head": "head",
        "is_transfer": "is_transfer",
        "transfer_changes": "transfer_changes",
        "challenge": "challenge",
    },
    SHAPES_DRAFT: {"network": "network"},
}


def restore_setup() -> None:
    """Load setup.json once per session, skipping a page whose URL parameters set its state."""
    context = get_context()
    if context.saved_setups:
        return
    setup, baselines = visitor.get_store().documents.load_setup(), {}
    if not find_challenge(setup.challenge):
        setup = setup.model_copy(update={"challenge": None})
    for draft, fields in SAVED_FIELDS.items():
        state_type = draft.state_type
        values = {fields[name]: value for name, value in setup if value and name in fields}
        if context.page == state_type.page and state_type.has_parameters_in(context.link_query):
            state_type(**values).handle_replacement(state_type.get())
            baselines[draft.name] = dict.fromkeys(fields)
        else:
            state_type.update(**values)
            draft.replace(draft.stored_recipe)  # So that the URL has a preset's name.
            baselines[draft.name] = _get_saved_values(draft)
    context.saved_setups = baselines


def save_setup() -> None:
    """Write all of a page's fields to setup.json if this session has changed any of them."""
    saved_setups = get_context().saved_setups
    for draft in SAVED_FIELDS:
        if (values := _get_saved_values(draft)) != saved_setups[draft.name]:
            with suppress(LabError):  # With a full disk, the session and the URL still have it.
                visitor.get_store().documents.update_setup(values)
                saved_setups[draft.name] = values


def render_corrupt_files() -> None:
    """Render a warning, with download and delete buttons, for each quarantined file."""
    for path in documents.list_corrupt_files(visitor.get_store().directory):
        with st.container(horizontal=True, vertical_alignment="center"):
            description = (
                "progress in the course" if path.name.startswith("course") else "saved networks"
            )
            st.warning(
                f"The file of your {description} was damaged. It has been kept aside, as it was."
            )
            render_download_button("Download it", path.read_bytes, path.name, path.name)
            warning, delete = "This deletes the damaged file.", partial(remove_path, path)
            render_confirmation("Delete", warning, "Delete it", f"delete-{path.name}", delete)


def _get_saved_values(draft: RecipeDraft) -> dict[str, object]:
    """Return the `Setup` field values to persist for `draft`, with None for each default."""
    state = draft.state_type.get()
    values = {name: getattr(state, field) or None for name, field in SAVED_FIELDS[draft].items()}
    is_default = values[draft.name] == draft.state_type.model_fields[draft.name].default
    return values | {draft.name: None if is_default else draft.stored_recipe}
