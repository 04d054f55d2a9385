"""The Playground page's state."""

from typing import Self

from core.common.errors import LabError
from core.teaching.playground.setup import Setup

from ...session.page_state import PageState, Query


class PlaygroundState(PageState):
    page = "playground"

    setup: Setup = Setup()

    @classmethod
    def has_parameters_in(cls, query: Query) -> bool:
        return bool(query.keys() & Setup.model_fields)

    @classmethod
    def from_query(cls, query: Query) -> tuple[Self, list[str]]:
        valid_params, errors = {}, []
        for name, texts in query.items():
            try:
                Setup.from_query_params({name: texts[-1]})
                valid_params[name] = texts[-1]
            except LabError as error:
                errors.append(str(error))
        return cls(setup=Setup.from_query_params(valid_params)), errors

    def to_query(self) -> Query:
        return {name: [text] for name, text in self.setup.to_query_params().items()}
