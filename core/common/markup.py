"""HTML templating. Every value is escaped, so user input is never treated as markup."""

from collections.abc import Sequence
from functools import lru_cache
from html import escape, unescape
from pathlib import Path
from xml.etree.ElementTree import Element

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin

# LaTeX can set others, such as href and style, which could load or link to another site.
MATHML_ATTRIBUTES = {
    *("accent", "columnalign", "displaystyle", "fence", "form", "largeop", "linethickness"),
    *("mathvariant", "maxsize", "minsize", "movablelimits", "stretchy", "width"),
}

markdown_parser = (
    MarkdownIt("commonmark", {"html": False})
    .disable("autolink")
    .use(dollarmath_plugin, allow_labels=False, double_inline=True)
)


def create_template_environment(directory: Path) -> Environment:
    """Create a Jinja environment for `directory`. Its `markdown` filter is `render_markdown`."""
    environment = Environment(
        loader=FileSystemLoader(directory),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "markdown": render_markdown,
        "percent": lambda fraction, decimals=2: f"{fraction:.{decimals}%}",
        "thousands": "{:,}".format,
    }
    return environment


@lru_cache(maxsize=512)
def render_markdown(text: str) -> Markup:
    """Render untrusted `text` as inline HTML, with LaTeX as MathML. Links and images are text."""
    (inline,) = markdown_parser.parseInline(text)
    return Markup(_render_tokens(inline.children or []))


def _render_tokens(tokens: Sequence[Token]) -> str:
    parts = []
    for token in tokens:
        if token.tag in {"em", "strong"}:
            parts.append(f"<{'/' * (token.nesting < 0)}{token.tag}>")
        elif token.type.startswith("math"):
            parts.append(_render_formula(token.content))
        elif token.type == "code_inline":
            parts.append(f"<code>{escape(token.content)}</code>")
        else:
            parts.append(" " if token.tag == "br" else escape(token.content, quote=False))
    return "".join(parts)


def _render_formula(latex: str) -> str:
    try:
        return _serialise_mathml(convert_to_element(latex))
    except Exception:  # The library's errors have no common base class.
        return f"<code>{escape(latex)}</code>"


def _serialise_mathml(element: Element) -> str:
    """Serialise `element`. The library's own serialiser leaves markup in text unescaped."""
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in element.items() if name in MATHML_ATTRIBUTES
    )
    content = escape(unescape(element.text or "")) + "".join(map(_serialise_mathml, element))
    return f"<{element.tag}{attributes}>{content}</{element.tag}>"
