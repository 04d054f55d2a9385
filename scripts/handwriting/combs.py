"""Rows in a form's comb field: one character per cell, with printed ticks between the cells."""

from dataclasses import dataclass, replace

import numpy as np

from core.common.arrays import Array
from core.handwriting.line_network import OTHER
from tests.support.random_networks import choose_option

from .glyphs import MARGIN, GlyphLibrary
from .rows import RENDER_HEIGHT, RENDER_WIDTH, SUPERSAMPLING, RowGenerator, WritingStyle

CELL_LABELS = "0123456789" * 5 + "1" * 9 + "777" + ".,-/" + OTHER * 2
# Rows without ticks are the hard negatives: evenly spaced 1s must not be classified as ticks.
TICKLESS_FRACTION = 0.16


@dataclass
class CombLayout:
    """The geometry of a comb field, in pixels of the supersampled line image."""

    digit_height: float
    digit_centre: float
    cell_height: float
    baseline: float
    pitch: float
    tick_height: float
    line_width: float
    is_empty: bool

    @classmethod
    def sample_layout(cls, rng: np.random.Generator) -> CombLayout:
        """Sample proportions in digit heights, and scale them as `extract_line_image` would."""
        cell_height = 1 / rng.triangular(0.42, 0.72, 1)
        pitch = max(cell_height * rng.uniform(0.6, 1.2), 0.75)
        tick_fraction = choose_option(rng, [rng.uniform(0.12, 0.45), rng.uniform(0.35, 1), 1, 1])
        tick_height = cell_height * tick_fraction
        elevation = 0.5 + (cell_height - 1) * rng.triangular(0, 0.5, 0.7)
        # A row's extent is that of its digits, of its ticks, or of both.
        digits, ticks = (elevation - 0.5, elevation + 0.5), (0, tick_height)
        both = 0, max(digits[1], tick_height)
        extent = choose_option(rng, [digits] * 3 + [both] * 6 + [ticks])
        scale = RENDER_HEIGHT * rng.uniform(0.6, 0.86) / (extent[1] - extent[0])
        baseline = RENDER_HEIGHT / 2 + scale * sum(extent) / 2 + rng.normal(0, 1.5)
        line_width = scale * np.exp(rng.uniform(np.log(0.02), np.log(0.14)))
        return cls(
            digit_height=scale,
            digit_centre=baseline - scale * elevation,
            cell_height=scale * cell_height,
            baseline=baseline,
            pitch=scale * pitch,
            tick_height=scale * tick_height,
            line_width=float(np.clip(line_width, 1, 10)),
            is_empty=extent is ticks,
        )


