"""Serving the pages' scripts and style sheets."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

PAGES_DIRECTORY = Path(__file__).parents[1]
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry can be wrong.


class Assets(StaticFiles):
    """Serves only scripts and style sheets. Their URLs are versioned, so they never expire."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        if not (media_type := MEDIA_TYPES.get(Path(path).suffix)):
            raise HTTPException(404)
        response = await super().get_response(path, scope)
        response.headers["Content-Type"] = f"{media_type}; charset=utf-8"
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


def get_asset_url(path: Path) -> str:
    """Return the URL of a file under pages/, relative to the app."""
    return f"assets/{_compute_asset_hash()}/{path.relative_to(PAGES_DIRECTORY).as_posix()}"


@cache
def _compute_asset_hash() -> str:
    files = sorted(path for path in PAGES_DIRECTORY.rglob("*") if path.suffix in MEDIA_TYPES)
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]
