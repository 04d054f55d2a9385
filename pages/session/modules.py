"""Mounting the components whose scripts are files. These can be live: see session/live.py."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ..server.assets import PAGES_DIRECTORY, get_asset_url
from . import live
from .inline_components import mount_inline_component

BROWSER_DIRECTORY = PAGES_DIRECTORY / "components/browser"
MARKUP_SCRIPT = BROWSER_DIRECTORY / "markup.js"


def mount_module(
    module: str | Path,
    data: object,
    key: str,
    *,
    styles: str | None = None,
    is_isolated: bool = True,
    height: str | None = None,
    **events: Callable[[Any], None] | None,
) -> None:
    """Mount `module`: a script, or a directory under pages/ with a main.js and a style.css.

    Args:
        styles: A style sheet under pages/, for a single script.
        is_isolated: Whether it has a shadow root. Otherwise the page's style sheets apply.
        height: A CSS length that is reserved while the module loads.
        events: Callbacks for `setTriggerValue`, each of which gets the value that was sent.
    """
    source = _get_module_urls(PAGES_DIRECTORY / module, styles) | {"key": key, "height": height}
    loader_data = {"source": source, "revision": live.get_revision(key), "payload": data}
    mount_inline_component(
        str(BROWSER_DIRECTORY / "loader"), loader_data, key, is_isolated, **events
    )


def mount_markup(key: str, data: object) -> None:
    """Mount a live HTML component that uses the page's CSS. `data` is `{"markup": html}`."""
    mount_module(MARKUP_SCRIPT, data, key, is_isolated=False)


@cache
def _get_module_urls(module: Path, styles: str | None) -> dict[str, object]:
    script = module / "main.js" if module.is_dir() else module
    sheets = (
        [module / "style.css"] if module.is_dir() else [PAGES_DIRECTORY / styles] if styles else []
    )
    return {
        "client": get_asset_url(BROWSER_DIRECTORY / "client.js"),
        "script": get_asset_url(script),
        "styles": [get_asset_url(sheet) for sheet in sheets],
    }
