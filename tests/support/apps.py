"""Open pages with Streamlit's AppTest, and read what they show."""

import json
from functools import cache
from pathlib import Path

from streamlit.components.v2 import manifest_scanner
from streamlit.testing.v1 import AppTest

from pages.server.uploaded_files import UploadBody, UploadedFile

PAGES_DIRECTORY = Path(__file__).parents[2] / "pages"

# Each AppTest scans every installed package for components, which takes longer than most pages.
manifest_scanner.scan_component_manifests = cache(manifest_scanner.scan_component_manifests)


def create_app_test(page):
    """Return an AppTest of the full app that opens `page` when it is run."""
    app = AppTest.from_file(Path(__file__).with_name("app_script.py"), default_timeout=60)
    return switch_page(app, page)


def switch_page(app, page):
    return app.switch_page(str(PAGES_DIRECTORY / f"{page}.py"))


def upload_file(app, key, name, content):
    """Pass a file to the uploader `key`, as the upload route does, and rerun."""
    body = UploadBody(is_in_memory=True)
    body.stream.write(content)
    app.session_state["tab"].uploaders[key].function([UploadedFile(name, len(content), body, 0)])
    return app.run()


def open_page(page, /, **query_params):
    """Run `page` with `query_params`, assert that it raises nothing, and return the AppTest."""
    return open_page_as(None, page, **query_params)


def open_page_as(token, page, /, **query_params):
    """Open `page` as the visitor with `token`, or as a new visitor if that is None."""
    app = create_app_test(page)
    app.query_params.update(query_params)
    if token is not None:
        app.session_state["token"] = token
    return assert_no_exception(app.run())


def assert_no_exception(app):
    """Assert that the last run of `app` raised no exception, and return `app`."""
    assert not app.exception
    return app


def get_payloads(app):
    """Return the data that each browser module was mounted with, by its key."""
    mounted = (json.loads(element.proto.json or "null") for element in app.get("bidi_component"))
    return {x["source"]["key"]: x["payload"] for x in mounted if "payload" in (x or ())}


def get_page_text(app):
    """Return the page's text and markup as one string, without backslash escapes."""
    texts = [element.value for element in (*app.markdown, *app.caption, *app.error, *app.info)]
    texts += [x["markup"] for x in get_payloads(app).values() if "markup" in (x or ())]
    texts += [pills.label for pills in app.pills]
    return " ".join([*texts, *(element.proto.body for element in app.get("html"))]).replace(
        "\\", ""
    )


def find_by_label(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def click_button(app, label):
    """Click the button `label`, assert that the rerun raises nothing, and return `app`."""
    return assert_no_exception(find_by_label(app.button, label).click().run())
