"""The Draw page's state."""

from typing import Annotated

from pydantic import Field

from core.teaching.experiments import EXPERIMENTS

from ...session.feature_state import FeatureSelectionState
from ...session.page_state import Selection, build_choice_validator


class DrawState(FeatureSelectionState):
    page = "draw"

    source: Selection = None
    view: Selection = Field(default=None, serialization_alias="closer")
    prepare: bool = True
    # From 1. The dataset's size sets its upper bound.
    image_number: int = Field(default=1, ge=1, le=10**9, serialization_alias="image")
    # None is each picker's default.
    model_id: str | None = Field(default=None, serialization_alias="model")
    # Without `model_id`, the model is the visitor's own run of this experiment's last value.
    experiment: Annotated[str, build_choice_validator(EXPERIMENTS)] | None = None
    second_model_id: str | None = Field(default=None, exclude=True)
    # The Embedding view. The layer is numbered from 1, and None is the last hidden layer.
    embedding_layer: int | None = Field(
        default=None, ge=1, le=10**4, serialization_alias="embedding-layer"
    )
    projection: Selection = None
    has_thumbnails: bool = Field(default=False, serialization_alias="thumbnails")
    dataset_id: str | None = Field(default=None, serialization_alias="data")
    # Why this answer. None is the predicted class, and each method's default layer.
    explained_class: Selection = Field(default=None, serialization_alias="explain-class")
    explained_layer: Selection = Field(default=None, serialization_alias="explain-layer")
    has_random: bool = Field(default=False, serialization_alias="random")
    # Adversarial. None is the default target.
    target_class: Selection = Field(default=None, serialization_alias="target")
    is_attack_confident: bool = Field(default=False, serialization_alias="confident")
    # Another visitor's model, which replaces the pickers' models.
    publication_id: str | None = Field(default=None, serialization_alias="published")

    @property
    def admits_to_room(self) -> bool:
        return not self.publication_id

    @property
    def allows_private_datasets(self) -> bool:
        return not self.publication_id  # Its owner sees what everyone else sees.
