"""The room's challenge: its leaderboard, and a plot of accuracy against parameter count."""

from collections.abc import Callable
from functools import partial
from html import escape

import streamlit as st

from core.teaching.challenges import Challenge, ChallengeResult
from core.workshop import leaderboards, room_state
from core.workshop.challenge_catalogue import find_challenge, list_challenges
from core.workshop.homework import assignments
from core.workshop.leaderboards import LeaderboardRow
from core.workshop.learners import Learner

from ...components import links
from ...components.charts import Trace, build_chart_data, escape_label, mount_chart
from ...components.figure_export import register_figure
from ...server.services import get_services
from ...server.tabs import Json, Updates
from ...session import live, room_role
from ...session.binding import bind_widget
from ...session.navigation import navigate_to
from ...session.text import capture_errors, escape_markdown, render_captured_error
from ...session.undo import render_confirmation
from ..train.state import TrainState, build_challenge_url
from . import challenge_form, screen

MAX_VISIBLE_ROWS = 10
SIZE_TICKS = [digit * 10**power for power in range(1, 8) for digit in (1, 3)]
LABELLED_POINT_COUNT = 1  # The top entries are close together, so more labels would overlap.


def render_for_presenter() -> None:
    """Render the challenge picker, the buttons that add, end and delete one, and the board."""
    challenge, challenges = room_state.get_current_challenge(), list_challenges()
    has_ended = room_state.has_challenge_ended(challenge)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.selectbox(
            "Challenge",
            challenges,
            format_func=lambda name: challenges[name].title,
            label_visibility="collapsed",
            width=260,
            **bind_widget("room-challenge", challenge.name, _set_challenge),
        )
        is_hidden = assignments.is_challenge_hidden(challenge.name)
        end_label = "End it" if is_hidden else "End it, and reveal the test scores"
        st.button(
            "Open it again" if has_ended else end_label,
            "end-challenge",
            on_click=_set_challenge_ended,
            args=(challenge, not has_ended),
        )
        challenge_form.render_popover()
        if challenge.is_custom:
            render_confirmation(
                "Delete",
                f"This deletes **{escape_markdown(challenge.title)}** and its leaderboard. "
                "Learners keep their runs.",
                "Yes, delete it",
                "delete-challenge",
                partial(_delete_challenge, challenge),
            )
    _render_goal(challenge)
    _render_presenter_leaderboard(challenge)


def render_for_learner(start_challenge: Callable[[Challenge], None]) -> None:
    """Render the challenge's goal, the button that enters it, and the leaderboard."""
    challenge, learner = room_state.get_current_challenge(), room_role.get_learner()
    _render_goal(challenge)
    if room_state.has_challenge_ended(challenge):
        st.caption("It has ended, so the leaderboard no longer changes.")
    elif learner and challenge.name in leaderboards.list_entered_challenges(learner):
        url = build_challenge_url(challenge, room_role.get_seed())
        links.render_link("Try to do better", url, "button primary")
    else:
        st.button(
            "Take the challenge",
            "enter",
            type="primary",
            on_click=_enter_challenge,
            args=(challenge, start_challenge),
        )
        st.caption("Your best run's size and scores then go on the leaderboard.")
    render_captured_error("challenge")
    _render_learner_leaderboard(challenge)


def _render_goal(challenge: Challenge) -> None:
    st.html(f'<p class="goal">{escape(challenge.title)}: <span>{escape(challenge.goal)}</span></p>')


def _render_presenter_leaderboard(challenge: Challenge) -> None:
    """Render the live leaderboard and its plot."""

    def build_updates(_: object) -> Updates:
        standings = leaderboards.compute_leaderboard(challenge)
        table = _build_leaderboard_data(challenge, standings, None)
        return {"board": table, "board-chart": _build_plot_data(challenge, standings)}

    render_captured_error("room")
    updates = live.register_watcher("board", screen.create_room_source(), build_updates)
    table, plot = st.columns([6, 7], gap="large")
    with table:
        screen.mount_screen("board", updates["board"])
    with plot:
        mount_chart("board-chart", updates["board-chart"])
    register_figure("board", f"Leaderboard: {challenge.title}", challenge.goal)
    register_figure("board-chart", f"Results: {challenge.title}", challenge.goal)


def _render_learner_leaderboard(challenge: Challenge) -> None:
    """Render the live leaderboard, including the current learner's row."""
    room, learner = get_services().room, room_role.get_learner()
    updates = live.register_watcher(
        "board",
        lambda: room.snapshot.leaderboards,
        lambda _: {
            "board": _build_leaderboard_data(
                challenge, leaderboards.compute_leaderboard(challenge), learner
            )
        },
    )
    screen.mount_screen("board", updates["board"])
    register_figure("board", f"Leaderboard: {challenge.title}", challenge.goal)


