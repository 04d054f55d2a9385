"""Drawing the architecture figure. It uses only the SVG features that slide programs import."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from ...common.arrays import Shape
from ...nn.layer import Layer, format_shape
from ..diagram.outline import Role, compute_layout
from .columns import Column, build_columns

WIDTH, HEIGHT, MARGIN = 1024, 576, 24  # As in pages/components/browser/slide.js.
BODY_TOP, BODY_HEIGHT = 62, 478
MIN_CELL_WIDTH, MIN_CELL_HEIGHT, MAX_SCALE = 120, 224, 1.4
FONT_SIZE, LINE_HEIGHT, LINE_CHARACTERS, MAX_LINE_COUNT = 13.5, 15.5, 18, 6
MAX_GLYPH_HEIGHT, MAX_DOT_COUNT, MAX_BLOCK_SLABS = 190, 10, 4
TEXT_COLOUR, MUTED_COLOUR, SKIP_COLOUR = "#1B1D2A", "#555A6B", "#4F46E5"
# The legend's label and the fill colour.
POOLING_STYLE, OTHER_STYLE = ("Pooling", "#9ADCF0"), ("Other", "#FFFFFF")
STYLES: dict[Role, tuple[str, str]] = {
    "input": ("Input", "#D9DBE7"),
    "conv": ("Convolution", "#A5A1F2"),
    "pool": POOLING_STYLE,
    "mean": POOLING_STYLE,
    "dense": ("Dense", "#F2C879"),
}
INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Glyph(NamedTuple):
    markup: str  # Centred on the origin.
    half_width: float


def format_architecture_title(name: str) -> str:
    """Return the default title for the network `name`, which may be empty."""
    return f"Architecture of {name}" if name else "Architecture"


def format_architecture_svg(layers: Sequence[Layer], input_shape: Shape, title: str) -> str:
    """Return a 16:9 SVG of `layers`, with each one's output shape and parameter count."""
    columns = build_columns(compute_layout(layers, input_shape))
    body_width = WIDTH - 2 * MARGIN

    def compute_scale(row_count: int) -> float:
        row_width = math.ceil(len(columns) / row_count) * MIN_CELL_WIDTH
        return min(body_width / row_width, BODY_HEIGHT / (row_count * MIN_CELL_HEIGHT), MAX_SCALE)

    row_count = max(range(1, len(columns) + 1), key=lambda count: min(compute_scale(count), 1))
    scale = compute_scale(row_count)
    body = _format_rows(columns, row_count, body_width / scale, BODY_HEIGHT / scale)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="Arial, Helvetica, sans-serif">'
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#FFFFFF"/>'
        + _format_text(WIDTH / 2, 42, title, _fit_font_size(title, 26, body_width), is_bold=True)
        + f'<g transform="translate({MARGIN} {BODY_TOP}) scale({scale:.4f})">{body}</g>'
        + _format_legend(columns)
        + "</svg>"
    )


def _format_rows(columns: Sequence[Column], row_count: int, width: float, height: float) -> str:
    """Draw `columns` in `row_count` rows that fill `width` × `height`, joined by arrows."""
    row_length = math.ceil(len(columns) / row_count)
    cell_width, cell_height = width / row_length, height / row_count
    labels = [_list_label_lines(column) for column in columns]
    longest_side = max((side for x in columns for side in x.shape[:-1]), default=1)
    markup, previous_x, previous_y = "", 0.0, 0.0
    for index, (column, lines) in enumerate(zip(columns, labels, strict=True)):
        row, position = divmod(index, row_length)
        line_count = max(map(len, labels[row * row_length : (row + 1) * row_length]))
        label_height = line_count * LINE_HEIGHT + 10
        glyph_height = min(cell_height - label_height - 56, MAX_GLYPH_HEIGHT)
        top = (row + 0.5) * cell_height - (label_height + glyph_height + 38) / 2
        x, y = (position + 0.5) * cell_width, top + label_height + glyph_height / 2
        glyph = _draw_glyph(column, 0.74 * cell_width, glyph_height, longest_side)
        if index:
            turn = f"H{width + 8:.1f}V{row * cell_height:.1f}H-8V{y:.1f}" * (not position)
            markup += _format_arrow(previous_x, previous_y, turn, x - glyph.half_width - 4, y)
        markup += f'<g transform="translate({x:.1f} {y:.1f})">{glyph.markup}</g>'
        markup += _format_labels(column, lines, x, top, y + glyph_height / 2, cell_width)
        previous_x, previous_y = x + glyph.half_width + 4, y
    return markup


