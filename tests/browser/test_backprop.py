import pytest
from playwright.sync_api import expect

from core.teaching.backprop import build_tiny_example
from core.teaching.worked_examples import format_number
from tests.support.driving import click_control, locate_by_key, visit_url


@pytest.mark.slow
def test_update_step_displays_new_weights_and_outputs(page, url):
    visit_url(page, f"{url}/backprop?step=8")
    expect(page.locator(".source")).to_contain_text("self.weights -= rate * (gradient")
    updated, diagram = build_tiny_example().apply_sgd_step(2), locate_by_key(page, "tiny-network")
    for value in updated.network.weights[6], updated.trace.values[-1][0, 0], updated.loss:
        expect(diagram.get_by_text(format_number(value), exact=True)).to_be_visible()
    click_control(page, "Train 20 steps")
    expect(page.locator(".worked")).to_contain_text("loss: 0.01")


@pytest.mark.slow
def test_backprop_button_diagram_and_calculation_fit_mobile_viewport(new_page, url):
    page = new_page(viewport={"width": 390, "height": 700})
    visit_url(page, f"{url}/backprop?step=3")
    click_control(page, "Next")
    expect(page.locator("h4")).to_have_text("4. Output error (BP1)")
    for part in (
        locate_by_key(page, "backprop-steps"),
        locate_by_key(page, "tiny-network"),
        page.locator(".worked"),
    ):
        expect(part).to_be_in_viewport(ratio=0.99)


@pytest.mark.slow
def test_legacy_backprop_link_opens_its_tab(page, url):
    visit_url(page, f"{url}/backprop?lesson=Nudge+a+weight")
    expect(page.get_by_text("Measured slope")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Measured slope")).to_be_visible()
