"""Time a page inside the browser, from the input event to the last DOM change."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from playwright.sync_api import Locator, Page

from tests.support import driving

type Action = Callable[[], object]
type Times = defaultdict[str, list[float]]  # Milliseconds, by title.

TIMEOUT_MS = 120_000
IDLE_MS = 250  # A page that has not changed for this long is considered idle.
# The labels in the last release, so that it can be measured beside this checkout.
FORMER_LABELS = {
    "Adversarial": "Fool it",
    "Backpropagation": "Backprop",
    "Custom classes": "Teach",
    "Exit course": "Leave",
    "Layer shapes": "Shapes",
    "Preprocessing": "Preparation",
    "Why this answer": "What decided",
}
TIMING_SCRIPT = """
const IDLE_SELECTOR = "[data-test-script-state=notRunning], html:not([data-is-batching])";
window.clock = {input: 0, change: 0, refreshed: 0};
for (const type of ["pointerup", "keydown", "change"])
  addEventListener(type, () => Object.assign(clock, {input: performance.now(), refreshed: 0}), true);
new MutationObserver((changes) => {
  // Screen readers' messages expire by timer.
  if (!changes[0].target.closest?.("[data-live-announcer]")) clock.change = performance.now();
  if (changes.some(({attributeName, target}) => attributeName && target.matches(IDLE_SELECTOR)))
    clock.refreshed ||= performance.now();
}).observe(document, {
  subtree: true, childList: true, characterData: true, attributeFilter: ["data-test-script-state", "data-is-batching"],
});
// A component is not there until its scripts are.
new PerformanceObserver((loaded) => {
  for (const {initiatorType, responseEnd} of loaded.getEntries())
    if (initiatorType === "script") clock.change = Math.max(clock.change, responseEnd);
}).observe({type: "resource"});
// Some actions cause no rerun.
clock.isQuiet = (ms) => (clock.refreshed || performance.now() - clock.input > 2000)
  && performance.now() - clock.change > ms
  && document.querySelector("html:not([data-is-batching]) [data-test-script-state=notRunning]")
  && !document.querySelector("[data-testid=stSkeleton], small.waiting, .stProgress, .uploader progress:not([hidden])")
  && ("Plotly" in window || !document.querySelector(".root[role=img]:empty"));
"""  # noqa: E501


class Stopwatch:
    """Creates page actions and times them. Unlike those in `driving`, the actions do not wait."""

    def __init__(self, page: Page, times: Times) -> None:
        self.page, self.times = page, times
        page.set_default_timeout(TIMEOUT_MS)
        page.add_init_script(TIMING_SCRIPT)

    def measure_actions(self, title: str, *actions: Action, idle_ms: int = IDLE_MS) -> None:
        """Run each action, and record the time until the page's last change under `title`."""
        for action in actions:
            self.run_action(action, idle_ms)
            self.record_latency(title, "clock.change")

    def measure_until_text(self, title: str, action: Action, text: str) -> None:
        """Run `action`, and record the time until `text` appears. The page need not become idle."""
        action()
        self.record_latency(
            title, f"document.body.textContent.includes({text!r}) && performance.now()"
        )

    def record_latency(self, title: str, expression: str) -> None:
        """Wait until `expression` returns a timestamp, and record its delay from the last input."""
        elapsed = self.page.wait_for_function(f"(moment = {expression}) && [moment - clock.input]")
        self.times[title] += elapsed.json_value()

    def run_action(self, action: Action, idle_ms: int = IDLE_MS) -> None:
        """Run `action`, and wait until the page has been idle for `idle_ms`."""
        action()
        self.page.mouse.move(0, 0)
        self.page.wait_for_function(f"clock.isQuiet({idle_ms})", polling=50)

    def make_click_action(self, name: str) -> Action:
        """Return an action that clicks the control labelled `name`."""
        return self._locate_control(name).click

    def make_click_actions(self, *names: str) -> list[Action]:
        """Return one click action for each of `names`."""
        return [self.make_click_action(name) for name in names]

    def make_fill_actions(self, label: str, *values: object) -> list[Action]:
        """Return one action for each of `values`, which enters it in the field named `label`."""
        field = self.page.get_by_label(label, exact=True)

        def fill_field(value: object) -> None:
            field.fill(str(value))
            field.press("Enter")

        return [partial(fill_field, value) for value in values]

    def make_select_action(self, key: str, option: str) -> Action:
        """Return an action that selects `option` in the selectbox that has `key`."""

        def select_option() -> None:
            driving.locate_by_key(self.page, key).get_by_role("combobox").click()
            self.page.get_by_role("option", name=option, exact=True).click()

        return select_option

    def make_upload_action(self, content: bytes) -> Action:
        """Return an action that uploads `content` as a JPEG file."""

        def upload_file() -> None:
            with self.page.expect_response(lambda response: "upload" in response.url):
                self.page.locator("input[type=file]").first.set_input_files(
                    {"name": "photo.jpg", "mimeType": "", "buffer": content}
                )

        return upload_file

    def make_navigation_action(self, title: str) -> Action:
        """Return an action that clicks the navigation link `title`."""

        def click_link() -> None:
            if self.page.get_by_test_id("stTopNavSection").count():
                driving.click_navigation_link(self.page, title)
            else:  # The last release has no groups of pages.
                links = self.page.get_by_test_id("stTopNavLink")
                links.filter(has_text=FORMER_LABELS.get(title, title)).first.click()

        return click_link

    def _locate_control(self, name: str) -> Locator:
        labels = name, FORMER_LABELS.get(name, name)
        current, former = (driving.locate_control(self.page, label) for label in labels)
        return current.or_(former).first
