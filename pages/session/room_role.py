"""The current visitor's role in the room: learner, presenter or neither."""

from contextlib import suppress
from urllib.parse import urljoin

import streamlit as st

from core import workshop
from core.common.errors import LabError
from core.common.limits import limits
from core.workshop import learners
from core.workshop.learners import Learner
from core.workshop.presenter import Presenter

from . import visitor
from .context import get_context
from .embedding import is_embedded

PRIVACY_NOTICE = "The room sees your nickname, your progress and what you send, and nothing else."


def is_presenter() -> bool:
    """Return whether to render the presenter's controls, which an embedded page never has."""
    return workshop.is_room_enabled() and visitor.is_presenter() and not is_embedded()


def get_presenter() -> Presenter:
    """Return the presenter API for this visitor. Each of its methods checks their authorisation."""
    return Presenter(visitor.get_token())


def get_learner() -> Learner | None:
    """Join the room and return the visitor's `Learner`, or None if they are not a learner.

    Also return None in an embedded page, and if the room is full or cannot be saved, so that other
    pages still render.
    """
    if workshop.is_room_enabled() and not (visitor.is_presenter() or is_embedded()):
        state = get_context().states.get(get_context().page)
        with suppress(LabError):
            if state and not state.admits_to_room:
                return learners.find_learner(visitor.get_store())
            return learners.join_room(visitor.get_store())
    return None


def get_seed() -> int:
    """Return the visitor's random seed: a per-learner value in a room, otherwise 0."""
    is_learner = workshop.is_room_enabled() and not visitor.is_presenter()
    return learners.get_learner_seed(visitor.get_store()) if is_learner else 0


def get_app_url() -> str:
    """Return the app's base URL for learners. Do not call it from the Home page."""
    return limits.join_address or urljoin(st.context.url or "", ".").rstrip("/")
