import logging
import re

import pytest

from tests.support.apps import assert_no_exception, get_page_text, open_page


@pytest.mark.parametrize("layer", ["Convolution", "Max pool"])
@pytest.mark.parametrize("window, dilation", [(9, 1), (32, 1), (4, 4), (64, 4)])
def test_suggested_padding_is_selectable_and_valid(layer, window, dilation):
    app = open_page("shapes", layer=layer, window=str(window), dilation=str(dilation))
    min_padding_match = re.search(r"padding of at least (\d+)", get_page_text(app))
    assert min_padding_match or '"same" padding' in get_page_text(app)
    assert_no_exception(
        app.selectbox(key="pad")
        .set_value(int(min_padding_match[1]) if min_padding_match else "same")
        .run()
    )
    assert not app.error


def test_internal_error_is_logged_with_traceback(monkeypatch, caplog):
    monkeypatch.setattr("core.images.filtering.Pipeline.apply", lambda *_: 1 / 0)
    monkeypatch.setattr(logging.getLogger("streamlit.error_util"), "handlers", [caplog.handler])
    with pytest.raises(AssertionError):
        open_page("filters")
    assert "Traceback" in caplog.text
    assert "ZeroDivisionError" in caplog.text
