"""A cold first visit on a slow machine shows no skeleton, and nothing that is visible moves."""

import re

import pytest

from tests.support.driving import visit_url

RECORD_PAINTS = """
window.paints = { shift: 0, skeletons: 0, frames: 0 };
new PerformanceObserver((list) => list.getEntries().forEach(({ value }) => (paints.shift += value)))
  .observe({ type: "layout-shift", buffered: true });
(function inspectFrame() {
  const options = { opacityProperty: true, visibilityProperty: true };
  const skeletons = document.querySelectorAll("[data-testid$=Skeleton]");
  paints.skeletons += [...skeletons].filter((node) => node.checkVisibility(options)).length;
  paints.frames++;
  // The timeout that shows a page which is still loading must not depend on this machine's speed.
  document.getAnimations().filter((a) => a.animationName === "reveal").forEach((a) => a.pause());
  requestAnimationFrame(inspectFrame);
})();
"""


@pytest.mark.parametrize("path", ["train", "", "filters"])
@pytest.mark.slow
def test_first_paint_has_no_skeleton_and_no_layout_shift(page, url, path):
    page.add_init_script(RECORD_PAINTS)
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 2})
    visit_url(page, f"{url}/{path}")
    page.locator("html[data-is-laid-out]").wait_for(state="attached")
    page.wait_for_timeout(500)
    paints = page.evaluate("paints")
    assert paints["frames"] > 10
    assert paints["skeletons"] == 0
    assert paints["shift"] < 0.005


@pytest.mark.slow
@pytest.mark.parametrize(
    "path, selector", [("draw", ".stage"), ("draw?closer=Embedding", ".neighbours")]
)
def test_late_view_moves_no_control_on_a_phone(new_page, url, path, selector):
    page = new_page(viewport={"width": 390, "height": 844})
    page.route(re.compile("-diagram|embedding-scene"), lambda _: None)
    visit_url(page, f"{url}/{path}")
    controls = page.get_by_role("combobox")
    expected = [control.bounding_box() for control in controls.all()]
    assert expected and not page.locator(selector).count()
    page.unroute_all()  # This releases the held requests.
    page.locator(selector).first.wait_for()
    assert [control.bounding_box() for control in controls.all()] == expected
