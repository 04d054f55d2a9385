"""Pointing at the volume view, the calculator and the gradients of a convolution."""

import re

import pytest
from playwright.sync_api import expect

from core import nn
from core.teaching.volumes import build_volume_example
from tests.support.driving import locate_by_key, visit_url


@pytest.mark.slow
def test_pointer_selects_an_output_a_block_and_a_weight(page, url):
    visit_url(page, f"{url}/shapes?height=5&width=5&channels=3&count=2")
    volume = locate_by_key(page, "volume")
    volume.locator("""[data-select='{"filter":1,"position":4}']""").click()
    page.keyboard.press("ArrowRight")
    expected = build_volume_example(nn.Conv(2, 3), (5, 5, 3)).output[1, 2, 1]
    expect(volume.locator(".description b")).to_have_text(
        ["Output channel 2, row 2, column 3", f"{expected:g}".replace("-", "−")]
    )
    expect(page).to_have_url(re.compile("filter=2&cell=6"))

    visit_url(page, f"{url}/shapes?scope=A+whole+network&architecture=resnet-18")
    table = locate_by_key(page, "layer-table")
    table.get_by_role("button", name="Residual block 3").click()
    table.get_by_role("button", name="Next").click()
    expect(table.locator(".explanation")).to_contain_text("(3×3×64 weights, no bias) = 73,728")

    visit_url(page, f"{url}/backprop?part=Convolution+and+pooling")
    gradients = locate_by_key(page, "convolution-gradients")
    gradients.locator("""[data-select='{"parameter":1}']""").first.hover()
    expect(gradients.locator(".description")).to_contain_text("∂L/∂w₁₂ = 6 − 1 + 3 + 0 = 8")
