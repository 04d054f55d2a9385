"""Synthetic backgrounds for text lines, and simulated scanner and camera degradation."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

from core.common.arrays import Array
from core.handwriting.line_network import HEIGHT, normalise_contrast
from tests.support.random_networks import choose_option

from .glyphs import GlyphLibrary
from .rows import RENDER_HEIGHT, RENDER_WIDTH, SUPERSAMPLING, WIDTH

SHAPE = HEIGHT, WIDTH


class BackgroundLibrary:
    """Precomputed backgrounds and noise fields, recombined for every batch."""

    def __init__(self, count: int, glyphs: GlyphLibrary, rng: np.random.Generator) -> None:
        self.backgrounds = np.array(
            [_generate_background(glyphs, rng) for _ in range(count)], np.float16
        )
        self.smooth_noise = np.array([_generate_smooth_noise(rng) for _ in range(count // 8)])
        self.noise = np.array([_generate_noise(rng) for _ in range(count // 8)])

    def composite_rows(self, rows: Array, rng: np.random.Generator) -> Array:
        """Composite (N, H, W) ink `rows` on random backgrounds, and add blur and noise."""

        def sample_strengths(probability: float, low: float, high: float) -> Array:
            strengths = rng.uniform(low, high, len(rows)) * (rng.random(len(rows)) < probability)
            return strengths.astype(np.float32)[:, None, None]

        def sample_images(library: Array) -> Array:
            return library[rng.integers(len(library), size=len(rows))].astype(np.float32)

        ink = rows / rows.max(axis=(1, 2), keepdims=True).clip(min=1).astype(np.float32)
        # Uneven pen pressure.
        ink *= 1 - sample_strengths(0.6, 0.1, 0.85) * sample_images(self.smooth_noise)
        image = 1 - (1 - ink) * (1 - sample_images(self.backgrounds))
        image += sample_strengths(0.5, 0, 1) * (ndimage.uniform_filter(image, (1, 3, 3)) - image)
        image += sample_strengths(0.6, 0, 0.3) ** 2 * sample_images(self.noise)
        # High contrast, as in a fax, thickens some strokes and breaks others.
        image = normalise_contrast(image)
        image += sample_strengths(0.2, 0, 3) * (image - sample_strengths(1, 0.2, 0.4))
        return image.clip(0, 1)


def _generate_smooth_noise(rng: np.random.Generator) -> Array:
    """Return smooth noise in [0, 1], with a length scale between stroke and digit width."""
    cells = int(choose_option(rng, [2, 3, 5, 8, 14]))
    coarse = Image.fromarray(rng.random((cells, cells * WIDTH // HEIGHT), np.float32))
    return np.asarray(coarse.resize(SHAPE[::-1], Image.Resampling.BICUBIC)).clip(0, 1)


def _generate_noise(rng: np.random.Generator) -> Array:
    """Return blurred Gaussian noise with a standard deviation of 1."""
    noise = ndimage.gaussian_filter(rng.standard_normal(SHAPE, np.float32), rng.uniform(0, 0.9))
    return np.asarray(noise / noise.std())


def _generate_background(glyphs: GlyphLibrary, rng: np.random.Generator) -> Array:
    """Return a random background image, in units where 0 is white and 1 is the ink intensity."""
    darkness = np.zeros(SHAPE, np.float32)
    if rng.random() < 0.25:
        return darkness
    if rng.random() < 0.55:
        pattern = choose_option(
            rng,
            [
                _generate_guilloche,
                _generate_guilloche,
                _sample_texture,
                _generate_halftone,
                _generate_smooth_noise,
            ],
        )(rng)
        darkness += (
            rng.uniform(0.08, 0.5) * pattern * (1 - rng.random() * _generate_smooth_noise(rng))
        )
    if rng.random() < 0.15:
        darkness += rng.uniform(0.06, 0.28) * _generate_background_text(glyphs, rng)
    is_cropped = rng.random() < 0.4
    darkness = np.maximum(darkness, _generate_lines_and_specks(is_cropped, rng))
    if is_cropped:  # The image ends just beyond the text.
        darkness[: rng.integers(5)] = darkness[HEIGHT - rng.integers(5) :] = 0
        darkness[:, : rng.integers(12)] = darkness[:, WIDTH - rng.integers(40) :] = 0
    return darkness


def _generate_guilloche(rng: np.random.Generator) -> Array:
    """Return a pattern of fine waves, as printed on cheques."""
    y, x = np.indices(SHAPE, np.float32)
    pattern = np.zeros(SHAPE, np.float32)
    for _ in range(rng.integers(1, 3)):
        angle = rng.normal(0, choose_option(rng, [0.1, 1]))
        wave = rng.uniform(0, 7) * np.sin(x / rng.uniform(2, 18) + rng.uniform(0, 7))
        phase = (y * np.cos(angle) + x * np.sin(angle) + wave) / rng.uniform(0.35, 1.6)
        pattern = np.maximum(pattern, (0.5 + 0.5 * np.sin(phase)) ** rng.uniform(1, 5))
    return pattern


def _generate_halftone(rng: np.random.Generator) -> Array:
    """Return a halftone dot pattern at a random angle and scale."""
    y, x = np.indices(SHAPE, np.float32) / rng.uniform(0.35, 1.1)
    angle = rng.uniform(0, np.pi)
    dots = np.sin(x * np.cos(angle) + y * np.sin(angle)) * np.sin(
        y * np.cos(angle) - x * np.sin(angle)
    )
    return np.asarray(dots.clip(min=0))


@cache
def _load_textures() -> list[Array]:
    """Load scikit-image's grass, gravel and brick textures."""
    return [data.grass(), data.gravel(), data.brick()]


