"""A recipe is everything needed to repeat a training run, as plain data."""

import base64
import json
import math
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError

from ..common.arrays import Shape
from ..common.errors import LabError
from ..common.limits import MB, limits
from ..common.validation import describe_invalid_value
from ..data import mnist
from ..data.dataset import Dataset
from ..nn.conv import Conv
from ..nn.dense import Dense
from ..nn.fast.memory import BYTES_PER_ELEMENT, estimate_training_bytes
from ..nn.layer import Layer, Settings, format_shape
from ..nn.losses import LossName
from ..nn.network import Initialisation
from ..nn.optimisers import OptimiserName
from ..nn.residual import BRANCHES
from ..nn.schedules import ScheduleName
from ..nn.settings import suggest_name
from ..nn.stack import (
    AnyLayer,
    LayerPlan,
    count_layers,
    infer_shapes,
    map_layers,
    require_built_in_layers,
)
from .augmentation import Augmentation

MAX_RECIPE_MB = 1
MIN_TRAINING_STEPS = 150


class Recipe(Settings):
    standard_names: ClassVar[Mapping[str, str]] = {"rate": "learning_rate"}

    layers: tuple[AnyLayer, ...] = Field(min_length=1)
    loss: LossName = "cross_entropy"
    label_smoothing: float = Field(default=0, ge=0, le=0.5)
    optimiser: OptimiserName = "adam"
    rate: float = Field(default=0.003, ge=1e-9, le=1e6)
    momentum: float = Field(default=0.9, ge=0, le=0.999)
    weight_decay: float = Field(default=0, ge=0, le=1)
    schedule: ScheduleName = "one_cycle"
    initialisation: Literal[Initialisation, "whitening"] = "he"
    augmentation: Augmentation = Augmentation()
    batch_size: int = Field(default=64, ge=1, le=4096)
    epochs: int = Field(default=1, ge=1, le=1000)
    # Stop after this many epochs without a lower validation loss, and keep the best. 0 is off.
    early_stopping_epochs: int = Field(default=0, ge=0, le=1000)
    frozen_layer_count: int = Field(default=0, ge=0, le=10_000)  # A residual block counts as one.
    # None uses the dataset's default split size.
    train_size: int | None = Field(default=None, ge=1, le=10**7)
    validation_size: int | None = Field(default=None, ge=0, le=10**7)
    test_size: int | None = Field(default=None, ge=0, le=10**7)
    seed: int = Field(default=0, ge=0, le=2**32)

    @classmethod
    def parse(cls, content: bytes | str | dict[str, Any]) -> Self:
        """Parse a recipe from JSON or a dict. Raise LabError that names any invalid setting."""
        try:
            return cls.model_validate(content if isinstance(content, dict) else json.loads(content))
        except ValidationError as error:
            raise LabError(
                f"This recipe cannot be used. {describe_validation_error(error)}"
            ) from None
        except (ValueError, RecursionError) as error:
            raise LabError(f"This recipe is not valid JSON: {error}.") from None

    def replace(self, **changes: object) -> Self:
        """Return a validated copy with `changes` applied."""
        return self.parse(dict(self) | self.to_stored_keys(changes))

    @property
    def learning_rate(self) -> float:
        return self.rate

    @property
    def random_initialisation(self) -> Initialisation:
        """The distribution of the random weights. `whitening` then replaces some of them."""
        return "he" if self.initialisation == "whitening" else self.initialisation

    @property
    def sizes(self) -> tuple[int | None, int | None, int | None]:
        return self.train_size, self.validation_size, self.test_size

    def to_link(self) -> str:
        """Encode the recipe as a short, URL-safe string."""
        require_built_in_layers(self.layers, "put in a link")
        settings = self.model_dump(exclude_defaults=True)
        packed = zlib.compress(json.dumps(settings, separators=(",", ":")).encode())
        return base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def from_link(cls, text: str) -> Self:
        """Decode `text` from `to_link`. Raise LabError if it is corrupt or has too many layers."""
        try:
            packed = base64.urlsafe_b64decode(text + "==")
            settings = json.loads(zlib.decompressobj().decompress(packed, MAX_RECIPE_MB * MB))
            layer_count = count_layers(settings["layers"])
            if layer_count <= limits.layers:  # Validating thousands of layers would be slow.
                return cls.parse(settings)
        except ValueError, zlib.error, RecursionError, TypeError, KeyError:
            raise LabError("The recipe in this link is damaged. Copy the whole link.") from None
        raise _create_layer_limit_error(layer_count)

    def check_trainable(self, input_shape: Shape, class_count: int) -> list[LayerPlan]:
        """Validate the network for `input_shape` and `class_count`, and return its layer plans.

        Raise LabError if the network is invalid or exceeds a limit.
        """
        if (layer_count := count_layers(self.layers)) > limits.layers:
            raise _create_layer_limit_error(layer_count)
        plans = infer_shapes(self.layers, input_shape)
        if plans[-1].output_shape != (class_count,):
            raise LabError(
                f"The network ends in {format_shape(plans[-1].output_shape)} numbers, but needs one"
                f" for each of {class_count} classes. End it with a Dense layer of "
                f"{class_count} units."
            )
        if not any(layer_plan.mac_count for layer_plan in plans):
            raise LabError("The network has nothing to learn. Add a Dense layer.")
        if self.frozen_layer_count > (head_index := find_head_index(plans)):
            raise LabError(
                f"frozen_layer_count={self.frozen_layer_count} leaves nothing to learn. "
                f"Freeze at most {head_index} layers of this network."
            )
        parameter_count = sum(plan.parameter_count for plan in plans[self.frozen_layer_count :])
        if parameter_count > limits.parameters:
            raise LabError(
                f"The network has {parameter_count:,} parameters, and the limit is "
                f"{limits.parameters:,}. Use fewer units, or pool before Flatten."
            )
        memory_mb = self._estimate_memory_bytes(plans, self.batch_size) / MB
        if memory_mb > limits.working_memory_mb:
            raise LabError(
                f"Training would need about {memory_mb:,.0f} MB of working memory, and the limit "
                f"is {limits.working_memory_mb:,} MB. Use a smaller batch size or fewer filters."
            )
        return plans

    def compute_cache_budget(self, input_shape: Shape) -> int:
        """Return the bytes of working memory that remain for the outputs of frozen layers."""
        plans = infer_shapes(self.layers, input_shape)
        used_bytes = self._estimate_memory_bytes(plans, self.batch_size)
        return max(limits.working_memory_mb * MB - used_bytes, 0)

    def _estimate_memory_bytes(self, plans: list[LayerPlan], batch_size: int) -> int:
        """Estimate the working memory. A frozen layer needs only its weights."""
        count = min(self.frozen_layer_count, len(plans) - 1)
        frozen_bytes = BYTES_PER_ELEMENT * sum(plan.parameter_count for plan in plans[:count])
        return frozen_bytes + estimate_training_bytes(plans[count:], batch_size)

    def adapt_preset(self, data: Dataset) -> Self:
        """Adapt a preset to train on all of `data`, for at least MIN_TRAINING_STEPS steps.

        Handwriting is never flipped. Otherwise a preset applies to MNIST as it is.
        """
        recipe = self
        if self.augmentation.flip and data.preparation == "digit":
            recipe = self.replace(augmentation=dict(self.augmentation) | {"flip": False})
        if (data.name, data.shape) == (mnist.NAME, mnist.SHAPE):
            return recipe
        recipe = recipe.adapt_to_dataset(data.shape, len(data.classes))
        steps_per_epoch = math.ceil(len(data.get_splits()[0]) / recipe.batch_size)
        return recipe.replace(
            train_size=None,
            epochs=max(self.epochs, math.ceil(MIN_TRAINING_STEPS / steps_per_epoch)),
        )

    def reduce_learning_rate(self) -> Self:
        """Return a copy with a tenth of the learning rate, after divergence or for fine-tuning."""
        tenth = float(f"{self.rate / 10:.12g}")  # Or 0.012 would become 0.0012000000000000001.
        return self.replace(rate=max(tenth, 1e-9))

    def adapt_to_dataset(self, input_shape: Shape, class_count: int) -> Self:
        """Return a copy with an output per class, and padding or a smaller batch if needed."""
        layers = replace_output_units(self.layers, class_count)
        try:
            infer_shapes(layers, input_shape)
        except LabError:
            same_padding = {"padding": "same"}
            layers = map_layers(
                layers, lambda x: x.model_copy(update=same_padding) if isinstance(x, Conv) else x
            )
        batch_size = self.batch_size
        with suppress(LabError):
            plans = infer_shapes(layers, input_shape)
            while (
                batch_size > 8
                and self._estimate_memory_bytes(plans, batch_size) > limits.working_memory_mb * MB
            ):
                batch_size //= 2
        return self.replace(layers=layers, batch_size=batch_size)


