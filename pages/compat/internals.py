"""Failing at start-up, with the cause, when an internal of Streamlit's has gone."""

from typing import Any

import streamlit as st


def require_attribute(owner: object, name: str) -> Any:
    """Return the attribute `name` of the Streamlit internal `owner`, or raise if it is missing."""
    if not hasattr(owner, name):
        owner_name = getattr(owner, "__name__", type(owner).__name__)
        raise RuntimeError(
            f"Streamlit {st.__version__} has no {owner_name}.{name}, which pages/compat/ relies "
            "on. Install the version in requirements.txt, or update pages/compat/."
        )
    return getattr(owner, name)
