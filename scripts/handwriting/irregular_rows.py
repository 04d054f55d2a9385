"""Rows with allographs, descenders, raised digits, offset columns and vertical rules."""

from dataclasses import replace

import numpy as np
from PIL import Image

from tests.support.random_networks import choose_option

from .glyphs import GlyphLibrary
from .rows import RENDER_HEIGHT, RENDER_WIDTH, RowGenerator, WritingStyle

ALLOGRAPH_FRACTION = 0.2
REPEATED_ONE_FRACTION = 0.15  # Two close 1s are hard, because CTC needs a blank between them.


class AllographRowGenerator(RowGenerator):
    """Renders a row in which some digits are allographs. It needs `build_extended_library`."""

    def _sample_glyph(self, symbol: str, label: str, style: WritingStyle) -> Image.Image:
        if label.isdigit() and self.rng.random() < ALLOGRAPH_FRACTION:
            return choose_option(self.rng, self.glyphs["allographs"][label])
        return super()._sample_glyph(symbol, label, style)

    def _write_glyph(
        self, glyph: Image.Image, label: str, style: WritingStyle, height: float, centre_y: float
    ) -> bool:
        follows_one = self.previous_glyph and self.text.endswith("1")
        if follows_one and label in "12345678" and self.rng.random() < REPEATED_ONE_FRACTION:
            glyph, label = choose_option(self.rng, self.glyphs["mnist"]["1"]), "1"
        return super()._write_glyph(glyph, label, style, height, centre_y)


class IrregularRowGenerator(AllographRowGenerator):
    """Renders a row whose ink extends above or below its digits.

    `extract_line_image` scales a line by all of its ink, so these digits are small and off centre.
    """

    def __init__(self, glyphs: GlyphLibrary, rng: np.random.Generator) -> None:
        super().__init__(glyphs, rng)
        self.kind = choose_option(rng, ["descenders"] * 6 + ["raised", "columns", "rule"])
        # The extent of the ink above and below the digits, in digit heights.
        extents: dict[str, tuple[float, float]] = {
            "descenders": (rng.exponential(0.05), rng.uniform(0.2, 1.15)),
            "raised": (rng.uniform(0.3, 1.1), 0),
            "columns": (rng.uniform(0.2, 0.7), rng.uniform(0, 0.5)),
            "rule": (rng.uniform(0.2, 0.55), rng.uniform(0.2, 0.55)),
        }
        self.ascent, self.descent = extents[self.kind]
        extent = RENDER_HEIGHT * rng.uniform(0.66, 0.9)
        self.digit_height = extent / (self.ascent + 1 + self.descent)
        self.top = (RENDER_HEIGHT - extent) / 2 + self.ascent * self.digit_height

    def _write_content(self) -> None:
        if self.kind == "rule" and self.rng.random() < 0.6:
            self._draw_vertical_rule(self.right)
            self.right += self.rng.uniform(6, 40)
        super()._write_content()
        if self.kind == "descenders" and self.centres and self.rng.random() < 0.25:
            self._draw_intruding_tail()

    def _write_number(self, style: WritingStyle) -> bool:
        style = replace(
            style,
            height=self.digit_height,
            stroke_width=max(style.stroke_width * self.digit_height / style.height, 1.2),
            zero_scale=1 if self.kind == "rule" else style.zero_scale**0.5,
            rows=slice(0, RENDER_HEIGHT),
        )
        fits = super()._write_number(style)
        if self.kind == "rule" and self.rng.random() < 0.6:
            self.right += self.rng.uniform(6, 30)
            self._draw_vertical_rule(self.right)
        return fits

    def _sample_vertical_offsets(self, style: WritingStyle) -> tuple[float, float]:
        centre = self.top + (style.height - RENDER_HEIGHT) / 2
        if self.kind == "columns":
            centre -= self.rng.uniform(0, self.ascent) * style.height
        start, end = centre + self.rng.normal(0, 0.07 * style.height, 2)
        return start, end

    def _write_glyph(
        self, glyph: Image.Image, label: str, style: WritingStyle, height: float, centre_y: float
    ) -> bool:
        rng, descenders = self.rng, self.glyphs["descenders"]
        has_tail = label in descenders and rng.random() < (0.85 if label in "79" else 0.15)
        if has_tail and self.kind in ("descenders", "columns"):
            tail_length = self.descent * style.height * rng.uniform(0.6, 1.05)
            glyph = choose_option(rng, descenders[label])
            height, centre_y = height + tail_length, centre_y + tail_length / 2
        elif self.kind == "raised" and rng.random() < 0.2:
            centre_y = max(centre_y - self.ascent * style.height * rng.uniform(0.7, 1), height / 2)
        return super()._write_glyph(glyph, label, style, height, centre_y)

    def _draw_vertical_rule(self, x: float) -> None:
        """Draw a printed line at `x`, which extends above and below the digits. It has no label."""
        top = self.top - self.ascent * self.digit_height
        bottom = self.top + (1 + self.descent) * self.digit_height
        ends = [x, top, x + self.rng.normal(0, 1), bottom]
        self.canvas.line(ends, int(self.rng.uniform(150, 255)), int(self.rng.integers(1, 6)))

    def _draw_intruding_tail(self) -> None:
        """Draw the end of a descender from the row above, touching a character. It has no label."""
        rng, height = self.rng, self.digit_height
        x = min(choose_option(rng, self.centres) + rng.normal(0, 0.2 * height), RENDER_WIDTH)
        start = np.array([x, self.top - rng.uniform(0, 0.3) * height])
        extent = height * np.array([rng.normal(-0.12, 0.12), rng.uniform(0.25, 0.7)])
        self._draw_curve(
            start, start + extent, rng.normal(0, 1, 2), height * rng.uniform(0.04, 0.1)
        )
