"""The buttons that resolve a `DatasetAmbiguityError`."""

from collections.abc import Callable

import streamlit as st

from core.data.readers.ambiguity import DatasetAmbiguityError

from ..session.text import escape_markdown

type Answer = dict[str, str | bool]  # Keyword arguments for the loader.


def render_ambiguity_choices(
    ambiguity: DatasetAmbiguityError, on_answer: Callable[[Answer], None]
) -> None:
    st.markdown(f"**{escape_markdown(ambiguity.text)}**")
    for index, (option, value, description) in enumerate(ambiguity.choices):
        key, answer = f"data-answer-{index}", {option: value}
        st.button(escape_markdown(description), key, on_click=on_answer, args=(answer,), wrap=True)
