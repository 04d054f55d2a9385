import pytest
from playwright.sync_api import expect

from tests.support.driving import draw_strokes, locate_by_key, visit_url
from tests.support.helpers import STROKES


@pytest.mark.slow
def test_line_recognizer_view_displays_window_and_marks_non_digits(page, url):
    visit_url(page, f"{url}/draw?source=Numbers")
    for character, left in ("7", 30), ("X", 120), ("0", 230):
        draw_strokes(page, STROKES[character], left=left, top=40, size=80)
    expect(locate_by_key(page, "prediction")).to_contain_text("7?0")
    expect(page.locator(".other-writing i")).to_have_count(1)
    window = locate_by_key(page, "sliding")
    expect(window.locator(".controls b")).to_have_text("7?0")
    window.locator(".place", has_text="7").first.hover(force=True)
    expect(window.locator(".here")).to_contain_text("Here: 7")
    expect(window.locator(".controls b")).to_have_text("7")
    expect(window.get_by_role("button", name="Play")).to_be_visible()
