"""Starting and stopping the server."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from core.common import machine
from core.common.limits import REFERENCE_MEMORY_MB, reload_limits

from ..compat.reruns import apply_patches
from .preloading import start_preloading

if TYPE_CHECKING:
    from .tabs import TabRegistry

OPEN_FILE_LIMIT = 10_240  # A tab holds several descriptors. macOS refuses a higher limit.
SESSION_TIMEOUT_SECONDS = 60  # Below server.disconnectedSessionTTL, which only backs it up.
EXPIRY_INTERVAL_SECONDS = 10


@asynccontextmanager
async def run_server(_app: object) -> AsyncIterator[dict[str, Any]]:
    """Initialise the process, start the services, and close them at server shutdown."""
    reload_limits()  # Streamlit has only now exported its secrets to the environment.
    if machine.get_memory_mb() < REFERENCE_MEMORY_MB:
        machine.lower_mmap_threshold()
    apply_patches()
    raise_open_file_limit()
    from core.nn.fast.tuning import limit_blas_threads

    from .services import close_services, get_services

    expiry = asyncio.create_task(_run_tab_expiry_loop(get_services().tabs))
    start_preloading()
    try:
        with limit_blas_threads():  # The cores serve many visitors.
            yield {}
    finally:
        expiry.cancel()
        close_services()


def raise_open_file_limit() -> None:
    """Raise the soft limit on open files, which is as low as 256 on macOS."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        allowed = OPEN_FILE_LIMIT if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILE_LIMIT)
        if 0 <= soft < allowed:
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


async def _run_tab_expiry_loop(tabs: TabRegistry) -> None:
    while True:
        await asyncio.sleep(EXPIRY_INTERVAL_SECONDS)
        if _close_expired_tabs(tabs):
            await asyncio.to_thread(_release_memory)


def _close_expired_tabs(tabs: TabRegistry) -> bool:
    """Close the sessions of expired `tabs`, and return whether any had expired."""
    expired = tabs.remove_expired(SESSION_TIMEOUT_SECONDS)
    for tab in expired:
        tab.close_session()
    return bool(expired)


def _release_memory() -> None:
    gc.collect()  # A session's widgets and callbacks refer to each other.
    machine.trim_heap()