class CombRowGenerator(RowGenerator):
    """Renders a comb field. Its ticks are background: they are in `ticks`, and not in the text."""

    def __init__(self, glyphs: GlyphLibrary, rng: np.random.Generator) -> None:
        super().__init__(glyphs, rng)
        self.layout = CombLayout.sample_layout(rng)
        self.has_ticks = self.layout.is_empty or rng.random() > TICKLESS_FRACTION
        self.slope = rng.normal(0, 0.008)

    def _write_content(self) -> None:
        """Render each cell's character, and overlay the comb field's printed lines."""
        rng, pitch = self.rng, self.layout.pitch
        start = rng.uniform(6, 90) if rng.random() < 0.5 else -rng.uniform(0, pitch)
        end = RENDER_WIDTH * rng.uniform(0.7, 1) if rng.random() < 0.35 else RENDER_WIDTH + pitch
        borders = np.arange(start, max(end, start + 1.5 * pitch), pitch)
        if not self.layout.is_empty:
            self._fill_cells(borders[:-1] + pitch / 2)
        comb = self._draw_comb(borders) * choose_option(rng, [1, 1, rng.uniform(0.3, 1)])
        visible = self.ink[:, RENDER_WIDTH : 2 * RENDER_WIDTH]
        if self.has_ticks and rng.random() < 0.3:  # The pen is fainter than the print.
            visible *= rng.uniform(0.5, 1)
        np.maximum(visible, comb, out=visible)

    def _fill_cells(self, centres: Array) -> None:
        """Write random characters in consecutive cells, whose x coordinates are `centres`."""
        rng, layout = self.rng, self.layout
        style = WritingStyle.sample_style(rng)
        stroke_width = max(style.stroke_width * layout.digit_height / style.height, 1.3)
        style = replace(
            style,
            height=layout.digit_height,
            stroke_width=stroke_width,
            slant=0.6 * style.slant,
            rows=slice(0, RENDER_HEIGHT),
        )
        first = rng.integers(len(centres)) // 2 if rng.random() < 0.25 else 0
        count = rng.integers(1, len(centres) + 1) if rng.random() < 0.3 else len(centres)
        jitter = layout.pitch * rng.uniform(0.02, 0.16)
        has_straight_ones = rng.random() < (0.06 if self.has_ticks else 0.3)
        labels = list(CELL_LABELS + ("" if self.has_ticks else "1" * 30))
        for centre in centres[first : first + count]:
            x = centre + np.clip(rng.normal(0, jitter), -0.33 * layout.pitch, 0.33 * layout.pitch)
            if not self._min_centre_x + 4 < x < RENDER_WIDTH - 14 or rng.random() < 0.05:
                continue
            y = layout.digit_centre + self.slope * (x - RENDER_WIDTH / 2)
            label = choose_option(rng, labels)
            if label == "1" and has_straight_ones:
                midpoint, half_stroke = np.array([[x, y], [0, style.height / 2]])
                self._draw_curve(
                    midpoint - half_stroke, midpoint + half_stroke, np.zeros(2), stroke_width
                )
                self._record_character(label, x, x)
            elif label not in ".,-/":
                self._write_cell(label, style, round(x), y)
            elif self.text[-1:].isdigit():
                self.right = x - 0.3 * style.height
                self._write_punctuation(label, replace(style, gap=0, height=0.85 * style.height), y)

    def _write_cell(self, label: str, style: WritingStyle, x: int, y: float) -> None:
        """Render a glyph of `label` centred at (`x`, `y`), narrowed to limit overlap with ticks."""
        rng = self.rng
        glyph = self._sample_glyph("d", label, style)
        height = min(style.height * np.exp(rng.normal(0, style.height_sigma)), RENDER_HEIGHT - 4)
        aspect_ratio = (glyph.width - 2 * MARGIN) / max(glyph.height - 2 * MARGIN, 1)
        max_width = self.layout.pitch * rng.uniform(0.7, 1.05) / (height * min(aspect_ratio, 1.33))
        y = np.clip(y + rng.normal(0, 0.05 * height), height / 2, RENDER_HEIGHT - height / 2)
        ink = self._render_styled_glyph(
            glyph, replace(style, width=min(style.width, max_width)), height, y
        )
        if ink.max() > 0.4:
            region = self.ink[:, RENDER_WIDTH + x - ink.shape[1] // 2 :][:, : ink.shape[1]]
            np.maximum(region, ink * rng.uniform(0.8, 1), out=region)
            self._record_character(label, x, x)

    def _draw_comb(self, borders: Array) -> Array:
        """Return the comb field's pixel coverage in [0, 1], and record the tick positions."""
        rng, layout = self.rng, self.layout
        rows, columns = np.ogrid[:RENDER_HEIGHT, :RENDER_WIDTH]
        x = columns + (self.slope + rng.normal(0, 0.02)) * (rows - RENDER_HEIGHT / 2)
        elevation = layout.baseline + self.slope * (columns - RENDER_WIDTH / 2) - rows

        def compute_coverage(distance: Array, width: float) -> Array:
            return (width / 2 + 0.5 - np.abs(distance)).clip(0, 1)

        heights = np.full(len(borders), layout.tick_height)
        is_boxed = rng.random() < (0.45 if layout.tick_height == layout.cell_height else 0.2)
        if is_boxed or rng.random() < 0.2:
            heights[[0, -1]] = layout.cell_height
        if rng.random() < 0.12:  # Groups of cells, as in a date.
            heights[:: rng.integers(2, 5)] = layout.cell_height
        is_inside = (x > borders[0]) & (x < borders[-1])
        if rng.random() < 0.12:  # A separate box for each character.
            inset = layout.pitch * rng.uniform(0.04, 0.1) + layout.line_width / 2
            is_inside &= (x - borders[0] + inset) % layout.pitch > 2 * inset
            borders = np.ravel([borders[:-1] + inset, borders[1:] - inset])
            heights = np.full(len(borders), layout.tick_height)

        comb = np.zeros((RENDER_HEIGHT, RENDER_WIDTH))
        if rng.random() < 0.68:  # Otherwise it has no horizontal lines, or they have been removed.
            width = layout.line_width * choose_option(rng, [1, 1, rng.uniform(0.7, 2)])
            for line_elevation in [0, layout.cell_height][: 1 + is_boxed]:
                comb += compute_coverage(elevation - line_elevation, width) * is_inside
        if self.has_ticks:
            if is_boxed and rng.random() < 0.2:  # Ticks also hang from the top line.
                elevation = np.minimum(elevation, layout.cell_height - elevation)
            for border, height in zip(borders, heights, strict=True):
                vertical = compute_coverage(elevation - height / 2, height)
                comb += vertical * compute_coverage(x - border, layout.line_width)
            if layout.baseline - layout.tick_height < RENDER_HEIGHT - 3:
                self.ticks = list((borders + 0.5) / SUPERSAMPLING)
        return comb.clip(max=1)
