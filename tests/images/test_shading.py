from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from core.images.colour_maps import VIEWS, select_default_view
from core.images.kernels import FILTERS

VALUES = np.array([[-735.0, 0, 100, 735]], np.float32)


@pytest.mark.parametrize(
    "view, greys", [("Scaled", [0, 128, 145, 255]), ("Clipped", [255, 0, 100, 255])]
)
def test_grey_views_map_values_to_expected_levels(view, greys):
    assert VIEWS[view](VALUES).map_to_rgb(VALUES)[0, :, 0].tolist() == greys


def test_signed_values_diverge_from_a_dark_zero():
    negative, zero, positive, _ = VIEWS["Signed"](VALUES).map_to_rgb(VALUES)[0].astype(int)
    assert zero.max() < 30
    assert negative[2] > negative[0]
    assert positive[0] > positive[2]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("values", [VALUES, np.zeros((2, 2), np.float32)])
def test_downloaded_png_matches_displayed_colours(view, values):
    shading = VIEWS[view](values)
    saved = Image.open(BytesIO(shading.encode_png(values))).convert("RGB")
    np.testing.assert_array_equal(saved, shading.map_to_rgb(values))


def test_default_view_depends_on_kernel():
    views = [
        select_default_view(FILTERS[name].kernels[0]) for name in ("Vertical", "Blur", "Sharpen")
    ]
    assert views == ["Signed", "Scaled", "Clipped"]
