"""Dashboard server start-up, for one user or for a workshop."""

import importlib
import ipaddress
import os
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import psutil
import segno
import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ..common.errors import LabError
from ..common.limits import limits, reload_limits
from ..workshop.presenters import get_or_create_key

APP_DIRECTORY = Path(__file__).parents[2]
DEFAULT_PORTS = range(8501, 8601)
LOOPBACK = "127.0.0.1"
LOCAL_HOSTS = ["localhost", LOOPBACK]
SHUTDOWN_TIMEOUT_SECONDS = 2


def serve_dashboard(port: int | None = None, *, workshop: bool = False) -> int:
    """Serve the dashboard in this process until it is interrupted."""
    listener = _create_listener(
        "0.0.0.0" if workshop else LOOPBACK, [port] if port else DEFAULT_PORTS
    )
    port = listener.getsockname()[1]
    url = f"http://localhost:{port}"
    # The launcher runs on the user's own machine, whose disk is persistent.
    persistent_disk = os.environ.get("DIGIT_LAB_PERSISTENT_DISK") or True
    _apply_settings(shared=workshop, persistent_disk=persistent_disk)
    if workshop:
        join_urls = [f"http://{ip}:{port}" for ip in _list_lan_addresses()] or [url]
        _apply_settings(
            presenter_key=get_or_create_key(), join_address=limits.join_address or join_urls[0]
        )
        url += f"/room?presenter={limits.presenter_key}"
        qr_code = segno.make(limits.join_address, micro=False)
        qr_code.terminal(compact=sys.stdout.encoding == "utf-8")  # Its half blocks need Unicode.
        print(f"Learners join at   {limits.join_address}")
        print(*(f"               or  {other}\n" for other in join_urls[1:]), sep="")
        print(f"Presenter link (keep it off the projector)   {url}", flush=True)
    else:
        print(f"Digit Lab is at {url}. Press Ctrl+C to end it.", flush=True)
    # Without a screen, Python would open a text browser in this terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    _run_app(listener, allowed_hosts=["*"] if workshop else LOCAL_HOSTS)
    return 0


def _apply_settings(**settings: object) -> None:
    """Export `settings` as environment variables, which the server and its workers read."""
    os.environ.update({f"DIGIT_LAB_{name.upper()}": str(x) for name, x in settings.items()})
    reload_limits()


def _run_app(listener: socket.socket, allowed_hosts: list[str]) -> None:
    """Serve app.py on `listener`.

    The Host header is checked against `allowed_hosts`, to prevent DNS rebinding.
    """
    if hasattr(signal, "SIGHUP"):  # Closing the terminal is an orderly stop too.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    os.environ["STREAMLIT_SERVER_HEADLESS"] = "true"
    # Streamlit applies its level to uvicorn's loggers too, which would then log every request.
    os.environ.setdefault("STREAMLIT_LOGGER_LEVEL", "warning")
    sys.path.insert(0, str(APP_DIRECTORY))
    app = TrustedHostMiddleware(importlib.import_module("app").app, allowed_hosts)
    config = uvicorn.Config(
        app,
        lifespan="on",
        log_level="warning",
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    uvicorn.Server(config).run([listener])


def _create_listener(host: str, ports: range | list[int]) -> socket.socket:
    """Listen on the first free port. A browser that connects now waits until the app is ready."""
    for port in ports:
        with suppress(OSError, OverflowError):
            # macOS and Windows let 127.0.0.1 and 0.0.0.0 be bound to one port at once.
            if not _is_port_listening(port):
                listener = socket.create_server((host, port), backlog=socket.SOMAXCONN)
                # Connections inherit it. uvloop sets it too, but Windows has no uvloop.
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return listener
    raise LabError(f"Port {ports[0]} cannot be used, or is in use. Choose another with --port.")


def _is_port_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.1)  # Windows takes two seconds to refuse a connection.
        return probe.connect_ex((LOOPBACK, port)) == 0


def _list_lan_addresses() -> list[str]:
    """List this machine's IPv4 addresses, likely LAN ones first. No packet is sent."""
    active_interfaces = {name for name, status in psutil.net_if_stats().items() if status.isup}
    addresses = [
        ipaddress.IPv4Address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in active_interfaces and entry.family == socket.AF_INET
    ]
    usable = [ip for ip in addresses if not (ip.is_loopback or ip.is_link_local)]
    return sorted(
        map(str, usable), key=lambda ip: (not ip.startswith("192.168."), ip[:4] == "172.")
    )
