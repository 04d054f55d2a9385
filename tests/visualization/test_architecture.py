"""The architecture figure states the network's true shapes and counts, and fits its slide."""

import re
from xml.etree import ElementTree

import pytest

from core import LabError, nn
from core.models.model import load_model
from core.nn.stack import infer_shapes
from core.recipes.architectures import ARCHITECTURES
from core.visualization.architecture import format_architecture_svg
from core.visualization.architecture.columns import build_columns
from core.visualization.diagram.outline import compute_layout
from tests.support.random_networks import generate_edge_case_layers, generate_residual_layers


def list_texts(svg):
    return [x.text for x in ElementTree.fromstring(svg).findall(".//{*}text")]


def get_body_scale(svg):
    return float(re.search(r"scale\(([\d.]+)\)", svg)[1])


def test_figure_lists_layers_with_hand_computed_shapes_and_parameters():
    layers = [nn.Conv(8, 5, 2), nn.ReLU(), nn.MaxPool(), nn.Flatten(), nn.Dense(10)]
    texts = list_texts(format_architecture_svg(layers, (28, 28, 1), "Mine"))
    assert texts[:14] == [
        "Mine",
        *("Input", "28×28×1"),
        *("Conv 5×5", "stride 2, ReLU", "12×12×8", "208"),
        *("Max pool 2×2", "stride 2, Flatten", "6×6×8"),
        *("Dense 10", "10", "2,890"),
        "Input",  # The legend starts.
    ]
    assert "3,098 in all" in texts[-1]


@pytest.mark.parametrize("generate_layers", [generate_edge_case_layers, generate_residual_layers])
def test_columns_account_for_every_parameter_of_random_networks(generate_layers):
    for seed in range(25):
        layers, shape = generate_layers(seed)
        columns, plans = build_columns(compute_layout(layers, shape)), infer_shapes(layers, shape)
        assert sum(x.parameter_count for x in columns) == sum(x.parameter_count for x in plans)
        # The builder also draws networks whose layers do not fit their input.
        for input_shape in shape, (2, 3, 7):
            assert list_texts(format_architecture_svg(layers, input_shape, "Title"))[1] == "Input"


def test_blocks_are_folded_only_if_their_layers_are_equal():
    def create_block(kernel_size):
        return nn.Residual([nn.Conv(4, kernel_size, padding="same"), nn.ReLU()])

    svg = format_architecture_svg([*map(create_block, (3, 3, 3, 5))], (8, 8, 4), "Title")
    assert list_texts(svg)[3:13] == [
        *("Residual ×3", "Conv 3×3", "ReLU", "8×8×4", str(3 * (3 * 3 * 4 * 4 + 4))),
        *("Residual", "Conv 5×5", "ReLU", "8×8×4", str(5 * 5 * 4 * 4 + 4)),
    ]


@pytest.mark.parametrize(
    ("name", "repeat_counts"),
    [("resnet-18", [2, 2, 2, 2]), ("mobilenet-v2", [1, 2, 3, 4, 3, 3, 1])],  # From their papers.
)
def test_published_network_is_folded_into_its_stages_at_full_font_size(name, repeat_counts):
    layers, shape = ARCHITECTURES[name].build_layers(), (224, 224, 3)
    columns = build_columns(compute_layout(layers, shape))
    assert [column.repeat_count for column in columns if column.is_block] == repeat_counts
    assert get_body_scale(format_architecture_svg(layers, shape, name)) >= 1


def test_deep_plain_network_is_folded_and_keeps_its_font_size():
    layers = [nn.Flatten(), *[nn.Dense(9), nn.ReLU()] * 40]
    svg = format_architecture_svg(layers, (3, 3, 1), "Title")
    assert "Dense 9 ×40" in list_texts(svg)
    assert get_body_scale(svg) >= 1


def test_subclass_of_residual_is_drawn_as_custom_layer():
    class GatedResidual(nn.Residual):
        pass

    layers = [GatedResidual([nn.ReLU()]), nn.Conv(2, 3)]
    assert "GatedResidual" in list_texts(format_architecture_svg(layers, (8, 8, 1), "Title"))


def test_model_saves_its_notebook_figure_with_its_name_as_text(tmp_path):
    model = load_model("quick-cnn").copy_with_name("<b>网络</b> & \x07شبكة")
    model.save_figure(tmp_path / "network.svg")
    svg = (tmp_path / "network.svg").read_text("utf-8")
    assert svg == model._repr_svg_()
    assert list_texts(svg)[0] == "Architecture of <b>网络</b> & شبكة"
    with pytest.raises(LabError, match=r"path must end in \.svg"):
        model.save_figure(tmp_path / "network.png")
    assert [path.name for path in tmp_path.glob("network*")] == ["network.svg"]
