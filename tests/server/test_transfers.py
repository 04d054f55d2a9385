"""The upload route, called without a server."""

import asyncio
import tempfile

import pytest
from starlette.requests import Request

from pages.server.services import get_services
from pages.server.tabs import Tab, UploadHandler
from pages.server.transfers import handle_upload


def post_upload(tab, name, body):
    async def receive_body():
        return {"type": "http.request", "body": body}

    headers = {"x-tab": tab.id, "x-visitor": tab.token, "content-length": str(len(body))}
    scope = {
        "type": "http",
        "headers": [(key.encode(), value.encode()) for key, value in headers.items()],
        "path_params": {"name": name},
    }
    return asyncio.run(handle_upload(Request(scope, receive_body)))


@pytest.mark.parametrize("is_private, expected_file_count", [(True, 0), (False, 1)])
def test_private_upload_is_never_written_to_disk(is_private, expected_file_count, monkeypatch):
    def create_and_record_file():
        temporary_files.append(create_file())
        return temporary_files[-1]

    def join_contents(files):
        return b" ".join(file.read() for file in files)

    create_file, temporary_files = tempfile.TemporaryFile, []
    monkeypatch.setattr(tempfile, "TemporaryFile", create_and_record_file)
    get_services().tabs.add(tab := Tab("token"))
    tab.uploaders["photos"] = UploadHandler(join_contents, 1, True, is_private)
    response = post_upload(tab, "photos", b'[["a.png", 3], ["b.png", 2]]\nabcde')
    assert (response.body, len(temporary_files)) == (b"abc de", expected_file_count)
