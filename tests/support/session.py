"""Access to the page states of an AppTest's session."""

from urllib.parse import urlsplit

import pytest

from pages.session.context import CONTEXT_KEY
from tests.support.apps import switch_page


def get_state(app):
    """Return the current page's state."""
    context = app.session_state[CONTEXT_KEY]
    return context.states[context.page]


def update_state(app, **changes):
    state = get_state(app)
    app.session_state[CONTEXT_KEY].states[state.page] = state.replace(**changes)


def get_widget_value(app, parameter):
    """Return the value of the widget, or the tabs, bound to this URL `parameter`."""
    tabs_key = f"{parameter}-{app.session_state[CONTEXT_KEY].entry_id}"
    return app.session_state[tabs_key if tabs_key in app.session_state else parameter]


def report_navigation(app, url, entry_id=None):
    """Simulate the navigation.js event for `url` and rerun `app`.

    `entry_id` is the history entry of a Back navigation, or None for a link click.
    """
    context, parts = app.session_state[CONTEXT_KEY], urlsplit(url)
    event = {
        "id": str(context.rerun_index),
        "session_id": context.session_id,
        "page": parts.path,
        "query": parts.query,
        "entry_id": entry_id,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pages.session.navigation._get_reported_event", lambda: event)
        switch_page(app, parts.path).run()
    assert not app.exception
