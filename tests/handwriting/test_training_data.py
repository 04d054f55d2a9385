"""The generators in `scripts.handwriting` label what they draw."""

import numpy as np
import pytest

from core.data.mnist import load_mnist
from core.handwriting.line_network import ALPHABET
from scripts.handwriting.combs import CombRowGenerator  # noqa: TID251
from scripts.handwriting.glyphs import LOOKALIKE, compute_distance_field  # noqa: TID251
from scripts.handwriting.irregular_rows import IrregularRowGenerator  # noqa: TID251
from scripts.handwriting.rows import WIDTH, RowGenerator  # noqa: TID251


@pytest.mark.parametrize("row_type", [RowGenerator, IrregularRowGenerator])
def test_generated_rows_report_character_centres(row_type):
    digits = load_mnist().train[:100]
    glyphs = {
        str(n): [compute_distance_field(digits.images[digits.labels == n][0, ..., 0])]
        for n in range(10)
    }
    glyphs |= {"?": glyphs["8"], LOOKALIKE: glyphs["0"]}
    library = dict.fromkeys(["mnist", "fonts", "strokes", "allographs", "descenders"], glyphs)
    rng, generated_characters = np.random.default_rng(0), set()
    for _ in range(80):
        ink, text, centres = row_type(library, rng).generate_row()
        assert np.all(np.diff([0, *centres, WIDTH]) > 4)
        assert all(ink[:, int(x) - 5 : int(x) + 6].any() for x in centres)
        generated_characters |= set(text)
    assert generated_characters == set(ALPHABET[1:])


def test_generated_ticks_are_drawn_where_they_are_labelled():
    glyph = compute_distance_field(load_mnist().train.images[0, ..., 0])
    by_label = {label: [glyph] for label in "0123456789?"}
    glyphs, rng = dict.fromkeys(["mnist", "fonts", "strokes"], by_label), np.random.default_rng(0)
    tick_count = 0
    for _ in range(40):
        row = CombRowGenerator(glyphs, rng)
        ink, _, centres = row.generate_row()
        columns = [int(x) for x in row.ticks if 2 < x < WIDTH - 2]
        assert all(ink[:, x - 1 : x + 2].any() for x in columns)
        assert np.all(np.diff([0, *centres, WIDTH]) > 4)
        tick_count += len(columns)
    assert tick_count > 100
