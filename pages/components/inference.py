"""Running a page's networks: inline if they are small, and otherwise in the fair queue."""

from collections.abc import Callable, Iterable

from core.nn.fast.memory import estimate_buffer_bytes
from core.nn.network import Network

from ..server.tabs import Tab
from ..session.tasks import wait_for_task

MAX_INLINE_MAC_COUNT = 50_000_000  # For one image. Every shipped digit model has fewer.


def run_inference[Value](
    tab: Tab, networks: Iterable[Network], function: Callable[[], Value]
) -> Value:
    """Return `function()`, which runs `networks` on single images and must not use Streamlit."""
    plans = [plan for network in networks for plan in network.plans]
    if sum(plan.mac_count for plan in plans) <= MAX_INLINE_MAC_COUNT:
        return function()
    memory_bytes = estimate_buffer_bytes(plans, 1)
    return wait_for_task(tab, f"inference-{id(function)}", function, memory_bytes)
