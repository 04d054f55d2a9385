"""Mounting small browser components whose script and styles are sent inline."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from ..server.assets import PAGES_DIRECTORY


@cache
def read_asset(name: str) -> str:
    """Read the text of the script, style sheet or image at the relative path `name`."""
    return (PAGES_DIRECTORY / name).read_text(encoding="utf-8")


def mount_inline_component(
    name: str,
    data: object,
    key: str,
    is_isolated: bool = True,
    /,
    **events: Callable[[Any], None] | None,
) -> Any:
    """Run the script pages/<name>.js. Each event's handler gets the value that it sent.

    If `is_isolated`, components/figure.css styles it, and so does pages/<name>.css if it exists.
    """
    component = st.components.v2.component(
        "_".join(Path(name).parts[-2:]) + ("" if is_isolated else "_bare"),
        html='<div class="root"></div>',
        js=read_asset(f"{name}.js"),
        css=_read_styles(name) if is_isolated else None,
        isolate_styles=is_isolated,
    )

    def create_callback(event: str, handler: Callable[[Any], None]) -> Callable[[], None]:
        def handle_event() -> None:
            # An event may still be on its way when its component leaves the page.
            if (value := st.session_state.get(key, {}).get(event)) is not None:
                handler(value)

        return handle_event

    callbacks: dict[str, Any] = {
        f"on_{e}_change": create_callback(e, h) for e, h in events.items() if h
    }
    return component(data=data, key=key, **callbacks)


@cache
def _read_styles(name: str) -> str:
    """Return the shared style sheet, followed by the component's own if it has one."""
    sheets = dict.fromkeys(["components/figure.css", f"{name}.css"])
    return "\n".join(read_asset(sheet) for sheet in sheets if (PAGES_DIRECTORY / sheet).exists())
