"""Data-parallel training: each process runs the passes for its own shard of the batch.

Threads would spend their time waiting for the GIL between short NumPy calls, so the replicas
are processes. Arrays lie in a memory-mapped file, and a pipe says when they are ready.
"""

import json
import signal
import sys
import weakref
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...common.arrays import CACHE_LINE, Array
from ...common.errors import LabError
from ...common.processes import ChildProcess
from ..network import Network
from ..stack import LAYER_TYPES, is_built_in, iter_layers
from .fused_executor import FusedExecutor
from .tuning import configure_numpy

# A core with less than this to do costs more in start-up and in messages than it saves.
MIN_MACS_PER_STEP = 10_000_000
MIN_MACS_PER_RUN = 2_000_000_000
MIN_SHARD_SIZE = 16

# A request is one of these opcodes and a count, of examples or of the seed integers that follow.
FORWARD, BACKWARD, RESEED = range(3)
DONE = b"."


class DataParallel:
    """A network's training passes, sharded over as many of `cores` as the workload justifies."""

    def __init__(
        self, network: Network, seed: int, batch_size: int, image_count: int, cores: int = 1
    ) -> None:
        self.network, self.executor = network, FusedExecutor(network, np.random.default_rng())
        self.replicas: list[Replica] = []
        self._active_replicas: list[Replica] = []
        self.close = weakref.finalize(self, _kill_replicas, self.replicas)
        process_count = min(
            cores,
            batch_size // MIN_SHARD_SIZE,
            batch_size * network.mac_count // MIN_MACS_PER_STEP,
            image_count * network.mac_count // MIN_MACS_PER_RUN,
        )
        # A custom layer may depend on the whole batch, so its network is never sharded.
        if process_count > 1 and all(map(is_built_in, iter_layers(network.layers))):
            self._start_replicas(process_count, batch_size)
        self.reseed(seed)

    def forward(self, x: Array) -> Array:
        """Shard the batch `x` over the processes, and concatenate their outputs."""
        if not self.replicas:
            return self.executor.forward(x)
        shard_size = self._shard_size = x.shape[-1] // (len(self.replicas) + 1)
        active = self._active_replicas
        active[:] = self.replicas if shard_size else []
        for rank, replica in enumerate(active):
            replica.shared["weights"] = self.network.weights
            replica.shared["x"][:shard_size] = np.moveaxis(
                x[..., rank * shard_size :][..., :shard_size], -1, 0
            )
            replica.send_request(FORWARD, shard_size)
        local_output = self.executor.forward(x[..., len(active) * shard_size :])
        for replica in active:
            replica.receive_bytes(len(DONE))
        replica_outputs: list[Array] = [replica.shared["y"][:, :shard_size] for replica in active]
        return np.hstack([*replica_outputs, local_output])

    def backward(self, dy: Array) -> Array:
        """Shard `dy` as `forward` did, and return the sum of the processes' gradients."""
        if not self.replicas:
            return self.executor.backward(dy)
        shard_size, active = self._shard_size, self._active_replicas
        for rank, replica in enumerate(active):
            replica.shared["y"][:, :shard_size] = dy[:, rank * shard_size :][:, :shard_size]
            replica.send_request(BACKWARD, shard_size)
        gradient = self.executor.backward(dy[:, len(active) * shard_size :].copy())
        for replica in active:
            replica.receive_bytes(len(DONE))
            gradient += replica.shared["gradient"]
        return gradient

    def reseed(self, *seed: int) -> None:
        """Reseed every process, so that later dropout masks depend only on `seed`."""
        _seed_executor(self.executor, *seed, 1)
        for number, replica in enumerate(self.replicas, start=2):
            replica.send_request(RESEED, len(seed) + 1, *seed, number)

    def _start_replicas(self, process_count: int, batch_size: int) -> None:
        """Start `process_count` − 1 replicas, and wait until they are ready."""
        from ...common.temporary import (
            create_temporary_directory,  # Replicas start sooner without it.
        )

        network, active = self.network, self._active_replicas
        layers = [layer.model_dump() for layer in network.layers]
        with create_temporary_directory() as directory:
            for rank in range(1, process_count):
                path = str(directory / str(rank))
                shared = _map_shared_arrays(path, "w+", network, batch_size)
                arguments = json.dumps([path, layers, network.input_shape, batch_size])
                self.replicas.append(Replica(ChildProcess(__name__, arguments), shared))
            for replica in self.replicas:
                replica.receive_bytes(len(DONE))

        def all_reduce(part: Array) -> Array:
            """Sum `part` over all processes, so that batch norm covers the whole batch."""
            for replica in active:
                part = part + np.ndarray(part.shape, part.dtype, replica.receive_bytes(part.nbytes))
            for replica in active:
                replica.child.send_message(part.tobytes())
            return part

        for context in self.executor.contexts:
            context.all_reduce = all_reduce


