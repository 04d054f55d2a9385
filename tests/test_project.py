"""Conventions of the repository that no linter checks."""

import re
import tomllib
from pathlib import Path

from core.common.limits import Limits

ROOT = Path(__file__).parents[1]


def list_anchors(path):
    """Return the anchors that GitHub gives the headings of the Markdown file `path`."""
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_manual_links_resolve_and_readme_lists_every_page():
    readme, pages = ROOT / "README.md", sorted(ROOT.glob("docs/*.md"))
    assert [x.name for x in pages if f"(docs/{x.name})" not in readme.read_text("utf-8")] == []
    for path in readme, *pages:
        for name, anchor in re.findall(r"\]\(([^:#)]*)#?([^:)]*)\)", path.read_text("utf-8")):
            target = path.parent / (name or path.name)
            assert target.exists() and (not anchor or anchor in list_anchors(target)), path


def test_manual_lists_every_setting():
    text = (ROOT / "docs/hosting.md").read_text("utf-8")
    assert [name for name in Limits.model_fields if f"`{name.upper()}`" not in text] == []


def test_package_version_is_newest_in_changelog():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    headings = re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))
    assert project["version"] == headings[0]


def test_no_test_imports_another_test():
    pattern = re.compile(r"(?m)^\s*(?:from|import) tests\b(?!\.support\b).*")
    paths = ROOT.glob("tests/**/*.py")
    assert [line for path in paths for line in pattern.findall(path.read_text("utf-8"))] == []
