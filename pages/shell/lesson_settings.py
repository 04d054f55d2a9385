"""Validate the settings in a lesson's URLs against their pages. `check-lessons` runs this."""

import sys
from collections.abc import Iterator
from pathlib import Path

from core.storage.identifiers import remove_item_ids
from core.teaching.course import sources
from core.teaching.course.catalogue import invalidate_catalogue
from core.teaching.course.views import View

from .page_table import PAGES


def iter_view_errors(view: View) -> Iterator[str]:
    """Describe each setting of `view` that its page would reject or ignore."""
    state_type, public_query = PAGES[view.page].state_type, remove_item_ids(view.query)
    yield from state_type.from_query(view.query)[1]
    for name, values in view.query.items():
        if not state_type.has_parameters_in({name: values}):
            yield f'The page {view.page} has no setting "{name[:60]}". Copy the address bar again.'
        elif name not in public_query:
            yield f'"{name}" is your own run or dataset, which nobody else can open. Remove it.'


sources.VIEW_VALIDATORS.append(iter_view_errors)
invalidate_catalogue()  # A job that was resumed at start-up may have loaded it already.

if __name__ == "__main__":
    from core.cli.commands.check_lessons import report_lessons

    sys.exit(report_lessons(map(Path, sys.argv[1:])))
