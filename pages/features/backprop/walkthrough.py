"""The walkthrough of backpropagation on a 2-2-2 network, one equation at a time."""

from functools import partial
from html import escape

import streamlit as st
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from core.teaching.backprop import WorkedExample, build_tiny_example
from core.teaching.course.page_values import WalkthroughValues

from ...components.charts import create_line_trace, render_chart
from ...session import lesson
from ...session.binding import bind_widget
from ...session.embedding import is_embedded
from ...session.undo import push_undo, render_undo_button
from .network_diagram import render_network
from .state import MAX_UPDATES, BackpropState
from .steps import STEPS, UPDATE, get_source_code

STEP_NAMES = [step.name for step in STEPS]


def render_walkthrough() -> None:
    """Render the step controls, the network, and the current step's equation and code."""
    index, (example, losses) = _get_step_index(), replay_updates()
    lesson.report_values(WalkthroughValues(index + 1))
    step = STEPS[index]
    visible_example = example.apply_sgd_step(_get_learning_rate()) if step is UPDATE else example
    with st.container(
        key="backprop-steps", horizontal=True, vertical_alignment="center", gap="xsmall"
    ):
        st.button(
            "Back",
            on_click=lambda: _set_step_index(max(_get_step_index() - 1, 0)),
            disabled=index == 0,
        )
        st.button("Next", type="primary", icon=":material/arrow_forward:", on_click=_advance_step)
        st.segmented_control(
            "Step",
            STEP_NAMES,
            required=True,
            label_visibility="collapsed",
            **bind_widget(
                "backprop-names", step.name, lambda name: _set_step_index(STEP_NAMES.index(name))
            ),
        )
    with st.container(key="backprop"):
        with st.container():
            render_network(visible_example, step)
        with st.container(key="backprop-explanation", gap="xsmall"):
            st.markdown(f"#### {index + 1}. {step.name}")
            st.latex(step.equation)
            st.markdown(step.explanation)
            calculation = "<br>".join(
                map(escape, step.format_calculation(example, _get_learning_rate()))
            )
            st.html(f'<p class="worked">{calculation}</p>')
            # st.code would fetch a megabyte of scripts, for every language that there is.
            if is_embedded():
                return
            st.html(
                highlight(get_source_code(step), PythonLexer(), HtmlFormatter(cssclass="source"))
            )
        _render_training_controls([*losses, visible_example.loss] if step is UPDATE else losses)


def replay_updates() -> tuple[WorkedExample, list[float]]:
    """Return the example after the visitor's updates, and the loss after each update."""
    learning_rates, state = BackpropState.get().updates, st.session_state
    applied_rates, example, losses = state.get("backprop-progress", (None, None, None))
    if applied_rates is None or applied_rates != learning_rates[: len(applied_rates)]:
        example = build_tiny_example()
        applied_rates, losses = (), [example.loss]
    for learning_rate in learning_rates[len(applied_rates) :]:
        example = example.apply_sgd_step(learning_rate)
        losses = [*losses, example.loss]
    state["backprop-progress"] = learning_rates, example, losses
    return example, losses


def _reset_weights() -> None:
    if updates := BackpropState.get().updates:
        BackpropState.update(updates=())
        push_undo("backprop", "Undo the reset", partial(BackpropState.update, updates=updates))


def _render_training_controls(losses: list[float]) -> None:
    """Render the training buttons, the learning rate slider and the loss curve."""
    controls, curve = st.columns([1, 2], vertical_alignment="center")
    with controls:
        with st.container(horizontal=True, gap="xsmall"):
            is_at_limit = len(losses) > MAX_UPDATES
            st.button("Train 20 steps", on_click=_append_updates, args=(20,), disabled=is_at_limit)
            st.button("Reset", on_click=_reset_weights)
            render_undo_button("backprop", type="tertiary")
        help_text, binding = "The size of each update.", BackpropState.bind("learning_rate")
        st.slider("Learning rate", step=0.1, format="%.1f", help=help_text, **binding)
    with curve:
        render_chart(
            "loss",
            [create_line_trace(range(len(losses)), losses, mode="lines+markers")],
            ("Updates", "Loss"),
            height=140,
            x={"range": [-0.3, max(len(losses), 10)]},
            y={"rangemode": "tozero"},
        )


def _get_step_index() -> int:
    return BackpropState.get().step_number - 1


def _set_step_index(index: int) -> None:
    BackpropState.update(step_number=index + 1)


def _get_learning_rate() -> float:
    return BackpropState.get().learning_rate


def _advance_step() -> None:
    """Increment the step index. After the last step, apply the update and reset the index."""
    if STEPS[_get_step_index()] is UPDATE:
        _append_updates(1)
    _set_step_index((_get_step_index() + 1) % len(STEPS))


def _append_updates(update_count: int) -> None:
    """Add `update_count` updates at the current learning rate to the page's state."""
    learning_rate = round(_get_learning_rate(), 1)  # As the URL spells it.
    BackpropState.update(updates=BackpropState.get().updates + (learning_rate,) * update_count)
