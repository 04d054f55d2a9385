"""Closing a disconnected session on time. Streamlit frees one only when another tab connects."""

from collections.abc import Callable
from functools import partial

from streamlit import runtime
from streamlit.runtime import scriptrunner

from .internals import require_attribute

_get_context = require_attribute(scriptrunner, "get_script_run_ctx")
_close_session = require_attribute(runtime.Runtime, "close_session")


def create_session_closer() -> Callable[[], None]:
    """Return a callback that closes the current session. It must run on the event loop."""
    return partial(_close_session_by_id, _get_context().session_id)


def _close_session_by_id(session_id: str) -> None:
    _close_session(runtime.get_instance(), session_id)
