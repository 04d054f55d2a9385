"""A simulated visitor that uses the frontend's protocols on loopback, without a browser.

Reruns use Streamlit's WebSocket. Calls, uploads and the long poll use the app's HTTP routes.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import urllib3
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import connect

from core.common.arrays import Array

TIMEOUT_SECONDS = 120
WAIT_TIMEOUT_SECONDS = 900


class Visitor:
    """A client session that tracks one page's widgets, components and text."""

    identity_id = ""  # The widget ID of the token component, shared by all visitors.

    def __init__(self, url: str, token: str = "") -> None:
        self.url, self.token = url, token or secrets.token_hex(16)
        self.page = self.query = ""
        self.rerun_seconds: list[float] = []  # Of each rerun that the visitor caused.
        self._open_connection()

    @property
    def text(self) -> str:
        """The page's text, including the current markup of its live components."""
        payloads = list(self.components.values())
        markup = (x.get("markup", "") for x in payloads if isinstance(x, dict))
        return self._static_text + "".join(markup)

    def open_page(self, page: str) -> float:
        """Open a link, such as "shapes?pad=1", and return the seconds until it has rendered."""
        self.page, _, self.query = page.partition("?")
        self._page_hash = ""
        self._states.clear()
        if "navigation" in self.components:  # As navigation.js reports a link within the app.
            event: dict[str, object] = {"id": secrets.token_hex(4), "query": self.query}
            event["page"] = self.page or "home"
            event |= {"session_id": self.components["navigation"]["sessionId"], "entry_id": None}
            self._set_component_state(self.widget_ids["navigation"], event=event)
        return self.request_rerun()

    def reconnect(self, page: str = "") -> None:
        """Start a new session, and open `page` or else the current page."""
        page = page or f"{self.page}?{self.query}"
        self.disconnect()
        self._open_connection()
        self.open_page(page)

    def set_widget(self, key: str, **value: Any) -> float:
        """Set the widget `key` to `value`, and return the rerun's duration in seconds."""
        self._states[key] = WidgetState(id=self.widget_ids[key], **value)
        try:
            return self.request_rerun()
        finally:
            del self._states[key]

    def click_button(self, key: str) -> float:
        """Click the button `key`, and return the rerun's duration in seconds."""
        return self.set_widget(key, trigger_value=True)

    def call_handler(self, name: str, payload: object, *, is_optional: bool = False) -> Any:
        """Call the page's handler `name`. An optional call returns None if the server is busy."""
        path = f"api/calls/{name}{'?optional' * is_optional}"
        if reply := self.post_json(path, json.dumps(payload).encode()):
            self._apply_updates(reply)
        return reply

    def post_json(self, path: str, body: bytes) -> Any:
        """POST `body` to `path`, and return the decoded JSON response, or None if it is empty."""
        response = self.send_request(path, body)
        return json.loads(response.data) if response.data else None

    def send_request(self, path: str, body: bytes) -> urllib3.BaseHTTPResponse:
        """POST `body` to `path` with this tab's headers. Raise ConnectionError on an HTTP error."""
        connection = self.components["connection"]
        headers = {"X-Tab": connection["tab"], "X-Visitor": connection["token"]}
        response = self._http.request("POST", f"{self.url}/{path}", body=body, headers=headers)
        if response.status >= 400:
            raise ConnectionError(f"{path} got {response.status}: {response.data.decode()}")
        return response

    def send_stroke(self, stroke: Array, *, down: bool = False) -> float | None:
        """Send a stroke in a unit square. Return the latency, or None if the server skipped it."""
        ink = {"stamp": str(time.time()), "strokes": [(320 * stroke).tolist()], "down": down}
        started_at = time.perf_counter()
        if not self.call_handler("pen-digit", ink, is_optional=down):
            return None
        if "confident" not in self.text:
            raise RuntimeError("The page shows no prediction after the pen-digit call.")
        return time.perf_counter() - started_at

    def upload_file(self, key: str, content: bytes, name: str = "photo.jpg") -> float:
        """Send a file to an uploader, and return the seconds until the page has been redrawn."""
        started_at, manifest = time.perf_counter(), json.dumps([[name, len(content)]])
        self.send_request(f"api/uploads/{key}", f"{manifest}\n".encode() + content)
        self.request_rerun()
        return time.perf_counter() - started_at

    def download_file(self, key: str) -> bytes:
        """Click the download button `key`, and return the file's bytes."""
        self.click_button(key)
        return self.send_request(
            f"api/downloads/{self.components['downloads'][-1]['id']}", b""
        ).data

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Apply server events, including rerun requests, until `condition` is true."""
        deadline = time.perf_counter() + WAIT_TIMEOUT_SECONDS
        while True:
            self._has_events.clear()
            if self._needs_rerun:
                self.request_rerun(is_event=True)
            if condition():
                return
            if time.perf_counter() > deadline:
                raise TimeoutError(f"Timed out after {WAIT_TIMEOUT_SECONDS} s on {self.page!r}.")
            self._has_events.wait(0.25)

    def wait_for_events(self, condition: Callable[[], object]) -> None:
        """Wait until `condition` is true, without requesting a rerun."""
        while not condition():
            if not self._has_events.wait(TIMEOUT_SECONDS):
                raise TimeoutError(f"No event came for {TIMEOUT_SECONDS} s on {self.page!r}.")
            self._has_events.clear()

    def disconnect(self) -> None:
        """Stop polling and close the connections."""
        self._has_left.set()
        self._socket.close()
        self._http.clear()

    def _open_connection(self) -> None:
        """Open the WebSocket and the HTTP pool, and reset the session state."""
        # As a browser does, retry a POST on an idle connection that the server has just closed.
        retries = urllib3.Retry(1, allowed_methods=None)
        self._http = urllib3.PoolManager(maxsize=2, timeout=TIMEOUT_SECONDS, retries=retries)
        stream_url = f"ws{self.url[4:]}/_stcore/stream"
        self._socket = connect(stream_url, max_size=None, proxy=None, open_timeout=TIMEOUT_SECONDS)
        self.widget_ids: dict[str, str] = {}  # By key.
        self.components: dict[str, Any] = {}  # The data of each, by key.
        self._revisions: dict[str, int] = {}
        self._states: dict[str, WidgetState] = {}
        self._page_hash = self._static_text = ""
        self._needs_rerun = self._is_polling = False
        self._has_events, self._has_left = threading.Event(), threading.Event()

    def _poll_events(self, has_left: threading.Event) -> None:
        """Long-poll for events and apply them, until `has_left` is set."""
        cursor = 0
        while not has_left.is_set():
            with suppress(ConnectionError, urllib3.exceptions.HTTPError):
                poll = json.dumps({"cursor": cursor, "is_visible": True}).encode()
                reply = self.post_json("api/events", poll)
                cursor = reply["cursor"]
                for event in sorted(reply["events"], key=lambda x: "rerun" in x["updates"]):
                    self._apply_updates(event)
                continue
            has_left.wait(1)

    def _apply_updates(self, reply: dict[str, Any]) -> None:
        """Apply the component updates and rerun requests in `reply`, ignoring stale revisions."""
        for key, data in reply.get("updates", {}).items():
            if key == "rerun":
                self._needs_rerun = True
            elif reply["revision"] >= self._revisions.get(key, 0):
                self.components[key], self._revisions[key] = data, reply["revision"]
        self._has_events.set()

    def _set_component_state(self, widget_id: str, **state: object) -> None:
        self._states[widget_id] = WidgetState(id=widget_id, json_value=json.dumps(state))

    def request_rerun(self, *, is_event: bool = False) -> float:
        """Send the widget states, receive the page, and return the elapsed seconds.

        A rerun requested by a server event is sent as client.js sends it, and is not timed.
        """
        started_at, request = time.perf_counter(), BackMsg()
        if has_sent_token := bool(self.identity_id):
            self._set_component_state(self.identity_id, visitor={"token": self.token, "kept": True})
        state = request.rerun_script
        state.page_name, state.page_script_hash = self.page, self._page_hash
        state.query_string = self.query
        state.widget_states.widgets.extend(self._states.values())
        if is_event:
            state.widget_states.widgets.add(
                id=f"$$STREAMLIT_INTERNAL_KEY_{self.widget_ids['connection']}__events",
                json_trigger_value=json.dumps([{"event": "rerun", "value": True}]),
            )
        self._needs_rerun = False
        self._socket.send(request.SerializeToString())
        self._receive_page()
        if not has_sent_token and "identity" in self.widget_ids:
            return self.request_rerun()  # Or the next click would act as another visitor.
        if not self._is_polling:
            self._is_polling = True
            threading.Thread(target=self._poll_events, args=[self._has_left], daemon=True).start()
        seconds = time.perf_counter() - started_at
        self.rerun_seconds += [seconds] * (not is_event)
        return seconds

    def _receive_page(self) -> None:
        """Read messages until the script finishes, and drop components that it did not render."""
        keys = set[str]()
        while True:
            message = ForwardMsg.FromString(self._socket.recv(TIMEOUT_SECONDS, decode=False))
            match message.WhichOneof("type"):
                case "new_session":
                    self._static_text, keys = "", set()
                case "navigation":
                    self._page_hash = message.navigation.page_script_hash
                case "page_info_changed":
                    self.query = message.page_info_changed.query_string
                case "delta" if message.delta.HasField("new_element"):
                    keys.add(self._read_element(message.delta.new_element))
                case "script_finished" if (
                    message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
                ):
                    break
        if message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:  # Not only a fragment.
            for key in self.components.keys() - keys:
                del self.components[key]
        Visitor.identity_id = self.widget_ids.get("identity", "")

    def _read_element(self, element: Any) -> str:
        """Record one page element's text and data, and return its key, or "" if it has none."""
        kind = element.WhichOneof("type")
        content = getattr(element, kind)
        if kind == "exception" or (kind == "alert" and content.format == content.ERROR):
            raise RuntimeError(f"The page showed an error: {content}")
        self._static_text += getattr(content, "body", "") + getattr(content, "text", "")
        if not (widget_id := getattr(content, "id", "")):
            return ""
        key = widget_id.split("-", 2)[2]
        self.widget_ids[key] = widget_id
        data = json.loads(getattr(content, "json", "") or "null")
        if isinstance(data, dict) and "payload" in data:
            revision = data["revision"] or 0
            if not revision or revision > self._revisions.get(key, 0):
                self.components[key], self._revisions[key] = data["payload"], revision
        elif data is not None:
            self.components[key] = data
        return key
