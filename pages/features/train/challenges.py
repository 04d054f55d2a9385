"""Challenges on the Train page, for a person alone and for a learner in a room."""

from functools import partial

import streamlit as st

from core.common.errors import LabError
from core.recipes.recipe import Recipe
from core.teaching.challenges import Challenge, ChallengeResult
from core.workshop import challenge_entries, is_room_enabled, leaderboards, room_state
from core.workshop.challenge_catalogue import find_challenge, list_challenges

from ...server.services import get_services
from ...server.tabs import Updates
from ...session import live, room_role, visitor
from ...session.modules import mount_markup
from ...session.text import capture_errors, escape_markdown, render_captured_error
from . import base_model
from .state import TRAINING_DRAFT, TrainState, get_dataset_id


def render_panel() -> None:
    """Render each challenge's goal, scores and buttons."""
    st.caption(
        "Each is one run from random weights, and is judged on validation. The baseline is "
        "what a recipe of ours reaches on MNIST."
    )
    render_captured_error("challenge")
    learner = room_role.get_learner()
    for challenge in list_challenges().values():
        with st.container(border=True, gap="xsmall"):
            st.markdown(f"{_format_goal(challenge)}  \n{_format_scores(challenge)}")
            if learner and challenge.name in leaderboards.list_entered_challenges(learner):
                _render_rank(challenge, f"rank-{challenge.name}")
            with st.container(horizontal=True, vertical_alignment="center"):
                _render_buttons(
                    challenge,
                    is_baseline_hidden=is_room_enabled()
                    and not visitor.is_presenter()
                    and not room_state.is_challenge_revealed(challenge),
                )
    if learner:
        st.caption("Taking one puts your best run's size and scores on the room's leaderboard.")


def render_active_challenge() -> None:
    """Render the selected challenge's goal, scores and rank, under the Start button."""
    with st.empty():
        if challenge := _get_active_challenge():
            lines = (
                _format_goal(challenge),
                _format_scores(challenge),
                _describe_ineligibility(challenge),
            )
            st.info("  \n".join(filter(None, lines)), icon=":material/flag:")
    with st.empty():
        if challenge:
            _render_rank(challenge, "rank")


@capture_errors("challenge")
def start_challenge(challenge: Challenge) -> None:
    """Select and enter `challenge`. Its recipe replaces a preset, but not an edited recipe."""
    dataset = challenge.dataset
    if not find_challenge(challenge.name):
        raise LabError("The presenter has deleted this challenge. Take another.")
    if TRAINING_DRAFT.preset:
        _load_recipe(challenge, challenge.starter_recipe.replace(seed=room_role.get_seed()))
    elif get_dataset_id() != dataset.id:
        recipe = TRAINING_DRAFT.recipe.adapt_to_dataset(dataset.shape, dataset.class_count)
        _load_recipe(challenge, recipe)
    TrainState.update(challenge=challenge.name)
    if learner := room_role.get_learner():
        leaderboards.enter_challenge(learner, challenge)


def _get_active_challenge() -> Challenge | None:
    return find_challenge(TrainState.get().challenge)


def _render_buttons(challenge: Challenge, is_baseline_hidden: bool) -> None:
    """Render a challenge's buttons. In a room, the baseline recipe is hidden until it ends."""
    name, learner = challenge.name, room_role.get_learner()
    if challenge == _get_active_challenge() and (
        not learner or name in leaderboards.list_entered_challenges(learner)
    ):
        leave = partial(TrainState.update, challenge=None)
        st.button("Put it aside", f"leave-{name}", on_click=leave)
    else:
        st.button(
            "Take it", f"take-{name}", type="primary", on_click=start_challenge, args=(challenge,)
        )
    if challenge.hint:
        st.popover("Hint", type="tertiary", key=f"hint-{name}").markdown(challenge.hint)
    recipes = {"Load a simple start": challenge.starter_recipe.replace(seed=room_role.get_seed())}
    if challenge.baseline_recipe and not is_baseline_hidden:
        recipes["Load the baseline"] = challenge.baseline_recipe
    for label, recipe in recipes.items():
        load = partial(_load_recipe, challenge, recipe)
        st.button(label, f"{label}-{name}", type="tertiary", on_click=load)


def _format_goal(challenge: Challenge) -> str:
    return f"**{escape_markdown(challenge.title)}**: {escape_markdown(challenge.goal)}"


def _format_scores(challenge: Challenge) -> str:
    """Return Markdown that compares the visitor's best result with the baseline."""
    best = challenge_entries.find_best_result(visitor.get_store(), challenge)
    if not (baseline := challenge.baseline):
        return f"Your best: **{_format_result(best)}**." if best else ""
    if not best:
        return f"Baseline: {_format_result(baseline)}."
    success_note = (
        " **You have beaten it!**"
        if challenge.get_sort_key(best) < challenge.get_sort_key(baseline)
        else ""
    )
    best_text, baseline_text = _format_result(best), _format_result(baseline)
    return f"Your best: **{best_text}**. Baseline: {baseline_text}.{success_note}"


def _render_rank(challenge: Challenge, key: str) -> None:
    """Render the learner's rank in `challenge`, updated when other learners' runs finish."""
    if not (learner := room_role.get_learner()):
        return
    room = get_services().room

    def build_updates(_: object) -> Updates:
        ranks = {x.learner.id: x.rank for x in leaderboards.compute_leaderboard(challenge)}
        rank = ranks.get(learner.id)
        return {
            key: {"markup": f"Number <b>{rank}</b> of {len(ranks)} in the room" if rank else ""}
        }

    mount_markup(
        key, live.register_watcher(key, lambda: room.snapshot.leaderboards, build_updates)[key]
    )


def _describe_ineligibility(challenge: Challenge) -> str | None:
    """Return why the next run is ineligible for `challenge`, or None if it is eligible."""
    learner = room_role.get_learner()
    rule = challenge.find_recipe_violation(TRAINING_DRAFT.recipe)
    if get_dataset_id() != challenge.dataset.id or base_model.get_base_model_id():
        rule = f"Under Data, choose {challenge.dataset.name} and no fine-tuning."
    if rule:
        return f":orange[This run would not count. {escape_markdown(rule)}]"
    if learner and room_state.has_challenge_ended(challenge):
        return "The presenter has ended it, so the leaderboard no longer changes."
    if learner and challenge.name not in leaderboards.list_entered_challenges(learner):
        return "To go on the room's leaderboard, take it under Challenges."
    return None


def _format_result(result: ChallengeResult) -> str:
    return f"{result.validation:.2%} with {result.parameters:,} parameters"


def _load_recipe(challenge: Challenge, recipe: Recipe) -> None:
    """Load `recipe`, and select the dataset of `challenge` without fine-tuning."""
    TRAINING_DRAFT.start_from(recipe)
    TrainState.update(dataset_id=challenge.dataset.id, base_model_id=None, head=None)