def replace_output_units(layers: Sequence[Layer], unit_count: int) -> list[Layer]:
    """Return a copy of `layers` whose last Dense layer, if there is one, has `unit_count` units."""
    result = list(layers)
    if indices := [index for index, layer in enumerate(result) if isinstance(layer, Dense)]:
        result[indices[-1]] = result[indices[-1]].model_copy(update={"units": unit_count})
    return result


def find_head_index(plans: Sequence[LayerPlan]) -> int:
    """Return the index in `plans` of the head: the last layer that multiplies by weights."""
    return max(index for index, plan in enumerate(plans) if plan.mac_count)


def _create_layer_limit_error(layer_count: int) -> LabError:
    return LabError(
        f"The limit is {limits.layers} layers, and this has {layer_count:,}. "
        "Remove layers, or raise DIGIT_LAB_LAYERS."
    )


def describe_validation_error(error: ValidationError) -> str:
    """Format pydantic's first error as a sentence, with layers numbered from 1 as on the pages."""
    details = error.errors()[0]
    location = details["loc"]
    if location[:1] == ("layers",) and len(location) > 1:
        path = []  # Each level of nesting adds a branch, an index and a kind.
        while len(location) > 1 and location[0] in BRANCHES and isinstance(location[1], int):
            path.append(f"{'shortcut ' * (location[0] == 'shortcut')}layer {location[1] + 1}")
            location = location[3:]
        location = (", ".join(path), *location[:1])
    subject = ", ".join(map(str, location))[:80] or "The whole of it"
    if details["type"] != "extra_forbidden":
        return f"{subject}: {describe_invalid_value(error)}"
    valid_names = Recipe.list_names() if len(location) == 1 else []
    return f"{subject}: There is no such setting.{suggest_name(subject, valid_names)}"
