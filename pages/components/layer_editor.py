"""The layer editor of the Shapes and Train pages: a diagram and the selected layer's fields."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from core.common.arrays import Shape
from core.common.limits import limits
from core.nn.conv import Conv
from core.nn.layer import Layer, format_shape
from core.nn.residual import Residual
from core.nn.stack import LAYER_TYPES
from core.nn.window import MAX_SIDE, WindowLayer
from core.recipes.layer_paths import LayerPath
from core.visualization.diagram.outline import (
    DiagramStep,
    compute_layout,
    find_linear_pairs,
    serialise_architecture,
)

from ..session.binding import bind_widget
from ..session.draft import RecipeDraft
from ..session.modules import mount_module
from ..session.undo import render_undo_button
from .controls import LAYER_FIELD_HELP, PADDINGS, render_number_field, render_number_input
from .figure_export import register_architecture
from .layer_edits import LayerEditor

TITLES = {kind: layer.title for kind, layer in LAYER_TYPES.items() if kind != "normalise"}
LAYER_DESCRIPTIONS = {
    "flatten": "Lays an image's numbers out as one list, for the Dense layers.",
    "relu": "An activation: turns negative numbers into zero.",
    "relu6": "An activation: turns negative numbers into zero, and those above 6 into 6.",
    "global_average_pool": "Reduces each feature map to its mean, for the Dense layers.",
    "residual": "Adds the output of its layers to its input, over a skip connection.",
    "normalise": "Subtracts a fixed mean from each channel, and divides by a fixed deviation.",
    "sigmoid": "An activation: squeezes every number between 0 and 1.",
    "tanh": "An activation: squeezes every number between −1 and 1.",
    "batch_norm": "Keeps each channel's numbers at a steady scale, which speeds up learning.",
    "shuffle": "For experiments: moves every pixel to another place, always in the same way.",
}


def render_layer_editor(draft: RecipeDraft, input_shape: Shape) -> None:
    """Render the diagram of the draft's layers, and the selected layer's buttons and fields."""
    editor = LayerEditor(draft, input_shape)
    steps, (path, layer) = compute_layout(editor.layers, input_shape), editor.selection
    index = [step.path for step in steps].index(path)
    linear, is_full = find_linear_pairs(steps), len(steps) > limits.layers
    builder = {
        "steps": serialise_architecture(steps),
        "picked": index,
        "linear": linear,
        "kinds": {} if is_full else TITLES,
    }
    mount_module(
        "components/network",
        {"builder": builder},
        f"{draft.name}-diagram",
        pick=lambda number: editor.select_layer(number - 1),
        add=lambda new: editor.add_layer_after(new["kind"], new["after"]),
    )
    register_architecture(draft.preset or "", editor.layers, input_shape)
    placeholder = st.empty()
    if warning := _describe_shape_mismatch(steps) or _describe_linear_pair(steps, linear):
        placeholder.warning(warning)
    with st.container(border=True, gap="xsmall", key=f"{draft.name}-layer"):
        _render_layer_actions(editor, len(steps) - 1, is_full)
        key = f"{draft.name}-{index - 1}-{layer.kind}"
        source_shape = steps[steps[index].sources[0]].shape
        channel_count = source_shape[-1] if source_shape else 1
        _render_layer_fields(layer, key, partial(editor.set_layer_field, path), channel_count)


def _describe_shape_mismatch(steps: Sequence[DiagramStep]) -> str:
    """Return a warning if the two sides of a residual block have different shapes, or else ""."""
    step = next((step for step in steps if step.role == "unfit"), None)
    if not step or not isinstance(step.layer, Residual):
        return ""
    branch, shortcut = (format_shape(steps[source].shape) for source in step.sources)
    return (
        f"Block {step.path} cannot add **{branch}** from its layers to **{shortcut}** from its "
        "shortcut. Make them equal, or select the block and add a convolution to its shortcut."
    )


def _describe_linear_pair(steps: Sequence[DiagramStep], pairs: list[tuple[int, int]]) -> str:
    """Return a warning about the first of `pairs` of layers that have no activation between them.

    Return "" if `pairs` is empty.
    """
    if not pairs:
        return ""
    first, second = (f"{steps[index].path} ({steps[index].layer})" for index in pairs[0])
    return (
        f"Layers {first} and {second} have no activation between them. Both are linear, so "
        "together they can do no more than one layer. Add a ReLU at the **!**."
    )


def _render_layer_actions(editor: LayerEditor, layer_count: int, is_full: bool) -> None:
    """Render the buttons that add, move and remove a layer."""
    name, (path, layer) = editor.draft.name, editor.selection

    def add_layer(branch_name: str | None, key: str) -> None:
        selected_path, selected = editor.selection
        target = selected_path._replace(position=selected_path.position + 1)
        if branch_name and isinstance(selected, Residual):
            target = LayerPath(selected_path.get_branch_path(branch_name), len(selected.shortcut))
        editor.add_layer(st.session_state[key], target)

    menus: list[tuple[str, str | None, str]] = [("Add", None, f"{name}-add")]
    if isinstance(layer, Residual):
        menus.append(("Add to shortcut", "shortcut", f"{name}-add-to-shortcut"))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown(f":green[**{path} · {layer}**]", width="stretch")
        with st.empty():  # Always one element, so that the buttons keep their position.
            render_undo_button(name, type="tertiary")
        buttons = st.container(horizontal=True, gap="xsmall", width="content")
        for label, branch_name, key in menus:
            buttons.menu_button(
                label,
                TITLES,
                format_func=TITLES.__getitem__,
                key=key,
                on_click=partial(add_layer, branch_name, key),
                disabled=is_full,
            )
        for label, action, is_enabled in (
            ("Earlier", partial(editor.move_layer, -1), editor.find_move_target(-1)),
            ("Later", partial(editor.move_layer, 1), editor.find_move_target(1)),
            ("Remove", editor.remove_layer, editor.can_remove_layer()),
        ):
            # A new button for each length, so that a double click removes one layer.
            buttons.button(
                label, f"{name}-{label}-{layer_count}", on_click=action, disabled=not is_enabled
            )


def _render_layer_fields(
    layer: Layer, key: str, on_change: Callable[[str, object], None], channel_count: int
) -> None:
    """Render an input for each field of `layer`, whose input has `channel_count` channels."""
    names = [name for name in LAYER_FIELD_HELP if name in type(layer).model_fields]
    if not names:
        st.caption(LAYER_DESCRIPTIONS.get(layer.kind, ""))
        return
    with st.container(key=f"fields-of-{key}"):
        for name in names:
            options: dict[str, Any] = {"help": LAYER_FIELD_HELP[name]}
            field_key, on_field_change = f"{key}-{name}", partial(on_change, name)
            if name == "size" and isinstance(layer, WindowLayer):
                _render_kernel_size(layer, field_key, on_field_change, options)
            elif name == "padding" and isinstance(layer, WindowLayer):
                st.selectbox(
                    "Padding",
                    PADDINGS,
                    **options,
                    **bind_widget(field_key, layer.padding, on_field_change),
                )
            elif name == "groups" and isinstance(layer, Conv):
                _render_group_count_input(layer, channel_count, field_key, on_field_change, options)
            else:
                render_number_field(
                    name.title(), layer, name, on_field_change, field_key, **options
                )


def _render_group_count_input(
    layer: Conv,
    channel_count: int,
    key: str,
    on_change: Callable[[object], None],
    options: dict[str, Any],
) -> None:
    """Render the `groups` input, unless only one value is valid, as for one input channel."""
    common_divisor = math.gcd(channel_count, layer.filters)
    divisors = {n for n in range(1, common_divisor + 1) if common_divisor % n == 0}
    if len(choices := sorted(divisors | {layer.groups})) > 1:
        st.selectbox(
            "Groups",
            choices,
            format_func=lambda n: f"{n} (depthwise)" if n == channel_count > 1 else str(n),
            **options,
            **bind_widget(key, layer.groups, on_change),
        )


def _render_kernel_size(
    layer: WindowLayer, key: str, on_change: Callable[[object], None], options: dict[str, Any]
) -> None:
    """Render the kernel size inputs. A square kernel stays square until its width is edited."""
    height, width = layer.kernel
    options = options | {"min_value": 1, "max_value": MAX_SIDE}
    rows = bind_widget(key, height, lambda new: on_change(new if height == width else (new, width)))
    render_number_input("Kernel rows", **options, **rows)
    columns = bind_widget(
        f"{key}-across", width, lambda new: on_change(new if new == height else (height, new))
    )
    render_number_input("Kernel columns", **options, **columns)
