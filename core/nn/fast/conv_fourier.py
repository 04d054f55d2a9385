"""Convolution in the frequency domain, computed entirely as real matrix products.

By the convolution theorem, filtering only scales and shifts each frequency component. So transform
each channel, mix the channels at each frequency with one small matrix, and transform back: a
filter's k² multiplications per pixel become 1.5. The transforms cost once per channel, not once
per pair of channels, so this method is fastest when there are many.

The feature maps are small, so a transform is fastest as a product with a precomputed matrix, first
along the rows and then along the columns. Padding, stride and dilation only set where those
matrices sample the Fourier basis. Every step is linear, so the backward pass is their transpose.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...common.arrays import Array
from ..window import Axis
from .context import Context
from .kernel import COPY_COST, repeat_over_batch, sum_by_channel
from .matmul import apply_transform, matmul

MAX_FILTER_SPECTRUM_SIZE = 4_000_000  # Larger transformed filters do not fit in cache.


class Transforms(NamedTuple):
    """DFT matrices for U row frequencies and V column frequencies, with complex values split."""

    rows_in: Array  # (2U, H)
    columns_in: Array  # (2V, 2W)
    rows_of_taps: Array  # (2U, kh)
    columns_of_taps: Array  # (3V, 2kw)
    columns_out: Array  # (2W′, 2V)
    rows_out: Array  # (H′, 2U)


def count_frequencies(rows: Axis, columns: Axis) -> tuple[int, int]:
    """Return the numbers of row and column frequencies, enough that only padding wraps around.

    A real input needs only half of them along one axis: the others are complex conjugates.
    """
    row_period, column_period = (
        axis.size + max(axis.before, axis.after) for axis in (rows, columns)
    )
    return (row_period + 1) // 2, column_period


def estimate_cost(rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int) -> float:
    """Estimate the running time, in units of one multiplication, or inf if unsupported."""
    u_count, v_count = count_frequencies(rows, columns)
    spectrum_size = 3 * u_count * v_count * channels * filters
    if spectrum_size > MAX_FILTER_SPECTRUM_SIZE:
        return math.inf
    input_cost = u_count * channels * columns.size * (2 * rows.size + 4 * v_count + COPY_COST)
    output_cost = (
        u_count * filters * columns.output_size * (2 * rows.output_size + 4 * v_count + COPY_COST)
    )
    per_batch = spectrum_size * (3 * columns.kernel + COPY_COST / 2)
    return (
        1.2 * (input_cost + output_cost) + spectrum_size
    ) * batch_size + per_batch  # Thin matrices run slower.


def estimate_scratch_size(
    rows: Axis, columns: Axis, channels: int, filters: int, batch_size: int
) -> int:
    """Estimate the number of buffer elements that a training step uses."""
    maps = (4 * channels + 2 * filters) * batch_size
    return rows.padded_size * columns.padded_size * (maps + 2 * channels * filters)


def forward(x: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    weight, bias = context.parameters["weight"], context.parameters["bias"]
    filters, channels, batch_size = len(weight), *x.shape[2:]
    transforms = _build_transforms(rows, columns, weight.dtype)
    u_count, v_count = len(transforms.rows_of_taps) // 2, len(transforms.columns_of_taps)

    filter_spectra = context.get_buffer("mixers", (u_count, v_count, filters, channels))
    spectra = context.get_buffer("waves", (u_count, v_count, channels, batch_size))
    half_in, half_out, half_taps, mixed = _get_scratch_buffers(
        filter_spectra, columns, batch_size, context
    )
    y = context.get_buffer("y", (rows.output_size, columns.output_size, filters, batch_size))

    apply_transform(transforms.rows_in, x, half_in)
    apply_transform(transforms.rows_of_taps, weight.transpose(2, 3, 0, 1), half_taps)
    for u in range(u_count):  # One row of frequencies at a time stays in the cache.
        apply_transform(transforms.columns_of_taps, half_taps[u], filter_spectra[u])
        _transform_to_gauss_terms(transforms.columns_in, half_in[u], spectra[u])
        matmul(filter_spectra[u], spectra[u], mixed)
        _transform_from_gauss_terms(transforms.columns_out, mixed, half_out[u])
    apply_transform(transforms.rows_out, half_out, y)
    y += repeat_over_batch(bias, batch_size)
    context.saved = filter_spectra, spectra, x
    return y


def backward(dy: Array, rows: Axis, columns: Axis, context: Context) -> Array:
    filter_spectra, spectra, x = context.saved
    u_count, _, filters, channels = filter_spectra.shape
    transforms = _build_transforms(rows, columns, dy.dtype)
    d_half_in, d_half_out, d_half_taps, d_mixed = _get_scratch_buffers(
        filter_spectra, columns, dy.shape[3], context
    )
    d_filter_spectrum = context.get_shared_buffer(4, filter_spectra.shape[1:])
    d_taps = context.get_shared_buffer(5, (rows.kernel, columns.kernel, filters, channels))
    dx = context.get_in_place_buffer(x, "dx")

    apply_transform(transforms.rows_out.T, dy, d_half_out)
    for u in range(u_count):
        _transform_to_gauss_terms(transforms.columns_out.T, d_half_out[u], d_mixed)
        matmul(d_mixed, spectra[u].swapaxes(1, 2), d_filter_spectrum)
        apply_transform(transforms.columns_of_taps.T, d_filter_spectrum, d_half_taps[u])
        d_spectra = matmul(filter_spectra[u].swapaxes(1, 2), d_mixed, spectra[u])
        _transform_from_gauss_terms(transforms.columns_in.T, d_spectra, d_half_in[u])
    apply_transform(transforms.rows_in.T, d_half_in, dx)
    apply_transform(transforms.rows_of_taps.T, d_half_taps, d_taps)

    context.gradients["weight"][...] = d_taps.transpose(2, 3, 0, 1)
    context.gradients["bias"][...] = sum_by_channel(dy)
    return dx


def _get_scratch_buffers(
    filter_spectra: Array, columns: Axis, batch_size: int, context: Context
) -> list[Array]:
    """Return buffers for the row-transformed input, output and filters, and one row of products."""
    u_count, v_count, filters, channels = filter_spectra.shape
    shapes = (
        (u_count, 2 * columns.size, channels * batch_size),
        (u_count, 2 * columns.output_size, filters * batch_size),
        (u_count, 2 * columns.kernel, filters * channels),
        (v_count, filters, batch_size),
    )
    return [context.get_shared_buffer(slot, shape) for slot, shape in enumerate(shapes)]


def _transform_to_gauss_terms(matrix: Array, x: Array, out: Array) -> None:
    """Transform `x` to a, b and a + b, the inputs of Gauss's three-product (a + bi)(c + di)."""
    parts = out.reshape(3, -1)
    apply_transform(matrix, x, parts[:2])
    np.add(parts[0], parts[1], out=parts[2])


