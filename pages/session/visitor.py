"""The current visitor's identity, store and models."""

import re
import secrets
from contextlib import suppress
from functools import partial

import streamlit as st

from core.common.errors import LabError
from core.common.limits import limits
from core.jobs.scheduler import Scheduler
from core.models.metadata import ModelMetadata
from core.models.model import PRETRAINED, load_model
from core.storage.store import Store
from core.workshop import is_room_enabled, learners, presenters, recovery

from ..server.services import get_services
from ..server.tabs import RERUN, Json, Tab
from . import live
from .embedding import is_embedded
from .inline_components import mount_inline_component
from .modules import BROWSER_DIRECTORY, mount_module
from .notices import queue_toast

NOT_FOUND_REASON = "was deleted, has expired, or is another visitor's"
LINK_CODE_KEY = "link-recovery-code"  # In the tab's state, from its arrival until it is handled.


def get_scheduler() -> Scheduler:
    """Return the server's job scheduler."""
    return get_services().scheduler


def get_token() -> str:
    """Return the visitor's token, generating one if the session has none."""
    if not (token := st.session_state.get("token")):
        token = st.session_state["token"] = secrets.token_hex(16)
    return str(token)


def get_store() -> Store:
    """Return the store of this session's visitor, even if the browser has signed in as another."""
    token = get_token()
    stores: dict[str, Store] = st.session_state.setdefault("stores-by-token", {})
    if token not in stores:
        stores[token] = Store.from_token(token)
    return stores[token]


def has_visitor_changed() -> bool:
    """Return whether the browser has signed in or out since this session began."""
    return get_store() != Store.from_token(get_token())


def get_recovery_code() -> str:
    """Return the learner's recovery code. Revoking a code also ends the sessions that cached it."""
    key = f"recovery-code-{get_store().directory.name}"
    if key not in st.session_state:
        st.session_state[key] = recovery.get_or_create_code(get_store())
    return str(st.session_state[key])


def is_presenter() -> bool:
    return get_store() in get_scheduler().presenters


def identify_visitor() -> bool:
    """Connect the visitor's tab, and return whether their token is available.

    On a shared server, the token is first requested from the browser. After a sign-in or sign-out
    the page is reloaded, so that none of the previous visitor's session remains.
    """
    if limits.shared and not _request_browser_token():
        return False
    tab = live.begin_rerun(get_token())
    try:
        _authorise_presenter()
    except LabError as error:
        queue_toast(str(error))
    if not st.session_state.get("is-kept"):  # A reload would lose the token.
        st.session_state.pop("stores-by-token", None)
    is_stale = has_visitor_changed()
    if is_stale:
        tab.heartbeats.clear()
    else:
        tab.heartbeats["job"] = partial(get_scheduler().record_activity, get_store())
        get_scheduler().record_activity(get_store())
    live.register_call("recover", str, partial(_receive_link_code, tab))
    connection: Json = {"tab": tab.id, "token": tab.token, "hasVisitorChanged": is_stale}
    may_be_learner = is_room_enabled() and not (
        is_stale or is_presenter() or st.context.is_embedded
    )
    with suppress(LabError):  # The disk is full.
        if may_be_learner and learners.find_learner(get_store()):
            connection["recoveryCode"] = get_recovery_code()
    mount_module(
        BROWSER_DIRECTORY / "connection.js", connection, "connection", rerun=live.mark_event_rerun
    )
    return not is_stale


def render_storage_warning() -> None:
    """Warn if the browser blocks storage."""
    if not (st.session_state.get("is-kept", True) or is_embedded()):
        st.warning("This browser blocks storage, so your runs will be lost if you reload the page.")


def list_models() -> dict[str, ModelMetadata]:
    """Return the visitor's readable runs, newest first, and then the pretrained models."""
    user_runs = {
        run: metadata for run, metadata in get_store().runs.list_runs().items() if metadata
    }
    return user_runs | {name: load_model(name).card for name in PRETRAINED}


def _authorise_presenter() -> None:
    """Grant the presenter's role if the URL has the key, or if the token already has the role."""
    token, key = get_token(), st.query_params.pop("presenter", "")
    presenters.authorise_presenter(token, key)
    if presenters.is_authorised(token):
        recovery.isolate_presenter(token)
        get_scheduler().presenters.add(Store.from_token(token))
    elif key and limits.shared:
        queue_toast("The presenter key in this link is wrong, so you are here as a learner.")


def _receive_link_code(tab: Tab, code: str) -> Json:
    tab.state[LINK_CODE_KEY] = code
    return {"updates": {RERUN: True}}


def _request_browser_token() -> bool:
    """Request the token from the browser's storage. Return False until it has replied."""
    state = st.session_state
    data = {"known": "is-kept" in state}
    # The result is read here, since a session that has only just begun gets no callbacks.
    match mount_inline_component("shell/identity", data, "identity", visitor=lambda _: None).get(
        "visitor"
    ):
        case {"token": str(browser_token), "kept": bool(is_persisted)} if re.fullmatch(
            "[0-9a-f]{32}", browser_token
        ):
            state["token"], state["is-kept"] = browser_token, is_persisted
    return "is-kept" in state or st.context.locale is None  # A script has no storage to ask.
