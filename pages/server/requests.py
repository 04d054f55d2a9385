"""What every route does with a request: checking its caller, its size and its content."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from .tabs import Tab

if TYPE_CHECKING:
    from .services import Services

BODY_TIMEOUT_SECONDS = 60  # Between two chunks.


def authorise_request(request: Request) -> Tab:
    """Validate the request's visitor token and rate limit, and return the caller's tab.

    The tab ID and token are sent in custom headers, which a cross-site request cannot set.
    """
    tab_id, token = (request.headers.get(name, "") for name in ("X-Tab", "X-Visitor"))
    if not (tab_id and token):
        raise HTTPException(401, "The headers X-Tab and X-Visitor are required.")
    if not (tab := get_services().tabs.find(tab_id)):
        raise HTTPException(410, "This tab has expired. Reload the page.")
    if not secrets.compare_digest(token.encode(), tab.token.encode()):
        raise HTTPException(403, "This tab belongs to another visitor.")
    if not tab.try_consume_rate_token():
        raise HTTPException(429, "This tab has sent too many requests. Wait a moment.")
    return tab


async def stream_body(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    """Yield the request body in chunks, and reject it as soon as it exceeds `max_bytes`."""
    too_large = HTTPException(413, f"This request is over its limit of {max_bytes:,} bytes.")
    if int(request.headers.get("Content-Length", 0)) > max_bytes:
        raise too_large
    chunks, byte_count = request.stream(), 0
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), BODY_TIMEOUT_SECONDS):
            if (byte_count := byte_count + len(chunk)) > max_bytes:
                raise too_large
            yield chunk
    except ClientDisconnect, TimeoutError:
        raise HTTPException(408, "The request was cut off. Send it again.") from None


async def read_body(request: Request, max_bytes: int) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, max_bytes)])


def parse_json(schema: TypeAdapter[Any], body: bytes) -> Any:
    try:
        return schema.validate_json(body)
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"])) or "body"
        raise HTTPException(400, f"The request's {location} is invalid. Reload the page.") from None


def get_services() -> Services:
    """Return the services, imported lazily because the engine must load after the settings."""
    from . import services

    return services.get_services()
