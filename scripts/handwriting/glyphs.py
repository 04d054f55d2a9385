"""Handwritten characters stored as distance fields, which render at any stroke width."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage.morphology import skeletonize

from core.common.arrays import Array
from core.data.mnist import load_mnist
from core.handwriting.line_network import OTHER
from core.images.ink.digit import crop_to_ink, find_bounding_box
from tests.support.random_networks import choose_option
from tests.support.strokes import rasterise_scaled_strokes

from . import non_digits, sources
from .allographs import generate_allographs
from .styles import STYLES, distort_strokes, generate_styled_digit

SIZE, MARGIN = 44, 10  # In pixels: a glyph's longer side, and padding for bold strokes.
DISTANCE_SCALE = 16  # Distances are stored in sixteenths of a pixel.
LOOKALIKE = "lookalike"  # Letters that could be digits. Only context distinguishes them.
FONT_DIRECTORY = Path("/usr/share/fonts")
FONT_FILES = (
    "BecauseWe*", "Breip.ttf", "ComicNeue-Regular.otf", "ComicNeue-Italic.otf",
    "DancingScript-Regular.otf", "DejaVuSans.ttf", "DejaVuSerif.ttf", "Delphine.ttf", "dkg.ttf",
    "Ecolier-court.ttf", "Humor-Sans.ttf", "Kristi.ttf", "Rufscript010.ttf", "SteveHand.ttf",
)  # fmt: skip
FONT_CHARACTERS = {
    OTHER: "ACEFHKLMNPRTUVWXYacdefhkmnprtuvwxyxyw#$%&+=×*€£?@",
    LOOKALIKE: "BDGOSZbgilosz",
}
ALLOGRAPH_COUNT, DESCENDER_COUNT = 8000, 4000
DESCENDER_LABELS = "7777999913445"  # The digits whose tail may hang below the line, by frequency.

type GlyphLibrary = dict[str, dict[str, list[Image.Image]]]  # By source, and then by label.


def compute_distance_field(ink: Array) -> Image.Image:
    """Return each pixel's distance from the stroke's skeleton. Filled areas stay filled."""
    ink = ink[find_bounding_box(ink > 0.25 * ink.max())].astype(np.float32)
    height, width = (max(round(side * SIZE / max(ink.shape)), 1) for side in ink.shape)
    resized = Image.fromarray(ink).resize((width, height), Image.Resampling.BILINEAR)
    ink = np.pad(np.asarray(resized), MARGIN)
    stroke = ink > np.maximum(0.5 * ndimage.maximum_filter(ink, 7), 0.2 * ink.max())
    skeleton = skeletonize(stroke)
    depth = ndimage.distance_transform_edt(stroke)
    path = skeleton | (depth > np.median(depth[skeleton]) + 0.7)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(~path), 0.7) - 0.5
    return Image.fromarray((DISTANCE_SCALE * distance).clip(0, 255).astype(np.uint8))


def render_glyph(
    glyph: Image.Image, box: tuple[int, int], corners: Array, stroke_width: float, scale: float
) -> Array:
    """Render ink in a (width, height) `box` whose corners map to the glyph's (4, 2) `corners`."""
    quad = corners.ravel().tolist()
    warped = glyph.transform(box, Image.Transform.QUAD, quad, Image.Resampling.BILINEAR, 1, 255)
    distance = np.asarray(warped) * np.float32(scale / DISTANCE_SCALE)
    return (min(stroke_width / 2, MARGIN * scale - 1) + 0.5 - distance).clip(0, 1)


def extract_ink(scan: Array) -> Array:
    """Convert a dark-on-light `scan` to ink intensity by subtracting it from its background."""
    return (np.percentile(scan, 90) - scan).clip(min=0)


def build_glyph_library(
    directory: Path, split: sources.Split, rng: np.random.Generator
) -> GlyphLibrary:
    """Return the real and synthetic glyphs of `split`, by source and then by label."""
    glyphs: GlyphLibrary = defaultdict(lambda: defaultdict(list))
    for source, label, ink in _load_real_characters(directory, split, rng):
        glyphs[source][label].append(compute_distance_field(ink))
    for source, label, ink in _generate_synthetic_characters(rng, 600 if split == "train" else 30):
        glyphs[source][label].append(compute_distance_field(ink))
    return {source: dict(by_label) for source, by_label in glyphs.items()}


