"""Importing the pages on a background thread, while the first browser loads Streamlit's scripts.

Two threads that import one package at once can deadlock, since its modules import each other. So
each session waits for the first stage, and whatever may use SciPy or scikit-image waits for both.
"""

import gc
import importlib
import pkgutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from core.common.errors import LabError

PAGE_PACKAGES = "pages.shell", "pages.features"
STREAMLIT_LAZY_MODULES = "pandas", "pyarrow"  # Streamlit imports them to mount any component.
# Home's reruns use none of these, and would share the GIL with their import.
LAZY_MODULES = (
    *("scipy.ndimage", "scipy.sparse.csgraph", "scipy.special"),
    *("skimage.filters", "skimage.measure", "skimage.morphology", "skimage.transform"),
)
LAZY_MODULES_DELAY_SECONDS = 2  # After the first stage, unless they are requested sooner.

_libraries_requested = threading.Event()
_stages: list[Future[None]] = []  # Empty without a server, as under AppTest.


def start_preloading() -> None:
    """Start both stages in the background. The waiting functions raise their exceptions."""
    executor = ThreadPoolExecutor(1, "preloading")
    _stages[:] = map(executor.submit, (_load_pages, _load_image_libraries))
    executor.shutdown(wait=False)


def wait_for_pages() -> None:
    """Block until the pages' modules, and the data that Home displays, are loaded."""
    for stage in _stages[:1]:
        stage.result()


def wait_for_image_libraries() -> None:
    """Block until LAZY_MODULES are loaded too."""
    _libraries_requested.set()
    for stage in _stages:
        stage.result()


def _load_pages() -> None:
    gc.disable()  # Imports make no garbage, and each full collection would take 0.1 s.
    try:
        _import_pages_and_load_data()
    finally:
        gc.freeze()  # Later collections skip all that exists now, which must include no session.
        gc.enable()


def _import_pages_and_load_data() -> None:
    for name in STREAMLIT_LAZY_MODULES:
        importlib.import_module(name)
    for package in map(importlib.import_module, PAGE_PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    from core.data.mnist import load_mnist
    from core.teaching.course import get_catalogue

    with suppress(LabError, OSError):  # A page that needs them tries again, and shows the error.
        load_mnist()
        get_catalogue()


def _load_image_libraries() -> None:
    _libraries_requested.wait(LAZY_MODULES_DELAY_SECONDS)
    for name in LAZY_MODULES:
        importlib.import_module(name)
