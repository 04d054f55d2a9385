"""The two settings of NumPy and its BLAS library that the engine runs under."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_lock, _limit, _callers = threading.Lock(), ExitStack(), 0


@contextmanager
def configure_numpy() -> Iterator[None]:
    """Use one BLAS thread and silence floating-point warnings. The caller checks for overflow."""
    with limit_blas_threads(), np.errstate(all="ignore"):
        yield


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread inside the block.

    More threads barely speed up small matrices, and are much slower under load. The setting is
    process-wide, so the first caller to enter sets it and the last to exit restores it. Apple's
    Accelerate has no runtime control: it reads VECLIB_MAXIMUM_THREADS once, when it loads.
    """
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_get_blas_controller().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()


@cache
def _get_blas_controller() -> ThreadpoolController:
    """Return the BLAS controller, cached because finding the libraries takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")
