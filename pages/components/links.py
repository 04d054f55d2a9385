"""Links to any page with any settings, which open within the session: see navigation.js.

A URL here is relative to the app, such as "shapes?pad=1", or "?topic=One+neuron" for Home.
"""

from html import escape

import streamlit as st


def format_link(label: str, url: str, css_class: str = "", title: str = "") -> str:
    """Return the HTML of a link to `url`. The CSS classes are defined in lesson.css."""
    title_attributes = f' title="{escape(title)}" aria-label="{escape(title)}"' if title else ""
    return f'<a class="go {css_class}" href="./{escape(url)}"{title_attributes}>{escape(label)}</a>'


def render_link(label: str, url: str, css_class: str = "button") -> None:
    """Render a link to `url`, styled as a button by default."""
    st.html(format_link(label, url, css_class), width="content")


def render_scroll_link(label: str, key: str) -> None:
    """Render a button that scrolls to the element with `key`. It is visible only on a phone."""
    button = f'<button class="scroll" value="{escape(key)}">{escape(label)}</button>'
    st.html(button, width="content")
