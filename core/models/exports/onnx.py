"""Export a model as ONNX. Its input is (N, C, H, W) float32, with pixels from 0 to 1."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ...common.arrays import Array
from ...nn import (
    AveragePool,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    GlobalAveragePool,
    LeakyReLU,
    MaxPool,
    ReLU6,
    Residual,
)
from ...nn.batch_norm import EPSILON
from ...nn.layer import Arrays
from ...nn.losses import MIN_OUTPUT, CrossEntropy
from ...nn.normalise import Normalise
from ...nn.residual import BRANCHES, select_arrays
from ...nn.shuffle import Shuffle, get_permutation
from ...nn.stack import LayerPlan, require_built_in_layers
from ..model import Model

OPSET, IR_VERSION = 17, 8  # Of 2022, so that older runtimes read the file too.
PARAMETERLESS_OPERATORS = {
    "flatten": "Flatten",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
}


class SequentialGraph:
    """A graph in which each node reads `last_output`, by default that of the node before it."""

    def __init__(self, input_name: str) -> None:
        self.last_output = input_name
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(
        self,
        operator: str,
        *constants: Array,
        operands: Sequence[str] = (),
        output: str = "",
        **attributes: Any,
    ) -> None:
        """Append an `operator` node that reads the last output, `operands` and `constants`."""
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        names = [f"{output}.{index}" for index in range(len(constants))]
        self.constants += map(numpy_helper.from_array, constants, names, strict=True)
        self.nodes.append(
            helper.make_node(
                operator, [self.last_output, *operands, *names], [output], **attributes
            )
        )
        self.last_output = output


def export_onnx(model: Model) -> bytes:
    """Serialise `model` as ONNX, with (N, classes) outputs `probabilities` and raw `scores`."""
    network, card = model.network, model.card
    require_built_in_layers(network.layers, "exported")
    graph = SequentialGraph("pictures")
    for plan, *arrays in zip(network.plans, network.parameters, network.statistics, strict=True):
        _add_layer(graph, plan, arrays[0] | arrays[1])
    graph.add_node("Identity", output="scores")
    if isinstance(model.loss, CrossEntropy):
        graph.add_node("Softmax", output="probabilities", axis=1)
    else:
        graph.add_node("Max", np.array(MIN_OUTPUT, np.float32))
        graph.add_node("LpNormalization", output="probabilities", axis=1, p=1)

    def describe_tensor(name: str, *shape: int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", *shape])

    height, width, channels = card.input_shape
    inputs = [describe_tensor("pictures", channels, height, width)]
    outputs = [describe_tensor(name, len(card.classes)) for name in ("probabilities", "scores")]
    onnx_model = helper.make_model(
        helper.make_graph(graph.nodes, card.name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="Digit Lab",
    )
    metadata = {"classes": json.dumps(card.classes), "preparation": card.preparation}
    if card.last_phase.centre_crop:
        metadata["centre_crop"] = str(card.last_phase.crop_fraction)
    if model.credit:
        metadata["credit"] = model.credit
    helper.set_model_props(onnx_model, metadata)
    return onnx_model.SerializeToString()


def _add_layer(graph: SequentialGraph, plan: LayerPlan, arrays: Arrays) -> None:
    """Append the ONNX nodes of one layer to `graph`."""
    match plan.layer:
        case Dense():
            graph.add_node("Gemm", arrays["weight"], arrays["bias"], transB=1)
        case Conv() | MaxPool() | AveragePool() as layer:
            _add_window_layer(graph, layer, plan, arrays)
        case BatchNorm():
            names = "weight", "bias", "running_mean", "running_var"
            graph.add_node("BatchNormalization", *(arrays[name] for name in names), epsilon=EPSILON)
        case LeakyReLU(slope=slope):
            graph.add_node("LeakyRelu", alpha=float(slope))
        case Normalise(mean=mean, std=std):
            shape = (-1, 1, 1) if len(plan.input_shape) == 3 else (-1,)
            graph.add_node("Sub", np.array(mean, np.float32).reshape(shape))
            graph.add_node("Div", np.array(std, np.float32).reshape(shape))
        case ReLU6():
            graph.add_node("Clip", np.array(0, np.float32), np.array(6, np.float32))
        case GlobalAveragePool():
            graph.add_node("GlobalAveragePool")
            graph.add_node("Flatten")
        case Residual() as block:
            block_input, outputs = graph.last_output, []
            for branch, plans in zip(BRANCHES, plan.branches, strict=True):
                graph.last_output = block_input
                for (prefix, _), nested_plan in zip(block.iter_branch(branch), plans, strict=True):
                    _add_layer(graph, nested_plan, select_arrays(arrays, prefix))
                outputs.append(graph.last_output)
            graph.last_output = outputs[0]
            graph.add_node("Add", operands=outputs[1:])
        case Shuffle():
            height, width, channels = plan.input_shape
            graph.add_node("Reshape", np.array([-1, channels, height * width], np.int64))
            graph.add_node("Gather", get_permutation(height * width).astype(np.int64), axis=2)
            graph.add_node("Reshape", np.array([-1, channels, height, width], np.int64))
        case Dropout():
            pass  # It does nothing outside training.
        case layer:
            graph.add_node(PARAMETERLESS_OPERATORS[layer.kind])


def _add_window_layer(
    graph: SequentialGraph, layer: Conv | MaxPool | AveragePool, plan: LayerPlan, arrays: Arrays
) -> None:
    """Append the ONNX nodes of a convolution or pooling `layer` to `graph`."""
    rows, columns = layer.get_axes(plan.input_shape)
    pads = [rows.before, columns.before, rows.after, columns.after]
    window: dict[str, Any] = {"kernel_shape": layer.kernel, "strides": [layer.stride] * 2}
    dilations = [layer.dilation] * 2
    if isinstance(layer, Conv):
        window["group"] = layer.groups
        graph.add_node("Conv", *arrays.values(), pads=pads, dilations=dilations, **window)
    elif isinstance(layer, MaxPool):
        if layer.dilation > 1 and any(pads):  # Runtimes refuse padding wider than the taps' count.
            border = np.array([0, 0, *pads[:2], 0, 0, *pads[2:]], np.int64)
            graph.add_node("Pad", border, np.array(-np.inf, np.float32))
            pads = [0] * 4
        graph.add_node("MaxPool", pads=pads, dilations=dilations, **window)
    elif layer.dilation == 1:
        graph.add_node("AveragePool", pads=pads, count_include_pad=1, **window)
    else:  # This opset's average has no dilation, so give each channel a filter of equal weights.
        channels = plan.input_shape[2]
        weight = np.full((channels, 1, *layer.kernel), 1 / math.prod(layer.kernel), np.float32)
        graph.add_node("Conv", weight, group=channels, pads=pads, dilations=dilations, **window)
