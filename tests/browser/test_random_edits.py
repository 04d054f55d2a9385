"""After quick random edits, links, Backs and reloads, the controls, the result and the URL agree.

The CPU is throttled and the WebSocket is delayed, so that messages cross on their way.
"""

import random
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from tests.support import driving
from tests.support.helpers import TINY_RECIPE
from tests.support.network import delay_connection, open_link, throttle_cpu, wait_until_idle

# Every control's value, and the text that the page's main view shows.
READ_PAGE = """() => {
  const main = document.querySelector("[data-testid=stMain]");
  const roots = [main, ...[...main.querySelectorAll("*")].map((x) => x.shadowRoot).filter(Boolean)];
  const findAll = (selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)])
    .filter((element) => !element.closest(".st-key-unseen, .transport"));
  const readValue = (input) => (/checkbox|radio/.test(input.type) ? input.checked : input.value);
  const inputs = findAll("input:not([type=file]), select[name]")
    .map((input) => `${input.ariaLabel ?? input.name}: ${readValue(input)}`);
  const selected = findAll("[aria-selected=true], [aria-checked=true], [aria-pressed=true]");
  const lines = main.innerText.split("\\n").filter((line) => !/ about /.test(line));
  return [...inputs, ...selected.map((x) => `selected: ${x.textContent}`), ...lines];
}"""


class Control(NamedTuple):
    locate: Callable
    values: tuple
    edit: Callable
    verify: Callable


def create_text_field(label, *values):
    def set_value(field, value):
        field.fill(str(value))
        field.press("Enter")

    def assert_value(field, value):
        expect(field).to_have_value(str(value))

    return Control(
        lambda page: page.locator(f"input[aria-label='{label}']"), values, set_value, assert_value
    )


def create_slider(label, *values):
    """Create a slider control whose test values are keyboard keys that adjust it relatively."""
    return Control(
        lambda page: page.get_by_role("slider", name=label).first,
        values,
        lambda slider, key: slider.press(key),
        lambda slider, key: None,
    )


def create_button(name):
    return Control(
        lambda page: driving.locate_control(page, name),
        (None,),
        lambda button, _: button.click(),
        lambda button, _: None,
    )


def create_segmented_control(key, *values):
    def assert_value(group, value):
        expect(group.get_by_role("radio", checked=True)).to_have_text(value)

    return Control(
        lambda page: driving.locate_by_key(page, key),
        values,
        lambda group, value: group.get_by_role("radio", name=value, exact=True).click(),
        assert_value,
    )


def create_tabs(*values):
    return Control(
        lambda page: page.get_by_role("tablist").first,
        values,
        lambda tabs, value: tabs.get_by_role("tab", name=value).click(),
        lambda tabs, value: expect(tabs.get_by_role("tab", selected=True)).to_have_text(value),
    )


def create_selectbox(key, *values, is_preset=False):
    """Create a selectbox control. A preset is not verified, since other edits change its name."""

    def set_value(box, value):
        box.click()
        box.page.get_by_role("option", name=value, exact=True).click()

    return Control(
        lambda page: driving.locate_by_key(page, key).get_by_role("combobox"),
        values,
        set_value,
        None if is_preset else lambda box, value: expect(box).to_have_value(value),
    )


def create_native_select(name, *values):
    def set_value(box, value):
        box.select_option(value)
        box.page.wait_for_timeout(200)  # The Playground debounces its report to the server.

    return Control(
        lambda page: page.locator(f"select[name={name}]"),
        values,
        set_value,
        lambda box, value: expect(box).to_have_value(value),
    )


class Scenario(NamedTuple):
    urls: list[str]
    controls: list[Control]


