"""Tests of the network view's scripts against the engine's values, without a server."""

import re
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from core import nn
from core.data.dataset import to_network_input
from core.visualization.diagram.frames import Diagram
from tests.support.driving import ROOT

EDGE_CASE_LAYERS = [
    nn.Conv(12, (3, 2), stride=2, padding=2, dilation=2), nn.BatchNorm(), nn.LeakyReLU(),
    nn.MaxPool(3, stride=1, padding=1),
    nn.Conv(20, 2, padding="same"), nn.Tanh(), nn.AveragePool(2, padding=1),
    nn.Flatten(), nn.BatchNorm(), nn.Dropout(), nn.Dense(200), nn.ReLU(), nn.Dense(100),
]  # fmt: skip
DEEP_LAYERS = [*[nn.Conv(4, 3, padding=1)] * 38, nn.Flatten(), nn.Dense(3)]
MOUNT_SCRIPT = """async (data) => {
    const host = document.body.appendChild(document.createElement("div"));
    host.attachShadow({mode: "open"}).innerHTML = `<style>${data.style}</style><div class="root">`;
    window.root = host.shadowRoot.lastChild;
    const main = await import("/network/main.js");
    const client = {call: async () => data};  // The reply to the call for the diagram.
    window.triggers = [];
    const setTriggerValue = (_, value) => triggers.push(value);
    await main.default(root, {data, rerunData: data, setTriggerValue, client});
}"""
TILES_EXPRESSION = "root.view.columns.map(({tiles}) => tiles)"
COMPONENTS_DIRECTORY = ROOT / "pages/components"


def render_network(page, layers, shape=(13, 17, 3), weight_scale=0.03, **overrides):
    """Render a random network on a random image. Return it and its (C, H, W) activations."""
    rng = np.random.default_rng(0)
    network = nn.Network(layers, shape).initialise("he", rng)
    network.weights += rng.normal(0, weight_scale, network.weights.shape)
    images = rng.integers(0, 256, (2, *shape), np.uint8)
    classes = [f"<b>{n}" for n in range(layers[-1].units)]
    diagram = Diagram(network, classes, nn.CrossEntropy(), images)
    style = "".join(
        (COMPONENTS_DIRECTORY / name).read_text() for name in ("figure.css", "network/style.css")
    )
    blank = '<!doctype html><meta charset="utf-8"><body style="margin:0">'
    page.route("**/", lambda route: route.fulfill(body=blank, content_type="text/html"))
    page.route(
        "**/*.js",
        lambda route: route.fulfill(path=COMPONENTS_DIRECTORY / route.request.url.split("/", 3)[3]),
    )
    page.goto("http://localhost:8501/")
    frames = [diagram.compute_frame(network, images[0]).packed]
    data = {"id": diagram.id, "diagram": diagram.packed, "frames": frames, "share": 1}
    page.evaluate(MOUNT_SCRIPT, data | {"style": style} | overrides)
    values = nn.trace(network, to_network_input(images[:1])).values
    return network, [np.moveaxis(v[..., 0], -1, 0) for v in values]


def hover_tile(page, column, tile_index, x_fraction=0.5, y_fraction=0.5):
    """Hover over a tile at a fractional position, and return the selected unit."""
    box = page.evaluate(TILES_EXPRESSION)[column][tile_index]
    page.mouse.move(box["x"] + x_fraction * box["width"], box["y"] + y_fraction * box["height"])
    return get_selected_unit(page)


def get_selected_unit(page):
    """Return the zero-based unit, row and column parsed from the detail panel's title."""
    title = page.locator(".card h4").inner_text()
    return tuple(int(n) - 1 for n in re.findall(r"(?:map|unit|row|column) (\d+)", title))


def read_values(page, selector):
    """Return the numeric values of the data elements under `selector`."""
    return page.locator(f"{selector} data").evaluate_all("all => all.map(d => Number(d.value))")


def read_term_indices(page):
    """Return the input index of each displayed term."""
    return page.locator(".term").evaluate_all("all => all.map(t => Number(t.dataset.source))")


