import asyncio
import gzip

import numpy as np
import pytest
from starlette.responses import Response

from pages.server.middleware import CompressionMiddleware

SCRIPT = np.random.default_rng(0).bytes(30_000).hex().encode()


def fetch_body(app, accept_encoding):
    messages = []

    async def record_message(message):
        messages.append(message)

    headers = [(b"accept-encoding", accept_encoding)]
    scope = {"type": "http", "method": "GET", "path": "/library.js", "headers": headers}
    asyncio.run(app(scope, None, record_message))
    return b"".join(message["body"] for message in messages[1:])


@pytest.mark.parametrize(("cache_control", "expected_count"), [("immutable", 1), ("no-cache", 2)])
def test_only_immutable_script_is_compressed_once(set_limits, cache_control, expected_count):
    set_limits(shared=True)
    scopes = []

    async def send_script(scope, receive, send):
        scopes.append(scope)
        await Response(SCRIPT, headers={"Cache-Control": cache_control})(scope, receive, send)

    app = CompressionMiddleware(send_script)
    assert [gzip.decompress(fetch_body(app, b"gzip, br")) for _ in range(2)] == [SCRIPT] * 2
    assert len(scopes) == expected_count
    assert fetch_body(app, b"identity") == SCRIPT
