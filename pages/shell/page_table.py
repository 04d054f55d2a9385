"""Every page's title, navigation group and state type. Its name is its script and its URL path."""

from typing import NamedTuple

from core.workshop import is_room_enabled

from ..features.backprop.state import BackpropState
from ..features.course.state import CourseState
from ..features.draw.state import DrawState
from ..features.filters.state import FiltersState
from ..features.home.state import HomeState
from ..features.playground.state import PlaygroundState
from ..features.results.state import ResultsState
from ..features.room.state import RoomState
from ..features.shapes.state import ShapesState
from ..features.teach.state import TeachState
from ..features.train.state import TrainState
from ..session.page_state import PageState


class PageEntry(NamedTuple):
    title: str
    icon: str
    state_type: type[PageState]
    group: str = ""  # A page without a group is listed before the groups.


PAGES = {
    entry.state_type.page: entry
    for entry in (
        PageEntry("Home", ":material/home:", HomeState),
        PageEntry("Course", ":material/school:", CourseState),
        PageEntry("Room", ":material/groups:", RoomState),
        PageEntry("Playground", ":material/scatter_plot:", PlaygroundState, "Concepts"),
        PageEntry("Filters", ":material/filter_b_and_w:", FiltersState, "Concepts"),
        PageEntry("Layer shapes", ":material/grid_on:", ShapesState, "Concepts"),
        PageEntry("Backpropagation", ":material/sync_alt:", BackpropState, "Concepts"),
        PageEntry("Train", ":material/model_training:", TrainState, "Training"),
        PageEntry("Results", ":material/insights:", ResultsState, "Training"),
        PageEntry("Draw", ":material/draw:", DrawState, "Recognition"),
        PageEntry("Custom classes", ":material/category:", TeachState, "Recognition"),
    )
}
PAGE_TITLES = {name: entry.title for name, entry in PAGES.items()}


def list_page_names() -> list[str]:
    """Return the names of the available pages. Room is available only in a workshop."""
    return [name for name in PAGES if name != "room" or is_room_enabled()]


def get_heading(page: str) -> str:
    return "Digit Lab" if page == "home" else PAGE_TITLES[page]