def build_approx_matcher(expected):
    """Return `expected` as a flat `pytest.approx` with an absolute tolerance of 0.01."""
    return pytest.approx(np.ravel(expected).tolist(), abs=0.01)


def test_displayed_calculations_match_engine(page):
    network, values = render_network(page, EDGE_CASE_LAYERS)
    parameters = network.parameters
    corners = (0, 0.02, 0.02), (3, 0.5, 0.6), (7, 0.98, 0.98)  # Padding shows at the corners.
    for column, layer, last in (1, 0, 3), (3, 4, 6):
        weight, bias = parameters[layer]["weight"], parameters[layer]["bias"]
        for position in corners:
            unit = hover_tile(page, column, *position)
            x = np.moveaxis(values[layer], 0, -1)[..., None]
            channel_masks = np.eye(x.shape[2], dtype=np.float32)[:, :, None]
            terms = np.array([
                EDGE_CASE_LAYERS[layer].forward(x * mask, weight, 0 * bias)[*unit[1:], unit[0], 0]
                for mask in channel_masks
            ])  # fmt: skip
            displayed_indices = read_term_indices(page)
            others = [np.delete(terms, displayed_indices).sum()] * (
                len(displayed_indices) < len(terms)
            )
            assert read_values(page, ".addend") == build_approx_matcher(
                [*terms[displayed_indices], *others, bias[unit[0]]]
            )
            assert read_values(page, ".result") == build_approx_matcher(
                [v[unit] for v in values[layer + 1 : last + 1]]
            )

    for position in corners:
        unit = hover_tile(page, 2, *position)
        assert read_values(page, ".result") == build_approx_matcher(values[4][unit])
        max_text = page.locator(".winner").inner_text()
        assert [float(max_text.replace("−", "-"))] == build_approx_matcher(values[4][unit])
        unit = hover_tile(page, 4, *position)
        cells = [text.replace("−", "-") for text in page.locator(".grid span").all_inner_texts()]
        mean = sum(float(text) for text in cells if text != "·") / 4
        normalised = values[9].reshape(values[7].shape)[unit]
        assert [mean, *read_values(page, ".result")] == build_approx_matcher(
            [values[7][unit]] * 2 + [normalised]
        )

    (unit,) = hover_tile(page, 5, 40)
    terms, displayed_indices = parameters[10]["weight"][unit] * values[10], read_term_indices(page)
    assert displayed_indices == np.argsort(-abs(terms))[: len(displayed_indices)].tolist()
    rest = np.delete(terms, displayed_indices).sum(), parameters[10]["bias"][unit]
    assert read_values(page, ".addend") == build_approx_matcher([*terms[displayed_indices], *rest])
    assert read_values(page, ".result") == build_approx_matcher(
        [values[11][unit], values[12][unit]]
    )

    powers = np.exp(values[-1])
    top_classes = np.sort(np.argsort(-powers)[:10])
    assert page.locator(".answers b").all_inner_texts() == [f"<b>{n}" for n in top_classes]
    hover_tile(page, 7, 2)
    selected_power = powers[top_classes[2]]
    expected = [selected_power, powers.sum(), selected_power / powers.sum()]
    assert read_values(page, ".result") == pytest.approx(expected, rel=0.01)
    assert page.locator(".hidden").all_inner_texts() == [f"+{n} more" for n in (8, 72, 90)]


def test_small_probabilities_display_three_significant_digits(page):
    _, values = render_network(page, [nn.Flatten(), nn.Dense(10)], weight_scale=0.2)
    powers = np.exp(values[-1])
    assert powers.min() / powers.sum() < 0.005  # It would round to 0%.
    for index, power in enumerate(powers):
        hover_tile(page, 2, index)
        texts = page.locator(".result data").all_inner_texts()
        displayed = [float(text.replace("−", "-").removesuffix("%")) for text in texts]
        expected = [power, powers.sum(), 100 * power / powers.sum()]
        assert displayed == pytest.approx(expected, rel=0.01)


