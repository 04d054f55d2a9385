"""The HTTP routes through which the browser's client.js calls the server and waits for events."""

import json
from functools import cached_property

import anyio
import streamlit as st
from pydantic import BaseModel, Field, TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Mount, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from core.common.errors import LabError

from .assets import PAGES_DIRECTORY, Assets
from .preloading import wait_for_image_libraries
from .requests import authorise_request, get_services, parse_json, read_body
from .tabs import Handler, Json
from .transfers import handle_download, handle_upload

POLL_TIMEOUT_SECONDS = 20  # Proxies close a silent request after 30 s or more.
MAX_POLL_BYTES = 1000
# Threads that make many small NumPy calls at once spend their time handing over the GIL.
_call_limiter = anyio.CapacityLimiter(2)
_render_limiter = anyio.CapacityLimiter(2)


class Poll(BaseModel):
    cursor: int = Field(ge=0)
    is_visible: bool  # A hidden tab only sends a heartbeat: a browser has few connections.


_POLL_SCHEMA = TypeAdapter(Poll)


class PrefixedMount(BaseRoute):
    """A `Mount` under Streamlit's path prefix, which Streamlit does not add itself.

    The prefix is read at the first request. Before the `st.App` exists, reading any option would
    load them all from the working directory, and not from .streamlit/ beside app.py.
    """

    def __init__(self, path: str, app: ASGIApp) -> None:
        self._path, self._app = path, app

    @cached_property
    def _mount(self) -> Mount:
        prefix = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
        return Mount(prefix + self._path, self._app)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return self._mount.matches(scope)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._mount.handle(scope, receive, send)


def create_routes() -> list[BaseRoute]:
    api_routes = [
        Route("/calls/{name}", handle_call, methods=["POST"]),
        Route("/events", handle_poll, methods=["POST"]),
        Route("/uploads/{name}", handle_upload, methods=["POST"]),
        Route("/downloads/{id}", handle_download, methods=["POST"]),
    ]
    return [
        PrefixedMount("/api", Router(api_routes)),
        PrefixedMount("/assets/{version}", Assets(directory=PAGES_DIRECTORY)),
    ]


async def handle_call(request: Request) -> Response:
    """Run a handler of the caller's tab. An `optional` call is skipped if others are waiting."""
    tab = authorise_request(request)
    if not (handler := tab.handlers.get(request.path_params["name"])):
        raise HTTPException(410, "This page has no such call. Reload it.")
    body = await read_body(request, handler.max_bytes)
    if "optional" in request.query_params and not _call_limiter.available_tokens:
        return Response(status_code=204)
    content = await anyio.to_thread.run_sync(_run_handler, handler, body, limiter=_call_limiter)
    # The large replies hold compressed arrays, so gzip would only cost time.
    headers = {"Content-Encoding": "identity"}
    return Response(content, media_type="application/json", headers=headers)


async def handle_poll(request: Request) -> Response:
    """Handle a long poll: respond with the tab's new events, or with none after the timeout."""
    tab = authorise_request(request)
    poll = parse_json(_POLL_SCHEMA, await read_body(request, MAX_POLL_BYTES))
    tab.has_polled = True
    if tab.is_heartbeat_due():
        await anyio.to_thread.run_sync(tab.send_heartbeats)
    if poll.is_visible:
        await get_services().events.wait_for_events(tab, poll.cursor, POLL_TIMEOUT_SECONDS)
    if tab.disconnected_at is not None:
        raise HTTPException(410, "This tab's session is disconnected.")
    if tab.can_collect_inline():
        events = tab.collect_events(poll.cursor, is_inline=True)
    else:
        events = await anyio.to_thread.run_sync(
            tab.collect_events, poll.cursor, limiter=_render_limiter
        )
    return Response(json.dumps(events), media_type="application/json")


def _run_handler(handler: Handler, body: bytes) -> str:
    wait_for_image_libraries()
    try:
        reply: Json = handler.function(parse_json(handler.schema, body))
    except LabError as error:
        raise HTTPException(400, str(error)) from None
    return json.dumps(reply | {"revision": handler.revision})
