"""Reading an ONNX file within the limits, without ever opening another file."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ....common.arrays import Array
from ....common.errors import LabError
from ....common.limits import limits
from ...capacity import check_limit, check_network_size

FIELDS_PER_NODE = 60  # PyTorch writes about 50, with its annotations and the tensors' shapes.
MAX_RANK = 8
NUMERIC_TYPES = {
    *(TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BOOL),
    *(TensorProto.INT64, TensorProto.INT32, TensorProto.INT8, TensorProto.UINT8),
}
# Protocol Buffers' wire types, and the field types that take 1 byte in a file and 8 in memory.
VARINT, LENGTH_DELIMITED, FIXED_SIZES = 0, 2, {1: 8, 5: 4}
VARINT_TYPES = {FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_INT64, FieldDescriptor.TYPE_UINT64}
CORRUPTION_MESSAGE = "This ONNX file is cut short or damaged. Export it again."


class Node(NamedTuple):
    operator: str
    attributes: dict[str, Any]
    opset: int

    @classmethod
    def from_proto(cls, node: NodeProto, opset: int) -> Node:
        values = {x.name: helper.get_attribute_value(x) for x in node.attribute}
        attributes = {
            name: decode_tensor(value) if isinstance(value, TensorProto) else value
            for name, value in values.items()
        }
        return cls(node.op_type, attributes, opset)

    def get_integers(self, name: str, value: Array | None) -> list[int] | None:
        """Return an integer list from the input `value`, or the attribute `name` in old opsets."""
        integers = self.attributes.get(name) if value is None else value.reshape(-1)
        if integers is not None and len(integers) > 2 * MAX_RANK:
            raise ValueError(f"{name} has {len(integers):,} values")
        return None if integers is None else [int(x) for x in integers]


def parse_model(content: bytes) -> ModelProto:
    """Parse `content`. Raise LabError if it is corrupt, too large, or refers to other files."""
    try:
        _check_field_count(content)
        model = ModelProto.FromString(content)
    except DecodeError, IndexError, KeyError, UnicodeError:
        raise LabError(CORRUPTION_MESSAGE) from None
    if not model.graph.node:
        raise LabError(CORRUPTION_MESSAGE)
    check_limit(len(model.graph.node), limits.onnx_nodes, "ONNX nodes", "ONNX_NODES")
    check_network_size(0, sum(map(_count_elements, model.graph.initializer)))
    return model


def decode_tensor(tensor: TensorProto) -> Array:
    """Return the values of `tensor`, after checking its declared size and its location."""
    check_network_size(0, _count_elements(tensor))
    if tensor.data_type not in NUMERIC_TYPES:
        raise LabError(
            f"The ONNX tensor {format_name(tensor.name)} has data type {tensor.data_type}, which "
            "is not supported. Export the network with float32 weights."
        )
    return numpy_helper.to_array(tensor)


def format_name(name: str | bytes) -> str:
    """Quote and truncate a name from the file, which is bytes if it is not valid UTF-8."""
    return repr(name[:80])


def _count_elements(tensor: TensorProto) -> int:
    """Return the declared size of `tensor`. Raise LabError if its values are in another file."""
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise LabError(
            "This ONNX file keeps its weights in another file (external data), which is never "
            "read. Export it with torch.onnx.export(…, external_data=False), or join the files "
            'with onnx.save(onnx.load("model.onnx"), "joined.onnx").'
        )
    if len(tensor.dims) > MAX_RANK or min(tensor.dims, default=0) < 0:
        raise LabError(CORRUPTION_MESSAGE)
    return math.prod(max(size, 1) for size in tensor.dims)


def _check_field_count(content: bytes) -> None:
    """Raise LabError if `content` has too many protobuf fields.

    This runs before parsing, since 2 bytes in a file can become 200 in memory.
    """
    field_count, pending = 0, [(ModelProto.DESCRIPTOR, 0, len(content))]
    while pending:
        descriptor, *bounds = pending.pop()
        for number, start, end in _iter_fields(content, *bounds):
            field = descriptor.fields_by_number.get(number) if end > start else None
            if field and field.message_type:
                pending.append((field.message_type, start, end))
            field_count += end - start if field and field.type in VARINT_TYPES else 1
            if field_count > FIELDS_PER_NODE * limits.onnx_nodes:
                raise LabError(
                    f"This ONNX file has more fields than {limits.onnx_nodes:,} nodes need, which "
                    "is the limit. Use a smaller model, or raise DIGIT_LAB_ONNX_NODES."
                )


def _iter_fields(content: bytes, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield each protobuf field's number and byte range. The range is empty for a scalar."""
    while position < end:
        key, position = _read_varint(content, position)
        wire_type, length = key & 7, 0
        if wire_type == LENGTH_DELIMITED:
            length, position = _read_varint(content, position)
        elif wire_type == VARINT:
            _, position = _read_varint(content, position)
        else:
            position += FIXED_SIZES[wire_type]
        if position + length > end:
            raise DecodeError
        yield key >> 3, position, position + length
        position += length


def _read_varint(content: bytes, position: int) -> tuple[int, int]:
    """Decode the protobuf varint at `position`. Return its value and the next position."""
    value = 0
    for index in range(10):
        byte = content[position + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise DecodeError
