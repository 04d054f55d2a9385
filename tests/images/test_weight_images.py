import numpy as np
import pytest

from core import nn
from core.images.display import render_weight_images


@pytest.mark.parametrize("layers", [[nn.Conv(1, 2)], [nn.Flatten(), nn.Dense(1)]], ids=len)
def test_filter_with_cancelling_channels_is_rendered_in_colour(layers):
    network = nn.Network(layers, (2, 2, 3))
    weight = network.parameters[-1]["weight"]
    weight[:] = np.reshape([[2, 0, 0, -1], [-2, 0, 0, 0], [0, 0, 0, 1]], weight.shape)
    assert render_weight_images(network).tolist() == [
        [[[255, 0, 128], [128, 128, 128]], [[128, 128, 128], [64, 128, 191]]]
    ]
