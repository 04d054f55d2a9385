"""Every doctest in the source and the manual. They are found by searching for the prompt."""

import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PATTERNS = "core/**/*.py", "pages/**/*.py", "docs/**/*.md", "*.py", "*.md"
PATHS = [
    path.relative_to(ROOT)
    for pattern in PATTERNS
    for path in sorted(ROOT.glob(pattern))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("path", PATHS, ids=Path.as_posix)
def test_doctests_pass(path):
    if path.suffix == ".py":
        module_name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        results = doctest.testmod(importlib.import_module(module_name), verbose=False)
    else:
        results = doctest.testfile(
            str(ROOT / path), module_relative=False, verbose=False, encoding="utf-8"
        )
    assert not results.failed
    # doctest overlooks some docstrings, such as a nested function's.
    assert results.attempted == (ROOT / path).read_text("utf-8").count(">>> ")