def test_first_layer_weights_of_a_colour_model_are_drawn_in_colour(page):
    def assert_rgb(canvas, weights):
        read_pixels = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
        pixels = np.reshape(canvas.evaluate(read_pixels), (-1, 4))[: weights[0].size, :3]
        expected = 127.5 * (1 + weights.reshape(3, -1).T / abs(weights).max())
        assert pixels == pytest.approx(expected, abs=10)  # Dense weights are sent in 15 levels.

    network, _ = render_network(page, [nn.Conv(2, 3), nn.Flatten(), nn.Dense(2)])
    page.wait_for_function("root.view.columns[1].filters")
    filters = page.evaluate_handle("root.view.columns[1].filters")
    assert_rgb(filters, network.parameters[0]["weight"][0])

    network, _ = render_network(page, [nn.Flatten(), nn.Dense(2)])
    hover_tile(page, 1, 0)
    assert_rgb(page.locator(".card canvas"), network.parameters[1]["weight"][0].reshape(3, -1))


def test_receptive_field_matches_nonzero_input_gradients(page):
    network, values = render_network(
        page, EDGE_CASE_LAYERS[:1] + EDGE_CASE_LAYERS[4:5] + [nn.Flatten(), nn.Dense(2)]
    )
    for position in (0.02, 0.02), (0.5, 0.4), (0.98, 0.7):
        channel, row, column = hover_tile(page, 2, 1, *position)
        field = page.evaluate(
            "async () => (await import('/network/pointing.js'))"
            ".receptiveField(root.view, root.view.chosen).at(-1)"
        )
        prefix = nn.Network(network.layers[:2], network.input_shape)
        prefix.weights[:] = 1
        one_unit = np.zeros((*values[2].shape[1:], len(values[2]), 1), np.float32)
        one_unit[row, column, channel] = 1
        x = np.zeros((*network.input_shape, 1), np.float32)
        rows, columns, *_ = nn.trace(prefix, x, lambda _, dy=one_unit: dy).deltas[0].nonzero()
        assert field["rows"] == [rows.min(), rows.max()]
        assert field["columns"] == [columns.min(), columns.max()]


def test_arrow_keys_reach_every_layer_and_collapsed_layers_expand(page):
    render_network(page, EDGE_CASE_LAYERS)
    _, row, column = hover_tile(page, 1, 2)
    page.locator(".stage > canvas").focus()
    page.keyboard.press("ArrowDown")
    assert get_selected_unit(page)[1:] == (row + 1, column)
    titles = set()
    for _ in range(12):
        page.keyboard.press("Shift+ArrowRight")
        titles.add(page.locator(".card h4").inner_text().split(" · ")[0])
    assert titles == {
        "Max pool 3×3", "Conv 2×2×20", "Average pool 2×2", "Dense 200", "Dense 100", "Softmax"
    }  # fmt: skip
    page.get_by_label("Open Batch norm and Leaky ReLU").click()
    assert len(page.evaluate(TILES_EXPRESSION)) == 10
    page.get_by_label("Fold Conv 3×2×12").click()
    assert len(page.evaluate(TILES_EXPRESSION)) == 8


@pytest.mark.parametrize("width", [390, 1000])
@pytest.mark.parametrize(
    "layers", [EDGE_CASE_LAYERS, DEEP_LAYERS, [nn.Flatten(), nn.Dense(2)]], ids=len
)
def test_network_view_fits_viewport_and_accepts_taps(layers, width, new_page):
    page = new_page(viewport={"width": width, "height": 700}, has_touch=True)
    render_network(page, layers)
    columns, stage = page.evaluate(TILES_EXPRESSION), page.locator(".stage").bounding_box()
    start, size = ("y", "height") if width < 500 else ("x", "width")
    for earlier, later in pairwise(columns):
        assert max(t[start] + t[size] for t in earlier) < min(t[start] for t in later)
    for tile in (tile for tiles in columns for tile in tiles):
        assert 0 <= tile["x"] < tile["x"] + tile["width"] <= width + 0.01
        assert 0 <= tile["y"] < tile["y"] + tile["height"] <= stage["height"] + 0.1
    tile = columns[min(3, len(columns) - 2)][1]
    page.touchscreen.tap(tile["x"] + tile["width"] / 2, tile["y"] + tile["height"] / 2)
    expect(page.locator(".card.chosen .result").last).to_be_in_viewport(ratio=0.99)


