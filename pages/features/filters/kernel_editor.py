"""The editable grid of the visitor's custom kernel."""

from copy import deepcopy
from typing import Any

import streamlit as st

from core.images.typed_kernel import MAX_CHARACTERS, MAX_SIDE, TypedKernel

from ...session.binding import bind_widget
from ...session.inline_components import mount_inline_component
from ...session.undo import render_undo_button
from .state import FiltersState


def render_kernel_editor() -> TypedKernel:
    """Render the kernel's grid and size slider, and return the kernel."""
    state = FiltersState.get()
    kernel = state.custom_kernel
    data = {
        "edition": f"{state.kernel_edition} {kernel.side}",
        "texts": kernel.texts,
        "weights": kernel.weights.ravel().tolist(),
        "problems": kernel.cell_errors,
        "longest": MAX_CHARACTERS,
    }
    with st.container(gap="xsmall"):
        mount_inline_component(
            "features/filters/kernel_editor", data, "kernel-editor", typed=_edit_cells
        )
        st.slider(
            "Kernel size", 1, MAX_SIDE, **bind_widget("grid-side", kernel.side, _resize_kernel)
        )
        render_undo_button("kernel", type="tertiary")
    return kernel


def _edit_cells(message: dict[str, Any]) -> None:
    """Store the cell texts in `message`, unless they were typed before a navigation."""
    state = FiltersState.get()
    if message["edition"].startswith(state.kernel_edition):  # Not typed before a navigation.
        kernel = deepcopy(state.custom_kernel)
        kernel.set_cells(message["texts"])
        FiltersState.update(custom_kernel=kernel, is_kernel_edited=True)


def _resize_kernel(side: int) -> None:
    kernel = deepcopy(FiltersState.get().custom_kernel)
    kernel.resize(side)
    FiltersState.update(custom_kernel=kernel)
