"""The calculator's table of layers and blocks, and its diagram of their output volumes."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from core.common.arrays import Shape
from core.common.markup import create_template_environment
from core.nn.batch_norm import BatchNorm
from core.nn.layer import Layer, format_shape
from core.nn.stack import infer_shapes
from core.recipes.architectures import ARCHITECTURES
from core.teaching.calculator import TableRow, build_table

from ...components.figure_export import register_architecture, register_figure
from ...session.modules import mount_module

DIAGRAM_WIDTH, MAX_VOLUME_HEIGHT, MIN_VOLUME_HEIGHT = 540, 110, 9

_templates = create_template_environment(Path(__file__).parent)
_templates.filters["shape"] = format_shape


class Volume(NamedTuple):
    """The front face of one output's box in the diagram, centred on y = 0."""

    row_index: int | None  # None is the input.
    label: str
    x: float
    width: float
    height: float
    depth: float


def render_layer_table(layers: tuple[Layer, ...], shape: Shape, architecture: str | None) -> None:
    """Render the table of `layers` for an input of `shape`, with a diagram for an architecture."""
    mount_module(
        "components/browser/layer_table.js",
        {"markup": _format_table(layers, shape, architecture)},
        "layer-table",
        styles="features/shapes/layer_table.css",
    )
    name = ARCHITECTURES[architecture].title if architecture else "A network"
    register_figure("layer-table", f"{name}, layer by layer, for an input of {format_shape(shape)}")
    if architecture:
        register_architecture(name, layers, shape)


@lru_cache(maxsize=32)
def _format_table(layers: tuple[Layer, ...], shape: Shape, architecture: str | None) -> str:
    rows = build_table(infer_shapes(layers, shape))
    return _templates.get_template("layer_table.html.jinja").render(
        rows=rows,
        input_shape=shape,
        has_batch_norm=any(isinstance(layer, BatchNorm) for layer in layers),
        architecture=architecture and ARCHITECTURES[architecture],
        volumes=_lay_out_volumes(rows, shape) if architecture else [],
    )


def _lay_out_volumes(rows: list[TableRow], input_shape: Shape) -> list[Volume]:
    """Lay out the input, and the output of each row that has weights or changes the map's size.

    Sizes grow as a root of the true ones, or the last feature maps would be invisible.
    """
    shapes: dict[int | None, Shape] = {None: input_shape}
    previous = input_shape
    for index, row in enumerate(rows):
        if row.mac_count or row.output_shape != previous:
            shapes[index] = previous = row.output_shape
    volumes: list[Volume] = []
    x, previous = 0.0, ()
    for row_index, shape in shapes.items():
        if len(shape) == 3:
            height, depth = (
                max(MIN_VOLUME_HEIGHT, MAX_VOLUME_HEIGHT * (side / max(input_shape[:2])) ** 0.5)
                for side in shape[:2]
            )
            width = 2 + 0.8 * shape[2] ** 0.5
        else:
            width, height, depth = 5, min(MAX_VOLUME_HEIGHT, 12 * shape[0] ** 0.22), 8
        label = format_shape(shape) if shape != previous else ""
        x += 9 if label and volumes else 0
        volumes.append(Volume(row_index, label, x, width, height, 0.22 * depth))
        x, previous = x + width + 4, shape
    scale = DIAGRAM_WIDTH / x
    return [v._replace(x=v.x * scale, width=v.width * scale) for v in volumes]
