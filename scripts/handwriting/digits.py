"""Generate handwriting-cnn's training images beyond MNIST, preprocessed as MNIST's were.

They are digits from many writers at many stroke widths, and non-digits with random labels. Those
labels cannot be predicted, so the network learns to give non-digits near-uniform probabilities.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from core.common.arrays import Array
from core.handwriting.line_network import OTHER
from core.images.ink.digit import crop_to_ink, prepare_digit
from tests.support.random_networks import choose_option
from tests.support.strokes import parse_stroke_code, rasterise_scaled_strokes

from . import non_digits, sources
from .allographs import generate_allographs
from .glyphs import (
    SIZE,
    GlyphLibrary,
    build_extended_library,
    build_glyph_library,
    extract_ink,
    render_glyph,
)
from .styles import distort_strokes

DIGIT_COUNTS = {"mnist": 13_000, "pen": 15_000, "swiss": 13_000, "styles": 8000, "symbols": 3000}
PRINTED_DIGIT_COUNT = 1000
NON_DIGIT_COUNTS = {"strokes": 5000, "fonts": 3000}
PAIR_COUNT, BLOT_COUNT = 3500, 300
FLAGGED_ONE_COUNT, BOLD_ONE_COUNT = 2500, 1000
PEN_ALLOGRAPH_COUNT = 45_000
ALLOGRAPH_GLYPH_COUNTS = {"allographs": 8000, "descenders": 5000}
BOX_SIZE = 96


def render_distorted_glyph(
    glyph: Image.Image, rng: np.random.Generator, max_width_fraction: float = 0.2
) -> Array:
    """Render `glyph` warped, with a stroke width of up to `max_width_fraction` of its size."""
    half_extent = BOX_SIZE / 2 * np.array([np.exp(rng.normal(0.05, 0.17)), 1])
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * half_extent + rng.normal(
        0, 3, (4, 2)
    )
    corners[:, 0] += rng.normal(0.03, 0.13) * corners[:, 1]
    stroke_width = SIZE * rng.uniform(0.03, max_width_fraction)
    return crop_to_ink(
        render_glyph(
            glyph, (BOX_SIZE, BOX_SIZE), corners + np.array(glyph.size) / 2, stroke_width, 1
        )
    )


def render_form_digit(glyph: Image.Image, rng: np.random.Generator) -> Array:
    """Render `glyph` like a scanned form digit: bold, widened, low-resolution and near-binary."""
    ink = render_distorted_glyph(glyph, rng, max_width_fraction=0.26)
    height, aspect_ratio = int(rng.uniform(15, 40)), ink.shape[1] / ink.shape[0]
    # A narrow 1 is widened, but never to a square, which would look like a blot.
    target_ratio = aspect_ratio + rng.random() * max(
        (rng.uniform(0.55, 1) if aspect_ratio > 0.4 else 0.6) - aspect_ratio, 0
    )
    size = max(round(height * target_ratio), 2), height
    coarse = np.asarray(Image.fromarray(ink).resize(size, Image.Resampling.BILINEAR))
    coarse = coarse / coarse.max()
    binary = coarse * rng.normal(1, 0.15, coarse.shape) > rng.uniform(0.08, 0.45)
    return binary.astype(np.float32) if rng.random() < 0.75 else np.sqrt(coarse)


def concatenate_digits(left: Array, right: Array, rng: np.random.Generator) -> Array:
    """Combine two ink images horizontally, with a random gap or overlap."""
    start = max(left.shape[1] + rng.integers(-3, 12), left.shape[1] // 2)
    canvas = np.zeros((BOX_SIZE + 8, start + right.shape[1] + left.shape[1]))
    for ink, x in (left, 0), (right, start):
        region = canvas[rng.integers(6) :, x:][: ink.shape[0], : ink.shape[1]]
        np.maximum(region, ink, out=region)
    return canvas


def _generate_hard_ones(rng: np.random.Generator) -> Iterator[Array]:
    """Yield hard examples of the digit 1: extremely bold, or with a serif that resembles a 7."""
    for _ in range(FLAGGED_ONE_COUNT):
        angle, length = np.radians(rng.triangular(18, 35, 70)), rng.uniform(0.25, 0.75)
        corners = [(length * -np.cos(angle), length * np.sin(angle)), (0, 0)]
        corners += [(-rng.uniform(-0.1, 0.9 - 0.6 * angle) * np.sin(2 * angle) / 1.7, 1)]
        steps = np.linspace(0, 2, 21)
        path = np.stack([np.interp(steps, range(3), axis) for axis in np.array(corners).T], 1)
        path += np.outer(np.sin(np.pi * steps), rng.normal(0, 0.02, 2))
        yield rasterise_scaled_strokes([path], 60, rng.uniform(1.5, 10), np.array([9, 9]), side=80)
    for _ in range(BOLD_ONE_COUNT):
        stem = parse_stroke_code(
            choose_option(rng, ["03 43 93", "03 43 93", "22 03 93", "31 03 93"]), rng, 0.3
        )
        stem[0][:, 0] += rng.normal(-0.05, 0.15) * stem[0][:, 1]
        ink = rasterise_scaled_strokes(stem, 24, rng.uniform(6, 15), np.array([9, 9]), side=44)
        yield (ink * rng.normal(1, 0.2, ink.shape) > 0.5).astype(np.float32)


def _render_random_glyph(glyphs: list[Image.Image], rng: np.random.Generator) -> Array:
    """Render one of `glyphs`, either as a scanned form digit or only distorted."""
    render = render_form_digit if rng.random() < 0.35 else render_distorted_glyph
    return render(choose_option(rng, glyphs), rng)


def _generate_digits(
    glyphs: GlyphLibrary, rng: np.random.Generator, fraction: float
) -> Iterator[tuple[Array, int]]:
    """Yield (ink, label) pairs, `fraction` of the configured count for each source."""
    for source, count in (DIGIT_COUNTS | {"fonts": PRINTED_DIGIT_COUNT}).items():
        for n in range(round(fraction * count) if source in glyphs else 0):
            yield _render_random_glyph(glyphs[source][str(n % 10)], rng), n % 10


def _generate_non_digits(glyphs: GlyphLibrary, rng: np.random.Generator) -> Iterator[Array]:
    """Yield ink images of letters, scribbles, digit pairs and blots."""
    for source, count in NON_DIGIT_COUNTS.items():
        for _ in range(count):
            yield render_distorted_glyph(
                choose_option(rng, glyphs[source][OTHER]), rng, max_width_fraction=0.16
            )
    for _ in range(PAIR_COUNT):
        source_glyphs = glyphs[choose_option(rng, ["mnist", "pen", "swiss"])]
        left, right = (
            render_distorted_glyph(choose_option(rng, source_glyphs[str(n)]), rng, 0.14)
            for n in rng.integers(10, size=2)
        )
        yield concatenate_digits(left, right, rng)
    for _ in range(BLOT_COUNT):
        yield rasterise_scaled_strokes(
            distort_strokes(non_digits.generate_blot(rng), rng),
            50,
            rng.uniform(3, 12),
            np.array([9, 9]),
            70,
        )


def generate_writer_examples(directory: Path, split: sources.Split) -> Iterator[tuple[Array, int]]:
    """Yield (ink, label) pairs of the writers in `split`, and non-digits for training."""
    glyphs = build_glyph_library(directory, split, np.random.default_rng(0))
    rng = np.random.default_rng(3)
    for scan, label in sources.load_swiss_digits(directory, split):
        ink = extract_ink(scan)
        yield ink * (ink > rng.uniform(0.1, 0.3) * ink.max()), int(label)
    if split == "train":
        yield from _generate_digits(glyphs, rng, fraction=1)
        yield from ((ink, int(rng.integers(10))) for ink in _generate_non_digits(glyphs, rng))
        yield from ((ink, 1) for ink in _generate_hard_ones(np.random.default_rng(4)))
    else:
        yield from _generate_digits(
            {name: glyphs[name] for name in ("pen", "swiss")}, rng, fraction=0.1
        )


def generate_allograph_examples(
    directory: Path, split: sources.Split
) -> Iterator[tuple[Array, int]]:
    """Yield (ink, label) pairs of allographs, most of them rasterised as on the canvas."""
    glyphs = build_extended_library(directory, split, np.random.default_rng(0))
    rng, fraction = np.random.default_rng(5), 1 if split == "train" else 0.05
    pen_digits = sources.load_pen_digits(directory, split)
    for digit, strokes in generate_allographs(
        pen_digits, round(fraction * PEN_ALLOGRAPH_COUNT), rng
    ):
        stroke_width = rng.triangular(1.5, 3, 12)
        yield rasterise_scaled_strokes(strokes, 64, stroke_width, np.array([8, 8]), side=80), digit
    for source, count in ALLOGRAPH_GLYPH_COUNTS.items():
        for label in rng.choice(list(glyphs[source]), round(fraction * count)):
            yield _render_random_glyph(glyphs[source][label], rng), int(label)


def preprocess_examples(examples: Iterable[tuple[Array, int]]) -> tuple[Array, Array]:
    """Convert (ink, label) `examples` to images (N, 28, 28, 1) and labels (N,)."""
    inks = tqdm(examples, mininterval=10)
    images, labels = zip(*((prepare_digit(i).centred, n) for i, n in inks if i.any()), strict=True)
    return np.array(images)[..., None], np.array(labels)