def test_narrow_headings_show_output_shapes_without_overlap(new_page):
    page = new_page(viewport={"width": 900, "height": 700})
    render_network(page, [*[nn.Conv(16, 3, padding=1)] * 12, nn.Flatten(), nn.Dense(3)])
    labels = page.locator(".narrow .size").filter(visible=True)
    assert labels.all_text_contents() == ["13×17×3", *["13×17×16"] * 12, "3"]
    boxes = [label.bounding_box() for label in labels.all()]
    assert all(left["x"] + left["width"] <= right["x"] for left, right in pairwise(boxes))


def test_residual_sum_and_modern_layers_match_engine(page):
    branch = [nn.Conv(6, 3, 2, 1, groups=6), nn.ReLU6()]
    layers = [
        nn.Normalise((0.5, 0.4, 0.3), (0.2,)), nn.Conv(6, 1),
        nn.Residual(branch, [nn.Conv(6, 1, 2)]), nn.GlobalAveragePool(), nn.Dense(200),
    ]  # fmt: skip
    network, values = render_network(page, layers, shape=(70, 90, 3))  # Its maps are subsampled.
    x, arrays = np.moveaxis(values[2], 0, -1)[..., None], network.parameters[2]
    filtered, shortcut = (
        np.moveaxis(layer.forward(x, arrays[f"{key}.weight"], arrays[f"{key}.bias"])[..., 0], -1, 0)
        for layer, key in ((branch[0], "layers.0"), (layers[2].shortcut[0], "shortcut.0"))
    )
    unit = hover_tile(page, 3, 4, 0.3, 0.7)
    assert read_term_indices(page) == [4]
    assert read_values(page, ".addend")[0] == pytest.approx(
        filtered[unit] - arrays["layers.0.bias"][4], abs=0.01
    )
    for column in 5, 3:  # The sum's column, and then the folded block's.
        unit = hover_tile(page, column, 2, 0.6, 0.4)
        addends = [filtered[unit].clip(0, 6), shortcut[unit]]
        assert read_values(page, ".addend") == build_approx_matcher(addends)
        assert read_values(page, ".result") == build_approx_matcher(values[3][unit])
        page.get_by_label(re.compile("residual block")).click()
    (unit,) = hover_tile(page, 6, 1)
    total, cell_count, mean = read_values(page, ".result")
    assert [total / cell_count, mean] == build_approx_matcher([values[3][unit].mean()] * 2)
    top_classes = np.argsort(-values[-1])[:5]
    assert page.locator(".answers b").all_inner_texts() == [f"<b>{n}" for n in top_classes]
    assert hover_tile(page, 7, 0) == (top_classes[0],)
    assert read_values(page, ".result") == build_approx_matcher(values[-1].max())


@pytest.mark.parametrize("has_frame", [True, False])
def test_feature_map_is_selected_by_mouse_touch_and_keyboard(new_page, has_frame):
    page = new_page(has_touch=True)
    layers = [nn.Conv(4, 3), nn.ReLU(), nn.Flatten(), nn.Dense(3)]
    overrides = {"selection": {"layer": "2", "number": 1}} | ({} if has_frame else {"frames": []})
    render_network(page, layers, **overrides)
    (pixels, *_), tiles, *_ = page.evaluate(TILES_EXPRESSION)
    assert page.locator(".outline.selected").bounding_box() == pytest.approx(tiles[0], abs=1)
    for tile in pixels, tiles[1]:
        page.mouse.click(tile["x"] + 9, tile["y"] + 9)
    for key in "Shift+ArrowDown", "Enter", "Escape":
        page.keyboard.press(key)
    for _ in range(1 + has_frame):  # The first tap shows the arithmetic, if there is any.
        page.touchscreen.tap(tiles[3]["x"] + 9, tiles[3]["y"] + 9)
    second, third, fourth = ({"layer": "2", "number": number} for number in (2, 3, 4))
    assert page.evaluate("triggers") == [second, third, {"layer": None}, fourth]