def build_extended_library(
    directory: Path, split: sources.Split, rng: np.random.Generator
) -> GlyphLibrary:
    """Return `build_glyph_library`'s glyphs, plus the sources "allographs" and "descenders"."""
    glyphs = build_glyph_library(directory, split, rng)
    glyphs |= {"allographs": defaultdict(list), "descenders": defaultdict(list)}
    fraction = 1 if split == "train" else 0.1
    pen_digits = sources.load_pen_digits(directory, split)
    for digit, strokes in generate_allographs(pen_digits, round(fraction * ALLOGRAPH_COUNT), rng):
        glyphs["allographs"][str(digit)].append(compute_distance_field(_rasterise_strokes(strokes)))
    for _ in range(round(fraction * DESCENDER_COUNT)):
        label = choose_option(rng, DESCENDER_LABELS)
        source = choose_option(rng, ["mnist", "mnist", "pen", "swiss", "allographs"])
        glyph = choose_option(rng, glyphs[source][label])
        glyphs["descenders"][label].append(lengthen_tail(glyph, rng.uniform(1.2, 1.9)))
    return glyphs


def lengthen_tail(glyph: Image.Image, factor: float) -> Image.Image:
    """Stretch the lower part of `glyph`, so that the whole is `factor` times as high."""
    ink = crop_to_ink((2 - np.asarray(glyph) / DISTANCE_SCALE).clip(0, 1))
    y = np.linspace(0, 1, len(ink))
    stretched_y = y + (factor - 1) * (y / 0.7 - 3 / 7).clip(min=0) ** 1.5
    rows = np.interp(np.linspace(0, factor, round(factor * len(ink))), stretched_y, range(len(ink)))
    return compute_distance_field(ink[rows.round().astype(int)])


def _load_real_characters(
    directory: Path, split: sources.Split, rng: np.random.Generator
) -> Iterator[tuple[str, str, Array]]:
    """Yield (source, label, ink) for the real handwriting in `split`."""
    mnist = load_mnist().get_splits()[("train", "validation", "test").index(split)]
    mnist = mnist if split == "train" else mnist[:3000]
    for image, digit in zip(mnist.images, mnist.labels, strict=True):
        yield "mnist", str(digit), image[..., 0]
    for digit, strokes in sources.load_pen_digits(directory, split):
        yield "pen", str(digit), _rasterise_strokes(strokes)
        yield "pen", str(digit), _rasterise_strokes(distort_strokes(strokes, rng))
    for scan, label in sources.load_swiss_digits(directory, split):
        yield "swiss", label, extract_ink(scan)
    for scan, label in sources.load_symbols(directory, split):
        if label.isdigit():
            yield "symbols", label, extract_ink(scan)
        elif label in ("plus", *sources.LETTERS):
            yield "strokes", OTHER, extract_ink(scan)


def _generate_synthetic_characters(
    rng: np.random.Generator, repeat_count: int
) -> Iterator[tuple[str, str, Array]]:
    """Yield (source, label, ink) for generated strokes and for font characters."""
    for _ in range(repeat_count):
        for digit in STYLES:
            yield "styles", digit, _rasterise_strokes(generate_styled_digit(digit, rng))
        for generate in *[non_digits.generate_letter] * 4, non_digits.generate_scribble:
            yield "strokes", OTHER, _rasterise_strokes(distort_strokes(generate(rng), rng))
    for pattern in FONT_FILES:
        # If no font matches, opening the pattern itself raises an error.
        for path in sorted(FONT_DIRECTORY.rglob(pattern)) or [Path(pattern)]:
            font = ImageFont.truetype(path, 64)
            missing_glyph = _render_character("\uffff", font)
            for label, characters in (FONT_CHARACTERS | {digit: digit for digit in STYLES}).items():
                for ink in (_render_character(character, font) for character in characters):
                    if ink.any() and not np.array_equal(ink, missing_glyph):
                        yield "fonts", label, ink


def _rasterise_strokes(strokes: list[Array]) -> Array:
    """Rasterise `strokes` at the glyph size with a thin line."""
    return rasterise_scaled_strokes(strokes, SIZE, 2.5, np.array([3, 3]), side=SIZE + 6)


def _render_character(character: str, font: ImageFont.FreeTypeFont) -> Array:
    """Render `character` in `font`, centred in a 160×160 image."""
    image = Image.new("L", (160, 160))
    ImageDraw.Draw(image).text((80, 80), character, 255, font, "mm")
    return np.asarray(image)
