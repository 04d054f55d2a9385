"""A download that starts only when the visitor asks for it."""

import streamlit as st

from .downloads import describe_download, ensure_resource_downloaded, is_downloaded


def render_download_prompt(name: str, key: str = "download") -> bool:
    """Render a button that downloads the model or dataset `name`. Return whether it is ready."""
    request_key = f"is-requested-{name}"
    if is_downloaded(name) or st.session_state.get(request_key):
        return ensure_resource_downloaded(name, key)
    st.button(
        f"Download {describe_download(name)}",
        f"{key}-{name}",
        icon=":material/download:",
        on_click=st.session_state.update,
        args=({request_key: True},),
    )
    return False
