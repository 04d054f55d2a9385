"""Serialising arrays for a browser: quantised to integers, and compressed together."""

import base64
import zlib
from typing import Any

import numpy as np

from ...common.arrays import Array

type Packed = dict[str, Any]
# Quantisation levels from zero to an array's maximum. Colours need few, and printed sums many.
COLOUR_LEVELS, SUM_LEVELS = 31, 4095


def pack_tree(tree: object, levels: int) -> Packed:
    """Convert `tree` to JSON data, replacing each array by its offset in the `numbers` buffer."""
    chunks: list[Array] = []
    end = 0

    def replace_arrays(node: object) -> object:
        nonlocal end
        if isinstance(node, dict):
            return {name: replace_arrays(child) for name, child in node.items()}
        if isinstance(node, list):
            return [replace_arrays(child) for child in node]
        if not isinstance(node, np.ndarray):
            return node
        values = replace_non_finite(node)
        scale = float(np.abs(values).max()) / levels or 1.0
        start, end = end, end + values.size
        chunks.append(np.rint(values.ravel() / scale).astype("<i2"))
        return {"start": start, "count": values.size, "scale": scale}

    replaced = replace_arrays(tree)
    numbers = zlib.compress(b"".join(chunk.tobytes() for chunk in chunks), level=1)
    return {"tree": replaced, "numbers": base64.b64encode(numbers).decode()}


def replace_non_finite(values: Array) -> Array:
    """Replace the NaNs and infinities of a diverged network, which JSON cannot represent."""
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=1e30, neginf=-1e30)
