"""A poll as a live component. Asking, voting and revealing are calls, so none reruns a page."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from pydantic import BaseModel

from core.common.errors import LabError
from core.common.limits import limits
from core.storage.store import Store
from core.workshop import histogram, learners, polls
from core.workshop.learners import Learner
from core.workshop.poll_form import PollForm
from core.workshop.polls import Poll
from core.workshop.presenter import Presenter
from core.workshop.room_state import RevealLevel

from ...server.services import get_services
from ...server.tabs import Json, Tab, Updates
from ...session import live, room_role, visitor
from ...session.modules import BROWSER_DIRECTORY, mount_module
from . import screen

# The Room page's tab, the lesson bar, or a panel over any page.
type Layout = Literal["whole", "slim", "overlay"]

SUBMITTED_VOTES_KEY = "submitted-vote-count"


class VoteRequest(BaseModel):
    poll: str
    answer: str


class ControlRequest(BaseModel):
    poll: str
    action: Literal["NOTHING", "VOTES", "ANSWER", "broadcast", "close"]  # Or a RevealLevel's name.


def render_poll(key: str, layout: Layout, get_poll: Callable[[], Poll | None]) -> None:
    """Mount the poll that `get_poll()` returns, and keep it current. It must not use Streamlit."""
    tab, store, room = live.get_tab(), visitor.get_store(), get_services().room
    is_presenter = room_role.is_presenter()

    def get_learner_source() -> object:
        statuses = room.snapshot.broadcast_poll, layout == "whole" and room.snapshot.selected_poll
        return statuses, room.shown_vote_count, tab.state.get(SUBMITTED_VOTES_KEY)

    def build_updates(_: object) -> Updates:
        poll = get_poll()
        learner = None if is_presenter or not poll else learners.join_room(store)
        return {key: _build_poll_data(poll if is_presenter or learner else None, layout, learner)}

    if is_presenter:
        live.register_call("control-poll", ControlRequest, partial(_control_poll, tab))
    else:
        live.register_call("vote", VoteRequest, partial(_submit_vote, tab, store))
    source = screen.create_room_source() if is_presenter else get_learner_source
    _mount_component(key, live.register_watcher(key, source, build_updates)[key])


def render_form() -> None:
    """Mount the presenter's New poll button, with the form that it opens."""
    live.register_call("ask", PollForm, partial(_ask_poll, room_role.get_presenter()))
    _mount_component("new-poll", _build_form_data())


def _mount_component(key: str, data: Json) -> None:
    mount_module(BROWSER_DIRECTORY / "poll.js", data, key, styles="features/room/poll.css")


@cache
def _build_form_data() -> Json:
    return screen.build_screen_data("poll_form", max_characters=limits.poll_characters)


def _build_poll_data(poll: Poll | None, layout: Layout, learner: Learner | None) -> Json:
    """Return the component data of `poll` for `learner`, or for the presenter if that is None."""
    if not poll:
        return {"markup": ""} if layout == "overlay" else screen.build_screen_data("no_poll")
    level, vote = polls.get_visible_level(poll, learner), learner and polls.find_vote(learner, poll)
    can_vote = bool(learner and poll.is_open and not vote)
    shows_votes = level >= RevealLevel.VOTES and not can_vote
    shows_answer = level is RevealLevel.ANSWER
    # A learner's view counts nothing until it shows the votes.
    tally = polls.tally_votes(poll) if shows_votes or not learner else None
    counts = tally.counts if tally and shows_votes else {}
    visible_poll = poll if shows_answer else poll.hide_answer()
    question = visible_poll.question
    data = screen.build_screen_data(
        "poll",
        poll=visible_poll,
        layout=layout,
        tally=tally,
        bars=histogram.build_bars(question, counts),
        correct_count=sum(n for x, n in counts.items() if shows_answer and question.is_correct(x)),
        shows_votes=shows_votes,
        vote=vote,
        can_vote=can_vote,
        actions=None if learner else _list_actions(poll, layout),
    )
    return data | {"overlay": f"{poll.key} {shows_answer}" if layout == "overlay" else None}


def _list_actions(poll: Poll, layout: Layout) -> dict[str, str]:
    """Return the label of each of the presenter's buttons, by ControlRequest action."""
    level, actions = poll.reveal_level, {}
    if level is RevealLevel.VOTES and poll.question.correct_answer:
        actions["ANSWER"] = "Show the answer"
    if level is RevealLevel.NOTHING:
        actions["VOTES"] = "Show the votes"
    elif not (actions and layout == "slim"):
        actions["NOTHING"] = "Hide the votes"
    if poll.is_broadcast:
        actions["close"] = "Close"
    elif layout != "slim":
        actions["broadcast"] = "Show on every page"
    return actions


def _ask_poll(presenter: Presenter, form: PollForm) -> Json:
    presenter.ask_poll(form)
    return {}


def _control_poll(tab: Tab, request: ControlRequest) -> Json:
    presenter = Presenter(tab.token)
    if not (poll := polls.find_poll(request.poll)):
        raise LabError("This poll has been deleted.")
    if request.action == "broadcast":
        presenter.broadcast_poll(poll)
    elif request.action == "close":
        presenter.close_poll()
    else:
        presenter.reveal_poll(poll, RevealLevel[request.action])
    return {}


def _submit_vote(tab: Tab, store: Store, request: VoteRequest) -> Json:
    if not (learner := learners.join_room(store)):
        raise LabError(f"The room is full, at {limits.room_learners}.")
    polls.submit_vote(learner, request.poll, request.answer)
    # The change reaches only this tab's watchers.
    tab.state[SUBMITTED_VOTES_KEY] = tab.state.get(SUBMITTED_VOTES_KEY, 0) + 1
    return {}