def _list_label_lines(column: Column) -> list[str]:
    """Return the heading of `column`, and the lines under it."""
    repeats = f" ×{column.repeat_count}" * (column.repeat_count > 1)
    is_residual = column.skip_count == column.repeat_count
    if column.is_block:
        lines = [("Residual" if is_residual else "Block") + repeats, *column.names]
    else:
        lines = [column.names[0].replace("Global average", "Global avg") + repeats]
    for index, detail in enumerate(column.details):
        if index and len(lines[-1] + detail) + 2 <= LINE_CHARACTERS:
            lines[-1] += f", {detail}"
        else:
            lines.append(detail)
    if column.skip_count and not is_residual:
        lines.append(f"{column.skip_count} with a skip")
    for name, count in Counter(column.shortcuts).items():
        lines.append(f"{count} skip{'s' * (count > 1)}: {name}" if repeats else f"skip: {name}")
    return lines if len(lines) <= MAX_LINE_COUNT else [*lines[: MAX_LINE_COUNT - 1], "and more"]


def _format_labels(
    column: Column, lines: Sequence[str], x: float, top: float, bottom: float, width: float
) -> str:
    """Write `lines` from `top`, and the shape and parameter count of `column` from `bottom`."""
    shape = format_shape(column.shape) if column.shape else "Does not fit"
    texts = [
        (line, top + 12 + n * LINE_HEIGHT + 2 * bool(n), not n) for n, line in enumerate(lines)
    ]
    texts.append((shape, bottom + 19, True))
    if column.parameter_count:
        texts.append((f"{column.parameter_count:,}", bottom + 36, False))
    return "".join(
        _format_text(x, y, text, _fit_font_size(text, FONT_SIZE + 1.5 * is_bold, width), is_bold)
        for text, y, is_bold in texts
    )


def _draw_glyph(column: Column, width: float, height: float, longest_side: int) -> Glyph:
    """Draw the output of `column` within `width` × `height`, with any skip connection."""
    fills = [STYLES.get(role, OTHER_STYLE)[1] for role in column.roles or ("each",)]
    fills = fills[:MAX_BLOCK_SLABS]
    slot_width = min(width, 120) / (len(fills) + 0.8 * bool(column.skip_count))
    height -= 16 * bool(column.skip_count)  # For the skip connection.
    glyphs = [
        _draw_slab(column.shape, fill, slot_width, height, longest_side)
        if len(column.shape) == 3
        else _draw_dots(math.prod(column.shape), fill, height)
        for fill in fills
    ]
    pitch = min(2 * glyphs[0].half_width + 2, slot_width)
    half_width = (pitch * len(glyphs) + 30 * bool(column.skip_count)) / 2
    first_x = pitch / 2 - half_width + 8 * bool(column.skip_count)
    markup = "".join(
        f'<g transform="translate({first_x + n * pitch:.1f})">{glyph.markup}</g>'
        for n, glyph in enumerate(glyphs)
    )
    if not column.skip_count:
        return Glyph(markup, half_width)
    sum_x, top = half_width - 8, -height / 2 - 6
    skip = (
        f'<g fill="none" stroke="{SKIP_COLOUR}" stroke-width="2" stroke-linejoin="round">'
        f'<path d="M{-half_width:.1f} 0H{sum_x:.1f}'
        f'M{2 - half_width:.1f} 0V{top:.1f}H{sum_x:.1f}V0"/>'
        f'<circle cx="{sum_x:.1f}" r="8" fill="#FFFFFF"/>'
        f'<path d="M{sum_x - 4.5:.1f} 0h9m-4.5 -4.5v9"/></g>'
    )
    return Glyph(skip + markup, half_width)


