"""Measure handwriting recognition accuracy on held-out writers and digits.

Usage: python -m benchmarks.handwriting [--validation] [--fraction F]
                                        [--sources DIRECTORY] [--photos DIRECTORY]
The sources are those of `scripts.handwriting`. Without them, only MNIST's held-out digits are
used. A directory of photos has a truth.json that gives the rows of each file. With --fraction,
each group has that fraction of its images.
"""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import core
from core.handwriting.page import render_on_white
from scripts.handwriting import non_digits, sources
from scripts.handwriting.glyphs import extract_ink
from tests.support import photos
from tests.support.allographs import ALLOGRAPH_POINTS, sample_allographs
from tests.support.handwriting_cases import Case, CaseGenerator
from tests.support.strokes import rasterise_random_strokes

from .common import print_heading

type CaseGroup = tuple[str, Iterable[Case]]  # With its title.

# The range of the gaps between digits, in digit heights.
SEPARATE, TOUCHING, MIXED = (0.08, 0.35), (-0.06, 0.02), (-0.06, 0.2)
# The title, the image generator, the image count, the gaps of a number, and its signs.
FILE_GROUPS = (
    ("Scans of forms", photos.generate_form_scan, 500, None, ""),
    ("Paint files", photos.generate_paint_file, 300, None, ""),
    ("Phone photos", photos.generate_phone_photo, 200, None, ""),
    ("Close crops", photos.generate_close_crop, 500, None, ""),
    ("Notes on a textured table", photos.generate_note_on_table, 100, None, ""),
    ("Faint marker, timestamp", photos.generate_board_photo, 100, None, ""),
    ("Numbers, scanned", photos.generate_form_scan, 200, SEPARATE, ""),
    ("Numbers, photographed", photos.generate_phone_photo, 100, SEPARATE, ""),
    ("Numbers, cropped close", photos.generate_close_crop, 200, SEPARATE, ""),
    ("Numbers, touching", photos.generate_form_scan, 200, TOUCHING, ""),
    ("Numbers with a sign", photos.generate_form_scan, 200, SEPARATE, ".,-"),
    ("Numbers on cheques", photos.generate_cheque, 300, MIXED, ""),
)


def subsample_cases[Item](items: Sequence[Item], fraction: float) -> list[Item]:
    """Return a seeded random `fraction` of `items`."""
    indices = np.random.default_rng(0).permutation(len(items))[: round(fraction * len(items))]
    return [items[index] for index in sorted(indices.tolist())]


def iter_real_groups(
    generator: CaseGenerator, scans: list[Case], letters: list[Case], fraction: float
) -> Iterator[CaseGroup]:
    """Yield the groups of real handwriting, each with `fraction` of its images."""
    mnist = generator.mnist[: round(2000 * fraction)]
    drawings = (
        (render_on_white(rasterise_random_strokes(strokes, generator.rng)), str(label))
        for label, strokes in subsample_cases(generator.pen_digits, fraction)
    )
    yield "Swiss scans", subsample_cases(scans, fraction)
    yield "Their 1s", subsample_cases([case for case in scans if case[1] == "1"], fraction)
    yield "Pen strokes", drawings
    yield "MNIST files", zip(mnist.images[..., 0], map(str, mnist.labels), strict=True)
    yield "Letters", subsample_cases(letters, fraction)


def iter_synthetic_groups(generator: CaseGenerator, fraction: float) -> Iterator[CaseGroup]:
    """Yield the groups of generated images, each with `fraction` of its images."""
    for title, generate, count, gaps, signs in FILE_GROUPS:
        yield title, generator.generate_file_cases(generate, round(count * fraction), gaps, signs)
    shapes = non_digits.generate_letter, non_digits.generate_scribble, non_digits.generate_blot
    scribbles = (
        (render_on_white(rasterise_random_strokes(shape(generator.rng), generator.rng)), "")
        for shape in shapes * round(100 * fraction)
    )
    yield "Scribbles and dots", scribbles
    allographs = (
        (render_on_white(rasterise_random_strokes(strokes, generator.rng)), str(label))
        for name in [*ALLOGRAPH_POINTS] * round(20 * fraction)
        for label, strokes in sample_allographs(name, generator.rng)
    )
    yield "Allographs", allographs
    for title, generate, count in (
        ("Comb fields, scanned", photos.generate_form_scan, 100),
        ("Comb fields, photographed", photos.generate_phone_photo, 50),
    ):
        yield title, generator.generate_comb_fields(generate, round(count * fraction))
    for title, sample_page in (
        ("Pages, photographed", generator.sample_page),
        ("Pages with descenders", partial(generator.sample_ledger, 1, column_count=1)),
        ("Pages with two columns", partial(generator.sample_ledger, 0.5, column_count=2)),
    ):
        yield title, generator.generate_pages(sample_page, round(40 * fraction))


def report_accuracy(title: str, cases: Iterable[Case]) -> None:
    """Print the accuracy, mean confidence and accuracy when confident on `cases`."""
    if results := [(core.read(image), text) for image, text in cases]:
        is_correct = np.array([reading.rows == text.split("\n") for reading, text in results])
        is_confident = np.array([any(reading.sure) and all(reading.sure) for reading, _ in results])
        confident_accuracy = is_correct[is_confident].sum() / (is_confident.sum() or 1)
        confidence = np.mean([np.prod(reading.confidences) for reading, _ in results])
        print(
            f"{title:26} {len(results):5} images {is_correct.mean():7.1%} correct "
            f"{confidence:7.1%} mean confidence {is_confident.mean():7.1%} sure, "
            f"of which {confident_accuracy:.1%} correct",
            flush=True,
        )


def report_photos(directory: Path) -> None:
    """Print how many rows are recognised correctly in each photo in `directory`."""
    for name, expected_rows in json.loads((directory / "truth.json").read_text()).items():
        rows = core.read(directory / name).rows
        correct_count = sum(row in rows for row in expected_rows)
        print(f"{name:26} {correct_count} of {len(expected_rows)} rows correct: {rows}")


def main(
    source_directory: Path | None = None,
    photo_directory: Path | None = None,
    validation: bool = False,
    fraction: float = 1,
) -> None:
    split: sources.Split = "validation" if validation else "test"
    pen_digits = sources.load_pen_digits(source_directory, split) if source_directory else []
    scans = sources.load_swiss_digits(source_directory, split) if source_directory else []
    letters = sources.load_symbols(source_directory, split) if source_directory else []
    scan_inks = [(extract_ink(scan), label) for scan, label in scans]
    generator = CaseGenerator(validation, pen_digits, scan_inks)
    print_heading(f"Real handwriting, by {split} writers")
    if photo_directory:
        report_photos(photo_directory)
    for title, cases in iter_real_groups(generator, scans, letters, fraction):
        report_accuracy(title, cases)
    print_heading("Images generated from those writers' digits")
    for title, cases in iter_synthetic_groups(generator, fraction):
        report_accuracy(title, cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=Path, dest="source_directory")
    parser.add_argument("--photos", type=Path, dest="photo_directory")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--fraction", type=float, default=1)
    main(**vars(parser.parse_args()))
