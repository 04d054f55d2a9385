"""Wrappers of Streamlit's own routes: compression, a style and scripts, and a start-up gate."""

import asyncio

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.common.limits import limits

from .assets import PAGES_DIRECTORY, get_asset_url
from .preloading import wait_for_pages

# The app's style sheet arrives with the first rerun, and makes the page visible.
FIRST_PAINT_STYLE = "<style>.stMain { opacity: 0; }</style>"
BATCHING_SCRIPT = PAGES_DIRECTORY / "components/browser/batching.js"
HEAD_SCRIPTS = BATCHING_SCRIPT.with_name("recovery.js"), BATCHING_SCRIPT
MIN_CACHED_BYTES, MAX_CACHED_SCRIPTS = 20_000, 32


def create_middleware() -> list[Middleware]:
    return [
        Middleware(CompressionMiddleware),
        Middleware(FirstPaintMiddleware),
        Middleware(PreloadingMiddleware),
    ]


class PreloadingMiddleware:
    """Delays each WebSocket, and so each session, until the pages are loaded."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await asyncio.to_thread(wait_for_pages)
        await self._app(scope, receive, send)


class CompressionMiddleware:
    """Compresses responses on a shared server. Streamlit would send 3 MB of scripts as they are.

    Compressing those would block the event loop for 0.1 s per visitor, so the result is cached.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._compressing_app = app, GZipMiddleware(app, compresslevel=5)
        self._cached_responses: dict[str, list[Message]] = {}  # By path.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not limits.shared:
            await self._app(scope, receive, send)
        elif _requests_compressed_script(scope):
            for message in await self._get_script_response(scope, receive):
                await send(message)
        else:
            await self._compressing_app(scope, receive, send)

    async def _get_script_response(self, scope: Scope, receive: Receive) -> list[Message]:
        """Return the response's messages, and cache them if the script is large and immutable."""
        if messages := self._cached_responses.get(scope["path"], []):
            return messages

        async def record_message(message: Message) -> None:
            messages.append(message)

        await self._compressing_app(scope, receive, record_message)
        if len(self._cached_responses) < MAX_CACHED_SCRIPTS and _is_cacheable(messages):
            self._cached_responses[scope["path"]] = messages
        return messages


def _requests_compressed_script(scope: Scope) -> bool:
    if scope.get("method") != "GET" or not scope["path"].endswith(".js"):
        return False
    headers = Headers(scope=scope)
    return "gzip" in headers.get("Accept-Encoding", "") and "Range" not in headers


def _is_cacheable(messages: list[Message]) -> bool:
    if len(messages) < 2 or messages[-1].get("more_body"):  # The browser has disconnected.
        return False
    start, *chunks = messages
    headers = Headers(raw=start["headers"])
    return (
        start["status"] == 200
        and "immutable" in headers.get("Cache-Control", "")
        and "Set-Cookie" not in headers
        and sum(len(chunk.get("body", b"")) for chunk in chunks) >= MIN_CACHED_BYTES
    )


class FirstPaintMiddleware:
    """Adds a style that hides the skeleton and the unstyled page, and HEAD_SCRIPTS, to the head."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "text/html" not in Headers(scope=scope).get("Accept", ""):
            await self._app(scope, receive, send)
            return
        is_document = False

        async def inject_head_markup(message: Message) -> None:
            nonlocal is_document
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if is_document := headers.get("Content-Type", "").startswith("text/html"):
                    del headers["Content-Length"]
            elif is_document and "body" in message:
                message["body"] = message["body"].replace(b"<head>", _build_html_head())
            await send(message)

        del MutableHeaders(scope=scope)["Accept-Encoding"]  # Or Streamlit would compress it first.
        await self._app(scope, receive, inject_head_markup)


def _build_html_head() -> bytes:
    scripts = (f'<script type="module" src="./{get_asset_url(x)}"></script>' for x in HEAD_SCRIPTS)
    return f"<head>{FIRST_PAINT_STYLE}{''.join(scripts)}".encode()