class Replica(NamedTuple):
    """Another process with the same network, and the memory that is shared with it."""

    child: ChildProcess
    shared: Array

    def send_request(self, *numbers: int) -> None:
        """Send `numbers` to the replica as int64 values."""
        self.child.send_message(np.array(numbers, np.int64).tobytes())

    def receive_bytes(self, size: int) -> bytes:
        """Read `size` bytes from the replica. Raise LabError if it has exited."""
        message = self.child.output.read(size)
        if len(message) < size:
            raise LabError("A worker process died, perhaps for lack of memory. Try with one core.")
        return message


def _kill_replicas(replicas: list[Replica]) -> None:
    while replicas:
        replicas.pop().child.kill_process()


def _seed_executor(executor: FusedExecutor, *seed: int) -> None:
    rng = np.random.default_rng(seed)
    for context in executor.contexts:
        context.rng = rng


def _map_shared_arrays(path: str, mode: Any, network: Network, batch_size: int) -> Array:
    """Memory-map the shared arrays. `y` holds the outputs, and then their gradient."""
    shapes = {
        "weights": network.weights.shape,
        "gap": (-network.weights.size % CACHE_LINE,),  # Starts the gradient on a cache line too.
        "gradient": network.weights.shape,
        "x": (batch_size, *network.input_shape),
        "y": (*network.plans[-1].output_shape, batch_size),
    }
    layout = np.dtype([(name, np.float32, shape) for name, shape in shapes.items()])
    return np.asarray(np.memmap(path, layout, mode, shape=()))


def _serve_requests(
    path: str, layers: list[dict[str, Any]], shape: list[int], batch_size: int
) -> None:
    """Run a replica's main loop: handle each request until stdin closes."""

    def read_integers(count: int) -> list[int]:
        return np.frombuffer(sys.stdin.buffer.read(8 * count), np.int64).tolist()

    def send_reply(message: bytes) -> None:
        sys.stdout.buffer.write(message)
        sys.stdout.buffer.flush()

    def all_reduce(part: Array) -> Array:
        send_reply(part.tobytes())
        return np.frombuffer(sys.stdin.buffer.read(part.nbytes), part.dtype).reshape(part.shape)

    network = Network([LAYER_TYPES[layer["kind"]](**layer) for layer in layers], tuple(shape))
    shared = _map_shared_arrays(path, "r+", network, batch_size)
    network.weights, y = shared["weights"], shared["y"]
    executor = FusedExecutor(network, gradient=shared["gradient"])
    for context in executor.contexts:
        context.all_reduce = all_reduce
    send_reply(DONE)
    while request := read_integers(2):
        action, count = request
        if action == RESEED:
            _seed_executor(executor, *read_integers(count))
            continue
        if action == FORWARD:
            y[:, :count] = executor.forward(np.moveaxis(shared["x"][:count], 0, -1))
        else:
            executor.backward(y[:, :count].copy())
        send_reply(DONE)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle.
    with configure_numpy(), suppress(BrokenPipeError):
        _serve_requests(*json.loads(sys.argv[1]))
