"""One dataset of 4×4 images, as each variant of a table."""

import numpy as np

from tests.support.encoders import format_table

RNG = np.random.default_rng(0)
PIXELS, LABELS = RNG.integers(256, size=(90, 16), dtype=np.uint8), np.arange(90) % 3
PIXELS[:5] = PIXELS[:5] % 2  # These rows could be mistaken for values scaled to [0, 1].
HEADER = ["label", *(f"pixel{n}" for n in range(16))]
ROWS = np.column_stack([LABELS, PIXELS]).tolist()
LABEL_LAST_ROWS = [[*row[1:], row[0]] for row in ROWS]
FRACTIONS = [[row[0], *(f"{value / 255:.4f}" for value in row[1:])] for row in ROWS]
TABLE_VARIANTS = {
    "kaggle": format_table([HEADER, *ROWS]),
    "no header": format_table(ROWS),
    "label last": format_table(LABEL_LAST_ROWS),
    "named last": format_table([[*HEADER[1:], "LABEL"], *LABEL_LAST_ROWS]),
    "semicolons": format_table([HEADER, *ROWS], ";", "\r\n"),
    "tabs": format_table(ROWS, "\t"),
    "spaces": format_table(ROWS, " "),
    "comma and space": format_table([HEADER, *ROWS], ", "),
    "trailing separator": format_table([HEADER, *ROWS], ",", ",\n"),
    "byte-order mark": "\ufeff" + format_table(ROWS),
    "title": "My digits, 2024\n\n" + format_table([HEADER, *ROWS]),
    "title in a sheet": format_table([["My digits"] + [""] * 16, HEADER, *ROWS]),
    "empty rows": format_table([HEADER, [], *ROWS[:70], [""] * 17, [], *ROWS[70:], [], [""] * 17]),
    "quoted": format_table([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "columns reordered": format_table([row[::-1] for row in [HEADER, *ROWS]]),
    "a column of notes": format_table([[*HEADER, "notes"], *([*row, "fine"] for row in ROWS)]),
    "fractions": format_table(FRACTIONS),
    "decimal commas": format_table(FRACTIONS, ";").replace(".", ","),
    "floats": format_table([[float(cell) for cell in row] for row in LABEL_LAST_ROWS]),
    "savetxt": format_table([[f"{cell:.18e}" for cell in row] for row in ROWS], " "),
    "one-hot last": format_table([[*row[1:], *np.eye(3)[row[0]]] for row in ROWS], " "),
    "one-hot first": format_table([[*np.eye(3, dtype=int)[row[0]], *row[1:]] for row in ROWS]),
    "minus one to one": format_table([[row[0], *(v / 127.5 - 1 for v in row[1:])] for row in ROWS]),
    "sixteen bits": format_table([[row[0], *(v * 257 for v in row[1:])] for row in ROWS]),
    "standardised": format_table([[*((v - 33) / 78 for v in row[1:]), row[0]] for row in ROWS]),
    "pandas": format_table([["", *range(17)], *([n, *row] for n, row in enumerate(ROWS))]),
}
