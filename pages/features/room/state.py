"""The Room page's state in one tab. What the room shares is in its database."""

from pydantic import Field

from ...session.page_state import PageState, Selection


class RoomState(PageState):
    page = "room"

    tab: Selection = Field(None, serialization_alias="show")
    wall_model_id: str | None = Field(None, exclude=True)
