"""The link that Share copies. It is built on request, from the page's state alone.

The address bar is never read, so no key, token or recovery code can be in the link.
"""

from functools import partial
from types import NoneType
from urllib.parse import urlencode

from core.common.limits import limits
from core.storage.identifiers import ID_PATTERN

from ..features.filters.state import CAMERA, UPLOAD, FiltersState
from ..features.teach.state import TeachState
from ..server.tabs import Json
from ..session import live
from ..session.context import PageContext, get_context
from ..session.page_state import PageState
from .page_table import PAGE_TITLES

PRIVATE_ID_NOTE = (
    "This link names a run or a dataset of yours, which nobody else can open. "
    "To let others draw for a model, publish it on Results."
)
PRIVATE_IMAGE_NOTE = "Your image is not in the link, so others must add their own."
PRIVATE_CARDS_NOTE = "Your classes and examples are not in the link, so others see their own."


def register_share_call() -> None:
    """Register the call that share_dialog.js makes when it opens."""
    live.register_call("share", NoneType, partial(_describe_current_page, get_context()))


def _describe_current_page(context: PageContext, _: None) -> Json:
    """Return the page's URLs, relative to the app, with and without the open lesson step."""
    state = context.states[context.page]
    url = view_url = state.to_url()
    if context.lesson:
        url += ("&" if "?" in url else "?") + urlencode({"lesson": context.lesson})
    return {
        "url": url,
        "viewUrl": view_url,
        "title": f"{PAGE_TITLES[state.page]} · Digit Lab",
        "joinAddress": limits.join_address,
        "notes": _list_privacy_notes(state),
    }


def _list_privacy_notes(state: PageState) -> list[str]:
    """Return a sentence for each part of `state` that another visitor cannot open."""
    conditions = {
        PRIVATE_ID_NOTE: limits.shared and ID_PATTERN.search(state.to_url()),
        PRIVATE_IMAGE_NOTE: isinstance(state, FiltersState) and state.image in {UPLOAD, CAMERA},
        PRIVATE_CARDS_NOTE: limits.shared and isinstance(state, TeachState),
    }
    return [note for note, applies in conditions.items() if applies]
