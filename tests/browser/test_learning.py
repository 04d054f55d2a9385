import re

import pytest
from playwright.sync_api import expect

from tests.support.driving import click_control, locate_by_key, visit_url
from tests.support.helpers import TINY_RECIPE


@pytest.mark.slow
def test_finished_run_supports_seek_and_replay_offline(page, url):
    visit_url(page, f"{url}/train?recipe={TINY_RECIPE.to_link()}")
    click_control(page, "Start training")
    expect(locate_by_key(page, "run-status")).to_contain_text("Finished", timeout=120_000)
    page.reload()
    replay, view = locate_by_key(page, "replay"), locate_by_key(page, "learning-network")
    end, gradient = f"Epoch {TINY_RECIPE.epochs}.00", view.locator(".gradient").last
    expect(replay.locator("small")).to_contain_text(end)
    last = gradient.inner_text()

    page.context.set_offline(True)
    replay.get_by_role("slider").fill("0")
    expect(replay.locator("small")).to_contain_text("Epoch 0.00")
    expect(gradient).not_to_have_text(last)
    replay.get_by_role("button", name="Replay").click()
    expect(replay.locator("small")).to_contain_text(end)
    expect(gradient).to_have_text(last)
    replay.locator("canvas").press("ArrowRight")
    expect(replay.locator(".tip")).to_have_text(re.compile(r"\d, read (right|as \d)"))
