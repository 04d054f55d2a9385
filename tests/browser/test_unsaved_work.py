"""Work that exists only in the browser: uncommitted text, a cleared canvas, a typed kernel."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.driving import (
    SEVEN,
    click_control,
    draw_strokes,
    locate_by_key,
    locate_control,
    visit_url,
    wait_for_rerun,
)
from tests.support.network import open_link


def count_drafts(page):
    return page.evaluate("Object.keys(JSON.parse(localStorage['digit-lab-drafts'])).length")


@pytest.mark.slow
def test_note_persists_after_escape_key_and_reload(page, url):
    visit_url(page, f"{url}/?lesson=shapes-2")
    note = page.get_by_label("This lesson in your own words")
    click_control(page, "Notes")
    note.fill("Rings")
    note.press("Escape")
    expect(note).to_have_count(0)
    wait_for_rerun(page)
    click_control(page, "Notes")
    expect(note).to_have_value("Rings")

    note.fill("Rings of zeros")
    page.reload()
    wait_for_rerun(page)
    click_control(page, "Notes")
    expect(note).to_have_value("Rings of zeros")
    assert count_drafts(page) == 0  # The server has saved it.


@pytest.mark.slow
def test_report_name_persists_after_reload(page, url):
    visit_url(page, f"{url}/results")
    name = page.get_by_label("Your name, for the report only")
    click_control(page, "Report")
    name.fill("Ada")
    page.reload()
    wait_for_rerun(page)
    click_control(page, "Report")
    expect(name).to_have_value("Ada")


@pytest.mark.slow
def test_undo_restores_a_cleared_canvas(page, url):
    visit_url(page, f"{url}/draw")
    draw_strokes(page, SEVEN)
    expect(locate_by_key(page, "prediction")).to_have_text(re.compile("^7"))
    click_control(page, "Clear")
    expect(locate_by_key(page, "prediction")).to_have_count(0)
    locate_control(page, "Undo").click()
    expect(locate_by_key(page, "prediction")).to_have_text(re.compile("^7"))


@pytest.mark.slow
def test_kernel_that_a_link_replaces_can_be_restored(page, url):
    visit_url(page, f"{url}/filters?filters=Your+own&grid=1")
    cell = page.get_by_label("Row 1, column 1")
    cell.fill("42")
    page.wait_for_url(re.compile("grid=42"))
    wait_for_rerun(page)
    open_link(page, "filters?filters=Your+own&grid=7")
    expect(cell).to_have_value("7")
    click_control(page, "Put back my kernel")
    expect(cell).to_have_value("42")
