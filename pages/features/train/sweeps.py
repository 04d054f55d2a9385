"""Setting up a custom sweep or a predefined experiment."""

import streamlit as st

from core.common.errors import LabError
from core.common.limits import limits
from core.jobs.job import Job
from core.jobs.planning import plan_experiment, plan_sweep, require_dataset
from core.recipes.recipe import Recipe
from core.teaching.experiments import EXPERIMENTS
from core.training.sweep import Sweep, format_setting_value, get_sweepable_settings
from core.training.sweep_values import suggest_values

from ...components.controls import render_number_input
from ...components.figures import render_gallery
from ...components.sweep_view import format_setting_label
from ...session import visitor
from ...session.binding import bind_widget
from ...session.text import capture_errors, render_captured_error, render_error
from . import base_model, builder, cost
from .state import MAX_VALUES_CHARACTERS, NO_SETTING, TrainState, get_dataset, get_dataset_id

CUSTOM_SWEEP = "Your own sweep"


def render_panel() -> None:
    """Render the choice between a custom sweep and an experiment, and the selected one."""

    def select_experiment(title: str) -> None:
        TrainState.update(experiment=None if title == CUSTOM_SWEEP else title)

    experiment = TrainState.get().experiment
    st.selectbox(
        "Your own sweep, or a prepared experiment",
        [CUSTOM_SWEEP, *EXPERIMENTS],
        **bind_widget("experiment", experiment or CUSTOM_SWEEP, select_experiment),
    )
    if experiment:
        _render_experiment(experiment)
    else:
        _render_custom_sweep()


def _render_custom_sweep() -> None:
    """Render the controls of a custom sweep, its Start button and its cost estimate."""
    _, recipe = builder.get_name_and_recipe()
    names = sorted(get_sweepable_settings(recipe), key=lambda name: name != "rate")
    names.remove("seed")
    _render_setting("Vary", "first_setting", names, recipe)
    _render_setting("And", "second_setting", [NO_SETTING, *names], recipe)
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
        TrainState.clamp_field("seed_count", 1, limits.sweep_runs)
        render_number_input(
            "Seeds",
            min_value=1,
            max_value=limits.sweep_runs,
            help="Each seed starts from other random weights, which shows how much is luck.",
            width=190,
            **TrainState.bind("seed_count"),
        )
        # Not disabled by a mistake, or the click that commits its correction would be lost.
        st.button(
            "Start sweep",
            "start-sweep",
            icon=":material/stacked_line_chart:",
            on_click=_start_sweep,
            disabled=builder.has_active_job(),
        )
    captured_error = render_captured_error("sweep")
    try:
        cost.render_estimate(_plan_current_sweep())
    except LabError as error:
        if str(error) != captured_error:
            render_error(str(error))


def _render_setting(label: str, field_name: str, options: list[str], recipe: Recipe) -> None:
    """Render the picker of a setting, and the field for its values."""
    if getattr(TrainState.get(), field_name) not in options:
        TrainState.set_field(field_name, options[0])
    with st.container(horizontal=True, gap="xsmall"):
        binding = TrainState.bind(field_name)
        name = st.selectbox(label, options, format_func=format_setting_label, width=190, **binding)
        if name == NO_SETTING:
            return
        parameter, suggestion = f"{binding['key']}-{name}", _suggest_values(recipe, name)

        def set_values(text: str) -> None:
            values = TrainState.get().sweep_values | {parameter: text}
            if text == suggestion:  # It then follows the recipe and the dataset again.
                del values[parameter]
            TrainState.update(sweep_values=values)

        text = TrainState.get().sweep_values.get(parameter, suggestion)
        st.text_input(
            "Values",
            max_chars=MAX_VALUES_CHARACTERS,
            help="With commas between them, and points for decimals.",
            **bind_widget(parameter, text, set_values),
        )


def _suggest_values(recipe: Recipe, name: str) -> str:
    return ", ".join(map(format_setting_value, suggest_values(recipe, name, get_dataset())))


def _render_experiment(title: str) -> None:
    """Render the question of the experiment `title`, its Run button and its cost estimate."""
    experiment, store = EXPERIMENTS[title], visitor.get_store()
    st.markdown(experiment.question)
    if experiment.build_examples:
        render_gallery(experiment.build_examples(), 5, "Images from the experiment")
    st.button(
        "Run the experiment",
        "run-experiment",
        type="primary",
        icon=":material/science:",
        on_click=_run_experiment,
        disabled=builder.has_active_job(),
    )
    render_captured_error("sweep")
    cost.render_estimate(
        plan_experiment(store, title), require_dataset(store, experiment.data).name
    )


def _plan_current_sweep() -> Job:
    """Return the job for the sweep that the page's state describes."""
    state, (name, recipe) = TrainState.get(), builder.get_name_and_recipe()
    if state.first_setting == state.second_setting:
        raise LabError("Choose two different settings, or only one.")
    settings = zip(
        (state.first_setting, state.second_setting), state.values_parameters, strict=True
    )
    vary = {
        setting: state.sweep_values.get(parameter, _suggest_values(recipe, setting))
        for setting, parameter in settings
        if setting != NO_SETTING
    }
    title = f"{name} by {' and '.join(format_setting_label(x).lower() for x in vary)}"
    sweep = Sweep.from_user_input(recipe, vary, state.seed_count)
    base, head = base_model.get_base_model_id(), base_model.get_requested_head()
    return plan_sweep(visitor.get_store(), title, sweep, get_dataset_id(), base, head)


@capture_errors("sweep")
def _start_sweep() -> None:
    if not builder.has_active_job():  # Ignore the second click of a double click.
        visitor.get_scheduler().submit_job(_plan_current_sweep())


@capture_errors("sweep")
def _run_experiment() -> None:
    if (title := TrainState.get().experiment) and not builder.has_active_job():
        visitor.get_scheduler().submit_job(plan_experiment(visitor.get_store(), title))
