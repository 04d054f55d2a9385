"""The Results page's state."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer

from ...session.page_state import PageState, Selection

MAX_COMPARED = 6
DRAWING_OPTION = "Your drawing"


def _parse_ids(value: str | tuple[str, ...]) -> tuple[str, ...]:
    ids = value.split(",") if isinstance(value, str) else value
    return tuple(dict.fromkeys(filter(None, ids)))[:MAX_COMPARED]


class ResultsState(PageState):
    page = "results"

    # Of runs, or of one sweep. If it is empty, the newest is shown.
    selected_ids: Annotated[
        tuple[str, ...], BeforeValidator(_parse_ids), PlainSerializer(",".join, str)
    ] = Field(default=(), serialization_alias="chosen")
    newest_seen_id: str | None = Field(default=None, exclude=True)  # None until the first rerun.
    run_tab: Selection = Field(default=None, serialization_alias="look")
    comparison_tab: Selection = Field(default=None, serialization_alias="compare")
    run_plot: Selection = Field(default=None, serialization_alias="run-plot")
    comparison_plot: Selection = Field(default=None, serialization_alias="overlay-plot")
    sweep_plot: Selection = Field(default=None, serialization_alias="sweep-plot")
    measure: Selection = None
    images: Selection = None  # The input of Shift and turn.

    @classmethod
    def create_drawing_robustness_state(cls, run_ids: tuple[str, ...]) -> ResultsState:
        """Return the state that opens the robustness tab with the visitor's drawing as input."""
        tab_field = "comparison_tab" if len(run_ids) > 1 else "run_tab"
        return cls(selected_ids=run_ids, images=DRAWING_OPTION).replace(
            **{tab_field: "Shift and turn"}
        )
