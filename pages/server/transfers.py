"""The routes for uploads and downloads."""

import asyncio
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import anyio
from pydantic import Field, TypeAdapter
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from core.common.errors import LabError
from core.common.limits import MB, limits

from .requests import authorise_request, get_services, parse_json, stream_body
from .tabs import UploadHandler
from .uploaded_files import UploadBody, UploadedFile

if TYPE_CHECKING:
    from core.common.memory_budget import MemoryReservation

MAX_MANIFEST_BYTES = 16 * MB
MEMORY_TIMEOUT_SECONDS, MEMORY_RETRY_SECONDS = 30, 0.25
_MANIFEST_SCHEMA = TypeAdapter(list[tuple[str, Annotated[int, Field(ge=0)]]])
# Each upload has a thread that waits for its task, so these must not be the pages' threads.
_waiting_threads = anyio.CapacityLimiter(1000)


async def handle_upload(request: Request) -> Response:
    """Receive files for an uploader of the caller's tab, and reply once they have been processed.

    The body is one line of JSON, `[[name, size], ...]`, followed by the files' bytes in that order.
    """
    tab, name = authorise_request(request), request.path_params["name"]
    if not (handler := tab.uploaders.get(name)):
        raise HTTPException(410, f"This page has no such uploader: {name!r}. Reload it.")
    byte_count = int(request.headers.get("Content-Length", 0))
    if byte_count > (max_mb := get_max_request_mb(handler)) * MB + MAX_MANIFEST_BYTES:
        raise HTTPException(413, f"Together, these files may have {max_mb:,.0f} MB.")
    try:
        with ExitStack() as resources:
            if handler.is_private:
                resources.callback((await _reserve_memory(byte_count)).release)
            body = UploadBody(is_in_memory=handler.is_private)
            async for chunk in stream_body(request, byte_count):
                body.stream.write(chunk)
            handler = tab.uploaders[name]  # Settings may have been edited meanwhile.
            files = _split_files(body, handler)
            content = await anyio.to_thread.run_sync(
                handler.function, files, limiter=_waiting_threads
            )
    except LabError as error:
        raise HTTPException(400, str(error)) from None
    except OSError as error:
        raise HTTPException(
            507, f"The server cannot store this upload: {error.strerror}."
        ) from None
    return Response(content, 200 if content else 204)


async def handle_download(request: Request) -> Response:
    """Send a file that the caller's tab has prepared. It is then dropped from memory."""
    if not (download := authorise_request(request).downloads.pop(request.path_params["id"], None)):
        raise HTTPException(404, "This download has been sent already. Press its button again.")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.name)}"}
    return Response(download.content, media_type="application/octet-stream", headers=headers)


def get_max_request_mb(handler: UploadHandler) -> float:
    return max(limits.uploads_mb if handler.is_multiple else 0, handler.max_file_mb)


async def _reserve_memory(byte_count: int) -> MemoryReservation:
    """Reserve bytes of the memory budget. The browser's upload stalls until they are free."""
    deadline = anyio.current_time() + MEMORY_TIMEOUT_SECONDS
    while True:
        try:
            return get_services().tasks.reserve_memory(byte_count)
        except LabError:
            if anyio.current_time() > deadline:
                raise
        await asyncio.sleep(MEMORY_RETRY_SECONDS)


def _split_files(body: UploadBody, handler: UploadHandler) -> list[UploadedFile]:
    """Parse the manifest in `body`, validate the file sizes, and return the uploaded files."""
    stream = body.stream
    end = stream.tell()
    stream.seek(0)
    manifest = parse_json(_MANIFEST_SCHEMA, stream.readline(MAX_MANIFEST_BYTES))
    files, offset = [], stream.tell()
    for name, size in manifest:
        if size > handler.max_file_mb * MB:
            raise LabError(
                f"{name} has {size / MB:,.1f} MB, and the limit is {handler.max_file_mb:,.0f} MB. "
                "Use a smaller file."
            )
        files.append(UploadedFile(name, size, body, offset))
        offset += size
    if offset != end or not files or (len(files) > 1 and not handler.is_multiple):
        raise LabError("This upload does not match its list of files. Choose them again.")
    return files
