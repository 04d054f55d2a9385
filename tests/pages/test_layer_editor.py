"""Editing the layers inside a residual block."""

import pytest

from core import nn
from core.nn.stack import infer_shapes
from core.recipes.layer_paths import LayerPath, splice_layers
from core.visualization.diagram.new_layers import create_layer
from tests.support.apps import assert_no_exception, click_button, find_by_label, open_page
from tests.support.helpers import TINY_RECIPE
from tests.support.session import get_state

FIRST, SECOND = nn.Conv(4, 3, padding=1), nn.Conv(4, 1)
HEAD = nn.GlobalAveragePool(), nn.Dense(10)


def test_nested_layer_is_moved_edited_removed_and_restored():
    def click_and_get_layers(label):
        click_button(app, label)
        return get_state(app).recipe.layers[:-2]

    recipe = TINY_RECIPE.replace(layers=(nn.Residual([FIRST, SECOND], [SECOND]), *HEAD))
    app = open_page("train", recipe=recipe.to_link())
    assert "Groups" not in [box.label for box in app.selectbox]  # Its input has one channel.
    assert click_and_get_layers("Later") == (nn.Residual([SECOND, FIRST], [SECOND]),)
    groups = find_by_label(app.selectbox, "Groups")
    assert groups.options == ["1", "2", "4 (depthwise)"]
    assert_no_exception(groups.set_value(4).run())
    depthwise = nn.Conv(4, 3, padding=1, groups=4)
    assert click_and_get_layers("Remove") == (nn.Residual([SECOND], [SECOND]),)
    assert find_by_label(app.button, "Remove").disabled
    assert click_and_get_layers("Put back Convolution") == (
        nn.Residual([SECOND, depthwise], [SECOND]),
    )
    assert click_and_get_layers("Later") == (nn.Residual([SECOND], [SECOND]), depthwise)


@pytest.mark.parametrize("position", range(5))
def test_new_residual_block_is_valid_at_any_position(position):
    layers, shape = [nn.Conv(64, 3), nn.MaxPool(), nn.Flatten(), nn.Dense(10)], (64, 48, 3)
    path = LayerPath((), position)
    block = create_layer("residual", layers, path, shape)
    plan = infer_shapes(splice_layers(layers, path, 0, block), shape)[position]
    assert plan.branches
    assert plan.output_shape == plan.input_shape


def test_block_shape_mismatch_is_reported_and_fixed_by_new_shortcut():
    layers = nn.Residual([nn.Conv(6, 3, 2, 1)]), *HEAD
    app = open_page("train", recipe=TINY_RECIPE.replace(layers=layers).to_link())
    assert "cannot add **14×14×6** from its layers to **28×28×1**" in app.warning[0].value
    path = LayerPath(((0, "shortcut"),), 0)
    assert create_layer("conv", layers, path, (28, 28, 1)) == nn.Conv(6, 1, 2)