SCENARIOS = {
    "Home": Scenario(
        ["?topic=One+neuron", "?topic=One+neuron&w1=0&curve=Tanh"],
        [
            create_slider("Weight w₁", "ArrowLeft", "ArrowRight"),
            create_slider("Bias b", "Home", "End"),
            create_segmented_control("curve", "Sigmoid", "ReLU", "Tanh"),
            create_segmented_control("digit", "All", "4", "7"),
            create_tabs("One neuron", "One neuron", "A digit is 784 numbers"),
        ],
    ),
    "Playground": Scenario(
        ["playground", "playground?data=xor&rate=1"],
        [
            create_native_select("rate", "0.1", "1", "30"),
            create_native_select("activation", "tanh", "relu", "none"),
        ],
    ),
    "Filters": Scenario(
        ["filters?size=64", "filters?size=64&stride=3&pool=Max&filters=Blur"],
        [
            create_text_field("Stride", 1, 2, 3),
            create_text_field("Padding", 0, 1, 2),
            create_segmented_control("pool", "None", "Max", "Average"),
            create_selectbox("picture", "Photographer", "Cat", "Bricks"),
            create_button("ReLU"),
        ],
    ),
    "Layer shapes": Scenario(
        ["shapes", "shapes?pad=1&step=2", "shapes?scope=A+whole+network&network=quick-cnn"],
        [
            create_text_field("Height", 8, 9, 20),
            create_text_field("Kernel size", 2, 3, 5),
            create_text_field("Kernel rows", 2, 3, 5),
            create_segmented_control("layer", "Convolution", "Max pool"),
            create_selectbox("network-preset", "cnn-20-50", "quick-cnn", is_preset=True),
            create_tabs("One layer", "A whole network"),
        ],
    ),
    "Backpropagation": Scenario(
        ["backprop", "backprop?step=3&trained=2x1.0", "backprop?part=Through+many+layers"],
        [
            create_button("Next"),
            create_button("Train 20 steps"),
            create_slider("Learning rate", "ArrowLeft", "ArrowRight"),
            create_segmented_control("between", "Sigmoid", "ReLU"),
            create_tabs("Step by step", "Step by step", "Through many layers"),
        ],
    ),
    "Train": Scenario(
        ["train", f"train?recipe={TINY_RECIPE.to_link()}", "train?recipe=mlp-30&setup=Sweep"],
        [
            create_text_field("Epochs", 1, 2, 3),
            create_text_field("Batch size", 10, 50, 64),
            create_text_field("Seeds", 1, 2, 3),
            create_selectbox("recipe-preset", "quick-cnn", "mlp-30", is_preset=True),
            create_tabs("Network", "Network", "Sweep"),
        ],
    ),
    "Results": Scenario(
        ["results", "results?chosen=quick-cnn&run-plot=Loss"],
        [create_segmented_control("run-plot", "Error", "Loss"), create_tabs("Learning", "Filters")],
    ),
    "Draw": Scenario(
        ["draw", "draw?model=cnn-20-50&prepare=false"],
        [
            create_segmented_control("closer", "Network", "Preprocessing", "Why this answer"),
            create_segmented_control("source", "One digit", "Photo"),
            create_selectbox("reader", "quick-cnn", "cnn-20-50"),
            create_button("Preprocess"),
        ],
    ),
    "Custom classes": Scenario(
        ["teach", "teach?by=Upload"], [create_segmented_control("by", "Doodle", "Upload")]
    ),
    "Room": Scenario(["room", "room?show=Poll"], [create_tabs("You", "Poll", "Challenge")]),
}


class RandomVisitor:
    """Uses one page without waiting for the server, and tracks what its controls must show."""

    def __init__(self, page, title):
        self.page, self.title, self.scenario = page, title, SCENARIOS[title]
        self.random = random.Random(f"{title} 1")
        self.expected_values, self.use_counts, self.log = {}, Counter(), []
        self.edit_count = 0

    def edit_random_control(self):
        """Set a random visible control to a random value, and record the expected value."""
        visible = [x for x in self.scenario.controls if x.locate(self.page).is_visible()]
        if not visible:
            return
        min_count = min(self.use_counts[control] for control in visible)
        control = self.random.choice([x for x in visible if self.use_counts[x] <= min_count + 1])
        self.use_counts[control] += 1
        others = [x for x in control.values if x != self.expected_values.get(control)]
        value = self.random.choice(others or control.values)
        self.log.append(value)
        self.expected_values.pop(control, None)
        if not control.verify:
            self.expected_values.clear()
        with suppress(PlaywrightTimeoutError):  # An earlier edit can remove the control.
            control.edit(control.locate(self.page), value)
            self.edit_count += 1
            if control.verify:
                self.expected_values[control] = value
        self.page.keyboard.press("Escape")
        self.page.wait_for_timeout(self.random.choice([0, 50, 200]))

    def skip_navigation(self):
        pass

    def reload_page(self):
        self.expected_values.clear()  # An edit on its way to the server is not in the URL yet.
        self.page.reload(wait_until="commit")

    def open_random_link(self):
        self.expected_values.clear()
        open_link(self.page, self.random.choice(self.scenario.urls))

    def open_link_and_edit_control(self):
        self.open_random_link()
        self.edit_random_control()
        self.expected_values.clear()  # It counts only if the link's page was already displayed.

    def open_link_and_navigate_back(self):
        open_link(self.page, self.random.choice(self.scenario.urls))
        self.page.wait_for_timeout(self.random.choice([0, 100, 500]))
        self.page.evaluate("history.back()")

    def navigate_history_back_and_forward(self):
        self.page.evaluate("history.back()")
        self.page.wait_for_timeout(self.random.choice([100, 500]))
        self.page.evaluate("history.forward()")

    def switch_page_and_navigate_back(self):
        self._switch_page("Layer shapes" if self.title == "Backpropagation" else "Backpropagation")
        self.page.evaluate("history.back()")

    def switch_page_and_return(self):
        self._switch_page("Layer shapes" if self.title == "Backpropagation" else "Backpropagation")
        self._switch_page(self.title)

    def _switch_page(self, title):
        driving.click_navigation_link(self.page, title, timeout_ms=60_000)
        path = "/" + urlsplit(SCENARIOS[title].urls[0]).path
        self.page.wait_for_url(lambda url: urlsplit(url).path.endswith(path), timeout=60_000)


