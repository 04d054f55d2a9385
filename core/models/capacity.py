"""The limits on a model that is opened. They are looser than those on training one."""

from collections.abc import Sequence

from ..common.arrays import Shape
from ..common.errors import LabError
from ..common.limits import MB, limits
from ..nn.fast.memory import BYTES_PER_ELEMENT, estimate_buffer_bytes
from ..nn.layer import Layer, format_shape
from ..nn.stack import count_layers, infer_shapes


def get_max_parameter_count() -> int:
    """Return the parameter limit for loading a model. Any model trainable here is within it."""
    return max(limits.model_parameters, limits.parameters)


def get_max_file_mb() -> int:
    """Return the size limit of a model file: its weights, and the hashes of its examples."""
    return (BYTES_PER_ELEMENT * get_max_parameter_count() + 100 * limits.data_examples) // MB + 5


def check_limit(count: float, limit: float, unit: str, setting: str) -> None:
    """Raise LabError if the model's `count` of `unit` exceeds `limit`, the value of `setting`."""
    if count > limit:
        raise LabError(
            f"The limit is {limit:,.0f} {unit}, and this model has at least {count:,.0f}. "
            f"Use a smaller model, or raise DIGIT_LAB_{setting}."
        )


def check_network_size(layer_count: int, parameter_count: int) -> None:
    check_limit(layer_count, limits.layers, "layers", "LAYERS")
    check_limit(parameter_count, get_max_parameter_count(), "parameters", "MODEL_PARAMETERS")


def check_input_size(input_shape: Shape) -> None:
    check_limit(max(input_shape[:2]), limits.input_side, "pixels on an input side", "INPUT_SIDE")


def check_network_loadable(layers: Sequence[Layer], input_shape: Shape, class_count: int) -> None:
    """Raise LabError if `layers` are not a classifier or exceed a limit. Allocate no weights."""
    check_input_size(input_shape)
    check_network_size(count_layers(layers), 0)
    max_class_count = max(limits.model_classes, limits.data_classes)
    check_limit(class_count, max_class_count, "classes", "MODEL_CLASSES")
    plans = infer_shapes(layers, input_shape)
    if plans[-1].output_shape != (class_count,):
        raise LabError(
            f"This model has {format_shape(plans[-1].output_shape)} outputs, but names "
            f"{class_count:,} classes. It needs one name for each output."
        )
    if not any(plan.mac_count for plan in plans):
        raise LabError("This model has no convolution or dense layer, so it is no classifier.")
    check_network_size(0, sum(plan.parameter_count for plan in plans))
    buffer_mb = estimate_buffer_bytes(plans, 1) / MB
    check_limit(buffer_mb, limits.working_memory_mb, "MB of working memory", "WORKING_MEMORY_MB")
