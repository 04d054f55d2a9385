"""The Shapes page's state."""

from typing import Annotated, Self

from pydantic import Field

from core.common.arrays import Shape
from core.data import mnist
from core.nn.conv import MAX_FILTERS, Conv
from core.nn.dense import MAX_UNITS
from core.nn.pooling import AveragePool, MaxPool, Pool
from core.nn.window import MAX_DILATION, MAX_SIDE
from core.recipes.architectures import ARCHITECTURES, IMAGENET_SHAPE
from core.recipes.recipe import Recipe, replace_output_units

from ...components.controls import PADDINGS
from ...session.draft import RecipeDraft, RecipeSource
from ...session.page_state import PageState, Selection, build_choice_validator

LAYER_TYPES: dict[str, type[Conv | Pool]] = {x.title: x for x in (Conv, MaxPool, AveragePool)}
VIEWS = "Volume", "Window"
MAX_INPUT_SIDE = 16_384

Length = Annotated[int, Field(ge=1, le=512)]  # Along any side of the input. More cannot be drawn.


class ShapesState(PageState):
    page = "shapes"

    tab: Selection = Field(None, serialization_alias="scope")

    layer: Annotated[str, build_choice_validator(LAYER_TYPES)] = Conv.title
    kernel_size: int = Field(3, ge=1, le=MAX_SIDE, serialization_alias="window")
    stride: int = Field(1, ge=1, le=MAX_SIDE, serialization_alias="step")
    padding: Annotated[int | str, build_choice_validator(PADDINGS)] = Field(
        0, serialization_alias="pad"
    )
    dilation: int = Field(1, ge=1, le=MAX_DILATION)
    filter_count: Length = Field(1, serialization_alias="count")
    is_depthwise: bool = Field(False, serialization_alias="depthwise")
    height: Length = 8
    width: Length = 6
    channels: Length = 1
    view: Annotated[str, build_choice_validator(VIEWS)] | None = None  # None depends on the input.
    # The output whose terms are shown. Cells are numbered row by row.
    filter_number: Length = Field(1, serialization_alias="filter")
    cell_number: Length = Field(1, serialization_alias="cell")

    network: RecipeSource = "cnn-20-50"
    selected_layer_index: int = Field(0, exclude=True)
    # It is shown in place of `network`.
    architecture: Annotated[str, build_choice_validator(ARCHITECTURES)] | None = None
    # None is the size that the network was designed for.
    input_height: int | None = Field(
        None, ge=1, le=MAX_INPUT_SIDE, serialization_alias="input-height"
    )
    input_width: int | None = Field(
        None, ge=1, le=MAX_INPUT_SIDE, serialization_alias="input-width"
    )
    input_channels: int | None = Field(
        None, ge=1, le=MAX_FILTERS, serialization_alias="input-channels"
    )
    class_count: int | None = Field(None, ge=1, le=MAX_UNITS, serialization_alias="classes")

    def create_layer(self) -> Conv | Pool:
        """Create the layer of the tab One layer."""
        settings = {
            "size": self.kernel_size,
            "stride": self.stride,
            "padding": self.padding,
            "dilation": self.dilation,
        }
        if self.layer == Conv.title:
            depthwise = {"filters": self.channels, "groups": self.channels}
            settings |= depthwise if self.has_depthwise_filters else {"filters": self.filter_count}
        return LAYER_TYPES[self.layer].model_validate(settings)

    @property
    def has_depthwise_filters(self) -> bool:
        return self.is_depthwise and self.channels > 1

    @property
    def input_shape(self) -> Shape:
        """The input shape of the whole network."""
        height, width, channels = IMAGENET_SHAPE if self.architecture else mnist.SHAPE
        return (
            self.input_height or height,
            self.input_width or width,
            self.input_channels or channels,
        )

    def handle_replacement(self, replacement: Self) -> None:
        """Archive the edited network recipe if `replacement` overwrites it."""
        SHAPES_DRAFT.archive_if_replaced(self.network, replacement.network)


def _apply_class_count(preset: Recipe) -> Recipe:
    count = ShapesState.get().class_count
    return preset.replace(layers=replace_output_units(preset.layers, count)) if count else preset


SHAPES_DRAFT = RecipeDraft(ShapesState, "network", _apply_class_count)
