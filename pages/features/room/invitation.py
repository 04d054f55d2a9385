"""The embedded Room page. Anyone may open it, so it shows nothing that is in the room."""

from html import escape

import streamlit as st

from ...session import room_role
from .attendance import encode_qr_code


def render_invitation() -> None:
    """Render the join URL and its QR code."""
    url = room_role.get_app_url()
    st.html(
        f'<div class="invitation"><img alt="A QR code of the address" src="{encode_qr_code(url)}">'
        f"Scan this, or go to<b>{escape(url.removeprefix('http://'))}</b></div>"
    )
