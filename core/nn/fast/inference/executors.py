"""Inference in the faster of two layouts, with compiled networks that all callers share."""

import threading
from functools import cache
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from ....common.arrays import Array
from ...dense import Dense
from ...network import Network
from .operations import Layout
from .program import MAX_IDLE_BYTES, CompiledNetwork

MIN_BATCH_LAST_SIZE = 10  # With fewer examples on the last axis, channels last is faster.
# From the fastest. A network gets the first whose program is small enough to keep.
BATCH_SIZES = {Layout.BATCH_LAST: (64, 32), Layout.CHANNELS_LAST: (8, 4, 2)}
CHECKSUM_BLOCK_SIZE = 1024

_caches: WeakKeyDictionary[Network, NetworkCache] = WeakKeyDictionary()
_caches_lock = threading.Lock()


class InferenceExecutor:
    """Runs batches of up to `batch_size` examples. Create a new one after the weights change."""

    def __init__(self, network: Network) -> None:
        self.network, self._cache = network, _get_cache(network)
        self.layout, self.batch_size = self._cache.layout, self._cache.batch_size
        self._compiled: dict[Layout, CompiledNetwork] = {}

    def forward(self, x: Array) -> Array:
        layout = self.layout if x.shape[-1] >= MIN_BATCH_LAST_SIZE else Layout.CHANNELS_LAST
        return self.get_compiled_network(layout).forward(x)

    def get_compiled_network(self, layout: Layout) -> CompiledNetwork:
        if layout not in self._compiled:
            self._compiled[layout] = self._cache.get_compiled_network(self.network, layout)
        return self._compiled[layout]


class NetworkCache:
    """What all executors of one network share. It holds no reference to the network."""

    def __init__(self, network: Network) -> None:
        self.layout, self.batch_size = _select_layout_and_batch_size(network)
        self._copied_weights = _list_copied_weights(network)
        self._checksum, self._lock = b"", threading.Lock()
        self._compiled: dict[Layout, CompiledNetwork] = {}

    def get_compiled_network(self, network: Network, layout: Layout) -> CompiledNetwork:
        """Return the compiled `network`. Compile it again if its weights have changed."""
        checksum = self._compute_checksum(network)
        with self._lock:
            if checksum != self._checksum:
                self._checksum, self._compiled = checksum, {}
            if layout not in self._compiled:
                self._compiled[layout] = CompiledNetwork(network, layout)
            return self._compiled[layout]

    def _compute_checksum(self, network: Network) -> bytes:
        """Project the weights on a random vector, which is faster than a hash."""
        parts = [array for arrays in network.statistics for array in arrays.values()]
        for blocks, remainder in self._copied_weights:
            parts += blocks @ _get_projection_vector(), remainder
        return b"".join([array.tobytes() for array in parts])


def estimate_inference_bytes(network: Network, thread_count: int = 1) -> int:
    """Estimate the peak memory of `thread_count` executors of `network`, without its weights."""
    executor = InferenceExecutor(network)
    sizes = {Layout.CHANNELS_LAST: MIN_BATCH_LAST_SIZE, executor.layout: executor.batch_size}
    compiled = [CompiledNetwork(network, layout) for layout in sizes]
    weight_bytes = sum(x.estimate_weight_bytes() for x in compiled)
    program_bytes = max(x.estimate_program_bytes(sizes[x.layout]) for x in compiled)
    idle_bytes = min(program_bytes, MAX_IDLE_BYTES)  # While a smaller last batch runs.
    return weight_bytes + thread_count * program_bytes + idle_bytes


def _get_cache(network: Network) -> NetworkCache:
    with _caches_lock:
        if network not in _caches:
            _caches[network] = NetworkCache(network)
        return _caches[network]


def _select_layout_and_batch_size(network: Network) -> tuple[Layout, int]:
    for layout, batch_sizes in BATCH_SIZES.items():
        compiled = CompiledNetwork(network, layout)
        for batch_size in batch_sizes:
            if compiled.estimate_program_bytes(batch_size) <= MAX_IDLE_BYTES:
                return layout, batch_size
    return Layout.CHANNELS_LAST, 1


def _list_copied_weights(network: Network) -> list[tuple[Array, Array]]:
    """Return views of each run of weights that compiling copies, as blocks and a remainder."""
    views: list[tuple[Array, Array]] = []
    weights = network.weights
    for is_dense, plans in groupby(network.plans, lambda plan: type(plan.layer) is Dense):
        run, weights = np.split(weights, [sum(plan.parameter_count for plan in plans)])
        if run.size and not is_dense:
            remainder, blocks = np.split(run, [run.size % CHECKSUM_BLOCK_SIZE])
            views.append((blocks.reshape(-1, CHECKSUM_BLOCK_SIZE), remainder))
    return views


@cache
def _get_projection_vector() -> Array:
    return np.random.default_rng(0).uniform(1, 2, CHECKSUM_BLOCK_SIZE).astype(np.float32)
