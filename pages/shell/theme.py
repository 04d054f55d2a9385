"""The page's style. Its colours are stated once, in .streamlit/config.toml."""

from functools import cache

import streamlit as st

from ..session.inline_components import read_asset

# Each option, and the name of the variable that components get it under.
COLOURS = {
    "primaryColor": "primary",
    "backgroundColor": "background",
    "secondaryBackgroundColor": "secondary-background",
    "textColor": "text",
    "borderColor": "border",
    "blueColor": "blue",
    "orangeColor": "orange",
    "greenColor": "green",
}


def apply_theme() -> None:
    """Add the app's style sheet to the page."""
    st.html(_build_style_sheet())


@cache
def _build_style_sheet() -> str:
    """Build the page's CSS, including theme colours that Streamlit exposes only to components."""
    color_pairs = {
        f"--st-{name}-color": [
            st.get_option(f"theme.{side}.{option}") for side in ("light", "dark")
        ]
        for option, name in COLOURS.items()
    }
    color_pairs["--canvas-color"] = ["#fff", "var(--st-secondary-background-color)"]

    def format_root_rule(template: str) -> str:
        declarations = (f"{name}: {template.format(*pair)};" for name, pair in color_pairs.items())
        return f":root {{ {' '.join(declarations)} }}"

    # light-dark() also follows the theme chosen in the menu, but needs Safari 17.5.
    rules = (
        format_root_rule("{0}"),
        f"@media (prefers-color-scheme: dark) {{ {format_root_rule('{1}')} }}",
        f"@supports (color: light-dark(red, red)) {{ {format_root_rule('light-dark({0}, {1})')} }}",
        *(read_asset(f"shell/{name}.css") for name in ("style", "lesson")),
    )
    return f"<style>{'\n'.join(rules)}</style>"
