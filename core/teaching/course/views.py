"""A page of this app with its settings, parsed from a URL in a lesson."""

from collections.abc import Mapping
from difflib import get_close_matches
from types import MappingProxyType
from typing import NamedTuple, Self
from urllib.parse import parse_qs, urlencode, urlsplit

from ...common.errors import LabError

LESSON_PAGES = (
    *("home", "playground", "filters", "shapes", "backprop"),
    *("train", "results", "draw", "teach"),
)
# The address bar may hold these, which are not settings. `presenter` is a secret.
IGNORED_PARAMETERS = {"lesson", "presenter", "embed", "embed_options"}


class View(NamedTuple):
    """A page and its query parameters. Omitted settings have their defaults."""

    page: str
    settings: Mapping[str, str | list[str]] = MappingProxyType({})

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Parse `url`, discarding its host and path prefix. Raise LabError if it names no page.

        >>> View.from_url("https://example.org/lab/shapes?pad=1&presenter=secret").to_url()
        'shapes?pad=1'
        """
        try:
            parts = urlsplit(url.strip())
        except ValueError:
            raise LabError(f"{url[:60]!r} is not a URL. Copy it from the address bar.") from None
        name = parts.path.rstrip("/").rpartition("/")[2].lower() or "home"
        if name not in LESSON_PAGES:
            similar = get_close_matches(name, [*LESSON_PAGES, "course", "room"], 1, 0.75)
            is_path_prefix = parts.netloc and (parts.query or parts.path.endswith("/"))
            if similar or not is_path_prefix:
                raise LabError(
                    f"{url[:60]!r} is not a page that a lesson can open. Copy the address bar "
                    f"on one of these pages: {', '.join(LESSON_PAGES)}."
                )
            name = "home"
        query = parse_qs(parts.query, keep_blank_values=True)
        settings: dict[str, str | list[str]] = {
            parameter: values if len(values) > 1 else values[0]
            for parameter, values in query.items()
            if parameter not in IGNORED_PARAMETERS
        }
        return cls(name, settings)

    @property
    def query(self) -> dict[str, list[str]]:
        return {name: x if isinstance(x, list) else [x] for name, x in self.settings.items()}

    def to_url(self, **parameters: str) -> str:
        """Return the URL, relative to the app, with `parameters` before the settings."""
        query = urlencode({**parameters, **self.settings}, doseq=True)
        return f"{'' if self.page == 'home' else self.page}?{query}".removesuffix("?")