def _sample_texture(rng: np.random.Generator) -> Array:
    """Return a random texture patch, with intensities from 0 (white) to 1 (dark)."""
    step, top, left = rng.integers(1, 3), rng.integers(400), rng.integers(120)
    patch = choose_option(rng, _load_textures())[top::step, left::step][:HEIGHT, :WIDTH].astype(
        np.float32
    )
    return np.asarray((patch.max() - patch) / np.ptp(patch))


def _generate_background_text(glyphs: GlyphLibrary, rng: np.random.Generator) -> Array:
    """Return tiled lettering, which simulates a watermark or show-through from the reverse."""
    letters = [letter for group in glyphs["fonts"].values() for letter in group]
    size = int(choose_option(rng, [10, 12, 16, 24, 50, 80]))
    word = [choose_option(rng, letters).resize((size, size)) for _ in range(6)]
    tile = np.hstack([np.asarray(letter)[:, size // 8 : -size // 8] < 55 for letter in word])
    page = np.tile(tile, (RENDER_HEIGHT // size + 2, RENDER_WIDTH // tile.shape[1] + 1))[
        rng.integers(size) :
    ]
    return np.asarray(
        Image.fromarray(page[:RENDER_HEIGHT, :RENDER_WIDTH].astype(np.float32)).reduce(
            SUPERSAMPLING
        )
    )


def _generate_lines_and_specks(is_cropped: bool, rng: np.random.Generator) -> Array:
    """Return an image in [0, 1] of random ruled lines, underlines, box edges and specks."""
    image = Image.new("L", (RENDER_WIDTH, RENDER_HEIGHT))
    canvas, tilt = ImageDraw.Draw(image), rng.normal(0, 0.015)

    def draw_horizontal_line(
        y: float, intensity: float, left: float = 0, right: float = RENDER_WIDTH
    ) -> None:
        ends = [
            left,
            y + tilt * (left - RENDER_WIDTH / 2),
            right,
            y + tilt * (right - RENDER_WIDTH / 2),
        ]
        canvas.line(ends, int(255 * intensity), int(choose_option(rng, [1, 2, 2, 3, 4])))

    if rng.random() < 0.2:  # Ruled or squared paper.
        pitch, intensity, is_squared = (
            rng.uniform(18, 75),
            rng.uniform(0.1, 0.5),
            rng.random() < 0.6,
        )
        for offset in np.arange(-rng.uniform(0, pitch), RENDER_WIDTH, pitch):
            draw_horizontal_line(offset, intensity)
            if is_squared:
                canvas.line(
                    [offset, 0, offset - tilt * RENDER_HEIGHT, RENDER_HEIGHT],
                    int(255 * intensity),
                    2,
                )
    if rng.random() < 0.35:  # A baseline or an underline.
        span = (
            sorted(rng.uniform(-RENDER_WIDTH / 2, 1.5 * RENDER_WIDTH, 2))
            if rng.random() < 0.3
            else (0, RENDER_WIDTH)
        )
        draw_horizontal_line(
            RENDER_HEIGHT * rng.triangular(0.6, 0.85, 1), rng.uniform(0.3, 1), span[0], span[1] + 70
        )
    if rng.random() < 0.12:
        draw_horizontal_line(RENDER_HEIGHT * rng.uniform(0.02, 0.18), rng.uniform(0.3, 1))
    if rng.random() < 0.15 and not is_cropped:  # The sides of boxes.
        intensity, width = int(rng.uniform(70, 255)), int(rng.integers(1, 4))
        sides: list[list[float]] = [
            [3],
            [RENDER_WIDTH - 4],
            [3, RENDER_WIDTH - 4],
            [*rng.uniform(0, RENDER_WIDTH, 2)],
        ]
        for x in choose_option(rng, sides):
            canvas.line([x, 0, x - tilt * RENDER_HEIGHT, RENDER_HEIGHT], intensity, width)
    for _ in range(choose_option(rng, [0, 0, 1, 3, 8, 40])):
        x, y = rng.random(2) * (RENDER_WIDTH, RENDER_HEIGHT)
        may_be_point = y > 0.62 * RENDER_HEIGHT
        radius = rng.uniform(0.5, 1.3 if may_be_point else 2.2)
        canvas.circle((x, y), radius, int(rng.uniform(40, 130 if may_be_point else 230)))
    return np.asarray(image.reduce(SUPERSAMPLING), np.float32) / 255
