"""The Teach page's state. The classes and their examples are in the visitor's store."""

from pydantic import Field

from ...session.feature_state import FeatureSelectionState
from ...session.page_state import Selection


class TeachState(FeatureSelectionState):
    page = "teach"

    source: Selection = Field(None, serialization_alias="by")
