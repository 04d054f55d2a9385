"""A background thread for journal writes, so that the dispatcher's lock never waits for a disk."""

import logging
import threading
from collections.abc import Callable
from queue import Queue, ShutDown

log = logging.getLogger(__name__)


class JournalWriter:
    """Runs writes in the order of their submission."""

    def __init__(self) -> None:
        self._writes: Queue[Callable[[], object]] = Queue()
        self._thread = threading.Thread(target=self._process_write_queue, daemon=True)
        self._thread.start()

    def submit_write(self, write: Callable[[], object]) -> None:
        self._writes.put(write)

    def close(self) -> None:
        """Shut down the queue, and block until every submitted write has completed."""
        self._writes.shutdown()
        self._thread.join()

    def _process_write_queue(self) -> None:
        while True:
            try:
                self._writes.get()()
            except ShutDown:
                return
            except Exception:
                log.exception("A journal write failed.")
