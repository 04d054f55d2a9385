"""A network's architecture as an SVG slide, for Save figure and for notebooks."""

from .svg import format_architecture_svg, format_architecture_title

__all__ = ["format_architecture_svg", "format_architecture_title"]
