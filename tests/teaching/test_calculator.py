"""The network calculator, against the figures that torchvision publishes."""

from functools import partial

import pytest

import core
from core import nn
from core.nn.stack import infer_shapes
from core.recipes.architectures import ARCHITECTURES
from core.teaching.calculator import build_table, remove_redundant_biases
from core.visualization.architecture import format_architecture_svg
from tests.support.helpers import measure_peak_bytes

# `num_params`, and `_ops` in billions of multiplications, from each model's weights' metadata.
PUBLISHED = {
    "alexnet": (61_100_840, 0.714),
    "vgg-16": (138_357_544, 15.47),
    "resnet-18": (11_689_512, 1.814),
    "mobilenet-v2": (3_504_872, 0.301),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_totals_match_published_figures(name):
    table = core.summarise_network(name)
    totals = table.parameters.sum(), round(table.multiplications.sum() / 1e9, 3)
    assert totals == PUBLISHED[name]


@pytest.mark.parametrize(
    "name, expected_field, expected_block_count",
    [("alexnet", 195, 0), ("vgg-16", 212, 0), ("resnet-18", 435, 8), ("mobilenet-v2", 491, 17)],
)
def test_blocks_hold_their_layers_totals(name, expected_field, expected_block_count):
    layers = ARCHITECTURES[name].build_layers()
    rows = build_table(infer_shapes(remove_redundant_biases(layers), (224, 224, 3)))
    assert sum(bool(row.children) for row in rows) == expected_block_count
    assert sum(row.parameter_count for row in rows) == PUBLISHED[name][0]
    last_spatial_row = [row for row in rows if len(row.output_shape) == 3][-1]
    assert last_spatial_row.receptive_field == (expected_field, expected_field)


def test_any_input_size_is_counted_without_allocating_weights():
    summarise = partial(core.summarise_network, "vgg-16", (4096, 8192, 5), class_count=7)
    table = summarise()  # It imports pandas, which must not be traced.
    assert measure_peak_bytes(summarise) < 2**20
    counts = table.parameters[table.parameters > 0].tolist()
    assert counts[0] == 64 * (3 * 3 * 5 + 1)
    assert counts[-3:] == [4096 * (128 * 256 * 512 + 1), 4096 * 4097, 7 * 4097]


def test_user_layers_are_counted_as_the_engine_allocates_them():
    inner = nn.Residual([nn.Conv(4, 1), nn.BatchNorm()])
    block = nn.Residual([nn.Conv(4, 3, 2, 1), inner], [nn.Conv(4, 1, 2)])
    layers = [block, nn.GlobalAveragePool(), nn.Dense(10)]
    table = core.summarise_network(layers)
    assert table.parameters.sum() == nn.Network(layers, (28, 28, 1)).weights.size
    assert table.number.tolist() == ["1.1", "1.2.1", "1.2.2", "1.2", "1.s1", "1", "2", "3"]
    assert table.block.tolist() == ["Residual block 1"] * 6 + [""] * 2


def test_calculations_spell_out_each_figure():
    layers = ARCHITECTURES["resnet-18"].build_layers()
    first = build_table(infer_shapes(remove_redundant_biases(layers), (224, 100, 3)))[0]
    assert first.calculations == {
        "Output": "224×100×3 → 112×50×64",
        "Rows": "⌊(224 + 2×3 padding − 7) / 2⌋ + 1 = 112",
        "Columns": "⌊(100 + 2×3 padding − 7) / 2⌋ + 1 = 50",
        "Parameters": "64 filters × (7×7×3 weights, no bias) = 9,408",
        "Multiplications": "112×50×64 outputs × 7×7×3 weights = 52,684,800",
    }


def test_architecture_figure_has_published_total_and_standard_names():
    layers = remove_redundant_biases(ARCHITECTURES["resnet-18"].build_layers())
    svg = format_architecture_svg(layers, (224, 224, 3), "ResNet-18")
    assert "11,689,512" in svg
    assert ">Conv 7×7<" in svg


@pytest.mark.parametrize(
    "arguments, expected_message",
    [
        (("vgg",), "network must be.*vgg-16.*got 'vgg'"),
        (([],), "network must be"),
        (([3],), "Layer 1 is 3"),
        (("alexnet", (224, 224)), r"input_shape must be.*got \(224, 224\)"),
        (("alexnet", 224), "input_shape must be.*got 224"),
        (("alexnet", None, 0), "class_count must be.*got 0"),
        (("alexnet", (32, 32, 3)), r"Layer 13 \(Max pool 3×3\) does not fit"),
    ],
)
def test_invalid_arguments_raise_lab_error(arguments, expected_message):
    with pytest.raises(core.LabError, match=expected_message):
        core.summarise_network(*arguments)
