"""Synthesise handwritten rows of numbers: slanted, uneven, touching, joined and punctuated."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from core.common.arrays import Array
from core.handwriting.line_network import HEIGHT, OTHER
from tests.support.random_networks import choose_option

from .glyphs import LOOKALIKE, MARGIN, GlyphLibrary, render_glyph

WIDTH = 192
SUPERSAMPLING = 2  # Rows are rendered at twice their size, for antialiasing.
RENDER_HEIGHT, RENDER_WIDTH = SUPERSAMPLING * HEIGHT, SUPERSAMPLING * WIDTH
SOURCES = ["mnist"] * 9 + ["pen"] * 3 + ["swiss"] * 4 + ["styles"] * 2 + ["symbols", "fonts"]
# d is a digit, z a zero, ? other writing, and w a letter of a word.
NUMBER_PATTERNS = (
    ["d"] * 3 + ["dd", "ddd", "dddd", "ddddd", "dddddd", "dddddddd"] * 4
    + ["dzz", "ddzz", "dzzz", "ddzzz", "dddzzz", "dddz", "ddddz", "dzdz", "ddzzzz", "dzzd"]
    + ["d.d", "d.dd", "dd.dd", "z.ddd", "dd.zzz", "ddd.ddd", "d.ddd.zzz", "dd.d.dd", "dddd."]
    + ["d,d", "dd,dz", "ddd,dd", "d,ddd", "z,dd", "-d", "-dd", "-d.d", "-ddd", "-dd,d", "dd-dd"]
    + ["ddzz-", "dddd.-", "d/d", "dd/dd", "d/dd/dd", "?ddd", "dddz?", "d?d", "dd?dd", "?", "?www"]
)  # fmt: skip


@dataclass
class WritingStyle:
    """The style of one number. Lengths are in pixels, or fractions of the height."""

    source: str
    height: float
    width: float
    slant: float
    stroke_width: float
    gap: float
    height_sigma: float  # The standard deviation of a digit's log height.
    zero_scale: float  # The relative height of a 0 that follows another digit.
    ligature_probability: float  # The probability of a ligature between two digits.
    rows: slice  # The pixel rows that remain after a tight vertical crop.

    @classmethod
    def sample_style(cls, rng: np.random.Generator) -> WritingStyle:
        """Sample a random writing style."""
        height = RENDER_HEIGHT * rng.triangular(0.42, 0.74, 0.88)
        is_cursive = rng.random() < 0.5
        crop_extent = rng.uniform(0.44, 0.6, 2) if rng.random() < 0.12 else 2
        return cls(
            source=choose_option(rng, SOURCES),
            height=height,
            width=np.exp(rng.normal(-0.03, 0.2)),
            slant=rng.normal(0.15, 0.22) if is_cursive else rng.normal(0, 0.12),
            stroke_width=height
            * np.exp(rng.triangular(np.log(0.025), np.log(0.075), np.log(0.21))),
            gap=rng.uniform(-0.08, 0.16) if is_cursive else 0.04 + rng.exponential(0.22),
            height_sigma=rng.uniform(0.02, 0.15),
            zero_scale=rng.uniform(0.42, 0.85) if rng.random() < 0.3 else 1,
            ligature_probability=rng.uniform(0.3, 1) if is_cursive and rng.random() < 0.5 else 0,
            rows=slice(
                *(RENDER_HEIGHT / 2 + height * np.array([-1, 1]) * crop_extent).astype(int).clip(0)
            ),
        )


class RowGenerator:
    """Renders one line image of random numbers, from left to right."""

    def __init__(self, glyphs: GlyphLibrary, rng: np.random.Generator) -> None:
        self.glyphs, self.rng = glyphs, rng
        # Padded at both ends for overflow.
        self.ink = np.zeros((RENDER_HEIGHT, 3 * RENDER_WIDTH), np.float32)
        self.curves = Image.new("L", (RENDER_WIDTH, RENDER_HEIGHT))
        self.canvas = ImageDraw.Draw(self.curves)
        self.text, self.centres = "", list[float]()
        self.ticks = list[float]()  # The x of each tick of a comb field, in the final line image.
        self.right = rng.uniform(6, 30)  # The x at which the written content ends.
        # The right outline, width and top point of the number's last glyph.
        self.previous_glyph: tuple[Array, float, Array] | None = None

    def generate_row(self) -> tuple[Array, str, list[float]]:
        """Return the uint8 ink (HEIGHT, WIDTH), the text, and each character's centre x."""
        self._write_content()
        if self.rng.random() < 0.12:
            self._draw_adjacent_row()
        ink = (255 * self.ink[:, RENDER_WIDTH : 2 * RENDER_WIDTH]).astype(np.uint8)
        ink = np.maximum(ink, np.asarray(self.curves))
        downsampled = np.asarray(Image.fromarray(ink).reduce(SUPERSAMPLING))
        return downsampled, self.text, [centre / SUPERSAMPLING for centre in self.centres]

    def _write_content(self) -> None:
        """Write random numbers until the row is full."""
        while self.right < RENDER_WIDTH - 40 and self._write_number(
            WritingStyle.sample_style(self.rng)
        ):
            self.right += self.rng.uniform(25, 75)

    def _write_number(self, style: WritingStyle) -> bool:
        """Render one random number in `style`. Return False if it exceeds the row width."""
        rng, pattern = self.rng, choose_option(self.rng, NUMBER_PATTERNS)
        start_offset, end_offset = self._sample_vertical_offsets(style)
        self.previous_glyph = None
        zero_alignment = rng.uniform(-1, 1)
        for index, symbol in enumerate(pattern):
            centre_y: float = (
                RENDER_HEIGHT / 2
                + start_offset
                + (end_offset - start_offset) * index / max(len(pattern), 4)
            )
            if symbol in ".,-/":
                fits = self._write_punctuation(symbol, style, centre_y)
            else:
                label = {"d": str(rng.integers(10)), "z": "0"}.get(symbol, OTHER)
                height = style.height * float(np.exp(rng.normal(0, style.height_sigma)))
                if label == "0" and index:
                    height *= style.zero_scale
                elif label == OTHER:
                    height *= rng.uniform(0.55, 1)
                height = min(height, RENDER_HEIGHT - 4)
                centre_y += zero_alignment * max(style.height - height, 0) / 2
                centre_y += rng.normal(0, 0.5 * style.height_sigma * style.height)
                centre_y = min(max(centre_y, height / 2), RENDER_HEIGHT - height / 2)
                fits = self._write_glyph(
                    self._sample_glyph(symbol, label, style), label, style, height, centre_y
                )
            if not fits:
                return False
        return True

    def _sample_vertical_offsets(self, style: WritingStyle) -> tuple[float, float]:
        """Sample the offsets of a number's start and end from the row's centre line, in pixels."""
        margin = (RENDER_HEIGHT - style.height) / 2
        fraction = 1 if style.rows.stop > RENDER_HEIGHT else 0.3
        start, end = self.rng.uniform(-0.6, 0.6, 2) * margin * fraction
        return start, end

    def _sample_glyph(self, symbol: str, label: str, style: WritingStyle) -> Image.Image:
        """Sample a glyph for the pattern character `symbol` and its `label`."""
        rng = self.rng
        if symbol == "w":
            return choose_option(
                rng, self.glyphs["fonts"][LOOKALIKE if rng.random() < 0.25 else OTHER]
            )
        if label == OTHER:
            return choose_option(rng, self.glyphs[choose_option(rng, ["fonts", "strokes"])][OTHER])
        source = style.source if rng.random() < 0.7 else choose_option(rng, SOURCES)
        return choose_option(rng, self.glyphs.get(source, self.glyphs["mnist"])[label])

    def _render_styled_glyph(
        self, glyph: Image.Image, style: WritingStyle, height: float, centre_y: float
    ) -> Array:
        """Render `glyph` in a box as tall as the row, centred horizontally."""
        rng = self.rng
        glyph_width, glyph_height = glyph.width - 2 * MARGIN, glyph.height - 2 * MARGIN
        scale_y = height / max(glyph_height, 0.75 * glyph_width)
        scale_x = scale_y * style.width * np.exp(rng.normal(0, 0.1))
        slant, tilt = style.slant + rng.normal(0, 0.07), rng.normal(0, 0.08)
        half_width = int((glyph_width * scale_x + abs(slant) * height + style.stroke_width) / 2) + 6
        x, y = (
            np.array([-half_width, -half_width, half_width, half_width]),
            np.array([0, RENDER_HEIGHT, RENDER_HEIGHT, 0]) - centre_y,
        )
        corners = np.stack([(x + slant * y) / scale_x, (y + tilt * x) / scale_y], axis=1)
        corners += np.array(glyph.size) / 2 + rng.normal(0, 1.6, (4, 2))
        stroke_width = (
            style.stroke_width * rng.uniform(0.85, 1.15) * min(height / style.height, 1) ** 0.5
        )
        return render_glyph(
            glyph,
            (2 * half_width, RENDER_HEIGHT),
            corners,
            stroke_width,
            (scale_y * scale_x) ** 0.5,
        )

    def _write_glyph(
        self, glyph: Image.Image, label: str, style: WritingStyle, height: float, centre_y: float
    ) -> bool:
        """Append `glyph` to the row. Return False if it does not fit."""
        rng, ink = self.rng, self._render_styled_glyph(glyph, style, height, centre_y)
        ink_mask, half_width = ink > 0.4, ink.shape[1] // 2
        has_ink = ink_mask.any(axis=1)
        if not has_ink.any():
            return True
        lefts = np.where(has_ink, ink_mask.argmax(axis=1) - half_width, np.inf)
        rights = np.where(has_ink, half_width - ink_mask[:, ::-1].argmax(axis=1), -np.inf)
        shear = style.slant * (np.arange(RENDER_HEIGHT) - RENDER_HEIGHT / 2)
        width = (rights + shear).max() - (lefts + shear).min()
        gap = style.height * (style.gap + rng.normal(0, 0.05))
        centre = self.right - lefts.min() + max(gap, 0) * bool(self.text)
        if self.previous_glyph:  # Kern against the previous glyph, with a limit on their overlap.
            outline, previous_width, _ = self.previous_glyph
            min_distance = max(0.36 * (width + previous_width), 0.3 * style.height, 12)
            centre = max(
                (outline - lefts).max() + gap, self.centres[-1] + min_distance + max(gap, 0)
            )
        centre = round(max(centre, self._min_centre_x))
        if centre + rights.max() > RENDER_WIDTH - 2 or centre > RENDER_WIDTH - 12:
            return False
        region = self.ink[
            style.rows, RENDER_WIDTH + centre - half_width : RENDER_WIDTH + centre + half_width
        ]
        region[:] = region.clip(min=ink[style.rows] * rng.uniform(0.8, 1))
        first = int(has_ink.argmax())
        top = np.array(
            [centre + (lefts[first] + rights[first]) / 2, first + style.stroke_width / 2]
        )
        if self.previous_glyph and rng.random() < style.ligature_probability:
            self._draw_ligature(label, style, top)
        self.previous_glyph = rights + centre, width, top
        self._record_character(label, centre, centre + rights.max())
        return True

    def _draw_ligature(self, label: str, style: WritingStyle, top: Array) -> None:
        """Draw a stroke to `top` from the previous glyph's top (0 and 5) or else its end."""
        assert self.previous_glyph
        outline, _, start = self.previous_glyph
        if self.text[-1] not in "05":
            if self.rng.random() < 0.6 or label == "1":
                return
            y = int((outline + np.arange(RENDER_HEIGHT) * self.rng.uniform(0, 1)).argmax())
            start = np.array([outline[y], y])
        curvature = np.array([0, self.rng.uniform(-0.05, 0.22) * style.height])
        self._draw_curve(start, top, curvature, style.stroke_width * self.rng.uniform(0.5, 1))

    def _write_punctuation(self, sign: str, style: WritingStyle, centre_y: float) -> bool:
        """Append the punctuation `sign` to the row. Return False if it does not fit."""
        rng, size = self.rng, style.height
        if sign == ".":
            y, extent = rng.normal(0.41, 0.08), rng.normal(0, 0.035, 2)
        elif sign == ",":
            y, extent = rng.normal(0.48, 0.06), np.array([rng.normal(-0.08, 0.06), 0.18])
            extent *= rng.uniform(1.1, 2.1)
        elif sign == "-":
            y = rng.normal(0.02, 0.09) if self.text[-1:] != "." else rng.uniform(0, 0.4)
            extent = np.array([1, rng.normal(-0.03, 0.1)]) * rng.uniform(0.28, 0.85)
        else:
            slope, length = rng.uniform(0.3, 0.9), rng.uniform(1.15, 1.45)
            y, extent = (
                rng.normal(0, 0.04),
                np.array([-slope, length if slope < 0.7 else length - 0.2]),
            )
        extent[0] -= style.slant * extent[1]
        extent *= size
        stroke_width = style.stroke_width * rng.uniform(0.8, 1.1)
        if sign == ".":
            stroke_width = max(
                style.stroke_width * rng.uniform(1, 1.9), size * rng.uniform(0.07, 0.2)
            )
        half_width = float(abs(extent[0])) * (0.25 if sign == "/" else 0.5) + stroke_width / 2
        x = (
            self.right
            + half_width
            + size * (max(style.gap, 0) * rng.uniform(0.3, 1) + rng.uniform(0.02, 0.22))
        )
        x = max(x - style.slant * y * size, self._min_centre_x)
        right_margin = 55 if sign == "/" else 14  # A final / would be a 1.
        if x + abs(extent[0]) / 2 > RENDER_WIDTH - right_margin:
            return False
        centre = np.array([x, min(centre_y + y * size, RENDER_HEIGHT - 3)])
        curvature = rng.normal(0, 0.06, 2) * np.abs(extent[::-1])
        self._draw_curve(centre - extent / 2, centre + extent / 2, curvature, stroke_width)
        self.previous_glyph = None
        self._record_character(sign, x, x + half_width + size * rng.uniform(-0.03, 0.15))
        return True

    def _draw_curve(self, start: Array, end: Array, curvature: Array, stroke_width: float) -> None:
        """Draw a parabola from `start` to `end`, with its midpoint displaced by `curvature`."""
        t = np.linspace(0, 1, 7)[:, None]
        path = start + t * (end - start) + 4 * t * (1 - t) * curvature
        intensity = int(self.rng.uniform(200, 255))
        self.canvas.line(path.ravel().tolist(), intensity, max(round(stroke_width), 1))
        for point in start, end:
            self.canvas.circle(point.tolist(), max(stroke_width - 1, 0.5) / 2, intensity)

    def _draw_adjacent_row(self) -> None:
        """Draw the bottom edge of the row above, or the top edge of the row below."""
        style = WritingStyle.sample_style(self.rng)
        offset_y = (
            choose_option(self.rng, [-1, 1])
            * (RENDER_HEIGHT + style.height - self.rng.uniform(4, 16))
            / 2
        )
        for left in self.rng.integers(RENDER_WIDTH - 30, 2 * RENDER_WIDTH, self.rng.integers(1, 7)):
            glyph = self._sample_glyph("d", str(self.rng.integers(10)), style)
            ink = self._render_styled_glyph(
                glyph, style, style.height, RENDER_HEIGHT / 2 + offset_y
            )
            region = self.ink[:, left : left + ink.shape[1]]
            np.maximum(region, ink, out=region)

    @property
    def _min_centre_x(self) -> float:
        """The next character's minimum centre x, which reserves CTC steps for it and a blank."""
        return self.centres[-1] + 10 if self.centres else 14

    def _record_character(self, label: str, centre: float, right: float) -> None:
        """Record a character's `label` and `centre`, and advance the right edge."""
        self.text += label
        self.centres.append(centre)
        self.right = max(right, centre)
