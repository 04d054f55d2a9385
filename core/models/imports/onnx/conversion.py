"""Converting an ONNX graph into a model, one node at a time."""

import json
import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto

from ....common.arrays import Shape
from ....common.errors import LabError
from ....common.tasks import report_progress
from ....data.dataset import Preprocessing
from ....nn import Dense, Sigmoid
from ....nn.layer import format_shape
from ...capacity import check_input_size, check_network_loadable
from ...metadata import MAX_CREDIT_LENGTH, MIN_CROP_FRACTION
from ...model import Model
from ..assembly import TrainedLayer, assemble_model
from ..options import SCALINGS, ImportOptions, get_channel_statistics
from .constants import FOLDED_OPERATORS, fold_constant
from .operators import ARITHMETIC_OPERATORS, CONVERTERS, convert_node
from .parsing import CORRUPTION_MESSAGE, Node, decode_tensor, format_name, parse_model
from .symbolic import SymbolicTensor

SUPPORTED_OPERATORS = {*CONVERTERS, *ARITHMETIC_OPERATORS, *FOLDED_OPERATORS}
STANDARD_DOMAINS = "", "ai.onnx"
FLOAT_TYPES = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16
MAX_BATCH_SIZE = 2**16
# What NumPy raises for a node with missing, surplus or mismatched inputs or attributes.
MALFORMED_NODE_ERRORS = ArithmeticError, AttributeError, LookupError, TypeError, ValueError


def import_onnx(content: bytes, options: ImportOptions, name: str = "") -> Model:
    """Convert the ONNX classifier in `content`. Raise LabError that names any unsupported node."""
    proto = parse_model(content)
    nodes = _select_supported_nodes(proto.graph)
    with np.errstate(all="ignore"):
        input_name, image = _read_input(proto.graph, nodes, options)
        scaled = _prepend_input_scaling(image, options)
        scores = _convert_to_class_scores(_convert_graph(proto, nodes, input_name, scaled))
    class_count, input_shape = scores.layer_shape[0], image.layer_shape
    check_network_loadable([x.layer for x in scores.layers], input_shape, class_count)
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    preprocessing: Any = metadata.get("preparation")
    is_own_export = preprocessing in get_args(Preprocessing)
    producer = " ".join(f"{proto.producer_name} {proto.producer_version}".split())[:60]
    return assemble_model(
        scores.layers,
        input_shape,
        options.class_names or _parse_stored_class_names(metadata.get("classes", ""), class_count),
        name=name or (str(proto.graph.name) if is_own_export else ""),
        credit=" ".join(str(metadata.get("credit", "")).split())[:MAX_CREDIT_LENGTH]
        or f"Imported from an ONNX file that {producer or 'an unknown program'} wrote.",
        loss=scores.loss or "cross_entropy",
        preprocessing=preprocessing if is_own_export else None,
        handwriting=options.handwriting,
        crop_fraction=_read_crop_fraction(metadata, is_own_export, input_shape),
    )


def _select_supported_nodes(graph: GraphProto) -> list[NodeProto]:
    """Return the nodes that the outputs need. Raise LabError if any has an unknown operator."""
    needed_names, nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if not needed_names.isdisjoint(node.output):
            needed_names.update(filter(None, node.input))
            nodes.append(node)
    unsupported = {
        node.op_type: node
        for node in nodes
        if node.op_type not in SUPPORTED_OPERATORS or node.domain not in STANDARD_DOMAINS
    }
    if unsupported:
        listed = ", ".join(map(_describe_node, list(unsupported.values())[::-1][:5]))
        raise LabError(
            f"This ONNX file has operators that Digit Lab has no layer for: {listed}. A network "
            "may have convolution, pooling, dense layers, batch norm, skip connections, ReLU, "
            "ReLU6, leaky ReLU, sigmoid and tanh."
        )
    return nodes[::-1]


def _describe_node(node: NodeProto) -> str:
    name = node.name or next(iter(node.output), "")
    return f"{format_name(node.op_type).strip("'")} (node {format_name(name)})"


