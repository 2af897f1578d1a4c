"""Matrix products for the small shapes of a batch.

BLAS first copies both operands into packed panels, which at 32 rows costs about as much as the
arithmetic. These read them in place, use no thread pool, and always add in the same order.
"""

import numpy as np
from numpy import float32

from hpsearch.engine.kernels import kernel, summing_kernel
from hpsearch.engine.kernels.vectors import (
    LANES,
    TILE,
    add_scaled,
    load,
    store,
    transpose_tile,
    zeros,
)


@kernel
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = left @ right`. Only `left` may be a transposed view.

    Six rows of running sums fill the registers of AVX2, and hide the latency of a multiply-add.
    """
    last, last_column = len(out) - 1, max(0, out.shape[1] - LANES)
    for r0 in range(0, len(out), 6):
        # Past the end, the last row is computed again: cheaper than a loop for the remainder.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        for start in range(0, out.shape[1], LANES):
            column = min(start, last_column)  # overlap at the end: a masked store is slow on AVX2
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = zeros()
            for k in range(len(right)):
                vector = load(right, k, column)
                sum0 = add_scaled(sum0, left[r0, k], vector)
                sum1 = add_scaled(sum1, left[r1, k], vector)
                sum2 = add_scaled(sum2, left[r2, k], vector)
                sum3 = add_scaled(sum3, left[r3, k], vector)
                sum4 = add_scaled(sum4, left[r4, k], vector)
                sum5 = add_scaled(sum5, left[r5, k], vector)
            store(out, r0, column, sum0)
            store(out, r1, column, sum1)
            store(out, r2, column, sum2)
            store(out, r3, column, sum3)
            store(out, r4, column, sum4)
            store(out, r5, column, sum5)


@kernel
def transpose(source: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = source.T`."""
    n_rows, n_columns = source.shape
    if min(n_rows, n_columns) < TILE:
        for row in range(n_rows):
            for column in range(n_columns):
                out[column, row] = source[row, column]
        return
    for top in range(0, n_rows, TILE):
        for left in range(0, n_columns, TILE):  # at an edge, the last tile overlaps its neighbour
            transpose_tile(source, min(top, n_rows - TILE), min(left, n_columns - TILE), out)


@kernel
def copy(source: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = source`, for which Numba would compile a page of error handling."""
    for i in range(len(source)):
        out[i] = source[i]


@kernel
def add(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(source)):
        out[i] += source[i]


@kernel
def combine(scale: float32, source: np.ndarray, kept: float32, out: np.ndarray) -> None:
    """`out[:] = scale * source + kept * out`."""
    for i in range(len(source)):
        out[i] = scale * source[i] + kept * out[i]


@summing_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float32:
    total = float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def clear(out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = 0
