"""The long-lived objects that all visitors share."""

from functools import cache

from core.common import machine
from core.common.limits import MB, limits
from core.common.tasks import TaskQueue
from core.jobs.scheduler import Scheduler
from core.storage.store import Store
from core.workshop import leaderboards
from core.workshop.expiry import delete_expired_room_data
from core.workshop.homework import submissions
from core.workshop.monitor import RoomMonitor

from .events import EventHub
from .rerun_queue import RerunQueue
from .tabs import TabRegistry
from .tasks import SharedTasks


class Services:
    def __init__(self) -> None:
        # It resumes the jobs that the last server left unfinished.
        self.scheduler = Scheduler(on_run_saved=_record_results)
        self.scheduler.add_maintenance_task(delete_expired_room_data)
        self.tabs = TabRegistry()
        self.reruns = RerunQueue()
        self.tasks = TaskQueue(machine.get_core_count(), limits.memory_budget_mb * MB)
        self.shared_tasks = SharedTasks()
        self.room = RoomMonitor()
        self.events = EventHub(self.room.refresh_snapshot)

    def close(self) -> None:
        self.events.close()
        self.tasks.close()
        self.scheduler.close()


@cache
def get_services() -> Services:
    """Return the services. The first call, which the lifespan makes, starts them."""
    return Services()


def _record_results(store: Store) -> None:
    """Record a finished run in the homework and on the leaderboards, even if one of them fails."""
    try:
        submissions.record_work(store)
    finally:
        leaderboards.update_entries(store)


def close_services() -> None:
    """Close the services if they are running. The next `get_services` starts new ones."""
    if get_services.cache_info().currsize:
        get_services().close()
        get_services.cache_clear()