def _draw_slab(shape: Shape, fill: str, width: float, height: float, longest_side: int) -> Glyph:
    """Draw (H, W, C) feature maps as a cuboid, which is thicker for more channels."""
    rows, columns = ((side / longest_side) ** 0.4 for side in shape[:2])
    depth = min(0.24 * height * columns, 0.42 * width)
    thickness = (width - depth) * min((1 + math.log2(shape[2])) ** 1.5 / 38, 0.95)
    side = 0.74 * height * rows
    half_width = (thickness + depth) / 2
    corner = f"M{half_width - depth:.1f} {(depth - side) / 2:.1f}"  # The front's top right.
    faces = {
        f"h{-thickness:.1f}v{side:.1f}h{thickness:.1f}z": 0,
        f"h{-thickness:.1f}l{depth:.1f} {-depth:.1f}h{thickness:.1f}z": 0.6,
        f"l{depth:.1f} {-depth:.1f}v{side:.1f}l{-depth:.1f} {depth:.1f}z": 0.3,
    }
    paths = "".join(
        f'<path d="{corner}{path}" fill="{_lighten_colour(fill, fraction)}"/>'
        for path, fraction in faces.items()
    )
    return Glyph(f'<g stroke="{MUTED_COLOUR}" stroke-linejoin="round">{paths}</g>', half_width)


def _draw_dots(unit_count: int, fill: str, height: float) -> Glyph:
    """Draw a vector as a column of dots. An ellipsis stands for those that do not fit."""
    count = min(unit_count, MAX_DOT_COUNT)
    pitch = height / max(count, MAX_DOT_COUNT / 2)
    markup = ""
    for index in range(count):
        y = (index - (count - 1) / 2) * pitch
        if unit_count > count and index in {count // 2 - 1, count // 2}:
            markup += f'<circle cy="{y:.1f}" r="1.5" fill="{MUTED_COLOUR}"/>'
        else:
            markup += (
                f'<circle cy="{y:.1f}" r="{0.42 * pitch:.1f}" fill="{fill}" '
                f'stroke="{MUTED_COLOUR}"/>'
            )
    return Glyph(markup, pitch / 2)


def _format_arrow(start_x: float, start_y: float, turn: str, end_x: float, end_y: float) -> str:
    """Draw an arrow that points right at its end. `turn` is the path to the next row, or empty."""
    return (
        f'<path d="M{start_x:.1f} {start_y:.1f}{turn}H{end_x - 5:.1f}" fill="none" '
        f'stroke="#8A8FA0" stroke-width="1.5" stroke-linejoin="round"/>'
        f'<path d="M{end_x:.1f} {end_y:.1f}l-8 -4.5v9z" fill="#8A8FA0"/>'
    )


def _format_legend(columns: Sequence[Column]) -> str:
    """Draw the colours that `columns` use, and explain the numbers under them."""
    markup, x, y = "", float(MARGIN), HEIGHT - 16
    roles = (role for column in columns for role in column.roles)
    for label, fill in dict(STYLES.get(role, OTHER_STYLE) for role in roles).items():
        markup += (
            f'<rect x="{x}" y="{y - 12}" width="14" height="14" fill="{fill}" '
            f'stroke="{MUTED_COLOUR}"/>{_format_text(x + 19, y, label, 14, anchor="start")}'
        )
        x += 40 + 6.5 * len(label)
    total = sum(column.parameter_count for column in columns)
    note = f"Under each layer: output shape and parameters ({total:,} in all)"
    if any(column.skip_count for column in columns):
        markup += (
            f'<path d="M{x} {y}v-10h14v10" fill="none" stroke="{SKIP_COLOUR}" stroke-width="2"/>'
            + _format_text(x + 19, y, "Skip connection", 14, anchor="start")
        )
    return markup + _format_text(WIDTH - MARGIN, y, note, 14, anchor="end")


def _format_text(
    x: float, y: float, text: str, font_size: float, is_bold: bool = False, anchor: str = "middle"
) -> str:
    style = f'fill="{TEXT_COLOUR}" font-weight="bold"' if is_bold else f'fill="{MUTED_COLOUR}"'
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="{font_size:.3g}" text-anchor="{anchor}" {style}>'
        f"{escape(INVALID_XML_CHARACTERS.sub('', text))}</text>"
    )


def _fit_font_size(text: str, font_size: float, width: float) -> float:
    """Return `font_size`, reduced if the estimated width of `text` exceeds `width`."""
    em_count = sum(
        1 if unicodedata.east_asian_width(x) in "WF" else 0.72 if x.isupper() else 0.52
        for x in text
    )
    return min(font_size, width / max(em_count, 1))


def _lighten_colour(colour: str, fraction: float) -> str:
    """Mix the #RRGGBB `colour` with `fraction` of white."""
    return "#" + bytes(round(x + fraction * (255 - x)) for x in bytes.fromhex(colour[1:])).hex()
