"""File formats that are recognised but not supported, and how to convert each."""

import re

from ...common.errors import LabError
from .entries import Entry

SAVE_EXAMPLE = 'numpy.savez("data.npz", x_train=images, y_train=labels)'
PICKLE_ADVICE = (
    "is a Python pickle. Opening one can run any code, so they are never loaded. If you trust it, "
    f"open it yourself with pickle.load (or torch.load), and save its arrays with {SAVE_EXAMPLE}."
)
# Keyed by a pattern for the file's first bytes.
ADVICE = {
    rb"\x80[\x02-\x05]|PK.{28}[^/]+/data\.pkl|\((dp|lp|cnumpy)": PICKLE_ADVICE,
    rb"\x89HDF": f"is an HDF5 file. Open it with h5py, and save its arrays with {SAVE_EXAMPLE}.",
    rb"MATLAB": (
        f"is a MATLAB file. Open it with scipy.io.loadmat, and save it with {SAVE_EXAMPLE}."
    ),
    rb"[-+\d.]+ \d+:[-\d.e]+ ": (
        f"is in LIBSVM's format. Open it with scikit-learn's load_svmlight_file, and "
        f"use {SAVE_EXAMPLE}."
    ),
    rb"PAR1": f"is a Parquet file. Open it with pandas, and save its images with {SAVE_EXAMPLE}.",
    rb"7z\xbc\xaf|Rar!": "is a 7z or RAR archive. Unpack it, and make a zip of its files.",
}
SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}


def reject_unsupported_formats(entries: list[Entry]) -> None:
    """Raise `LabError` with conversion advice if an entry has a known unsupported format."""
    for entry in entries:
        if entry.suffix in SPREADSHEETS:
            raise LabError(f'{entry.path.name} is a spreadsheet. Save it as "CSV UTF-8".')
        start = entry.read(200)
        for pattern, advice in ADVICE.items():
            if re.match(pattern, start, re.DOTALL):
                raise LabError(f"{entry.path.name} {advice}")
