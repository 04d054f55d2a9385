"""Limits that refuse input from its header, and that can be raised."""

import pytest
from PIL import Image

from core import nn
from core.common.errors import LabError
from core.images.image_files import read_image
from core.recipes.recipe import Recipe
from tests.support.helpers import encode_image


def test_megapixel_limit_can_exceed_pillow_default(set_limits, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 500_000)  # Pillow refuses twice this.
    set_limits(picture_megapixels=3)
    assert read_image(encode_image(Image.new("L", (2000, 1500)))).shape == (1500, 2000)
    for height in 1501, 4000:
        with pytest.raises(LabError, match=r"limit of 3 megapixels.*DIGIT_LAB_PICTURE_MEGAPIXELS"):
            read_image(encode_image(Image.new("L", (2000, height))))


def test_link_exceeding_layer_limit_is_rejected_before_validation(set_limits, monkeypatch):
    recipe = Recipe(layers=[nn.ReLU()] * 4000)
    with monkeypatch.context() as patch:
        patch.setattr(Recipe, "parse", None)
        with pytest.raises(LabError, match="limit is 200 layers, and this has 4,000"):
            Recipe.from_link(recipe.to_link())
    set_limits(layers=4000)
    assert Recipe.from_link(recipe.to_link()) == recipe