NAVIGATIONS = [
    RandomVisitor.skip_navigation,
    RandomVisitor.reload_page,
    RandomVisitor.open_random_link,
    RandomVisitor.open_link_and_edit_control,
    RandomVisitor.open_link_and_navigate_back,
    RandomVisitor.navigate_history_back_and_forward,
    RandomVisitor.switch_page_and_navigate_back,
    RandomVisitor.switch_page_and_return,
]


def read_page_state(page):
    """Return the page's state as text lines, excluding those that depend on session history."""
    ignored = re.compile("^$|^Put back|^Undo|^undo$|You are .* here")
    return [line for line in page.evaluate(READ_PAGE) if not ignored.search(line)]


def assert_pages_equal(page, reference):
    """Assert that `page` matches `reference`, retrying because components load asynchronously."""
    deadline = time.monotonic() + 30
    while (actual := read_page_state(page)) != (expected := read_page_state(reference)):
        if time.monotonic() > deadline:
            break
        page.wait_for_timeout(200)
    assert actual == expected


@pytest.fixture(scope="module")
def workshop_url(browser, tmp_path_factory):
    """Start a workshop server with `runner.fastReruns`, which Community Cloud forces on."""
    command = (*driving.SHARED_SERVER, "--runner.fastReruns=true")
    directory = tmp_path_factory.mktemp("saved")
    with driving.run_server(directory, command, presenter_key="sesame") as server:
        yield server.url


@pytest.mark.slow
@pytest.mark.parametrize("title", SCENARIOS)
def test_every_page_state_matches_url_after_every_navigation(new_page, workshop_url, title):
    page = new_page(reduced_motion="reduce")
    reference = page.context.new_page()  # The same visitor, in a new session for each check.
    visitor = RandomVisitor(page, title)
    delay_connection(reference, 0)
    delay_connection(page, 80)
    page.goto(f"{workshop_url}/{visitor.scenario.urls[1]}")
    wait_until_idle(page)
    open_link(page, visitor.scenario.urls[0])
    wait_until_idle(page)
    for navigate in visitor.random.sample(NAVIGATIONS, len(NAVIGATIONS)):
        page.set_default_timeout(5_000)
        with throttle_cpu(page, 3):
            for _ in range(visitor.random.randint(2, 3)):
                visitor.edit_random_control()
            visitor.log.append(navigate.__name__)
            navigate(visitor)
        page.set_default_timeout(60_000)
        wait_until_idle(page)
        print(visitor.log, page.url)  # For the report of a failure.
        expect(page.locator("h1")).to_have_text("Digit Lab" if title == "Home" else title)
        for control, value in visitor.expected_values.items():
            if control.locate(page).is_visible():
                control.verify(control.locate(page), value)
        reference.goto(page.url)
        wait_until_idle(reference)
        assert_pages_equal(page, reference)
        assert driving.get_query_params(page) == driving.get_query_params(reference)
        reference.goto("about:blank")
    assert visitor.edit_count >= len(NAVIGATIONS) / 2  # Else the scenario names missing controls.
