"""A compiled network, and its programs: the bound calls and the memory for one batch size."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple
from weakref import WeakSet

import numpy as np

from ....common.arrays import Array, allocate_aligned_zeros
from ....common.tasks import report_progress
from ...network import Network
from ..memory import SCRATCH_BUDGET
from .calls import Call, view_buffer
from .compiler import compile_layers
from .operations import Layout, Operation, ResidualSum

MAX_IDLE_BYTES = SCRATCH_BUDGET // 2  # Of the programs that are kept for reuse, in all networks.
MAX_IDLE_PROGRAM_COUNT = 8  # For each network.
# NumPy copies a strided operand to a buffer if its contiguous runs are shorter than the buffer.
UFUNC_BUFFER_SIZE = 1024

_program_owners: WeakSet[CompiledNetwork] = WeakSet()
_idle_programs_lock = threading.Lock()


class Node(NamedTuple):
    """An operation, with the indices of the memory slots of its inputs and its output."""

    operation: Operation
    sources: tuple[int, ...]
    target: int
    is_nested: bool  # Whether it is inside a residual block.


class CompiledNetwork:
    """A network's inference pass in one layout. Callers may share it, until the weights change."""

    def __init__(self, network: Network, layout: Layout) -> None:
        self.layout, self.input_shape = layout, network.input_shape
        self.dtype = network.weights.dtype
        operations = compile_layers(network.plans, network.tensors(), layout)
        # With the channels last, the number of layers that have been applied after each operation.
        self.layer_counts = [*operations, len(network.layers)][1:]
        self.nodes: list[Node] = []
        self._add_nodes(operations.values(), 0, frozenset())
        self.idle_programs: deque[Program] = deque(maxlen=MAX_IDLE_PROGRAM_COUNT)
        self.last_use_time = 0.0

    def forward(self, x: Array) -> Array:
        """Return the output for `x`. Both have the batch axis last, as everywhere in the engine."""
        with self._acquire_program(x.shape[-1]) as program, np.errstate():
            np.setbufsize(UFUNC_BUFFER_SIZE)  # Until `errstate` exits.
            *_, y = program.iter_outputs(x)
            return self.layout.swap_axes(y.copy())

    def iter_outputs(self, x: Array) -> Iterator[Array]:
        """Yield `x`, and then the output of each outer operation, with the batch axis last."""
        with self._acquire_program(x.shape[-1]) as program:
            for y in program.iter_outputs(x):
                yield self.layout.swap_axes(y.copy())

    def compute_memory_sizes(self, batch_size: int) -> tuple[list[int], list[int]]:
        """Return the element counts of a program's slots and of its two scratch buffers."""
        slot_sizes, buffer_sizes = {0: math.prod(self.input_shape)}, [(0, 0)]
        for operation, _, target, _ in self.nodes:
            slot_sizes[target] = max(slot_sizes.get(target, 0), math.prod(operation.output_shape))
            buffer_sizes.append(operation.compute_buffer_sizes(batch_size))
        return (
            [batch_size * slot_sizes[slot] for slot in sorted(slot_sizes)],
            [max(sizes) for sizes in zip(*buffer_sizes, strict=True)],
        )

    def estimate_program_bytes(self, batch_size: int) -> int:
        """Return an upper bound on the array bytes of running a batch of `batch_size`."""
        slot_sizes, buffer_sizes = self.compute_memory_sizes(batch_size)
        extra_sizes = [node.operation.estimate_extra_size(batch_size) for node in self.nodes]
        # The largest extra is a training kernel's, whose buffers are freed after each call.
        extra_size = 2 * max(extra_sizes, default=0)
        output_shape = self.nodes[-1].operation.output_shape if self.nodes else self.input_shape
        copy_size = batch_size * (math.prod(self.input_shape) + math.prod(output_shape))
        return self.dtype.itemsize * (sum(slot_sizes) + sum(buffer_sizes) + extra_size + copy_size)

    def estimate_weight_bytes(self) -> int:
        """Return an upper bound on the bytes of the prepared weights and their temporary copies."""
        sizes = [node.operation.count_prepared_weights() for node in self.nodes]
        return self.dtype.itemsize * (sum(sizes) + 3 * max(sizes, default=0))

    def _add_nodes(
        self, operations: Iterable[Operation], source: int, reserved: frozenset[int]
    ) -> int:
        """Add `operations` on slot `source`, leaving `reserved` intact. Return their slot."""
        for operation in operations:
            sources: tuple[int, ...] = (source,)
            if isinstance(operation, ResidualSum):
                first = self._add_nodes(operation.branches[0], source, reserved | {source})
                sources = first, self._add_nodes(operation.branches[1], source, reserved | {first})
            source = sources[0]
            if source in reserved or not operation.works_in_place:
                source = next(slot for slot in count() if slot not in {*reserved, *sources})
            self.nodes.append(Node(operation, sources, source, bool(reserved)))
        return source

    @contextmanager
    def _acquire_program(self, batch_size: int) -> Iterator[Program]:
        """Take an idle program for `batch_size` or create one, and keep it afterwards."""
        with _idle_programs_lock:
            if reused := next((x for x in self.idle_programs if x.batch_size == batch_size), None):
                self.idle_programs.remove(reused)
        program = reused or Program(self, batch_size)
        yield program
        with _idle_programs_lock:
            self.idle_programs.append(program)
            self.last_use_time = time.monotonic()
            if not reused:
                _program_owners.add(self)
                _evict_idle_programs()


class Program:
    """The calls that run one batch of `batch_size` examples. It serves one caller at a time."""

    def __init__(self, compiled: CompiledNetwork, batch_size: int) -> None:
        self.batch_size, self.layout = batch_size, compiled.layout
        slots, buffers = (
            [allocate_aligned_zeros((size,), compiled.dtype) for size in sizes]
            for sizes in compiled.compute_memory_sizes(batch_size)
        )
        self.nbytes = sum(array.nbytes for array in (*slots, *buffers))
        self.input = view_buffer(slots[0], *self.layout.get_shape(compiled.input_shape, batch_size))
        self.steps: list[tuple[list[Call], Array, bool]] = []  # For each node.
        values = {0: self.input}
        for operation, sources, target, is_nested in compiled.nodes:
            shape = self.layout.get_shape(operation.output_shape, batch_size)
            inputs, y = [values[slot] for slot in sources], view_buffer(slots[target], *shape)
            self.steps.append((list(operation.bind(inputs, y, buffers)), y, is_nested))
            values[target] = y

    def iter_outputs(self, x: Array) -> Iterator[Array]:
        """Yield the input and each outer operation's output. Later operations overwrite them."""
        self.input[...] = self.layout.swap_axes(x)
        yield self.input
        for calls, y, is_nested in self.steps:
            report_progress()  # One batch of a large network can take seconds.
            for call in calls:
                call()
            if not is_nested:
                yield y


def _evict_idle_programs() -> None:
    """Free the programs of the least recently used networks, down to MAX_IDLE_BYTES."""
    owners = sorted(_program_owners, key=lambda compiled: compiled.last_use_time)
    total_bytes = sum(program.nbytes for compiled in owners for program in compiled.idle_programs)
    for compiled in owners:
        while compiled.idle_programs and total_bytes > MAX_IDLE_BYTES:
            total_bytes -= compiled.idle_programs.popleft().nbytes
