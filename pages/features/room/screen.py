"""Live-updated room markup, in which names and drawings can be clicked."""

import time
from collections.abc import Callable
from typing import Any

from core.common.markup import create_template_environment

from ...server.assets import PAGES_DIRECTORY
from ...server.services import get_services
from ...server.tabs import Json, Updates
from ...session import live, room_role
from ...session.modules import MARKUP_SCRIPT, mount_module
from ...session.text import capture_errors

PRESENCE_SECONDS = 10  # A learner who leaves writes nothing, so views are also redrawn this often.

type Actions = dict[str, Callable[[str], None]]

_templates = create_template_environment(PAGES_DIRECTORY / "features/room/templates")


def create_room_source() -> Callable[[], object]:
    """Return a watcher's source whose value changes on every write to the room."""
    room = get_services().room
    return lambda: (room.snapshot.version, time.monotonic() // PRESENCE_SECONDS)


def render_live_template(
    template: str,
    key: str,
    get_values: Callable[[], dict[str, Any]],
    actions: Actions | None = None,
    source: Callable[[], object] | None = None,
) -> None:
    """Render `template` with `get_values()`, and re-render it whenever `source` changes.

    `source` defaults to the room's state. `get_values` must not use Streamlit.
    """
    may_moderate = room_role.is_presenter()

    def build_updates(_: object) -> Updates:
        return {key: build_screen_data(template, may_moderate=may_moderate, **get_values())}

    mount_screen(
        key, live.register_watcher(key, source or create_room_source(), build_updates)[key], actions
    )


def build_screen_data(template: str, **values: object) -> Json:
    """Return component data with the markup of the Jinja `template`, rendered with `values`."""
    return {"markup": _templates.get_template(f"{template}.html.jinja").render(values)}


def mount_screen(key: str, data: Json, actions: Actions | None = None) -> None:
    """Mount room markup, and dispatch its clicks to `actions`.

    A click on an element with data-action="name" and data-id="7" calls `actions[name]("7")`.
    """
    handlers = {"hide-name": _hide_name} | (actions or {})

    @capture_errors("room")
    def handle_click(click: dict[str, str]) -> None:
        handlers[click["action"]](click["id"])

    mount_module(MARKUP_SCRIPT, data, key, styles="features/room/screen.css", click=handle_click)


def _hide_name(learner: str) -> None:
    room_role.get_presenter().set_nickname_hidden(int(learner))
