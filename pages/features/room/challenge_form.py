"""The presenter's form for a custom challenge."""

import streamlit as st

from core.common.limits import limits
from core.data import mnist
from core.teaching.custom_challenges import ChallengeSettings
from core.workshop import derived

from ...components.downloads import ensure_resource_downloaded
from ...session import room_role, visitor
from ...session.text import capture_errors, render_captured_error

GOALS = "Best accuracy", "Fewest parameters"
# The label of each limit in ChallengeSettings.
LIMIT_LABELS = {
    "max_parameters": "Max parameters",
    "max_train_size": "Max training images",
    "max_epochs": "Max epochs",
}
CREATED_COUNT_KEY = "created-challenge-count"  # It is in each key, so a new form is empty.


def render_popover() -> None:
    """Render the button that opens the form."""
    popover = st.popover("New challenge", key=_get_key("form"), on_change="rerun")
    if popover.open:
        with popover, st.container(key="challenge-form", width=520):
            _render_form()


def _render_form() -> None:
    st.text_input("Title", max_chars=limits.challenge_title_characters, key=_get_key("title"))
    dataset_ids = _list_dataset_ids()
    dataset_id = dataset_ids[
        st.selectbox(
            "Dataset",
            dataset_ids,
            key=_get_key("dataset"),
            help="Upload your own under Train → Data. Learners can then see its images.",
        )
    ]
    is_available = ensure_resource_downloaded(dataset_id or mnist.NAME, "challenge")
    with st.container(horizontal=True):
        goal = st.radio("Goal", GOALS, horizontal=True, key=_get_key("goal"))
        if goal != GOALS[0]:
            st.number_input(
                "Target accuracy (%)", 0.1, 100.0, 90.0, 1.0, "%g", _get_key("target"), width=150
            )
    for column, (name, label) in zip(st.columns(3), LIMIT_LABELS.items(), strict=True):
        column.number_input(label, 1, None, None, placeholder="No limit", key=_get_key(name))
    render_captured_error("new-challenge")
    st.button(
        "Set the challenge",
        "create-challenge",
        type="primary",
        disabled=not is_available,
        on_click=_create_challenge,
        args=(dataset_ids,),
    )


def _list_dataset_ids() -> dict[str, str | None]:
    """Return the ids of the presenter's datasets by name, except those that expire."""
    store = visitor.get_store()
    excluded_ids = derived.find_datasets(store)
    names = store.datasets.list_dataset_names()
    return {name: key for key, name in names.items() if key not in excluded_ids}


def _get_key(name: str) -> str:
    return f"challenge-{name}-{st.session_state.get(CREATED_COUNT_KEY, 0)}"


@capture_errors("new-challenge")
def _create_challenge(dataset_ids: dict[str, str | None]) -> None:
    state = st.session_state
    if _get_key("title") not in state:  # The second click of a double click.
        return
    has_target = state[_get_key("goal")] != GOALS[0]
    settings = ChallengeSettings(
        state[_get_key("title")],
        dataset_ids[state[_get_key("dataset")]],
        round(state[_get_key("target")] / 100, 6) if has_target else None,
        **{name: state[_get_key(name)] for name in LIMIT_LABELS},
    )
    room_role.get_presenter().create_challenge(settings)
    state[CREATED_COUNT_KEY] = state.get(CREATED_COUNT_KEY, 0) + 1
