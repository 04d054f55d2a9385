"""What the lifespan and the launcher do to a real server process."""

import os
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pytest

from core.cli import launch
from core.common.errors import LabError
from core.common.limits import limits
from pages.server.lifespan import OPEN_FILE_LIMIT
from tests.support import driving
from tests.support.helpers import wait_until


def get_http_status(url, **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(url, headers=headers)) as response:
            return response.status
    except HTTPError as error:
        return error.code


@pytest.mark.skipif(sys.platform != "linux", reason="It reads another process's limits.")
def test_launcher_raises_the_open_file_limit_and_accepts_only_local_hosts(tmp_path, capfd):
    command = "sh", "-c", 'ulimit -S -n 256; exec "$@"', "sh", *driving.LAUNCHER
    with driving.run_server(tmp_path, command) as (url, process):
        assert get_http_status(f"{url}/_stcore/health") == 200
        assert get_http_status(f"{url}/_stcore/health", Host="example.com") == 400
        soft, hard = psutil.Process(process.pid).rlimit(psutil.RLIMIT_NOFILE)
        assert soft == min(hard, OPEN_FILE_LIMIT)
    assert "/_stcore/health" not in capfd.readouterr().err  # Requests are not logged.


def test_launcher_skips_a_port_that_is_in_use_on_another_interface(monkeypatch):
    """Check port selection when both binds succeed, as on macOS and Windows (mocked here)."""
    with socket.create_server(("127.0.0.1", 0)) as other_server:
        port, create_server = other_server.getsockname()[1], socket.create_server
        monkeypatch.setattr(
            socket, "create_server", lambda *_, **__: create_server(("127.0.0.1", 0))
        )
        with pytest.raises(LabError, match=f"Port {port} cannot be used"):
            launch._create_listener("0.0.0.0", [port])


# Runs `streamlit run`, and writes the TCP_NODELAY of its first connection to a file.
NODELAY_PROBE = """
import os, pathlib, socket, threading, time, psutil, streamlit.web.cli

def probe():
    while not (fds := [x.fd for x in psutil.Process().net_connections() if x.raddr and x.fd > 0]):
        time.sleep(0.1)
    time.sleep(0.5)
    with socket.fromfd(fds[0], socket.AF_INET, socket.SOCK_STREAM) as connection:
        value = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    pathlib.Path(os.environ["DIGIT_LAB_DATA_DIR"], f"nodelay-{bool(value)}").touch()

threading.Thread(target=probe, daemon=True).start()
streamlit.web.cli.main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Only the launcher sets it on Windows.")
def test_streamlit_run_sets_tcp_nodelay_on_connections(tmp_path):
    command = sys.executable, "-c", NODELAY_PROBE, *driving.SHARED_SERVER[3:]
    port = driving.find_free_port()
    with (
        driving.run_server(tmp_path, command, port=port),
        socket.create_connection(("127.0.0.1", port)),
    ):
        wait_until(lambda: list(tmp_path.glob("nodelay-*")))
    assert (tmp_path / "nodelay-True").exists()


def test_settings_are_frozen():
    with pytest.raises(ValueError, match="frozen"):
        limits.shared = False


def test_app_loads_its_streamlit_options_from_any_working_directory(tmp_path):
    code = "import app, streamlit; print(streamlit.get_option('browser.gatherUsageStats'))"
    environment = os.environ | {"PYTHONPATH": str(driving.ROOT)}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert output.split() == [b"False"]


HOME_PROBE = """
import os, sys
from pages.server import preloading
from tests.support.apps import open_page

open_page("home"), open_page("home", topic="One neuron")
print(*(name for name in preloading.LAZY_MODULES if name in sys.modules), end="", flush=True)
os._exit(0)
"""


@pytest.mark.slow
def test_home_renders_without_the_libraries_that_preload_after_it(tmp_path):
    environment = os.environ | {"DIGIT_LAB_DATA_DIR": str(tmp_path)}
    command = sys.executable, "-c", HOME_PROBE
    assert subprocess.check_output(command, cwd=driving.ROOT, env=environment) == b""
