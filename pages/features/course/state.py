"""The Course page's state. The visitor's progress is in their store."""

from ...session.page_state import PageState


class CourseState(PageState):
    page = "course"