def _build_leaderboard_data(
    challenge: Challenge, standings: list[LeaderboardRow], learner: Learner | None
) -> Json:
    """Return the leaderboard's component data for `learner`, or for the presenter if None."""
    learner_rows = [
        x for x in standings[MAX_VISIBLE_ROWS:] if learner and x.learner.id == learner.id
    ]
    visible_standings = standings[:MAX_VISIBLE_ROWS] + learner_rows
    baseline_order = challenge.get_sort_key(challenge.baseline) if challenge.baseline else ()
    return screen.build_screen_data(
        "board",
        challenge=challenge,
        rows=visible_standings,
        baseline_index=sum(
            challenge.get_sort_key(ChallengeResult(x.parameters, x.validation, 0)) < baseline_order
            for x in visible_standings
        ),
        count=len(standings),
        moved_count=sum(x.rank != x.test_rank for x in standings),
        is_revealed=room_state.is_challenge_revealed(challenge),
        viewer=learner,
        may_moderate=learner is None,
    )


def _build_plot_data(challenge: Challenge, standings: list[LeaderboardRow]) -> Json:
    """Return the chart data of each entry's accuracy against its parameter count."""
    sizes, baseline = [x.parameters for x in standings], challenge.baseline
    names = [escape_label(x.learner.nickname) for x in standings]

    def create_scatter_trace(name: str, xs: list[int], ys: list[float], **style: object) -> Trace:
        return {"name": name, "x": xs, "y": ys, "mode": "markers", "cliponaxis": False} | style

    traces = [
        create_scatter_trace(
            "Validation",
            sizes,
            [x.validation for x in standings],
            mode="markers+text",
            text=names[:LABELLED_POINT_COUNT] + [""] * len(names[LABELLED_POINT_COUNT:]),
            textposition="bottom center",
            hovertext=names,
            marker={"size": 18, "opacity": 0.8},
            colour="primary",
        ),
    ]
    if baseline:
        traces.append(
            create_scatter_trace(
                "Baseline",
                [baseline.parameters],
                [baseline.validation],
                marker={"size": 26, "symbol": "star"},
                colour="green",
            )
        )
    if tests := [x.test for x in standings if x.test is not None]:
        marker = {"size": 15, "symbol": "diamond-open", "line": {"width": 3}}
        traces.append(
            create_scatter_trace(
                "Test", sizes, tests, hovertext=names, marker=marker, colour="orange"
            )
        )
    target = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    target |= {"y0": challenge.target, "y1": challenge.target}
    target |= {"line": {"color": "gray", "dash": "dash"}}
    # Without data, Plotly ignores autorangeoptions. A log axis's range is in powers of ten.
    is_empty = not (standings or baseline)
    x_range, y_range = ({"range": [2.8, 5.2]}, {"range": [0, 1]}) if is_empty else ({}, {})
    return build_chart_data(
        traces,
        ("Parameters, on a log scale", "Accuracy"),
        height="calc(var(--screen) - 11rem)",
        x={"type": "log", "tickformat": ",", "tickvals": SIZE_TICKS, **x_range},
        y={
            "tickformat": ".2~%",
            "autorangeoptions": {"clipmin": _compute_min_accuracy(standings), "clipmax": 1},
            **y_range,
        },
        subject=challenge.name,
        more={"shapes": [target] if challenge.target else [], "meta": {"textRems": 1.3}},
    )


def _compute_min_accuracy(standings: list[LeaderboardRow]) -> float:
    """Return the y axis's lower limit, so that a diverged run cannot compress the other points."""
    scores = sorted(x.validation for x in standings) or [1]
    return max(2 * scores[len(scores) // 2] - 1.06, 0)


@capture_errors("room")
def _set_challenge(name: str) -> None:
    if challenge := find_challenge(name):
        room_role.get_presenter().set_challenge(challenge)


@capture_errors("room")
def _delete_challenge(challenge: Challenge) -> None:
    room_role.get_presenter().delete_challenge(challenge)


@capture_errors("room")
def _set_challenge_ended(challenge: Challenge, has_ended: bool) -> None:
    room_role.get_presenter().end_challenge(challenge, has_ended)


def _enter_challenge(challenge: Challenge, start_challenge: Callable[[Challenge], None]) -> None:
    """Enter `challenge`, and open it on the Train page."""
    start_challenge(challenge)
    navigate_to(TrainState.get().replace(tab=None).to_url())
