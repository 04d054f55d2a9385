"""The named values that pages report, which the conditions of a task compare.

To add some: define a class here, pass an instance to `lesson.report_values` on the page, and list
its fields in docs/lessons.md. A field is a number, a bool or a str. `Annotated` lists the options
of a str. A value of None satisfies no condition.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self, dataclass_transform

from ...common.arrays import Array
from ...models.metadata import ModelMetadata
from ...nn.conv import Conv
from ...nn.stack import LayerPlan
from ..experiments import EXPERIMENTS
from ..playground.learning import PlaygroundMetrics
from ..playground.points import GENERATORS
from ..playground.setup import Setup

FRACTION = "from 0 to 1"
Fraction = Annotated[float | None, FRACTION]


@dataclass_transform(frozen_default=True)
class PageValues:
    """Values that `pages` report together. Each subclass becomes a frozen dataclass."""

    pages: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, pages: tuple[str, ...]) -> None:
        cls.pages = pages
        dataclass(frozen=True)(cls)


def list_value_types(page: str) -> list[type[PageValues]]:
    return [value_type for value_type in PageValues.__subclasses__() if page in value_type.pages]


class DigitBrowserValues(PageValues, pages=("home",)):
    digit: str


class NeuronValues(PageValues, pages=("home",)):
    x1: float
    x2: float
    w1: float
    w2: float
    bias: float
    output: float
    activation: Annotated[str, ("Sigmoid", "ReLU", "Tanh")]


class RecognitionValues(PageValues, pages=("home", "draw", "results")):
    """A model's result for one finished drawing."""

    prediction: str
    confidence: Fraction
    is_prepared: bool


class PlaygroundValues(PageValues, pages=("playground",)):
    """The setup, and the epoch and metrics that playback has reached."""

    data: Annotated[str, tuple(GENERATORS)]
    point_count: int
    input_count: int
    hidden_layer_count: int
    hidden_unit_count: int
    activation: Annotated[str, ("tanh", "relu", "sigmoid", "none")]
    optimiser: Annotated[str, ("sgd", "momentum", "adam")]
    penalty: Annotated[str, ("none", "l1", "l2")]
    learning_rate: float
    epoch: int
    loss: float
    accuracy: Fraction
    validation_loss: float | None
    validation_accuracy: Fraction

    @classmethod
    def from_playback(
        cls,
        setup: Setup,
        epoch: int,
        training: PlaygroundMetrics,
        validation: PlaygroundMetrics | None,
    ) -> Self:
        return cls(
            data=setup.data,
            point_count=len(setup.own) if setup.data == "own" else setup.points,
            input_count=len(setup.inputs),
            hidden_layer_count=len(setup.layers),
            hidden_unit_count=sum(setup.layers),
            activation=setup.activation,
            optimiser=setup.optimiser,
            penalty=setup.penalty,
            learning_rate=setup.rate,
            epoch=epoch,
            loss=training.loss,
            accuracy=training.accuracy,
            validation_loss=validation.loss if validation else None,
            validation_accuracy=validation.accuracy if validation else None,
        )


class FeatureMapValues(PageValues, pages=("filters",)):
    """A summary of the results of all the selected filters."""

    filter_count: int
    output_height: int
    output_width: int
    min_value: float
    max_value: float
    interior_response_count: int  # Results that are zero in the top and bottom rows, but not all.

    @classmethod
    def from_results(cls, results: Sequence[Array]) -> Self:
        return cls(
            filter_count=len(results),
            output_height=results[0].shape[0],
            output_width=results[0].shape[1],
            min_value=float(min(result.min() for result in results)),
            max_value=float(max(result.max() for result in results)),
            interior_response_count=sum(bool(x.any() and not x[[0, -1]].any()) for x in results),
        )


class SelectedCellValues(PageValues, pages=("filters",)):
    selected_value: float


class LayerValues(PageValues, pages=("shapes",)):
    input_height: int
    input_width: int
    input_channels: int
    kernel_size: int
    output_height: int
    output_width: int
    output_channels: int
    parameter_count: int
    multiplication_count: int
    is_depthwise: bool

    @classmethod
    def from_plan(cls, plan: LayerPlan, kernel_size: int) -> Self:
        (height, width, channels), (rows, columns, maps) = plan.input_shape, plan.output_shape
        counts = plan.parameter_count, plan.mac_count
        is_depthwise = isinstance(plan.layer, Conv) and plan.layer.groups > 1
        return cls(height, width, channels, kernel_size, rows, columns, maps, *counts, is_depthwise)


class WalkthroughValues(PageValues, pages=("backprop",)):
    step: int


class NudgeValues(PageValues, pages=("backprop",)):
    nudge: float


class DepthValues(PageValues, pages=("backprop",)):
    activation: Annotated[str, ("Sigmoid", "ReLU", "Tanh")]
    hidden_layer_count: int


class RunValues(PageValues, pages=("train",)):
    """The run that has just ended."""

    parameter_count: int
    train_image_count: int
    epoch_count: float
    learning_rate: float
    batch_size: int
    accuracy: Fraction
    validation_accuracy: Fraction

    @classmethod
    def from_metadata(cls, metadata: ModelMetadata) -> Self:
        phase = metadata.last_phase
        return cls(
            parameter_count=metadata.parameters,
            train_image_count=phase.train_images,
            epoch_count=phase.epochs,
            learning_rate=phase.recipe.rate,
            batch_size=phase.recipe.batch_size,
            accuracy=phase.curve[-1].train.accuracy if phase.curve else None,
            validation_accuracy=phase.validation.accuracy if phase.validation else None,
        )


class ExperimentValues(PageValues, pages=("train", "results")):
    """The prepared experiment whose runs have all ended."""

    experiment: Annotated[str, tuple(EXPERIMENTS)]
