"""The state of a page whose network view lets the visitor select a feature map."""

from pydantic import Field

from .page_state import PageState, Selection


class FeatureSelectionState(PageState):
    feature_layer: Selection = Field(default=None, serialization_alias="feature-layer")  # As "4.2".
    # From 1. The layer's channel count sets its upper bound.
    feature_number: int = Field(default=1, ge=1, le=10**6, serialization_alias="feature-map")
    # The selection is in a second model's view. A link cannot name that model.
    is_feature_compared: bool = Field(default=False, exclude=True)
    # Of the view that has shown the selection. None until then, as after a link.
    feature_diagram_id: str | None = Field(default=None, exclude=True)

    @property
    def allows_private_datasets(self) -> bool:
        """Whether the page may show images of the datasets in the visitor's store."""
        return True
