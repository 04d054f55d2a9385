"""A slow connection and a slow CPU for browser tests."""

from contextlib import contextmanager

from playwright.sync_api import expect

# Delays the WebSocket's messages in both directions, in order, and records its activity.
DELAY_SCRIPT = """(delayMs) => {
  const traffic = (window.traffic = { queuedCount: 0, isAnswered: false, lastAt: 0 });
  const deliverLater = (deliver) => {
    traffic.queuedCount++;
    setTimeout(() => {
      traffic.queuedCount--;
      traffic.lastAt = performance.now();
      deliver();
    }, delayMs);
  };
  const { send, addEventListener } = WebSocket.prototype;
  WebSocket.prototype.send = function (data) {
    const copy = data.slice();
    deliverLater(() => ((traffic.isAnswered = false), send.call(this, copy)));
  };
  WebSocket.prototype.addEventListener = function (type, listener) {
    const delayed = (event) => deliverLater(() => ((traffic.isAnswered = true), listener(event)));
    addEventListener.call(this, type, type === "message" ? delayed : listener);
  };
}"""
IS_IDLE = """() => traffic.isAnswered && !traffic.queuedCount
  && performance.now() - traffic.lastAt > 500
  && document.querySelector("[data-test-script-state=notRunning] h1")
  && !document.documentElement.dataset.isBatching"""
CLICK_LINK = """(href) => {
  const link = Object.assign(document.createElement("a"), { className: "go", href });
  document.body.appendChild(link).click();
  link.remove();
}"""


def delay_connection(page, delay_ms):
    """Install a script that adds `delay_ms` of latency to the server connection of `page`."""
    page.add_init_script(f"({DELAY_SCRIPT})({delay_ms})")


@contextmanager
def throttle_cpu(page, factor):
    """Slow the CPU of `page` by `factor` for the duration of the context.

    Keep the block short: Chromium throttles by occupying a whole core.
    """
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setCPUThrottlingRate", {"rate": factor})
    yield
    session.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    session.detach()


def wait_until_idle(page):
    """Wait until the server has answered every message. Call `delay_connection` first."""
    page.wait_for_timeout(200)
    page.wait_for_function(IS_IDLE, polling=100, timeout=120_000)
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0, timeout=120_000)


def open_link(page, url):
    """Click an internal link to `url`, which is relative to the app's base URL."""
    page.evaluate(CLICK_LINK, f"./{url}")