def _read_input(
    graph: GraphProto, nodes: list[NodeProto], options: ImportOptions
) -> tuple[str, SymbolicTensor]:
    """Return the name and layout of the graph's only input. A dynamic batch size is set to 1."""
    constant_names = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constant_names]
    if len(inputs) != 1 or inputs[0].type.tensor_type.elem_type not in FLOAT_TYPES:
        names = ", ".join(format_name(value.name) for value in inputs[:5]) or "none"
        raise LabError(f"An ONNX classifier must have one input, of floats. This one has {names}.")
    declared = [max(x.dim_value, 0) for x in inputs[0].type.tensor_type.shape.dim[:8]]
    is_transposed = any(
        node.op_type == "Transpose" and [*x.ints] == [0, 3, 1, 2]
        for node in nodes
        for x in node.attribute
    )
    match declared:
        case [_, channels, _, 1 | 3] if is_transposed or channels not in {1, 3}:
            order = "nhwc"
        case [_, 1 | 3, _, _]:
            order = "nchw"
        case [_, _, _]:
            order = "nhw"
        case [batch, length] if length and math.isqrt(length) ** 2 == length:
            order, declared = "nhw", [batch, *[math.isqrt(length)] * 2]
        case _:
            raise LabError(
                f"The ONNX input has the shape {tuple(x or '?' for x in declared)}. It must be "
                "(N, C, H, W) or (N, H, W, C), with 1 or 3 channels."
            )
    sizes = {"c": 1} | dict(zip(order, declared, strict=True))
    for axis in "hw":
        if not (sizes[axis] or options.input_size):
            raise LabError("This network takes images of any size. Give input_size (--input-size).")
        if options.input_size and sizes[axis] not in {0, options.input_size}:
            raise LabError(
                f"input_size is {options.input_size}, but this network's input is fixed at "
                f"{sizes['h']}×{sizes['w']}. Leave input_size out."
            )
        sizes[axis] = sizes[axis] or options.input_size or 0
    sizes["n"] = sizes["n"] or 1
    check_input_size((sizes["h"], sizes["w"]))
    if sizes["n"] > MAX_BATCH_SIZE:
        raise LabError(f"The ONNX input has a batch size of {sizes['n']:,}. Export it with 1.")
    shape = tuple(sizes[axis] for axis in order)
    if len(inputs[0].type.tensor_type.shape.dim) == 2:
        shape = shape[0], shape[1] * shape[2]
    return inputs[0].name, SymbolicTensor.from_input(sizes, order, shape)


def _prepend_input_scaling(image: SymbolicTensor, options: ImportOptions) -> SymbolicTensor:
    """Prepend a layer that converts pixels in [0, 1] to the network's expected input range."""
    mean, std = get_channel_statistics(options.scaling or SCALINGS["0..1"], image.sizes["c"])
    scaled = image.arrange_axes("nhwc").apply_affine(1 / std, -mean / std)
    return scaled.arrange_axes(image.order, image.shape)


