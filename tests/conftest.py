import os
import sys
import tempfile
from pathlib import Path

import pytest

# Before `core` is imported, so that no test touches the user's directories.
os.environ["DIGIT_LAB_CACHE_DIR"] = str(Path(tempfile.gettempdir()) / "digit-lab-test-cache")
os.environ["HF_HUB_OFFLINE"] = "1"  # Servers inherit it. See `slow_test_downloads`.
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Tests run in parallel, and idle BLAS threads spin.

from core.common.limits import limits

MAIN_MODULE = sys.modules["__main__"]


@pytest.fixture(autouse=True)
def restored_main_module():
    """Restore `__main__`. Streamlit replaces it with its script, which subprocesses would run."""
    sys.modules["__main__"] = MAIN_MODULE


@pytest.fixture(autouse=True)
def isolated_data_directory(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(limits), "data_dir", tmp_path / "saved")
    yield
    if services := sys.modules.get("pages.server.services"):  # A page test has started them.
        services.close_services()


@pytest.fixture(autouse=True)
def slow_test_downloads(request, monkeypatch):
    """Allow only a `slow` test to download a pretrained model, and only in this process."""
    if request.node.get_closest_marker("slow"):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)


@pytest.fixture
def set_limits(monkeypatch):
    """Return a function that overrides settings for the duration of the test."""

    def override_settings(**values):
        for name, value in values.items():
            monkeypatch.setitem(vars(limits), name, value)

    return override_settings
