"""The installed `digit-lab` command."""

import importlib
import sys
from pathlib import Path


def main() -> int:
    """Run the command line as the package `core`, which is how app.py and the pages import it.

    Installed, this module is under `digit_lab.core`. A process that used both names would have two
    copies of the settings, and two LabError classes.
    """
    sys.path.insert(0, str(Path(__file__).parents[2]))
    return int(importlib.import_module("core.__main__").main())