def _convert_graph(
    proto: ModelProto, nodes: list[NodeProto], input_name: str, image: SymbolicTensor
) -> SymbolicTensor:
    """Convert `nodes` in order, and return the graph's output."""
    graph = proto.graph
    opset = max((x.version for x in proto.opset_import if x.domain in STANDARD_DOMAINS), default=0)
    reader_counts = Counter(name for x in nodes if x.op_type != "Shape" for name in x.input)
    reader_counts.update(output.name for output in graph.output)
    try:
        values: dict[str, Any] = {x.name: decode_tensor(x) for x in graph.initializer}
    except LabError:  # It is a ValueError, with a more specific message.
        raise
    except MALFORMED_NODE_ERRORS:
        raise LabError(CORRUPTION_MESSAGE) from None

    def store_value(name: str, value: Any) -> None:
        if not isinstance(value, SymbolicTensor):
            value = np.asarray(value)
        elif reader_counts[name] > 1:
            value = replace(value, is_shared=True)
        values[name] = value

    store_value(input_name, image)
    for proto_node in nodes:
        report_progress()
        try:
            node = Node.from_proto(proto_node, opset)
            inputs = [values[name] if name else None for name in proto_node.input]
            if any(isinstance(value, SymbolicTensor) for value in inputs):
                store_value(proto_node.output[0], convert_node(node, inputs))
            else:
                store_value(proto_node.output[0], fold_constant(node, inputs, image.budget))
        except LabError as error:
            raise LabError(f"Cannot import {_describe_node(proto_node)}. {error}") from None
        except MALFORMED_NODE_ERRORS as error:
            raise LabError(
                f"Cannot import {_describe_node(proto_node)}. Its inputs or attributes are not "
                f"valid ({type(error).__name__}: {str(error)[:200]}). Export the network again."
            ) from None
    outputs = [values.get(output.name) for output in graph.output]
    tensors = [x for x in outputs if isinstance(x, SymbolicTensor)]
    # Logits and their probabilities count as one output.
    if not tensors or len(tensors) < len(outputs) or len({x.layers for x in tensors}) > 1:
        names = ", ".join(format_name(output.name) for output in graph.output[:5]) or "none"
        raise LabError(
            f"An ONNX classifier must have one output, of class scores. This one has {names}."
        )
    return max(tensors, key=lambda tensor: bool(tensor.loss))


def _convert_to_class_scores(output: SymbolicTensor) -> SymbolicTensor:
    """Convert `output` to a vector of scores for two or more classes, ending in a dense layer."""
    expected_groups = output.select_non_singleton_axes("n"), output.order.replace("n", "")
    if list(filter(None, output.group_axes())) != list(filter(None, expected_groups)):
        raise LabError(
            f"The ONNX output has the shape {format_shape(output.shape)}. A classifier's is "
            "(N, classes)."
        )
    loss, scores = output.loss, replace(output, loss=None).to_vector()
    scores.require_no_pending_operations()
    ends_in_sigmoid = not loss and isinstance(scores.last_layer, Sigmoid)
    (class_count,) = scores.layer_shape
    if class_count == 1:  # A binary classifier: σ(z) is the second value of softmax(0, z).
        scores = replace(scores, layers=scores.layers[:-1]) if ends_in_sigmoid else scores
        if isinstance(scores.last_layer, Dense):
            arrays = {k: np.concatenate([0 * v, v]) for k, v in scores.layers[-1].arrays.items()}
            head = TrainedLayer(Dense(units=2), arrays)
            return replace(scores, layers=(*scores.layers[:-1], head), layer_shape=(2,))
        return scores.append(Dense(units=2), {"weight": np.eye(2)[:, 1:], "bias": np.zeros(2)})
    if not any(isinstance(x.layer, Dense) for x in scores.layers):  # Fine-tuning replaces one.
        scores.budget.reserve_array((class_count, class_count))
        arrays = {"weight": np.eye(class_count, dtype=np.float32), "bias": np.zeros(class_count)}
        scores = scores.append(Dense(units=class_count), arrays)
    return replace(scores, loss="quadratic" if ends_in_sigmoid else loss)


def _parse_stored_class_names(text: str | bytes, class_count: int) -> list[str]:
    """Return the names in the JSON list that Digit Lab exports, or else the class indices."""
    with suppress(ValueError, RecursionError):
        if isinstance(names := json.loads(text), list) and len(names) == class_count:
            return list(map(str, names))
    return list(map(str, range(class_count)))


def _read_crop_fraction(
    metadata: dict[str, str], is_own_export: bool, input_shape: Shape
) -> float | None:
    """Return the centre crop fraction from the `metadata` of a Digit Lab export.

    For other files, a colour input uses the full central square.
    """
    if not is_own_export:
        return 1 if input_shape == (input_shape[0], input_shape[0], 3) else None
    with suppress(KeyError, ValueError):
        if MIN_CROP_FRACTION <= (fraction := float(metadata["centre_crop"])) <= 1:
            return fraction
    return None
