import os
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from tests.support import driving

EXPOSE_SOCKET_SCRIPT = """window.WebSocket = class extends WebSocket {
    constructor(...given) { super(...given); window.socket = this; }
}"""


@pytest.fixture(scope="session")
def program_checker():
    """Return a function that skips the test, or fails it in CI, if a program is missing."""

    def require_program(program, name):
        if not program:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                f"This needs {name} on the PATH."
            )

    return require_program


@pytest.fixture(scope="session")
def browser(program_checker):
    program_checker(driving.CHROMIUM, "chromium")
    with driving.launch_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    """Start the server that tests share. It has no downloads, whatever other tests have fetched."""
    data_dir, download_dir = map(tmp_path_factory.mktemp, ("saved", "downloads"))
    with driving.run_server(data_dir, download_dir=download_dir) as server:
        yield server


@pytest.fixture(scope="session")
def url(server):
    return server.url


@pytest.fixture
def serve(tmp_path):
    """Return a function that starts a server, which is stopped after the pages have closed.

    The teardown order matters because a page may still be loading.
    """
    with ExitStack() as servers:
        yield lambda *command, **settings: servers.enter_context(
            driving.run_server(tmp_path / "saved", *command, **settings)
        )


@pytest.fixture
def new_page(browser, serve):
    """Return a function that opens a page as a new visitor.

    Browser errors and external requests fail the test.
    """
    pages, errors = [], []

    def check_request(request):
        if not request.url.startswith(("http://localhost:", "data:", "blob:")):
            errors.append(request.url)

    def create_page(**options):
        page = browser.new_context(
            **{"viewport": {"width": 1366, "height": 768}} | options
        ).new_page()
        page.on("request", check_request)
        page.on("pageerror", lambda error: errors.append(error.stack or str(error)))
        pages.append(page)
        return page

    yield create_page
    for page in pages:
        errors += page.get_by_test_id("stException").all_inner_texts()
        page.context.close()
    assert not errors


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def offline(page):
    """Return a context manager that disconnects the page from the server."""
    page.add_init_script(EXPOSE_SOCKET_SCRIPT)
    connected = page.locator("[data-test-connection-state=CONNECTED]")

    @contextmanager
    def disconnect_page():
        page.route("**/_stcore/health", lambda route: route.abort())
        page.evaluate("socket.close()")
        expect(connected).to_have_count(0)
        yield
        page.unroute_all()
        expect(connected).to_have_count(1)

    return disconnect_page
