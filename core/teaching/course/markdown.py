"""Rewrite a lesson's Markdown so that a renderer with extensions finds nothing active in it.

The text is parsed as CommonMark with LaTeX, and written again from its tree. All that remains is
emphasis, code, lists, formulas and links to this app. HTML, directives and bare URLs are text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from textwrap import indent

from markdown_it.tree import SyntaxTreeNode

from ...common.errors import LabError
from ...common.escaping import WORD_JOINER, escape_text
from ...common.markup import markdown_parser
from .views import View


@lru_cache(maxsize=2048)
def sanitise_markdown(text: str) -> str:
    """Return `text` as inert Markdown, which may be appended to a line of other Markdown."""
    root = SyntaxTreeNode(markdown_parser.parse(text))
    starts_with_list = root.children and root.children[0].type.endswith("_list")
    return ("\n\n" if starts_with_list else "") + _format_children(root, "\n\n")


@lru_cache(maxsize=2048)
def sanitise_label(text: str) -> str:
    """Return `text` as one line of inert Markdown, for a button. "1. x" does not start a list."""
    return _format_children(SyntaxTreeNode(markdown_parser.parseInline(" ".join(text.split()))))


def check_links(text: str) -> None:
    """Raise LabError if `text` has an image, or a link that is not to a page of this app."""
    for node in _walk_links(text):
        if node.type == "image":
            raise LabError("A lesson cannot have an image. Show it on a page, or describe it.")
        try:
            View.from_url(str(node.attrs["href"]))
        except LabError as error:
            raise LabError(f"{error} Write another site's address as plain text.") from None


def _walk_links(text: str) -> Iterator[SyntaxTreeNode]:
    if "[" in text:
        nodes = SyntaxTreeNode(markdown_parser.parse(text)).walk()
        yield from (node for node in nodes if node.type in {"link", "image"})


def _format_children(node: SyntaxTreeNode, separator: str = "") -> str:
    return separator.join(map(_format_node, node.children))


def _format_node(node: SyntaxTreeNode) -> str:
    match node.type:
        case "text":
            return escape_text(node.content)
        case "softbreak":
            return " "
        case "hardbreak":
            return "  \n"
        case "em":
            return f"*{_format_children(node)}*"
        case "strong" | "heading":
            return f"**{_format_children(node)}**"
        case "link":
            with suppress(LabError):
                url = View.from_url(str(node.attrs["href"])).to_url()
                return f"[{_format_children(node)}](./{url})"
        case "code_inline":
            return _format_code(node.content)
        case "fence" | "code_block":
            lines = node.content.replace(" ", "\N{NO-BREAK SPACE}").splitlines()
            return "  \n".join(map(_format_code, filter(None, lines)))
        case "math_inline":
            return _format_formula(node.content)
        case "math_inline_double" | "math_block":
            return _format_formula(rf"\displaystyle {node.content}")
        case "bullet_list" | "ordered_list":
            return _format_list(node)
        case "blockquote":
            return _format_children(node, "\n\n")
    return _format_children(node)


def _format_list(node: SyntaxTreeNode) -> str:
    items = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = "- " if node.type == "bullet_list" else f"{number}. "
        items.append(marker + indent(_format_children(item, "\n\n"), " " * len(marker)).lstrip())
    return "\n".join(items)


def _format_code(code: str) -> str:
    delimiter = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{WORD_JOINER}{delimiter} {code} {delimiter}"


def _format_formula(latex: str) -> str:
    """Delimit `latex`, so that nothing in it can end the formula or be read as a link.

    Streamlit finds a formula only if there is no space inside its delimiters.
    """
    latex = re.sub(r"\\?\$", r"\\char36 ", latex).replace("](", "] (").replace("://", ": //")
    latex = " ".join(latex.split()).rstrip("\\ ")
    return f"{WORD_JOINER}${latex}$" if latex else ""
