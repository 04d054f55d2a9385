"""The volume view and the calculator of Layer shapes, and convolution on Backpropagation."""

import numpy as np

from pages.session.context import CONTEXT_KEY
from tests.support.apps import (
    assert_no_exception,
    click_button,
    find_by_label,
    get_page_text,
    get_payloads,
    open_page,
)
from tests.support.session import get_state

NETWORK_TAB = "A whole network"


def test_volume_view_sends_terms_that_add_up_to_each_output():
    app = open_page("shapes", channels="3", count="2", pad="1", filter="9", cell="7")
    volume = get_payloads(app)["volume"]
    assert volume["selection"] == {"filter": 1, "position": 6}
    window = np.array(volume["input"])[:, 1:4, 0:3]
    assert np.array_equal(volume["terms"][6][1], window * volume["weight"][1])
    assert sum(volume["sums"][6][1]) + volume["bias"][1] == volume["output"][1][1][0]
    assert "2 filters × (3×3×3 weights + 1 bias) = 56" in get_page_text(app)

    assert_no_exception(find_by_label(app.checkbox, "Depthwise").check().run())
    assert get_payloads(app)["volume"]["channels"] == [[0], [1], [2]]
    assert "3 filters × (3×3×1 weights + 1 bias) = 30" in get_page_text(app)


def test_large_volume_is_reduced_but_counted_whole():
    app = open_page("shapes", layer="Max pool", height="224", channels="64", pad="1")
    assert get_payloads(app)["volume"]["input"][0][0][0] is None  # Padding is never the maximum.
    assert "reduced to 8×6×5" in get_page_text(app)
    assert "224×6×64 → 224×6×64" in get_page_text(app)


def test_large_single_channel_keeps_the_sliding_window():
    app = open_page("shapes", window="5", count="8", height="28", width="28")
    assert "volume" not in get_payloads(app)
    assert find_by_label(app.metric, "Parameters").value == "208"


def test_architecture_follows_input_size_and_explains_why_it_cannot_be_trained():
    app = open_page("shapes", scope=NETWORK_TAB, architecture="alexnet")
    assert "<td>61,100,840</td>" in get_page_text(app)
    assert_no_exception(find_by_label(app.number_input, "Classes").set_value(10).run())
    assert f"<td>{61_100_840 - 990 * 4097:,}</td>" in get_page_text(app)
    click_button(app, "Train this network")
    assert "28×28×1 images in 10 classes. Layer 13 (Max pool 3×3) does not" in get_page_text(app)

    click_button(app, "Edit a copy")
    assert (get_state(app).architecture, get_state(app).input_shape) == (None, (224, 224, 3))
    assert_no_exception(find_by_label(app.number_input, "Classes").set_value(1000).run())
    assert "<td>61,100,840</td>" in get_page_text(app)


def test_preset_is_counted_at_any_size_and_trained_at_the_datasets():
    sizes = {"input-height": "1000", "input-width": "2000", "input-channels": "3", "classes": "7"}
    app = open_page("shapes", scope=NETWORK_TAB, network="mlp-30", **sizes)
    assert f"<td>{30 * 6_000_001 + 7 * 31:,}</td>" in get_page_text(app)
    click_button(app, "Train this network")
    assert app.session_state[CONTEXT_KEY].states["train"].recipe == "mlp-30"


def test_backprop_page_spells_out_a_shared_weights_gradient():
    app = open_page("backprop", part="Convolution and pooling")
    data = get_payloads(app)["convolution-gradients"]
    assert data["parameters"][4]["equation"].endswith(f"= {data['arrays']['dBias'][0][0]:g}")
    receivers = sorted(position for window in data["windows"] for position in window["receivers"])
    assert receivers == np.flatnonzero(data["arrays"]["dFeatureMap"]).tolist()
    is_maximum = ["is its window's maximum" in x["routing"] for x in data["positions"]]
    assert np.flatnonzero(is_maximum).tolist() == receivers


def test_receptive_field_after_global_pooling_is_the_whole_image():
    text = get_page_text(open_page("shapes", scope=NETWORK_TAB, architecture="resnet-18"))
    assert text.rindex("<td>435×435</td>") < text.index("<td>whole image</td>")
    assert "<td>224×224</td>" not in text