def _transform_from_gauss_terms(matrix: Array, products: Array, out: Array) -> None:
    """Combine Gauss's three products, and transform the result into `out`.

    Adding c(a + b) to a(d − c) gives the imaginary part, and to −b(c + d) the real part.
    """
    parts = products.reshape(3, -1)
    parts[:2] += parts[2]
    apply_transform(matrix, parts[:2], out)


@lru_cache(maxsize=64)
def _build_transforms(rows: Axis, columns: Axis, dtype: DTypeLike) -> Transforms:
    """Build the DFT matrices for the axes `rows` and `columns`."""
    u_count, v_count = count_frequencies(rows, columns)
    # Frequencies at half steps come in exact mirror pairs, with no leftover at zero.
    row_in, row_tap, row_out = _sample_fourier_basis(
        rows, (np.arange(u_count) + 0.5) / (2 * u_count)
    )
    column_in, column_tap, column_out = _sample_fourier_basis(columns, np.arange(v_count) / v_count)
    basis_in, taps = (np.hstack([basis, 1j * basis]) for basis in (column_in, column_tap))
    basis_out, c, d = np.hstack([1j * column_out.T, column_out.T]), taps.real, taps.imag
    matrices = (
        _split_complex_rows(row_in),
        np.vstack([basis_in.real, basis_in.imag]),
        _split_complex_rows(row_tap),
        np.vstack([d - c, -(c + d), c]),
        np.vstack([basis_out.real, basis_out.imag]),
        _split_complex_rows(row_out.conj()).T / (u_count * v_count),
    )
    return Transforms(*(np.ascontiguousarray(matrix, dtype) for matrix in matrices))


def _split_complex_rows(basis: Array) -> Array:
    """Split each complex row into a real row and an imaginary row."""
    return np.stack([basis.real, basis.imag], axis=1).reshape(2 * len(basis), -1)


def _sample_fourier_basis(axis: Axis, frequencies: Array) -> list[Array]:
    """Sample each frequency at the input positions, the filter taps and the output positions."""
    position_sets = (
        -(np.arange(axis.size) + axis.before),
        np.arange(axis.kernel) * axis.dilation,
        np.arange(axis.output_size) * axis.stride,
    )
    return [np.exp(2j * np.pi * np.outer(frequencies, positions)) for positions in position_sets]
