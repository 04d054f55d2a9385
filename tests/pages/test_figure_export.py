"""The figures that pages register. tests/browser/test_save_figure.py saves them."""

import pytest

from core.common.errors import LabError
from core.models.model import load_model
from pages.components.figure_export import SvgRequest
from tests.support.apps import open_page, switch_page


def call_handler(app, name, payload=None):
    return app.session_state["tab"].handlers[name].function(payload)


def list_titles(app):
    return [figure["title"] for figure in call_handler(app, "figures")["figures"]]


def test_page_serves_the_notebooks_architecture_figure_until_it_is_left():
    app, title = open_page("results", chosen="quick-cnn"), "Architecture of quick-cnn"
    assert {"Learning curves of quick-cnn", title} <= set(list_titles(app))
    request = SvgRequest(id=title, title=title)
    assert call_handler(app, "figure-svg", request)["svg"] == load_model("quick-cnn")._repr_svg_()

    switch_page(app, "playground").run()
    assert list_titles(app) == ["A network learns from points in a plane"]
    with pytest.raises(LabError, match="has left the page"):
        call_handler(app, "figure-svg", request)
